#pragma once

#include <plait/neuro/preparation.hpp>
#include <plait/neuro/solver.hpp>

#include <algorithm>
#include <optional>

/// What is learned where the user chooses nothing.
namespace plait::neuro {

inline constexpr LayerSpec standard_image_layer{
    .atoms = 64, .patch = {12, 12}, .stride = {2, 2}, .sparsity = {1.5}};
inline constexpr LayerSpec standard_signal_layer{
    .atoms = 32, .patch = {1, 32}, .stride = {1, 1}, .sparsity = {2}};
inline constexpr LayerSpec standard_clip_layer{
    .atoms = 64, .patch = {6, 6}, .stride = {2, 2}, .sparsity = {1}};
inline constexpr Plane standard_signal_crop{1, 512};
inline constexpr int standard_local_mean = 5;

/// A signal loses its drift, but nothing that an atom could span.
inline Preparation standard_preparation(const LayerSpec& first_layer, bool signal) {
  return {
      .local_mean = signal ? std::min(2 * first_layer.patch.columns, 1024) : standard_local_mean,
      .signal = signal};
}

/// A firm threshold's ramp is as wide as lambda; the others have none.
inline double standard_width(const Sparsity& sparsity) {
  return sparsity.threshold == Threshold::firm ? sparsity.lambda : 0;
}

/// A number of steps without a tolerance means exactly that many.
inline void choose_stop(SolverOptions& solver, std::optional<int> steps,
                        std::optional<double> tolerance) {
  solver.steps = steps.value_or(solver.steps);
  solver.tolerance = tolerance.value_or(steps ? 0 : solver.tolerance);
}

}  // namespace plait::neuro
