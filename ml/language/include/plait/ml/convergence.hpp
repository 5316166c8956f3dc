#pragma once

#include <plait/core/error.hpp>
#include <plait/core/names.hpp>

#include <cmath>
#include <concepts>

namespace plait::ml {

struct ConvergenceOptions {
  double tolerance = 1e-3;
  Index min_iterations = 1;
  Index max_iterations = 1000;
};

/// How an iteration ended.
struct Convergence {
  enum class Status { converged, limit, non_finite };

  Status status = Status::limit;
  Index iterations = 0;
  /// What the last step changed.
  double change = 0;

  bool converged() const { return status == Status::converged; }
};

/// "converged", "limit" and "non-finite".
Names names_of(Convergence::Status);
// So that `name_of(status)` needs no namespace.
using plait::name_of;

/// Refuses a negative tolerance and limits that allow no step.
void check_options(const ConvergenceOptions& options);

/// Repeats `step`, which updates some state in place and returns by how much, until that is within
/// the tolerance. At least one step runs.
template <std::invocable Step>
[[nodiscard]] Convergence until_converged(const ConvergenceOptions& options, Step&& step) {
  check_options(options);
  Convergence outcome;
  while (outcome.status == Convergence::Status::limit &&
         outcome.iterations < options.max_iterations) {
    outcome.change = std::abs(static_cast<double>(step()));
    ++outcome.iterations;
    if (!std::isfinite(outcome.change)) {
      outcome.status = Convergence::Status::non_finite;
    } else if (outcome.change <= options.tolerance &&
               outcome.iterations >= options.min_iterations) {
      outcome.status = Convergence::Status::converged;
    }
  }
  return outcome;
}

}  // namespace plait::ml
