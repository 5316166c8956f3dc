#pragma once

#include <plait/neuro/solver.hpp>

#include "kernels/working_set.hpp"
#include "planning/layer_state.hpp"

namespace plait::neuro::detail {

/// What `SolverOptions::working_set` comes to. Throws if it is asked for and cannot serve.
bool uses_working_set(const SolverOptions& options, const Network& network);

/// For a caller that cannot use one, because of `obstacle`.
SolverOptions without_working_set(SolverOptions options, std::string_view obstacle);

/// FISTA on the units that are active or about to be, with a step that follows their curvature,
/// which is far below that of the whole dictionary. Every ten steps all units get their drive, and
/// those of a site that most exceed lambda are admitted. A step that raises the energy is dropped.
template <class T>
class WorkingSet {
 public:
  WorkingSet(const Exec& exec, const LayerState<T>& layer);

  static double bytes_needed(const LayerTile& tile);

  /// Goes on from the layer's potentials, which are its code; its memory must be zero, and is so
  /// again afterwards. Only `steps` and `converged` of the result are set.
  Settled settle(const Exec& exec, LayerState<T>& layer, const T* images,
                 const SolverOptions& options, const ProcessGrid& grid);

 private:
  Array<T, 1> atom_squares_, accepted_, ahead_, owned_;
  Array<Index, 1> lane_places_;
  Array<double, 1> chunk_sums_, sums_;
  Array<TrialState, 1> states_;
};

}  // namespace plait::neuro::detail
