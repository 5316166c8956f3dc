#pragma once

#include "planning/layer_state.hpp"

namespace plait::neuro::detail {

/// Estimates ‖D‖₂² by Lanczos steps on an image a few patches wide. Every rank runs the same
/// probe, so it needs no communication and does not depend on the grid.
template <class T>
class NormProbe {
 public:
  NormProbe(const Exec& exec, const LayerSpec& layer, BatchShape input);

  /// With a margin for the probe's small size and few steps.
  double squared_norm(const Exec& exec, const T* dictionary);

 private:
  LayerState<T> state_;
  Array<T, 1> start_;
};

}  // namespace plait::neuro::detail
