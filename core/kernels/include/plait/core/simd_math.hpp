#pragma once

#include <plait/core/simd.hpp>

#include <cmath>

/// Elementary functions of lanes, scalars included, callable in any kernel. The vector forms of
/// exp and log are within 2 units in the last place and treat 0, infinities and NaN as <cmath>.
namespace plait::simd {
namespace detail {

template <class T>
struct Format {
  static constexpr bool single = std::is_same_v<T, float>;
  static constexpr int mantissa_bits = std::numeric_limits<T>::digits - 1;
  static constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
  /// Adding this rounds to a whole number and leaves that number in the low bits.
  static constexpr T rounder = T{1.5} * static_cast<T>(std::int64_t{1} << mantissa_bits);
  /// ln 2 in two parts, the first so short that its multiples are exact.
  static constexpr T ln2_high = single ? T(0x1.62e4p-1) : T(0x1.62e42feep-1);
  static constexpr T ln2_low = static_cast<T>(0.693147180559945309417232121458L - ln2_high);
};

/// The Taylor terms First to Last of exp(r), divided by r^First; `coefficient` is 1/First!.
template <int First, int Last, class L>
KOKKOS_FORCEINLINE_FUNCTION L exp_series(L r, double coefficient = 1) {
  const L term = broadcast<L>(static_cast<Scalar<L>>(coefficient));
  if constexpr (First == Last) {
    return term;
  } else {
    return term + r * exp_series<First + 1, Last>(r, coefficient / (First + 1));
  }
}

/// 2/First + 2z/(First+2) + ... up to the term in 2/Last.
template <int First, int Last, class L>
KOKKOS_FORCEINLINE_FUNCTION L atanh_series(L z) {
  const L term = broadcast<L>(static_cast<Scalar<L>>(2.0 / First));
  if constexpr (First == Last) {
    return term;
  } else {
    return term + z * atanh_series<First + 2, Last>(z);
  }
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L times_power_of_two(L value, L exponent) {
#ifdef PLAIT_AVX512
  // The masked forms, because GCC 12 warns of the undefined source in the plain ones.
  if constexpr (std::is_same_v<L, Lane<float>>) {
    return _mm512_maskz_scalef_ps(0xffff, value, exponent);
  } else if constexpr (std::is_same_v<L, Lane<double>>) {
    return _mm512_maskz_scalef_pd(0xff, value, exponent);
  }
#endif
  using F = Format<Scalar<L>>;
  using I = Integers<L>;
  const I whole = bit_cast<I>(exponent + F::rounder) - bit_cast<I>(broadcast<L>(F::rounder));
  // In two halves, so that overflow and subnormal results come out right.
  const I half = whole >> 1;
  return value * bit_cast<L>((half + F::bias) << F::mantissa_bits) *
         bit_cast<L>((whole - half + F::bias) << F::mantissa_bits);
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L vector_exp(L x) {
  using T = Scalar<L>;
  using F = Format<T>;
  const L limit = broadcast<L>(F::single ? T{110} : T{750});
  x = simd::max(-limit, simd::min(limit, x));
  const L n = (x * T(1.4426950408889634) + F::rounder) - F::rounder;
  const L r = (x - n * F::ln2_high) - n * F::ln2_low;
  return times_power_of_two(exp_series<0, (F::single ? 7 : 13)>(r), n);
}

/// ln(x / 2^shift), for a positive normal x and a whole shift.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L shifted_log(L x, L shift) {
  using T = Scalar<L>;
  using F = Format<T>;
  using I = Integers<L>;
  const I bits = bit_cast<I>(x);
  // x = 2^e · m with m in [√½, √2).
  const I e = (bits - bit_cast<I>(broadcast<L>(T(0.7071067811865476)))) >> F::mantissa_bits;
  const L f = bit_cast<L>(bits - e * (Scalar<I>{1} << F::mantissa_bits)) - T{1};
  const L n = bit_cast<L>(e + bit_cast<I>(broadcast<L>(F::rounder))) - (shift + F::rounder);
  // ln(1+f) = 2·atanh(s), with the leading 2s written as f − s·f to keep its last bits.
  const L s = f / (f + T{2});
  const L z = s * s;
  const L tail = s * (f - z * atanh_series<3, (F::single ? 9 : 21)>(z));
  return n * F::ln2_high + (f - (tail - n * F::ln2_low));
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L vector_log(L x) {
  using T = Scalar<L>;
  const auto subnormal = x < smallest_normal<T>;
  const L regular =
      shifted_log<L>(subnormal ? simd::abs(x) * T(0x1p64) : x, subnormal ? broadcast<L>(64) : L{});
  const L below = x == T{0} ? broadcast<L>(-infinity<T>) : broadcast<L>(not_a_number<T>);
  return x > T{0} ? (x < infinity<T> ? regular : x) : below;
}

}  // namespace detail

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L exp(L x) {
  if constexpr (width<L> == 1) {
    return std::exp(x);
  } else {
    return detail::vector_exp(x);
  }
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L log(L x) {
  if constexpr (width<L> == 1) {
    return std::log(x);
  } else {
    return detail::vector_log(x);
  }
}

/// The same as `log` for positive normal numbers, and quicker. Others give any value.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L log_of_normal(L x) {
  if constexpr (width<L> == 1) {
    return std::log(x);
  } else {
    return detail::shifted_log(x, L{});
  }
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L sqrt(L x) {
#if defined(PLAIT_AVX512)
  if constexpr (std::is_same_v<L, Lane<float>>) return _mm512_maskz_sqrt_ps(0xffff, x);
  if constexpr (std::is_same_v<L, Lane<double>>) return _mm512_maskz_sqrt_pd(0xff, x);
#elif defined(PLAIT_AVX2)
  if constexpr (std::is_same_v<L, Lane<float>>) return _mm256_sqrt_ps(x);
  if constexpr (std::is_same_v<L, Lane<double>>) return _mm256_sqrt_pd(x);
#endif
  return generate<L>([&](int i) { return std::sqrt(entry(x, i)); });
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L sigmoid(L x) {
  return Scalar<L>{1} / (Scalar<L>{1} + simd::exp(-x));
}

/// ln(1 + eˣ) without overflow.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L softplus(L x) {
  const L small = simd::exp(-simd::abs(x));
  const L sum = Scalar<L>{1} + small;
  // The last term restores what rounding `sum` lost.
  return simd::max(x, L{}) + (simd::log(sum) + (small - (sum - Scalar<L>{1})) / sum);
}

}  // namespace plait::simd
