#pragma once

#include "kernels/kernels.hpp"

namespace plait::circuits::detail {

/// One variable's distribution in each row of a batch, after a backward pass.
template <class T>
struct Conditional {
  int variable;
  /// [batch, states], if it is discrete.
  const T* posteriors;
  int states;
  /// Otherwise the Gaussians over it, whose flows weigh them with either sign.
  const DensityLeaf* leaves;
  const int* own_leaves;
  int leaf_count;
};

/// Draws the variable where it is missing, into the arena and the completed rows.
template <class T>
void draw_variable(const Exec& exec, const Workspace<T>& workspace,
                   const Conditional<T>& conditional, const Completion<T>& completion);

}  // namespace plait::circuits::detail
