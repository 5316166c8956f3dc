#include <plait/ml/linear.hpp>

#include <numeric>

#include "../sample_support.hpp"

namespace plait::test {
namespace {

/// The objective of a logistic model and half its squared gradient, which bounds the distance from
/// the minimum, in plain loops.
template <class T>
std::pair<double, double> plain_logistic(const HostRows& data, Index classes,
                                         const ml::Linear<T>& model) {
  const std::vector<T> weights = download(Exec(), model.weights);
  const std::vector<T> intercepts = download(Exec(), model.intercepts);
  double objective = 0;
  double gap = 0;
  for (Index c = 0; c < classes; ++c) {
    std::vector<double> w(weights.begin() + c * data.features,
                          weights.begin() + (c + 1) * data.features);
    w.push_back(intercepts[c]);
    std::vector<double> gradient = w;
    objective += std::inner_product(w.begin(), w.end(), w.begin(), 0.0) / 2;
    for (Index i = 0; i < data.rows(); ++i) {
      const double y = i % classes == c ? 1 : -1;
      const double margin =
          y * std::inner_product(data.row(i), data.row(i + 1), w.begin(), w.back());
      objective += std::log1p(std::exp(-margin));
      for (Index f = 0; f <= data.features; ++f)
        gradient[f] -= y / (1 + std::exp(margin)) * (f < data.features ? data.row(i)[f] : 1);
    }
    gap += std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0) / 2;
  }
  return {objective, gap};
}

TEST(LinearKernels, ReachTheMinimumOnDenseAndSparseRowsOfManyClasses) {
  const HostRows data = overlapping_groups(2101, 7, 18, 1);
  for (const auto& samples : {ml::Samples<float>(data.dense<float>()), data.sparse<float>()}) {
    const auto fit = ml::Linear<float>::fit(Exec(), samples, cyclic_targets(2101, 18));
    const auto [objective, gap] = plain_logistic(data, 18, fit.model);
    EXPECT_TRUE(fit.converged);
    EXPECT_NEAR(fit.objective, objective, 1e-5 * objective);
    EXPECT_LT(gap, 1e-4 * objective);
  }
}

TEST(LinearKernels, FindTheWidestMarginWithTheHinge) {
  const HostRows data{{-1, 0, 1, 0, -3, 2, 4, -1}, 2};
  const auto fit = ml::Linear<float>::fit(Exec(), data.dense<float>(), cyclic_targets(4, 2),
                                          {ml::LinearLoss::hinge, 10});
  EXPECT_TRUE(all_close(download(Exec(), fit.model.weights), std::vector{1, 0}, 1e-3));
  EXPECT_NEAR(fit.objective, 0.5, 1e-4);
  EXPECT_THAT(download(Exec(), fit.model.predict(Exec(), data.sparse<float>())),
              ::testing::ElementsAre(0, 1, 0, 1));
}

}  // namespace
}  // namespace plait::test
