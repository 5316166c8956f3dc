#pragma once

#include "kernels/tile.hpp"
#include "planning/step_control.hpp"

/// FISTA on the listed units alone. Between steps a unit's accepted activity is its potential, its
/// extrapolation is its memory, and its trial activity is the value in its list.
namespace plait::neuro::detail {

/// What a trial is judged by, per sample. Norms of activities are weighted by their atoms' squares.
enum TrialSum {
  /// ‖trial − extrapolated code‖², and the same for their reconstructions.
  code_move,
  residual_move,
  /// The trial's part of the energy, and that less the accepted code's.
  code_energy,
  residual_energy,
  code_rise,
  residual_rise,
  trial_sum_count
};

/// Where one sample's descent stands.
struct TrialState {
  /// A unit's step is 1 / (curvature · its atom's square).
  CurvatureEstimate curvature;
  Extrapolation extrapolation;
  /// Of the next trial.
  double momentum = 0;
  /// Negative until a trial is accepted.
  double energy = -1;
  /// The fall of the energy since units were last admitted.
  double gain = 0;
  bool accepted = false;
  bool converged = false;
};

template <class T>
struct Trials {
  TileShape shape;
  T lambda, weight;
  bool signed_codes;
  const T* atom_rows;
  const Index* lane_places;
  /// weight · ‖atom‖².
  T* atom_squares;
  SparseCode<T> code;
  T* potentials;
  T* memory;
  /// Padded tiles: the residuals of the accepted and of the extrapolated code.
  T* accepted;
  T* ahead;
  /// One sample's padded tile, with 1 at this rank's own pixels and 0 elsewhere.
  const T* owned;
  /// [samples, trial_sum_count, trial_chunks] and [samples, trial_sum_count].
  double* chunk_sums;
  double* sums;
  TrialState* states;
  UnitFactors<T> factors;
};

/// The blocks that share one sample.
Index trial_chunks(const TileShape& shape);

/// Where each lane of a padded atom lies from the corner of a patch.
template <class T>
std::vector<Index> lane_places(const TileShape& shape);

template <class T>
void square_atoms(const Exec& exec, const Trials<T>& trials);

/// With `concludes`, takes or drops the last trial as it was judged. With `tries`, makes the next.
template <class T>
void step_units(const Exec& exec, const Trials<T>& trials, bool concludes, bool tries);

/// Fills `sums` with this rank's part, given the trial's residual.
template <class T>
void sum_trial(const Exec& exec, const Trials<T>& trials, const T* residual);

struct Judging {
  /// A sample whose energy fell by no more than this share has converged. Negative for no test.
  double tolerance;
  /// No trial follows.
  bool last;
};

/// Accepts or rejects each sample's trial, chooses its next step and extrapolates its residual.
template <class T>
void judge_trial(const Exec& exec, const Trials<T>& trials, const T* residual, Judging judging);

Index count_unconverged(const Exec& exec, const TrialState* states, Index samples);

}  // namespace plait::neuro::detail
