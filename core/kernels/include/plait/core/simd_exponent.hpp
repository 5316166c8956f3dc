#pragma once

#include <plait/core/simd_math.hpp>

/// Binary exponents of lanes, kept as whole floating-point numbers: scaling by them is exact.
namespace plait::simd {

/// ⌊log₂ |x|⌋, limited to the exponents whose power of two has a normal inverse.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L exponent_of(L x) {
  using F = detail::Format<Scalar<L>>;
  using I = Integers<L>;
  const I biased = (bit_cast<I>(x) >> F::mantissa_bits) & (2 * F::bias + 1);
  const L exponent =
      bit_cast<L>(biased + bit_cast<I>(broadcast<L>(F::rounder))) - (F::rounder + F::bias);
  return simd::max(broadcast<L>(1 - F::bias), simd::min(broadcast<L>(F::bias - 1), exponent));
}

/// 2 to a whole power: zero below the normal range, and the largest power above it.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L power_of_two(L exponent) {
  using F = detail::Format<Scalar<L>>;
  using I = Integers<L>;
  const L limited = simd::max(broadcast<L>(-F::bias), simd::min(exponent, broadcast<L>(F::bias)));
  const I biased =
      bit_cast<I>(limited + (F::rounder + F::bias)) - bit_cast<I>(broadcast<L>(F::rounder));
  return bit_cast<L>(biased << F::mantissa_bits);
}

/// mantissa · 2^exponent.
template <class L>
struct Scaled {
  L mantissa;
  L exponent;
};

/// eˣ for any finite x, with a mantissa near 1.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION Scaled<L> scaled_exp(L x) {
  using T = Scalar<L>;
  using F = detail::Format<T>;
  const L n = (x * T(1.4426950408889634) + F::rounder) - F::rounder;
  // Where x is so large that it has no digits after the point, the rest is only rounding.
  const L rest = (x - n * F::ln2_high) - n * F::ln2_low;
  return {simd::exp(simd::max(broadcast<L>(-1), simd::min(broadcast<L>(1), rest))), n};
}

}  // namespace plait::simd
