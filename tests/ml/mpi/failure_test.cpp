#include <plait/ml/gradient.hpp>

#include "ml/every_model.hpp"
#include "support/tools.hpp"

namespace plait::ml {
namespace {

TEST(OneRankOutOfMemory, EndsEveryFitOnAllRanks) {
  const Exec exec;
  const test::Pixels pixels;
  const auto x = pixels.on(exec);
  const Targets y = encode_labels(exec, pixels.labels, test::world());
  test::for_each_fit([&](const auto& fit) {
    test::expect_all_ranks_to_fail_together(
        [&] { return static_cast<double>(fit(exec, x, y, test::world()).info.columns.count); });
  });
  const auto model = KMeans<double>::fit(exec, x, {}, test::world()).model;
  test::expect_all_ranks_to_fail_together(
      [&] { return model.assign(exec, x, test::world()).inertia; });
}

TEST(OneRankOutOfMemory, EndsGradientDescentOnAllRanks) {
  const Exec exec;
  const Matrix<double> x(exec, test::Pixels().on(exec));
  const TrainingSet<double, double> data(x, x.column(0).clone());
  for (const Descent descent : {Descent::batch, Descent::stochastic}) {
    GradientOptions options;
    options.descent = descent;
    options.rate = 1e-8;
    options.max_iterations = 3;
    test::expect_all_ranks_to_fail_together(
        [&] { return gradient(data, LinearHypothesis{}, options, test::world()).value.get(0); });
  }
}

}  // namespace
}  // namespace plait::ml
