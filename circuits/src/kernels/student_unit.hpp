#pragma once

#include "kernels/coordinates.hpp"

/// One unit of a student layer. With the location μ and the lower triangular whitening W, the
/// coordinates v have a density in proportion to |det W| · (1 + |W (v − μ)|² / ν)^(−(ν + d) / 2).
namespace plait::circuits::detail {

KOKKOS_INLINE_FUNCTION constexpr int packed_at(int row, int column) {
  return row * (row + 1) / 2 + column;
}
inline constexpr int most_packed_entries = packed_at(most_joint_variables, 0);

/// A unit's parameters, or their gradients, among those of its layer.
template <class T>
struct StudentUnit {
  T* locations;
  T* whitenings;
  T* masses;
  Index units;
  int size;

  KOKKOS_FUNCTION StudentUnit(const Workspace<T>& space, const DensityLeaf& leaf,
                              const Location* places, int unit)
      : locations(shifted(space.at(places[0]), unit)),
        whitenings(shifted(space.at(places[1]), unit)),
        masses(shifted(space.at(places[2]), unit)),
        units(leaf.units),
        size(leaf.quantities) {}

  KOKKOS_FORCEINLINE_FUNCTION T& location(int i) const { return locations[i * units]; }
  KOKKOS_FORCEINLINE_FUNCTION T& whitening(int i, int j) const {
    return whitenings[packed_at(i, j) * units];
  }
  KOKKOS_FORCEINLINE_FUNCTION T& mass(int i) const { return masses[i * units]; }
  /// Of gradients.
  KOKKOS_FUNCTION T& flow() const { return location(size); }

  KOKKOS_FUNCTION T log_determinant() const {
    double product = 1;
    for (int i = 0; i < size; ++i) product *= whitening(i, i);
    return static_cast<T>(std::log(simd::abs(product)));
  }

 private:
  KOKKOS_FUNCTION static T* shifted(T* first, int unit) {
    return first == nullptr ? first : first + unit;
  }
};

/// What a unit makes of a lane of rows. A coordinate is *hidden* if its value is missing or at the
/// mass. The hidden ones take the place that makes |W (v − μ)| least: a problem of least squares in
/// the columns of W, which Gram-Schmidt solves without squaring its condition.
template <class L>
struct StudentRows {
  using T = simd::Scalar<L>;

  /// v − μ, with the means of the hidden ones; and W times that.
  L gaps[most_joint_variables];
  L whitened[most_joint_variables];
  L distance{};
  L observed{};
  /// ln det of the hidden coordinates' spread, given the others.
  L log_spread{};

  /// Those that any lane hides, from the last to the first.
  int hidden[most_joint_variables];
  int hidden_count = 0;
  /// basis[t] = Σ factor(t, s) · column hidden[s] of W. They are orthonormal, or 0 in a lane that
  /// has that coordinate, and start at the entry hidden[t]. factorᵀ factor is the spread.
  L basis[most_joint_variables][most_joint_variables];
  L factor[most_packed_entries];

  /// `coordinate(i)` is `Coordinate::value`.
  template <class Coordinates>
  KOKKOS_FUNCTION StudentRows(const StudentUnit<T>& unit, const Coordinates& coordinate) {
    const int size = unit.size;
    for (int i = 0; i < size; ++i) {
      const L value = coordinate(i);
      gaps[i] = value < simd::infinity<T> ? value - unit.location(i) : L{};
      observed += value < simd::infinity<T> ? L{} + T{1} : L{};
      L sum{};
      for (int j = 0; j <= i; ++j) sum += unit.whitening(i, j) * gaps[j];
      whitened[i] = sum;
    }
    if (simd::min_of(observed) < static_cast<T>(size)) {
      for (int j = size - 1; j >= 0; --j) {
        const L hides = coordinate(j) < simd::infinity<T> ? L{} : L{} + T{1};
        if (simd::max_of(hides) > 0) hide(unit, j, hides);
      }
    }
    for (int i = 0; i < size; ++i) distance += whitened[i] * whitened[i];
    distance = observed > T{0} ? distance : L{};
  }

  /// Of the hidden coordinate hidden[s], before the factor that the distance gives it.
  KOKKOS_FUNCTION L spread_of(int s) const {
    L sum{};
    for (int t = s; t < hidden_count; ++t) sum += factor[packed_at(t, s)] * factor[packed_at(t, s)];
    return sum;
  }

 private:
  KOKKOS_FUNCTION static L dot_from(int first, int size, const L* a, const L* b) {
    L sum{};
    for (int i = first; i < size; ++i) sum += a[i] * b[i];
    return sum;
  }

  KOKKOS_FUNCTION void hide(const StudentUnit<T>& unit, int j, L hides) {
    const int size = unit.size;
    const int t = hidden_count++;
    hidden[t] = j;
    L* const column = basis[t];
    L* const shares = factor + packed_at(t, 0);
    for (int i = j; i < size; ++i) column[i] = hides * unit.whitening(i, j);
    for (int s = 0; s < t; ++s) shares[s] = L{};
    shares[t] = hides;
    for (int s = 0; s < t; ++s) {
      const L along = dot_from(hidden[s], size, basis[s], column);
      for (int i = hidden[s]; i < size; ++i) column[i] -= along * basis[s][i];
      for (int r = 0; r <= s; ++r) shares[r] -= along * factor[packed_at(s, r)];
    }
    const L inverse = T{1} / simd::sqrt(dot_from(j, size, column, column) + (T{1} - hides));
    log_spread += simd::log(inverse);
    for (int i = j; i < size; ++i) column[i] *= inverse;
    const L along = dot_from(j, size, column, whitened);
    for (int i = j; i < size; ++i) whitened[i] -= along * column[i];
    for (int s = 0; s <= t; ++s) {
      shares[s] *= inverse;
      gaps[hidden[s]] -= along * shares[s];
    }
  }
};

}  // namespace plait::circuits::detail
