#pragma once

#include <plait/core/any_view.hpp>

#include <vector>

namespace plait {

/// The Cholesky factor of a positive semi-definite matrix, with diagonal pivoting. LAPACK computes
/// it on the host.
class PivotedCholesky {
 public:
  /// A variable counts as dependent once the others explain all but `tolerance` of its diagonal
  /// entry, so the scale of a variable does not matter.
  PivotedCholesky(const Exec& exec, const AnyView<const double, 2>& matrix, double tolerance);

  Index rank() const { return rank_; }
  /// The variables that the others determine, in ascending order.
  std::vector<Index> dependent() const;

  /// For each row b, the x with matrix · x = b in which every dependent variable is zero.
  Array<double, 2> solve(const Exec& exec, const AnyView<const double, 2>& rows) const;

  /// [variables, rank]: a z with z zᵀ = matrix.
  Array<double, 2> root(const Exec& exec) const;

 private:
  int size_ = 0;
  int rank_ = 0;
  /// Of the matrix scaled to a unit diagonal, column-major and in the order of the pivots.
  std::vector<double> factor_;
  std::vector<double> scales_;
  std::vector<int> pivots_;
};

}  // namespace plait
