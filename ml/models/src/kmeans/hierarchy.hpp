#pragma once

#include <plait/ml/kmeans.hpp>

namespace plait::ml::kmeans {

/// The rounds on all centres that follow `centres_in_two_levels`.
inline constexpr int rounds_after_hierarchy = 1;

/// Clusters the rows into about √clusters cells, and then each cell by itself. Collective.
template <class T>
Array<T, 2> centres_in_two_levels(const Exec& exec, const Samples<T>& samples, RowSplit split,
                                  int clusters, const Random& random, const Communicator& ranks);

}  // namespace plait::ml::kmeans
