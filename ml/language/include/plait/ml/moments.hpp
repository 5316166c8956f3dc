#pragma once

#include <plait/ml/dense.hpp>
#include <plait/ml/samples.hpp>

#include <span>
#include <vector>

/// Means and variances that can be joined over batches and ranks. They are taken in double, in two
/// passes, and leave out NaN as a missing value.
namespace plait::ml {

struct Moments {
  double count = 0;
  double mean = 0;
  /// Σ (x − mean)².
  double squares = 0;

  double variance() const { return count > 0 ? squares / count : 0; }
  double deviation() const { return std::sqrt(variance()); }
  /// Whether the values differ by no more than the rounding of their mean.
  bool is_flat() const { return deviation() <= count * simd::epsilon<double> * std::abs(mean); }

  /// Joins the moments of further values.
  Moments& operator+=(const Moments& other);
};

/// Of each column, on this rank. T is float or double.
template <class T>
std::vector<Moments> column_moments(const Matrix<const T>& matrix);

/// The same for prepared samples. The entries that sparse ones do not store are zeros.
template <class T>
std::vector<Moments> column_moments(const Exec& exec, const Samples<T>& samples);

/// Joins each to those of further values. An empty `total` stands for no values.
void add_moments(std::vector<Moments>& total, std::span<const Moments> more);

/// Joins each with those of the other ranks. Collective.
void join_moments(std::span<Moments> moments, const Communicator& ranks);

namespace detail {

using CountAndSum = patterns::Fixed<double, 2>;

struct CountAndAdd {
  KOKKOS_FORCEINLINE_FUNCTION CountAndSum operator()(double x) const {
    return patterns::detail::is_nan(x) ? CountAndSum{} : CountAndSum{1, x};
  }
};

struct SquaredDeviation {
  const double* means;
  Index groups;

  KOKKOS_FORCEINLINE_FUNCTION double operator()(double x, Index group) const {
    const bool counts = !patterns::detail::is_nan(x) && group >= 0 && group < groups;
    return counts ? (x - means[group]) * (x - means[group]) : 0;
  }
};

/// Of [groups, 2] counts and sums.
Vector<double> means_of(const Matrix<double>& totals);
std::vector<Moments> moments_of(const Vector<double>& counts, const Vector<double>& means,
                                const Vector<double>& squares);

}  // namespace detail

/// Of the values that have each key, on this rank. Both are sources of `patterns`, and keys outside
/// 0 to groups − 1 drop their value.
template <class Keys, class Values>
std::vector<Moments> group_moments(const Exec& exec, const Keys& keys, const Values& values,
                                   Index groups) {
  const std::string label = "plait::ml::moments";
  const auto totals = Matrix<double>::uninitialized(exec, groups, 2);
  patterns::group_by_reduce(
      label, exec,
      Array<detail::CountAndSum, 1>(reinterpret_cast<detail::CountAndSum*>(totals.data()), groups),
      keys, patterns::map(values, detail::CountAndAdd{}));
  const Vector<double> means = detail::means_of(totals);
  const auto squares = Vector<double>::uninitialized(exec, groups);
  patterns::group_by_reduce(
      label, exec, squares.view(), keys,
      patterns::zip(values, keys, detail::SquaredDeviation{means.data(), groups}));
  return detail::moments_of(totals.column(0), means, squares);
}

}  // namespace plait::ml
