#pragma once

#include <plait/ml/dense.hpp>

namespace plait::ml::statistics {

struct SymmetricSolution {
  Matrix<double> rows;
  Index rank;
};

/// For each row b, the shortest x that brings matrix · x closest to b. The matrix is positive
/// semi-definite. A variable counts as dependent once the others explain all but `tolerance` of
/// its diagonal entry, so the scale of a variable does not matter.
SymmetricSolution solve_symmetric(const Matrix<double>& matrix, const Matrix<double>& rows,
                                  double tolerance);

}  // namespace plait::ml::statistics
