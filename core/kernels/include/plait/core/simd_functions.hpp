#pragma once

#include <plait/core/simd_entries.hpp>
#include <plait/core/simd_math.hpp>

/// More functions of lanes, scalars included. They treat 0, infinities and NaN as <cmath> does.
namespace plait::simd {
namespace detail {

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L with_sign_of(L x, L magnitude) {
  using I = Integers<L>;
  return bit_cast<L>(bit_cast<I>(magnitude) | (bit_cast<I>(x) & ~largest<Scalar<I>>));
}

/// x · p(x²) / q(x²), a minimax fit up to 9, where a float's tanh is 1.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L rational_tanh(L x) {
  x = simd::max(broadcast<L>(-9), simd::min(broadcast<L>(9), x));
  const L z = x * x;
  const L p =
      1 + z * (0.133839801F + z * (0.00349899614F + z * (2.06612658e-05F + z * 1.34198261e-08F)));
  const L q =
      1 + z * (0.46717301F + z * (0.0258902069F + z * (0.000329103874F + z * 7.80473101e-07F)));
  return simd::max(broadcast<L>(-1), simd::min(broadcast<L>(1), x * p / q));
}

/// tanh |x| = t / (t + 2) for t = exp(2|x|) − 1, whose series leaves the 1 out.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L vector_tanh(L x) {
  using T = Scalar<L>;
  using F = Format<T>;
  const L twice = simd::min(broadcast<L>(40), T{2} * simd::abs(x));
  const L rounded = twice * T(1.4426950408889634) + F::rounder;
  const L n = rounded - F::rounder;
  const L r = (twice - n * F::ln2_high) - n * F::ln2_low;
  const L scale = times_power_of_two(broadcast<L>(1), n);
  const L t = scale * (r * exp_series<1, 13>(r)) + (scale - T{1});
  return with_sign_of(x, t / (t + T{2}));
}

/// For a positive normal x = 2^e · m and |y| ≤ 2^10. The product y · e is taken exactly, so the
/// error grows with y alone.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L regular_pow(L x, L y) {
  using T = Scalar<L>;
  using F = Format<T>;
  using I = Integers<L>;
  const I bits = bit_cast<I>(x);
  const I e = (bits - bit_cast<I>(broadcast<L>(T(0.7071067811865476)))) >> F::mantissa_bits;
  const L whole = bit_cast<L>(e + bit_cast<I>(broadcast<L>(F::rounder))) - F::rounder;
  const L rest = y * shifted_log(x, whole);
  const L y_high = bit_cast<L>(bit_cast<I>(y) & ~Scalar<I>{0xfff});
  const L exact = y_high * whole;
  const L n = (exact + rest * T(1.4426950408889634) + F::rounder) - F::rounder;
  const L r = ((exact - n) + (y - y_high) * whole) * T(0.6931471805599453) + rest;
  const L limit = broadcast<L>(2 * F::bias - 4);
  return times_power_of_two(exp_series<0, (F::single ? 7 : 13)>(r),
                            simd::max(-limit, simd::min(limit, n)));
}

template <class L>
[[gnu::noinline]] L pow_by_entries(L x, L y) {
  return from_entries<L>(width<L>, [&](int i) { return std::pow(x[i], y[i]); });
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L vector_pow(L x, L y) {
  using T = Scalar<L>;
  const auto zero = (bit_cast<Integers<L>>(x) == 0) & (y > T{0});
  const auto regular = (x >= smallest_normal<T>)&(x < infinity<T>)&(simd::abs(y) <= T{1024});
  const L power = regular ? regular_pow(regular ? x : broadcast<L>(1), regular ? y : L{}) : L{};
  const auto other = ~(regular | zero);
  if (!simd::any(other)) return power;
  return other ? pow_by_entries(x, y) : power;
}

}  // namespace detail

/// As `sqrt`. With AVX-512 it takes the multipliers, which are quicker than the divider: a step of
/// Goldschmidt's iteration, two for a double, and one that corrects the last bit.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L quick_sqrt(L x) {
#ifdef PLAIT_AVX512
  if constexpr (std::is_same_v<L, Lane<double>>) {
    const __mmask8 regular =
        _mm512_mask_cmp_pd_mask(_mm512_cmp_pd_mask(x, broadcast<L>(0x1p-900), _CMP_GE_OQ), x,
                                broadcast<L>(0x1p1000), _CMP_LE_OQ);
    if (regular == 0xff) {
      const L inverse = _mm512_maskz_rsqrt14_pd(0xff, x);
      L root = x * inverse;
      L half_inverse = 0.5 * inverse;
      for (int step = 0; step < 2; ++step) {
        const L error = _mm512_fnmadd_pd(root, half_inverse, broadcast<L>(0.5));
        root = _mm512_fmadd_pd(root, error, root);
        half_inverse = _mm512_fmadd_pd(half_inverse, error, half_inverse);
      }
      return _mm512_fmadd_pd(_mm512_fnmadd_pd(root, root, x), half_inverse, root);
    }
  } else if constexpr (std::is_same_v<L, Lane<float>>) {
    const __mmask16 regular =
        _mm512_mask_cmp_ps_mask(_mm512_cmp_ps_mask(x, broadcast<L>(0x1p-100F), _CMP_GE_OQ), x,
                                broadcast<L>(0x1p120F), _CMP_LE_OQ);
    if (regular == 0xffff) {
      const L inverse = _mm512_maskz_rsqrt14_ps(0xffff, x);
      const L guess = x * inverse;
      const L half_inverse = 0.5F * inverse;
      const L error = _mm512_fnmadd_ps(guess, half_inverse, broadcast<L>(0.5F));
      const L root = _mm512_fmadd_ps(guess, error, guess);
      return _mm512_fmadd_ps(_mm512_fnmadd_ps(root, root, x),
                             _mm512_fmadd_ps(half_inverse, error, half_inverse), root);
    }
  }
#endif
  return simd::sqrt(x);
}

/// Within 4 units in the last place.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L tanh(L x) {
  if constexpr (is_vector<L> && sizeof(Scalar<L>) == 4) {
    return detail::rational_tanh(x);
  } else if constexpr (is_vector<L>) {
    return detail::vector_tanh(x);
  } else {
    return std::tanh(x);
  }
}

/// Within 3 + |y| units in the last place.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L pow(L x, L y) {
  if constexpr (is_vector<L>) {
    return detail::vector_pow(x, y);
  } else {
    return std::pow(x, y);
  }
}

/// By repeated squaring.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L whole_power(L x, int exponent) {
  const L one = broadcast<L>(1);
  int bits = exponent < 0 ? -exponent : exponent;
  if (exponent < 0) x = one / x;
  L power = bits % 2 == 1 ? x : one;
  while ((bits /= 2) > 0) {
    x *= x;
    if (bits % 2 == 1) power *= x;
  }
  return power;
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L floor(L x) {
  if constexpr (is_vector<L>) {
    using T = Scalar<L>;
    // From here on every number is whole, and adding it rounds any smaller one.
    constexpr T whole = 1 / epsilon<T>;
    const L nearest = detail::with_sign_of(x, (simd::abs(x) + whole) - whole);
    return simd::abs(x) < whole ? (nearest > x ? nearest - T{1} : nearest) : x;
  } else {
    return std::floor(x);
  }
}

}  // namespace plait::simd
