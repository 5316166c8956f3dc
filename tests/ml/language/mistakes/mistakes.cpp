// This must not compile, and the compiler must say why in the language's own words.
#include <plait/ml/language.hpp>

namespace plait::ml {

void mix_precisions(const Matrix<double>& a, const Matrix<float>& b) {
  a.assign(a * b);
  a.assign(solve(a, b));
}

Matrix<double> sum_unlike_branches(const Matrix<double>& a) {
  return sum(
      a.exec(), 0, a.rows(), KOKKOS_LAMBDA(Index i) {
        if (i % 2 == 0) return outer(a(i) - 1, a(i) - 1);
        return outer(a(i), a(i));
      });
}

}  // namespace plait::ml
