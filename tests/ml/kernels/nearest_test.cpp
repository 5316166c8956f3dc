#include <plait/ml/kmeans.hpp>
#include <plait/ml/nearest.hpp>
#include <plait/ml/until_converged.hpp>

#include "../sample_support.hpp"

namespace plait::ml {
namespace {

TEST(Nearest, LabelsAndTotalsFollowCentresThatJump) {
  const Exec exec;
  for (const Index features : {3, 40}) {
    const test::HostRows rows = test::overlapping_groups(700, features, 5, 1);
    const Samples<double> samples = rows.dense<double>();
    Nearest<double> nearest(samples, Matrix<double>(exec, 5, features));
    for (int round = 0; round < 5; ++round) {
      const test::HostRows centres = test::overlapping_groups(5, features, 5, 10 + round);
      nearest.update(Matrix<double>(exec, centres.dense<double>()));
      // A round without totals must not be lost to the next.
      if (round == 2) continue;
      std::vector<int> labels(rows.rows());
      std::vector<double> sums(5 * features);
      for (Index i = 0; i < rows.rows(); ++i) {
        const auto gap = [&](int j) {
          return test::squared_gap(rows.row(i), centres.row(j), features);
        };
        for (int j = 1; j < 5; ++j) labels[i] = gap(j) < gap(labels[i]) ? j : labels[i];
        for (Index f = 0; f < features; ++f) sums[labels[i] * features + f] += rows.row(i)[f];
      }
      EXPECT_EQ(nearest.labels().to_vector(), labels);
      EXPECT_TRUE(test::all_close(nearest.totals().sums.to_vector(), sums, 1e-12));
    }
  }
}

TEST(Nearest, LloydInFiveLinesEndsWhereKMeansDoes) {
  const Exec exec;
  const Matrix<float> x(exec, test::overlapping_groups(300, 4, 3, 1).dense<float>());
  const Matrix<float> start = x.slice(0, 3).clone();
  Nearest<float> nearest(x, start);
  const auto fit = until_converged(start, {.tolerance = 0}, [&](const Matrix<float>& centres) {
    nearest.update(centres);
    const NearestTotals totals = nearest.totals();
    return divide(totals.sums, totals.counts);
  });
  const auto library =
      KMeans<float>::fit(exec, x, {.clusters = 3, .initial_centres = start.view()});
  EXPECT_TRUE(fit.converged());
  EXPECT_EQ(fit.value.to_vector(), download(exec, library.model.centres));
}

}  // namespace
}  // namespace plait::ml
