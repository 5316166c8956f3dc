#pragma once

#include <functional>

#include "linear/design.hpp"
#include "linear/solution.hpp"

namespace plait::ml::linear {

/// Whether to try coordinate descent in the dual before Newton's method. It is sequential, and
/// quick where rows are nearly orthogonal, as sparse or wide ones tend to be.
template <class T>
bool suits_dual_descent(const DesignMatrix<T>& design, const LinearOptions& options, int outputs);

/// Solves each output on one thread, and gives up after what Newton's method would cost.
/// `task_of(output)` is called on that thread.
template <class T>
std::vector<Solution<T>> descend_in_dual(const DesignMatrix<T>& design,
                                         const LinearOptions& options, int outputs,
                                         const std::function<Task<T>(int)>& task_of);

}  // namespace plait::ml::linear
