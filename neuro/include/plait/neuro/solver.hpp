#pragma once

#include <plait/core/index.hpp>
#include <plait/core/names.hpp>
#include <plait/core/options.hpp>

#include <optional>

namespace plait::neuro {

enum class Solver {
  /// Accelerated proximal gradient: the fastest way to the minimum.
  fista,
  /// The locally competitive algorithm: leaky potentials that inhibit one another.
  lca,
  /// Proximal gradient.
  ista,
  /// What PetaVision calls ISTA: u ← u + (h/τ)(Dᵀr − λ·sign a). Silent potentials never leak.
  petavision_ista,
};

Names names_of(Solver);

/// PetaVision's adaptive time step h, kept per sample. It grows while the energy falls.
struct AdaptiveStep {
  double minimum = 0.05;
  double first_cap = 0.06;
  /// The share of the energy that one step aims to remove.
  double fraction = 0.03;
  double cap_growth = 0.025;
  /// Above the knee, the cap grows `slope` times as fast.
  double knee = 3.4;
  double slope = 0.01;
};

struct SolverOptions {
  Solver solver = Solver::fista;
  /// The most steps of one call to `settle`.
  int steps = 2000;
  /// A sample stops once ten steps change its energy by less than this share. With 0, all steps
  /// run.
  double tolerance = 1e-4;
  /// The time constant in steps; for FISTA and ISTA the step size is 1/tau. By default it follows
  /// from the norm of the dictionary.
  std::optional<double> tau;
  /// LCA only. Above 0 the fixed point is no longer the minimum of the energy.
  double momentum = 0;
  /// LCA only.
  bool self_interaction = true;
  /// LCA and PetaVision's ISTA only.
  std::optional<AdaptiveStep> adaptive;
  /// As in PetaVision, the first step sees an empty reconstruction even if this makes units active.
  double initial_potential = 0;
  /// Potentials carry over from one batch of images to the next.
  bool warm_start = false;
  /// FISTA steps only the units that are active or about to be, at a step size that follows their
  /// curvature: the same minimum, sooner. The potentials are then the code itself. It serves one
  /// layer with a soft threshold and no `tau`, where `encode` and the encoding of files take it by
  /// default for 64 steps or more. A `Coder` or a `Learner` takes it only if asked to.
  std::optional<bool> working_set;
};
OptionList options_of(SolverOptions& all);

void validate(const SolverOptions& options);

/// The state after `settle`, summed over all samples and ranks.
struct Settled {
  int steps = 0;
  bool converged = false;
  double energy = 0;
  /// ‖x − Da‖² over the visible pixels.
  double squared_error = 0;
  /// Over all layers.
  Index active_units = 0;
  Index units = 0;

  double active_fraction() const {
    return units == 0 ? 0 : static_cast<double>(active_units) / static_cast<double>(units);
  }
};

}  // namespace plait::neuro
