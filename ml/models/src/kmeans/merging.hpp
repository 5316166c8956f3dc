#pragma once

#include <plait/ml/dense.hpp>

#include <vector>

namespace plait::ml::kmeans {

/// Leaves `count` centres, by merging the pairs that add the least inertia: Ward's rule. `weights`
/// are the numbers of rows that the centres are the means of.
template <class T>
Matrix<T> merged_centres(const Matrix<T>& centres, std::vector<double> weights, Index count);

}  // namespace plait::ml::kmeans
