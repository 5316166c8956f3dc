#include <plait/ml/kmeans.hpp>
#include <plait/ml/nearest.hpp>
#include <plait/ml/until_converged.hpp>

#include <random>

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

/// On a lattice, so that squares are exact and ties are common. A few rows and centres lie far out.
template <class T>
Matrix<T> on_lattice(Index rows, Index features, int seed, T step, T offset) {
  std::vector<T> values(rows * features);
  std::mt19937 random(seed);
  for (Index i = 0; i < std::ssize(values); ++i) {
    const int spread = i / features % 97 == 96 ? 600 : features < 4 ? 80 : 3;
    values[i] = offset + step * static_cast<T>(random() % spread);
  }
  return {Exec(), upload(Exec(), "lattice", values, rows, features)};
}

template <class T>
void expect_first_of_the_nearest(Index features, Index clusters, T step, T offset) {
  SCOPED_TRACE(text(features, " features, k = ", clusters, ", step ", step, ", offset ", offset));
  const Matrix<T> x = on_lattice<T>(1100, features, 1, step, offset);
  const std::vector<T> rows = x.to_vector();
  Nearest<T> nearest(x, Matrix<T>(Exec(), clusters, features));
  // The third round moves one centre, so that gaps decide. The fourth keeps its groups.
  for (int round = 0; round < 4; ++round) {
    const auto centres =
        on_lattice<T>(clusters, features, round == 2 ? 3 : 2 + round, step, offset);
    if (round == 2) centres.set(5, 0, centres.get(5, 0) + step);
    nearest.update(centres);
    const std::vector<T> places = centres.to_vector();
    std::vector<int> labels(x.rows());
    for (Index i = 0; i < x.rows(); ++i) {
      double best = simd::infinity<double>;
      for (int j = 0; j < clusters; ++j) {
        double square = 0;
        for (Index f = 0; f < features; ++f) {
          const double steps = (rows[i * features + f] - places[j * features + f]) / step;
          square += steps * steps;
        }
        if (square < best) labels[i] = j;
        best = std::min(best, square);
      }
    }
    EXPECT_EQ(nearest.labels().to_vector(), labels) << "round " << round;
  }
}

TEST(Nearest, ManyCentresOfFewFeaturesGiveTheFirstOfTheNearestAtAnyScale) {
  for (const auto& [features, clusters] : {std::pair(1, 300), {2, 1030}, {9, 400}, {32, 257}}) {
    expect_first_of_the_nearest<float>(features, clusters, 1, 0);
    expect_first_of_the_nearest<float>(features, clusters, 0x1p-50F, 0x1p-30F);
    expect_first_of_the_nearest<double>(features, clusters, 0x1p300, -0x1p340);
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
