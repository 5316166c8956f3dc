#pragma once

#include <plait/circuits/fit.hpp>

#include <functional>

namespace plait::circuits::detail {

/// What the search needs to know of a problem.
struct SearchSpace {
  Index variables;
  /// The likeliest first.
  std::vector<Structure> structures;
  Index steps_per_epoch;
  /// The kinds of shared inputs to try, whether in trees too, and the steps that they need.
  std::vector<NumericInputs> joint_inputs;
  bool joint_trees;
  Index joint_steps;
  /// The work that may be spent, in the units of `work_per_step`.
  double budget;
  std::function<double(const Candidate&)> work_per_step;
  /// Trains for at most the candidate's steps, and sets those taken and its score.
  std::function<void(Candidate&)> train;
};

/// Tries growing mixtures of shared inputs; then circuits of separate ones, each a change in one
/// setting of the best so far.
void search(const SearchSpace& space);

}  // namespace plait::circuits::detail
