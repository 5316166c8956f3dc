#pragma once

#include "statistics/class_statistics.hpp"

/// The covariance within the classes. All is collective.
namespace plait::ml::statistics {

/// With every row counting alike.
template <class T>
Matrix<double> pooled_covariance(const LabelledRows<T>& data, const Matrix<double>& means);

/// Σ shares[c] · the covariance of class c, with a pass for each. If it `shrinks`, a class's
/// correlations move towards 0 as far as Ledoit and Wolf's estimate says.
template <class T>
Matrix<double> mixed_covariance(const LabelledRows<T>& data, const Matrix<double>& means,
                                const Vector<double>& shares, bool shrinks);

/// The rows, dense and less their classes' means.
template <class T>
Matrix<double> centred_rows(const Batch<T>& batch, const Matrix<double>& means);

}  // namespace plait::ml::statistics
