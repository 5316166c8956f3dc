// The covariance of Gaussian discriminant analysis, as OptiML's slides write it. The sum of outer
// products runs as one symmetric matrix product, on the kernels that `Gda::fit` uses.

#include <plait/core/runtime.hpp>
#include <plait/ml/data_sets.hpp>
#include <plait/ml/sum.hpp>

#include <iostream>

using plait::Index;
using plait::ml::Matrix;
using plait::ml::sum;
using plait::ml::TrainingSet;
using plait::ml::Vector;

Matrix<double> scatter(const TrainingSet<double>& x, const Vector<double>& mu0,
                       const Vector<double>& mu1) {
  // clang-format off
  Matrix<double> sigma = sum(x.exec(), 0, x.size(), KOKKOS_LAMBDA(Index i) {
    if (x.label(i) == 0) {
      return outer(x(i) - mu0, x(i) - mu0);
    } else {
      return outer(x(i) - mu1, x(i) - mu1);
    }
  });
  // clang-format on
  return sigma;
}

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  const plait::Exec exec;
  const Matrix<double> features(exec, {{0, 1}, {2, 3}, {5, 4}, {5, 8}});
  const Vector<int> labels(exec, {0, 0, 1, 1});
  const Vector<double> mu0 = column_sums(features[find(equal(labels, 0))]) / 2;
  const Vector<double> mu1 = column_sums(features[find(equal(labels, 1))]) / 2;

  const std::vector<double> sigma = scatter({features, labels}, mu0, mu1).to_vector();
  for (const double entry : sigma) std::cout << entry << '\n';
  return sigma == std::vector<double>{2, 2, 2, 10} ? 0 : 1;
}
