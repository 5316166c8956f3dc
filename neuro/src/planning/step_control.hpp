#pragma once

#include <plait/core/simd_math.hpp>
#include <plait/neuro/solver.hpp>

#include <span>

/// The scalar decisions of a solver.
namespace plait::neuro::detail {

inline constexpr int steps_per_check = 10;

/// FISTA's sequence of extrapolation weights, which starts at zero.
class Extrapolation {
 public:
  KOKKOS_FUNCTION double next() {
    const double before = t_;
    t_ = (1 + simd::sqrt(1 + 4 * before * before)) / 2;
    return simd::max(0.0, (before - 1) / t_);
  }

 private:
  double t_ = 0;
};

/// The curvature that a step is sized for. It rises at once to what a step meets, and sinks slowly.
/// It keeps to the powers of one factor, so that rounding seldom changes it.
class CurvatureEstimate {
 public:
  KOKKOS_FUNCTION double value() const { return value_; }

  KOKKOS_FUNCTION void observe(double met) {
    constexpr double factor = 0.9;
    constexpr double margin = 1.15;
    constexpr double least = 0.05;
    // The limit also stands in for a curvature that has overflowed.
    const double wanted = simd::min(margin * met, 1e6 * value_);
    if (wanted > value_) {
      while (value_ < wanted) value_ /= factor;
      ++rises_;
      waited_ = 0;
    } else if (2 * ++waited_ >= rises_) {
      // Steps that are too long amplify rounding until they are noticed, so each rise makes the
      // next descent slower.
      if (factor * value_ >= simd::max(wanted, least)) value_ *= factor;
      waited_ = 0;
    }
  }

 private:
  double value_ = 1;
  int rises_ = 0;
  int waited_ = 0;
};

/// The largest eigenvalue of a symmetric tridiagonal matrix without negative ones.
/// `coupling[i]` joins entries i − 1 and i.
double largest_eigenvalue(std::span<const double> diagonal, std::span<const double> coupling);

}  // namespace plait::neuro::detail
