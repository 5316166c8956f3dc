#pragma once

#include <plait/core/block.hpp>
#include <plait/ml/samples.hpp>

#include <algorithm>
#include <cmath>

/// Dense and sparse samples as kernels see them. Both have the same steps, so that one kernel
/// serves either. Steps that take a lane type run on one thread.
namespace plait::ml {

/// The entries that a point stores.
template <class T>
struct Stored {
  const T* data;
  int count;
};

template <class T>
struct DensePoints {
  using Scalar = T;
  static constexpr bool sparse = false;

  const T* data;
  Index rows;
  int columns;

  KOKKOS_FORCEINLINE_FUNCTION const T* row(Index i) const { return data + i * columns; }

  KOKKOS_FUNCTION Stored<T> stored(Index i) const { return {row(i), columns}; }

  KOKKOS_FUNCTION DensePoints from(Index first) const {
    return {row(first), rows - first, columns};
  }

  KOKKOS_FORCEINLINE_FUNCTION void prefetch(Index i) const {
    for (int f = 0; f < columns; f += 64 / sizeof(T)) simd::prefetch(row(i) + f);
  }

  /// From direct differences, so that a common offset costs no accuracy.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION T squared_distance(Index i, const T* other,
                                                 double /*other_squared_norm*/) const {
    constexpr int width = simd::width<L>;
    const T* const own = row(i);
    L sums[4] = {};
    int first = 0;
    for (; first + 4 * width <= columns; first += 4 * width) {
      for (int part = 0; part < 4; ++part) {
        const int at = first + part * width;
        const L difference = simd::load<L>(own + at) - simd::load<L>(other + at);
        sums[part] += difference * difference;
      }
    }
    L sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    simd::for_each_slice<L>(columns - first, [&](auto at) PLAIT_INLINE {
      const L difference = at.load(own + first) - at.load(other + first);
      sum += difference * difference;
    });
    return simd::sum_of(sum);
  }

  /// epilogue(m, at, Σ_f point[list[m], f] · right[f, at]) for m below `count`.
  template <class Block, class Epilogue>
  KOKKOS_FUNCTION void multiply(const Block& block, const int* list, int count, Rows<T> right,
                                int right_columns, const Epilogue& epilogue) const {
    block.multiply({count, right_columns, columns}, ListedRows<T>{data, columns, list}, right,
                   epilogue);
  }

  /// Writes all of a point's features.
  template <class Block>
  KOKKOS_FUNCTION void expand(const Block& block, Index i, T* target) const {
    block.template for_each_slice<T>(columns, [&](auto at) { at.store(target, at.load(row(i))); });
  }
};

template <class T>
struct SparsePoints {
  using Scalar = T;
  static constexpr bool sparse = true;

  const Index* starts;
  const int* features;
  const T* values;
  Index rows;
  int columns;

  KOKKOS_FUNCTION Stored<T> stored(Index i) const {
    return {values + starts[i], static_cast<int>(starts[i + 1] - starts[i])};
  }

  KOKKOS_FUNCTION SparsePoints from(Index first) const {
    return {starts + first, features, values, rows - first, columns};
  }

  KOKKOS_FORCEINLINE_FUNCTION void prefetch(Index i) const {
    simd::prefetch(features + starts[i]);
    simd::prefetch(values + starts[i]);
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION T squared_distance(Index i, const T* other,
                                                 double other_squared_norm) const {
    double near = 0;
    double covered = 0;
    for (Index e = starts[i]; e < starts[i + 1]; ++e) {
      const double entry = other[features[e]];
      near += (values[e] - entry) * (values[e] - entry);
      covered += entry * entry;
    }
    const double square = near + (other_squared_norm - covered);
    if (square > 1e-7 * covered) return static_cast<T>(square);
    // The difference has lost too many digits, as it does to a feature far from zero.
    Index e = starts[i];
    for (int f = 0; f < columns; ++f) {
      const bool stored = e < starts[i + 1] && features[e] == f;
      e += stored ? 1 : 0;
      near += stored ? 0 : static_cast<double>(other[f]) * other[f];
    }
    return static_cast<T>(near);
  }

  template <class Block, class Epilogue>
  KOKKOS_FUNCTION void multiply(const Block& block, const int* list, int count, Rows<T> right,
                                int right_columns, const Epilogue& epilogue) const {
    block.template for_each_slice<T>(count, right_columns, [&](int m, auto at) PLAIT_INLINE {
      simd::LaneOf<decltype(at)> sum{};
      for (Index e = starts[list[m]]; e < starts[list[m] + 1]; ++e) {
        sum += values[e] * right(features[e], at);
      }
      epilogue(m, at, sum);
    });
  }

  template <class Block>
  KOKKOS_FUNCTION void expand(const Block& block, Index i, T* target) const {
    block.for_each(columns, [&](int f) { target[f] = 0; });
    block.for_each(stored(i).count,
                   [&](int e) { target[features[starts[i] + e]] = values[starts[i] + e]; });
  }
};

template <class T>
DensePoints<T> dense_points(const Samples<T>& samples) {
  return {samples.dense.data(), samples.rows, static_cast<int>(samples.features)};
}

template <class T>
SparsePoints<T> sparse_points(const Samples<T>& samples) {
  return {samples.offsets.data(), samples.columns.data(), samples.values.data(), samples.rows,
          static_cast<int>(samples.features)};
}

template <class T, class Work>
void with_points(const Samples<T>& samples, const Work& work) {
  if (samples.is_sparse()) {
    work(sparse_points(samples));
  } else {
    work(dense_points(samples));
  }
}

/// Squared distances between points within this magnitude cannot overflow.
template <class T>
double largest_coordinate(Index features) {
  return std::sqrt(simd::largest<T> / (64.0 * static_cast<double>(std::max<Index>(features, 1))));
}

/// The list 0, 1, ..., count − 1.
Array<int, 1> counting(const Exec& exec, Index count);

/// target[m] = samples[rows[m]], dense. `rows` is in the memory of `exec`.
template <class T>
void gather_rows(const Exec& exec, const Samples<T>& samples, const int* rows, Index count,
                 StoreRows<T> target);

/// The rows from `first` that a block of at most `most` rows has, out of `rows`.
KOKKOS_FORCEINLINE_FUNCTION int rows_from(Index first, int most, Index rows) {
  return static_cast<int>(simd::min<Index>(most, rows - first));
}

/// Some of the rows of prepared samples, which must outlive them.
template <class T>
Samples<T> rows_of(const Samples<T>& samples, Index first, Index count) {
  if (!samples.is_sparse()) {
    return Array<const T, 2>(samples.dense.data() + first * samples.features, count,
                             samples.features);
  }
  return {samples.features, Array<const Index, 1>(samples.offsets.data() + first, count + 1),
          samples.columns, samples.values};
}

}  // namespace plait::ml
