#pragma once

#include <plait/circuits/fit.hpp>

#include <functional>

namespace plait::circuits::detail {

/// What the search needs to know of a problem.
struct SearchSpace {
  /// The likeliest first.
  std::vector<Structure> structures;
  Index steps_per_epoch;
  /// The work that may be spent, in the units of `work_per_step`.
  double budget;
  std::function<double(const Candidate&)> work_per_step;
  /// Trains for at most the candidate's steps, and sets those taken and its score.
  std::function<void(Candidate&)> train;
};

/// Tries candidates, each a change in one setting of the best so far.
void search(const SearchSpace& space);

}  // namespace plait::circuits::detail
