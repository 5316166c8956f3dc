#pragma once

#include "linear/design.hpp"

namespace plait::ml::linear {

/// L⁻¹ for a matrix L Lᵀ that is positive definite but for a relative `rounding`, or nothing.
std::vector<double> inverse_root(const std::vector<double>& matrix, int size, double rounding);

/// The Hessian of the summed loss at the solver's present scores. All is collective.
template <class T>
struct LossHessian {
  const DesignMatrix<T>& design;
  /// [outputs, rows]: each row's curvature or, under a softmax, its probabilities.
  Matrix<T> curvatures;
  /// Under a softmax, each row's cost.
  std::optional<Vector<T>> softmax_costs;

  Vector<T> curvatures_of(int output) const;
  /// Over some variables, which are sorted by output. Only a softmax has those of several.
  Matrix<double> over(std::span<const Variable> variables) const;
};

/// A preconditioner: the inverse of each output's own Hessian, as it was when last renewed. LAPACK
/// factors it on the host.
template <class T>
class InverseHessians {
 public:
  /// `of_ridge` is null unless the Hessian is C times a matrix that never changes. It then keeps
  /// that matrix for later fits.
  InverseHessians(const LossHessian<T>& hessian, const LinearOptions& options,
                  Matrix<double>* of_ridge);

  bool empty() const { return roots_.empty(); }
  /// What renewing so many outputs would cost, in steps of conjugate gradients. It is infinite if
  /// that cannot help, or would take too much memory.
  double price(int outputs) const;

  /// `intercept_curvature` is what the intercept has beside the loss's.
  void renew(int output, double intercept_curvature);
  /// For each output's row. One that was never renewed gives zeros.
  void apply(const Matrix<T>& residuals, const Matrix<T>& steps) const;

 private:
  Matrix<double> of_loss(int output);

  LossHessian<T> hessian_;
  LinearOptions options_;
  Matrix<double>* of_ridge_;
  /// For each output, L⁻¹ with L Lᵀ its Hessian.
  std::vector<Matrix<const T>> roots_;
  Vector<T> between_;
  /// Of the rows, that had a curvature at the last renewal.
  double curved_share_ = 1;
};

}  // namespace plait::ml::linear
