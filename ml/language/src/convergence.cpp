#include <plait/ml/convergence.hpp>

namespace plait::ml {

Names names_of(Convergence::Status /*any*/) { return {"converged", "limit", "non-finite"}; }

void check_options(const ConvergenceOptions& options) {
  require_non_negative("the tolerance", options.tolerance);
  require(options.max_iterations >= 1, "the iteration limit is ", options.max_iterations,
          "; expected at least 1");
  require(options.min_iterations <= options.max_iterations, "the least number of iterations is ",
          options.min_iterations, "; expected at most the limit, ", options.max_iterations);
}

}  // namespace plait::ml
