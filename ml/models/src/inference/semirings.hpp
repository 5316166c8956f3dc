#pragma once

#include <plait/core/simd_exponent.hpp>

#include "inference/steps.hpp"

namespace plait::ml::exact {

/// The workspace of as many rows as the lane L has entries. Rows run fastest.
template <class L>
struct Lanes {
  double* data;
  int stride;

  KOKKOS_FORCEINLINE_FUNCTION L operator[](Index i) const {
    return simd::load<L>(data + i * stride);
  }
  KOKKOS_FORCEINLINE_FUNCTION void set(Index i, L lane) const {
    simd::store(data + i * stride, lane);
  }
  KOKKOS_FORCEINLINE_FUNCTION Lanes from(Table table) const {
    return {data + table.start * stride, stride};
  }
};

/// Sums of products, in tables that are scaled by powers of two. An entry that would fall below
/// `least` is raised to it. So no product underflows, zeros are true ones, and every result is an
/// upper bound, whose error `exposure` limits.
struct Scaled {
  static constexpr bool is_scaled = true;
  static constexpr double zero = 0;
  static constexpr double one = 1;
  static constexpr double least = 0x1p-500;
  /// Below this the raised entries change ln Z and the marginals by less than rounding does.
  static constexpr double most_exposure = 420;

  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION L times(L a, L b) {
    return a * b;
  }
  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION L plus(L a, L b) {
    return a + b;
  }

  /// The true entries are 2 to this times the stored ones.
  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION L exponent(Lanes<L> lanes, Table table) {
    return lanes[2 * table.number];
  }
  /// The binary exponent of the stored entries' sum.
  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION L magnitude(Lanes<L> lanes, Table table) {
    return lanes[2 * table.number + 1];
  }
  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION L log2_sum(Lanes<L> lanes, Table table) {
    return exponent(lanes, table) + magnitude(lanes, table);
  }
  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION void record(Lanes<L> lanes, Table table, L exponent, L sum) {
    lanes.set(2 * table.number, exponent);
    lanes.set(2 * table.number + 1, simd::exponent_of(sum + least * table.entries));
  }

  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION L scale_of(Lanes<L> lanes, const Step& step) {
    return simd::power_of_two(-magnitude(lanes, step.left) - magnitude(lanes, step.right));
  }
  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION L finish(L sum, L scale) {
    return sum > 0 ? simd::max(sum * scale, simd::broadcast<L>(least)) : L{};
  }
  /// `sum` is of the step's entries before they were scaled.
  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION void close(Lanes<L> lanes, const Step& step, L sum) {
    record(lanes, step.out, log2_sum(lanes, step.left) + log2_sum(lanes, step.right),
           sum * scale_of(lanes, step));
  }

  /// Entries raised at a junction add at most about `least` times 2 to this to Z.
  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION L exposure(Lanes<L> lanes, const Junction& at) {
    return log2_sum(lanes, at.message) + log2_sum(lanes, at.left) + log2_sum(lanes, at.right);
  }
};

/// Tables of logarithms, which need no scaling.
struct Logarithms {
  static constexpr bool is_scaled = false;
  static constexpr double zero = -simd::infinity<double>;
  static constexpr double one = 0;

  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION L times(L a, L b) {
    return a + b;
  }
  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION void record(Lanes<L> /*lanes*/, Table /*table*/,
                                                 L /*exponent*/, L /*sum*/) {}
  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION L scale_of(Lanes<L> /*lanes*/, const Step& /*step*/) {
    return L{};
  }
  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION L finish(L sum, L /*scale*/) {
    return sum;
  }
  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION void close(Lanes<L> /*lanes*/, const Step& /*step*/,
                                                L /*sum*/) {}
};

struct MaxProduct : Logarithms {
  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION L plus(L a, L b) {
    return simd::max(a, b);
  }
};

/// For models whose range no scaling holds.
struct LogSum : Logarithms {
  template <class L>
  static KOKKOS_FORCEINLINE_FUNCTION L plus(L a, L b) {
    const L larger = simd::max(a, b);
    const L smaller = simd::min(a, b);
    return smaller > zero ? larger + simd::log(1 + simd::exp(smaller - larger)) : larger;
  }
};

}  // namespace plait::ml::exact
