#pragma once

#include <optional>

#include "linear/design.hpp"
#include "linear/solution.hpp"

namespace plait::ml::linear {

/// The loss of a ridge regression is a quadratic. Its value, gradient and Hessian at one solution
/// give the solutions for other values of C, without a pass over the rows. All is collective.
template <class T>
class RidgeLoss {
 public:
  /// The costs of `task` and `hessian` are those of C = 1.
  RidgeLoss(const DesignMatrix<T>& design, const Task<T>& task, const Matrix<double>& hessian,
            const std::vector<T>& weights);

  /// Nothing if the Hessian's rounding could cost a share of the options' tolerance.
  std::optional<Solution<T>> solve(const LinearOptions& options) const;

 private:
  Communicator ranks_;
  bool has_free_intercept_;
  std::vector<double> weights_, gradient_, hessian_;
  double loss_ = 0;
};

}  // namespace plait::ml::linear
