#include <plait/core/cholesky.hpp>

#include <algorithm>
#include <cmath>

// Fortran passes the length of each character argument after all the others.
extern "C" {
void dpstrf_(const char* uplo, const int* n, double* a, const int* lda, int* piv, int* rank,
             const double* tol, double* work, int* info, std::size_t uplo_length);
void dpotrs_(const char* uplo, const int* n, const int* nrhs, const double* a, const int* lda,
             double* b, const int* ldb, int* info, std::size_t uplo_length);
}

namespace plait {

PivotedCholesky::PivotedCholesky(const Exec& exec, const AnyView<const double, 2>& matrix,
                                 double tolerance) {
  const Index n = matrix.extent(0);
  require_shape("the matrix to factor", matrix.shape(), {n, n});
  require_non_negative("the tolerance of a factorisation", tolerance);
  if (n == 0) return;
  size_ = static_cast<int>(n);
  factor_ = download(exec, matrix.packed(exec));
  for (Index i = 0; i < n; ++i) {
    const double diagonal = factor_[i * n + i];
    scales_.push_back(diagonal > 0 ? 1 / std::sqrt(diagonal) : 0);
  }
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j) factor_[i * n + j] = factor_[i * n + j] * scales_[i] * scales_[j];
    // Exactly, so that rounding does not choose the first pivot.
    factor_[i * n + i] = scales_[i] > 0 ? 1 : 0;
  }
  pivots_.resize(n);
  std::vector<double> work(2 * n);
  int info = 0;
  dpstrf_("L", &size_, factor_.data(), &size_, pivots_.data(), &rank_, &tolerance, work.data(),
          &info, 1);
  if (info < 0) throw Fault(text("LAPACK's dpstrf refuses its argument ", -info));
  for (int& pivot : pivots_) --pivot;
}

std::vector<Index> PivotedCholesky::dependent() const {
  std::vector<Index> variables(pivots_.begin() + rank_, pivots_.end());
  std::sort(variables.begin(), variables.end());
  return variables;
}

Array<double, 2> PivotedCholesky::root(const Exec& exec) const {
  std::vector<double> values(Index{size_} * rank_);
  for (Index i = 0; i < size_; ++i) {
    const Index variable = pivots_[i];
    if (scales_[variable] == 0) continue;
    for (Index j = 0; j < std::min<Index>(i + 1, rank_); ++j)
      values[variable * rank_ + j] = factor_[j * size_ + i] / scales_[variable];
  }
  return upload(exec, "plait::core::cholesky_root", values, size_, rank_);
}

Array<double, 2> PivotedCholesky::solve(const Exec& exec,
                                        const AnyView<const double, 2>& rows) const {
  const Index count = rows.extent(0);
  require_shape("the right-hand sides", rows.shape(), {count, size_});
  std::vector<double> values = download(exec, rows.packed(exec));
  std::vector<double> pivoted(count * rank_);
  for (Index i = 0; i < std::ssize(pivoted); ++i) {
    const int variable = pivots_[i % rank_];
    pivoted[i] = values[i / rank_ * size_ + variable] * scales_[variable];
  }
  if (!pivoted.empty()) {
    const auto sides = static_cast<int>(count);
    int info = 0;
    dpotrs_("L", &rank_, &sides, factor_.data(), &size_, pivoted.data(), &rank_, &info, 1);
    if (info < 0) throw Fault(text("LAPACK's dpotrs refuses its argument ", -info));
  }
  std::fill(values.begin(), values.end(), 0.0);
  for (Index i = 0; i < std::ssize(pivoted); ++i) {
    const int variable = pivots_[i % rank_];
    values[i / rank_ * size_ + variable] = pivoted[i] * scales_[variable];
  }
  return upload(exec, "plait::core::solutions", values, count, size_);
}

}  // namespace plait
