#include <plait/ml/gda.hpp>
#include <plait/ml/sum.hpp>

#include "../sample_support.hpp"

namespace plait::ml {
namespace {

template <class T>
Matrix<T> sum_of_outers(const Matrix<T>& a, const Matrix<T>& b, Index first) {
  return sum(
      a.exec(), first, a.rows(), KOKKOS_LAMBDA(Index i) { return outer(a(i), b(i)); });
}

template <class T>
void expect_outer_sums(double tolerance) {
  struct Case {
    Index terms, left, right;
  };
  // A right width of 0 stands for the symmetric sum.
  for (const Case c : {Case{2, 1, 0}, Case{2, 3, 17}, Case{100, 17, 0}, Case{37, 100, 65},
                       Case{1100, 130, 0}, Case{70000, 3, 2}}) {
    const test::HostRows a = test::overlapping_groups(c.terms, c.left, 1, 1);
    const test::HostRows b = c.right == 0 ? a : test::overlapping_groups(c.terms, c.right, 1, 5);
    std::vector<double> expected(a.features * b.features);
    for (Index t = 1; t < c.terms; ++t) {
      for (Index i = 0; i < a.features; ++i) {
        for (Index j = 0; j < b.features; ++j)
          expected[i * b.features + j] += a.row(t)[i] * b.row(t)[j];
      }
    }
    const Matrix<T> left(Exec(), a.dense<T>());
    const Matrix<T> right = c.right == 0 ? left : Matrix<T>(Exec(), b.dense<T>());
    EXPECT_TRUE(test::all_close(sum_of_outers(left, right, 1).to_vector(), expected, tolerance))
        << c.terms << " terms of " << c.left << "×" << c.right;
  }
}

TEST(OuterSums, MatchPlainLoopsAtAwkwardShapes) {
  expect_outer_sums<float>(1e-4);
  expect_outer_sums<double>(1e-12);
}

TEST(GdaKernels, TheWeightsSolveTheCovariancesSystem) {
  const Exec exec;
  for (const Index features : {1, 3, 17, 100}) {
    const test::HostRows rows = test::overlapping_groups(301, features, 3, 2);
    const auto model = Gda<double>::fit(exec, rows.dense<double>(), test::cyclic_targets(301, 3));
    const auto covariance = download(exec, model.covariance);
    const auto weights = download(exec, model.weights);
    std::vector<double> means(3 * features);
    std::vector<double> rebuilt(3 * features);
    for (Index e = 0; e < 301 * features; ++e) {
      means[e % (3 * features)] += rows.values[e] / (e / features % 3 == 0 ? 101 : 100);
      for (Index c = 0; c < 3; ++c) rebuilt[c * features + e % features] += rows.values[e] / 301;
    }
    for (Index e = 0; e < 3 * features; ++e) {
      for (Index j = 0; j < features; ++j) {
        rebuilt[e] +=
            covariance[e % features * features + j] * weights[e / features * features + j];
      }
    }
    EXPECT_TRUE(test::all_close(rebuilt, means, 1e-12)) << features;
  }
}

}  // namespace
}  // namespace plait::ml
