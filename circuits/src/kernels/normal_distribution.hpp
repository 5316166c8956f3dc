#pragma once

#include <plait/core/simd_math.hpp>

/// The standard normal distribution, in double.
namespace plait::circuits::detail {

inline constexpr double log_root_of_two_pi = 0.9189385332046727;

KOKKOS_INLINE_FUNCTION double normal_density(double z) {
  return std::exp(-z * z / 2 - log_root_of_two_pi);
}

KOKKOS_INLINE_FUNCTION double normal_cdf(double z) {
  return std::erfc(z * -0.7071067811865476) / 2;
}

/// By the asymptotic series where erfc is about to underflow.
KOKKOS_INLINE_FUNCTION double log_normal_cdf(double z) {
  if (z > -30) return std::log(normal_cdf(z));
  const double r = 1 / (z * z);
  return -z * z / 2 - std::log(-z) - log_root_of_two_pi + std::log1p(r * (r * (3 - 15 * r) - 1));
}

/// ln p(lower ≤ z ≤ upper) of a symmetric distribution, taken in the tail where its digits are.
template <class LogCdf>
KOKKOS_FUNCTION double log_symmetric_mass(double lower, double upper, const LogCdf& log_cdf) {
  if (!(lower < upper)) return -simd::infinity<double>;
  const double more = log_cdf(lower > 0 ? -lower : upper);
  const double less = log_cdf(lower > 0 ? -upper : lower);
  return less < more ? more + std::log(-std::expm1(less - more)) : -simd::infinity<double>;
}

/// Abramowitz and Stegun's 26.2.23, and a step of Halley's method.
KOKKOS_INLINE_FUNCTION double normal_quantile(double share) {
  const double tail = simd::max(simd::min(share, 1 - share), 1e-300);
  const double t = std::sqrt(-2 * std::log(tail));
  double z = (2.515517 + t * (0.802853 + t * 0.010328)) /
                 (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) -
             t;
  const double step = (normal_cdf(z) - tail) / normal_density(z);
  z -= step / (1 + z * step / 2);
  return share > 0.5 ? -z : z;
}

}  // namespace plait::circuits::detail
