#pragma once

#include <plait/ml/dense.hpp>
#include <plait/ml/samples.hpp>

namespace plait::ml {

/// product = samples · right, which walks each row once for many columns. Both matrices are
/// contiguous. R is T or double.
template <class T, class R>
void multiply_sparse_rows(const Samples<T>& samples, const Matrix<const R>& right,
                          const Matrix<R>& product);

}  // namespace plait::ml
