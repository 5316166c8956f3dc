#pragma once

#include <plait/core/simd.hpp>

namespace plait::simd {

/// a · b + c, for sums that must round alike in loops of different shapes. Tuning for Zen, GCC
/// fuses the plain expression in a loop with several sums, but not in a loop with one.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L multiply_add(L a, L b, L c) {
#if defined(PLAIT_AVX512)
  if constexpr (std::is_same_v<L, Lane<float>>) return _mm512_fmadd_ps(a, b, c);
  if constexpr (std::is_same_v<L, Lane<double>>) return _mm512_fmadd_pd(a, b, c);
#elif defined(PLAIT_AVX2) && defined(__FMA__)
  if constexpr (std::is_same_v<L, Lane<float>>) return _mm256_fmadd_ps(a, b, c);
  if constexpr (std::is_same_v<L, Lane<double>>) return _mm256_fmadd_pd(a, b, c);
#endif
  return a * b + c;
}

}  // namespace plait::simd
