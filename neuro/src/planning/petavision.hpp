#pragma once

#include <plait/core/communicator.hpp>
#include <plait/neuro/solver.hpp>

#include "kernels/kernels.hpp"

/// What is done as PetaVision does it, so that its runs can be reproduced. No default uses it.
namespace plait::neuro::detail {

/// See `Solver::petavision_ista`.
template <class T>
Recurrence<T> petavision_ista_rule(double size, double lambda) {
  return {.keep = 1, .drive = static_cast<T>(size), .sign = static_cast<T>(-size * lambda)};
}

/// The adaptive time step of each sample.
class AdaptiveClocks {
 public:
  AdaptiveClocks(const AdaptiveStep& options, std::size_t samples)
      : options_(options), clocks_(samples, {options.minimum, options.first_cap}) {}

  double step(std::size_t sample) const { return clocks_[sample].step; }

  /// The energy that it follows pairs the error before a step with the penalty after it. Both are
  /// this rank's parts, and `tiles` are the ranks with the others.
  void note_errors_before(const std::vector<double>& errors) { energies_ = errors; }
  void adapt(const std::vector<double>& penalties_after, const Communicator& tiles);

 private:
  struct Clock {
    double step;
    double cap;
    double last_energy = -1;
  };

  void observe(Clock& clock, double energy) const;

  AdaptiveStep options_;
  std::vector<Clock> clocks_;
  std::vector<double> energies_;
};

}  // namespace plait::neuro::detail
