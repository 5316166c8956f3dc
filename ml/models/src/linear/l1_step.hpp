#pragma once

#include "linear/hessian.hpp"

namespace plait::ml::linear {

struct L1Step {
  /// What the whole step adds to the L1 term.
  double penalty_change = 0;
  /// What the objective can still gain, as far as the quadratic model tells.
  double promise = 0;
};

/// The step of a proximal Newton method: it minimises the loss's quadratic model plus the penalty,
/// on the host, over a working set of the weights that are not zero or should not be. The arrays
/// are [outputs, width] for the `outputs` of one problem, and `descents` is minus the gradient of
/// all but the L1 term. The objective may end `allowed` above its least. Collective.
template <class T>
L1Step find_l1_step(const LossHessian<T>& hessian, Interval outputs, double l1_ratio,
                    double mean_curvature, double allowed, const Matrix<T>& weights,
                    const Matrix<T>& descents, const Matrix<T>& steps);

}  // namespace plait::ml::linear
