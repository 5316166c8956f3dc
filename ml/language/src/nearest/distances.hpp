#pragma once

#include <plait/core/machine.hpp>
#include <plait/ml/dense.hpp>
#include <plait/ml/samples.hpp>

#include <vector>

namespace plait::ml::nearest {

inline constexpr int measured_together = team_form ? 256 : 512;

/// Up to so many rows, measuring every point costs less than arranging the points for a product.
inline constexpr Index most_measured_rows = 8;

/// Squared distances from every row to each of `count` points, or to the one that its label names.
template <class T>
struct DistanceQuery {
  const T* points;
  const double* squared_norms;
  int count = 1;
  const int* labels = nullptr;
  /// If given, no result exceeds its row's entry.
  const T* caps = nullptr;
};

/// Fills `out`, [count, rows], and `block_sums`, [count, ⌈rows / measured_together⌉].
template <class T>
void measure_distances(const Exec& exec, const Samples<T>& samples, const DistanceQuery<T>& query,
                       T* out, double* block_sums);

/// The same as a new matrix, [points, rows].
template <class T>
Matrix<T> squared_distances(const Samples<T>& samples, const Matrix<const T>& points);

/// The same for one result per row.
template <class T>
void row_distances(const Exec& exec, const Samples<T>& samples, const DistanceQuery<T>& query,
                   T* out);

/// The rows with these numbers among those of all ranks, dense, on every rank's host. Collective.
template <class T>
std::vector<T> fetch_rows(const Exec& exec, const Samples<T>& samples, RowSplit split,
                          const std::vector<Index>& rows, const Communicator& ranks);

}  // namespace plait::ml::nearest
