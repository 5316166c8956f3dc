#pragma once

#include <plait/neuro/solver.hpp>

#include <span>

/// The scalar decisions of a solver.
namespace plait::neuro::detail {

inline constexpr int steps_per_check = 10;

/// The adaptive time step of one sample.
class StepClock {
 public:
  explicit StepClock(const AdaptiveStep& options)
      : options_(options), step_(options.minimum), cap_(options.first_cap) {}

  double step() const { return step_; }
  void observe(double energy);

 private:
  AdaptiveStep options_;
  double step_;
  double cap_;
  double last_energy_ = -1;
};

/// FISTA's sequence of extrapolation weights, which starts at zero.
class Extrapolation {
 public:
  double next();

 private:
  double t_ = 0;
};

/// The largest eigenvalue of a symmetric tridiagonal matrix without negative ones.
/// `coupling[i]` joins entries i − 1 and i.
double largest_eigenvalue(std::span<const double> diagonal, std::span<const double> coupling);

}  // namespace plait::neuro::detail
