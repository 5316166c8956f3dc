#include "statistics/symmetric_solve.hpp"

#include <plait/core/cholesky.hpp>
#include <plait/ml/sum.hpp>

namespace plait::ml::statistics {
namespace {

Matrix<double> solve_with(const PivotedCholesky& cholesky, const Matrix<double>& rows) {
  return {rows.exec(), cholesky.solve(rows.exec(), rows.view())};
}

/// One row per dependent variable: how the others give it, less itself.
Matrix<double> null_space(const Matrix<double>& matrix, const PivotedCholesky& cholesky) {
  const Exec& exec = matrix.exec();
  const IndexVector dependent(exec, upload(exec, "plait::ml::dependent", cholesky.dependent()));
  Matrix<double> basis = solve_with(cholesky, matrix[dependent]);
  patterns::for_each(
      "plait::ml::null_space", exec, dependent.size(),
      KOKKOS_LAMBDA(Index d) { basis(d, dependent(d)) = -1; });
  return basis;
}

}  // namespace

SymmetricSolution solve_symmetric(const Matrix<double>& matrix, const Matrix<double>& rows,
                                  double tolerance) {
  const Exec& exec = matrix.exec();
  const PivotedCholesky cholesky(exec, matrix.view(), tolerance);
  if (cholesky.rank() == matrix.rows()) return {solve_with(cholesky, rows), cholesky.rank()};

  const Matrix<double> basis = null_space(matrix, cholesky);
  const PivotedCholesky gram(exec, Matrix<double>(basis * transpose(basis)).view(),
                             64 * simd::epsilon<double>);
  const auto outside_null_space = [&](const Matrix<double>& vectors) {
    return Matrix<double>(vectors - solve_with(gram, vectors * transpose(basis)) * basis);
  };
  return {outside_null_space(solve_with(cholesky, outside_null_space(rows))), cholesky.rank()};
}

}  // namespace plait::ml::statistics
