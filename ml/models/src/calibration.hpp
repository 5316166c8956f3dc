#pragma once

#include <plait/core/communicator.hpp>
#include <plait/core/execution.hpp>

#include <vector>

namespace plait::ml {

/// The folds whose held-out decision values a sigmoid is fitted to.
inline constexpr int calibration_folds = 5;

/// p(positive) = σ(slope · decision + offset).
struct Sigmoid {
  double slope = 0;
  double offset = 0;
};

/// Platt's fit by maximum likelihood, with his softened targets, to the rows of all ranks. `signs`
/// is 1 for a positive row, −1 for a negative one and 0 for one to leave out. Collective.
Sigmoid fit_sigmoid(const Exec& exec, const std::vector<double>& decisions,
                    const std::vector<double>& signs, const Communicator& ranks = {});

}  // namespace plait::ml
