#pragma once

#include <plait/neuro/network.hpp>
#include <plait/neuro/solver.hpp>

#include <algorithm>
#include <cmath>

#include "kernels/kernels.hpp"

/// Each solver's step, as the coefficients of one `Recurrence`.
namespace plait::neuro::detail {

inline bool is_proximal(Solver solver) { return solver == Solver::fista || solver == Solver::ista; }

/// The proximal map of `step` times the penalty; LCA's threshold is that of a unit step.
template <class T>
Transfer<T> transfer_of(const Sparsity& sparsity, double step) {
  const bool hard = sparsity.threshold == Threshold::hard;
  const double level = sparsity.lambda * (hard ? std::sqrt(step) : step);
  Transfer<T> transfer{static_cast<T>(level), static_cast<T>(level), 1, 0, sparsity.signed_codes};
  if (sparsity.threshold == Threshold::soft) transfer.shift = transfer.level;
  if (sparsity.threshold == Threshold::firm) {
    const double knee = sparsity.lambda + sparsity.width;
    if (level < knee) {
      transfer.knee = static_cast<T>(knee);
      transfer.slope = static_cast<T>(knee / (knee - level));
    } else {
      transfer.level = transfer.knee = static_cast<T>(std::sqrt(level * knee));
    }
  }
  return transfer;
}

/// 1/tau, for an energy of this curvature.
inline double stable_step_size(const SolverOptions& options, double curvature) {
  if (curvature == 0) return 1;
  if (options.solver != Solver::lca) return 1 / curvature;
  // LCA is stable while (1 − e^(−1/τ)) · curvature < 2.
  return -std::log1p(-std::min(0.5, 1.5 / (curvature * (1 + options.momentum))));
}

template <class T>
Recurrence<T> lca_rule(const SolverOptions& options, double size) {
  const auto gain = static_cast<T>(-std::expm1(-size));
  const T self = options.self_interaction ? gain : 0;
  return {.keep = static_cast<T>(std::exp(-size)),
          .activity = self,
          .drive = gain,
          .recall = static_cast<T>(options.momentum),
          .store_activity = self,
          .store_drive = gain};
}

/// ISTA, or with an extrapolation FISTA. The drive is linear in the code, so it may extrapolate
/// a + size·g in place of a. The residual is then always that of a sparse code.
template <class T>
Recurrence<T> proximal_rule(double size, double extrapolation) {
  return {.activity = static_cast<T>(1 + extrapolation),
          .drive = static_cast<T>((1 + extrapolation) * size),
          .recall = static_cast<T>(-extrapolation),
          .store_activity = 1,
          .store_drive = static_cast<T>(size)};
}

}  // namespace plait::neuro::detail
