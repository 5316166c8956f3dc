#include "statistics/symmetric_solve.hpp"

#include <plait/ml/sum.hpp>

namespace plait::ml::statistics {
namespace {

constexpr double already_taken = -simd::infinity<double>;

/// The Cholesky factor of the matrix scaled to a unit diagonal. Rows stay in their places: column
/// k belongs to the variable order[k].
struct Factor {
  Reference<double, 2> lower;
  const double* scales;
  Index* order;
};

struct EliminateColumn {
  Factor factor;
  Reference<double, 2> matrix;
  /// What the columns so far leave of each diagonal entry.
  double* residuals;
  const patterns::Indexed<double>* pivot;
  double tolerance;
  Index k;

  KOKKOS_FUNCTION void operator()(Index i) const {
    if (!(pivot->value > tolerance) || residuals[i] == already_taken) return;
    const Index p = pivot->index;
    const double root = std::sqrt(pivot->value);
    if (i == p) {
      factor.lower(p, k) = root;
      factor.order[k] = p;
      residuals[p] = already_taken;
      return;
    }
    const double known = dot(factor.lower(i).slice(0, k), factor.lower(p).slice(0, k));
    const double entry = (matrix(p, i) * factor.scales[p] * factor.scales[i] - known) / root;
    factor.lower(i, k) = entry;
    residuals[i] -= entry * entry;
  }
};

/// Forward and back substitution, one block per right-hand side.
struct Substitute {
  Factor factor;
  int rank;
  Reference<double, 2> sides;
  Reference<double, 2> halfway;
  Reference<double, 2> solutions;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    double* const y = halfway(block.index()).data;
    for (int k = 0; k < rank; ++k) {
      const Index p = factor.order[k];
      const double* const row = factor.lower(p).data;
      const double known = block.template sum<double>(
          k, [&](auto at) PLAIT_INLINE { return at.load(row) * at.load(y); });
      block.single([&] { y[k] = (sides(block.index(), p) * factor.scales[p] - known) / row[k]; });
    }
    for (int k = rank - 1; k >= 0; --k) {
      const Index p = factor.order[k];
      const double* const row = factor.lower(p).data;
      const double x = y[k] / row[k];
      block.template for_each_slice<double>(
          k, [&](auto at) PLAIT_INLINE { at.store(y, at.load(y) - x * at.load(row)); });
      block.single([&] { solutions(block.index(), p) = x * factor.scales[p]; });
    }
  }
};

struct InverseRoot {
  KOKKOS_FUNCTION double operator()(double x) const { return x > 0 ? 1 / std::sqrt(x) : 0; }
};

/// With diagonal pivoting, which stops at the matrix's rank.
class PivotedCholesky {
 public:
  PivotedCholesky(const Matrix<double>& matrix, double tolerance)
      : lower_(Matrix<double>::uninitialized(matrix.exec(), matrix.extents())),
        scales_(map(matrix.diagonal(), InverseRoot{})),
        residuals_(scales_ > 0),
        order_(IndexVector::uninitialized(matrix.exec(), matrix.rows())) {
    const Exec& exec = matrix.exec();
    const std::string label = "plait::ml::cholesky";
    const auto pivot = allocate<patterns::Indexed<double>>(exec, label, 1);
    const auto candidates = patterns::indexed(residuals_.view());
    const patterns::Workspace workspace;
    for (Index k = 0; k < matrix.rows(); ++k) {
      patterns::reduce_into(label, exec, pivot.data(), candidates, patterns::ArgMax{}, workspace);
      patterns::for_each(
          label, exec, matrix.rows(),
          EliminateColumn{factor(), matrix.local(), residuals_.data(), pivot.data(), tolerance, k});
    }
    dependent_ = find(residuals_ > already_taken);
  }

  Index rank() const { return order_.size() - dependent_.size(); }
  const IndexVector& dependent() const { return dependent_; }

  /// The solutions in which every dependent variable is zero.
  Matrix<double> solve(const Matrix<double>& sides) const {
    const Exec& exec = sides.exec();
    const auto halfway = Matrix<double>::uninitialized(exec, sides.rows(), rank());
    Matrix<double> solutions(exec, sides.rows(), sides.columns());
    for_each_block("plait::ml::substitute", exec, {.blocks = sides.rows()},
                   Substitute{factor(), static_cast<int>(rank()), sides.local(), halfway.local(),
                              solutions.local()});
    return solutions;
  }

 private:
  Factor factor() const { return {lower_.local(), scales_.data(), order_.data()}; }

  Matrix<double> lower_;
  Vector<double> scales_;
  Vector<double> residuals_;
  IndexVector order_;
  IndexVector dependent_;
};

/// One row per dependent variable: how the others give it, less itself.
Matrix<double> null_space(const Matrix<double>& matrix, const PivotedCholesky& cholesky) {
  const IndexVector& dependent = cholesky.dependent();
  Matrix<double> basis = cholesky.solve(matrix[dependent]);
  patterns::for_each(
      "plait::ml::null_space", matrix.exec(), dependent.size(),
      KOKKOS_LAMBDA(Index d) { basis(d, dependent(d)) = -1; });
  return basis;
}

}  // namespace

SymmetricSolution solve_symmetric(const Matrix<double>& matrix, const Matrix<double>& rows,
                                  double tolerance) {
  const PivotedCholesky cholesky(matrix, tolerance);
  if (cholesky.rank() == matrix.rows()) return {cholesky.solve(rows), cholesky.rank()};

  const Matrix<double> basis = null_space(matrix, cholesky);
  const PivotedCholesky gram(basis * transpose(basis), 64 * simd::epsilon<double>);
  const auto outside_null_space = [&](const Matrix<double>& vectors) {
    return Matrix<double>(vectors - gram.solve(vectors * transpose(basis)) * basis);
  };
  return {outside_null_space(cholesky.solve(outside_null_space(rows))), cholesky.rank()};
}

}  // namespace plait::ml::statistics
