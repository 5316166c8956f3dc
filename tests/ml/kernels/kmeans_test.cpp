#include <plait/ml/kmeans.hpp>
#include <plait/ml/nearest.hpp>

#include "../sample_support.hpp"

namespace plait::test {
namespace {

struct PlainLloyd {
  HostRows centres;
  std::vector<int> labels{};
  double inertia = 0;

  void assign(const HostRows& data) {
    labels.assign(data.rows(), 0);
    inertia = 0;
    for (Index i = 0; i < data.rows(); ++i) {
      double best = simd::infinity<double>;
      for (int j = 0; j < centres.rows(); ++j) {
        const double square = squared_gap(data.row(i), centres.row(j), data.features);
        if (square < best) labels[i] = j;
        best = std::min(best, square);
      }
      inertia += best;
    }
  }

  void run(const HostRows& data, int rounds) {
    for (assign(data); rounds-- > 0; assign(data)) {
      std::vector<double> counts(centres.rows());
      for (const int label : labels) ++counts[label];
      ASSERT_THAT(counts, ::testing::Each(::testing::Gt(0)));
      std::fill(centres.values.begin(), centres.values.end(), 0.0);
      for (Index i = 0; i < data.rows(); ++i) {
        for (Index f = 0; f < data.features; ++f) {
          centres.values[labels[i] * data.features + f] += data.row(i)[f] / counts[labels[i]];
        }
      }
    }
  }
};

struct ClusterShape {
  Index rows;
  Index features;
  int clusters;
};

constexpr ClusterShape cluster_shapes[] = {{1, 1, 1},      {100, 1, 3},  {2100, 3, 17},
                                           {300, 17, 1},   {500, 32, 9}, {600, 33, 100},
                                           {700, 100, 17}, {90, 300, 3}};

template <class T>
void expect_lloyd(double tolerance) {
  constexpr int rounds = 8;
  for (const ClusterShape shape : cluster_shapes) {
    SCOPED_TRACE(text(shape.rows, " x ", shape.features, ", k = ", shape.clusters));
    const auto data = overlapping_groups(shape.rows, shape.features, 5, 7);
    auto start = data.part({0, shape.clusters});
    for (std::size_t i = 0; i < start.values.size(); ++i) {
      start.values[i] = static_cast<float>(start.values[i] + 0.01 * std::sin(i));
    }
    PlainLloyd expected{start};
    expected.run(data, rounds);
    for (const ml::Samples<T>& samples : {ml::Samples<T>(data.dense<T>()), data.sparse<T>()}) {
      for (const bool bounds : {true, false}) {
        const auto fit = ml::KMeans<T>::fit(Exec(), samples,
                                            {.clusters = shape.clusters,
                                             .initial_centres = start.dense<T>(),
                                             .max_iterations = rounds,
                                             .bounds = bounds});
        EXPECT_EQ(download(Exec(), fit.labels), expected.labels);
        EXPECT_EQ(download(Exec(), fit.model.predict(Exec(), samples)), expected.labels);
        EXPECT_TRUE(
            all_close(download(Exec(), fit.model.centres), expected.centres.values, tolerance));
        EXPECT_NEAR(fit.inertia, expected.inertia, tolerance * expected.inertia);
      }
    }
  }
}

TEST(KMeansKernels, MatchPlainLloydInDouble) { expect_lloyd<double>(1e-12); }

TEST(KMeansKernels, MatchPlainLloydInFloat) { expect_lloyd<float>(1e-6); }

TEST(KMeansKernels, BoundsSkipWorkAndChangeNoBitEvenAmongTies) {
  for (const Index features : {2, 40}) {
    auto data = overlapping_groups(1500, features, 4, 3);
    for (double& value : data.values) value = 1e6 + std::round(4 * value) / 8;
    const auto run = [&](bool bounds) {
      return ml::KMeans<float>::fit(Exec(), data.dense<float>(),
                                    {.clusters = 12, .bounds = bounds});
    };
    const auto bounded = run(true);
    const auto plain = run(false);
    EXPECT_EQ(download(Exec(), bounded.labels), download(Exec(), plain.labels));
    EXPECT_EQ(download(Exec(), bounded.model.centres), download(Exec(), plain.model.centres));
    EXPECT_EQ(plain.skipped_share, 0);
    EXPECT_GT(bounded.skipped_share, 0);

    const auto centres = download(Exec(), bounded.model.centres);
    PlainLloyd check{{{centres.begin(), centres.end()}, features}};
    check.assign(data);
    EXPECT_EQ(download(Exec(), bounded.labels), check.labels);
  }
}

// Each of the first centres comes twice, and must win its ties.
TEST(KMeansKernels, FindTheNearestOfManyCentresWithOrWithoutAProjection) {
  constexpr Index clusters = 300;
  for (const HostRows& data : {near_a_plane(1000, 40, 4), near_a_plane(1000, 40, 4, 1e4),
                               overlapping_groups(1000, 40, 1, 5)}) {
    PlainLloyd expected{data.part({0, clusters})};
    std::copy_n(data.row(0), 20 * data.features, &expected.centres.values[200 * data.features]);
    expected.assign(data);
    const ml::KMeans<float> model{expected.centres.dense<float>()};
    EXPECT_EQ(download(Exec(), model.predict(Exec(), data.dense<float>())), expected.labels);
    EXPECT_EQ(download(Exec(), model.predict(Exec(), data.sparse<float>())), expected.labels);
  }
}

TEST(KMeansKernels, AssignFewSparseRowsEvenBesideAFeatureFarFromZero) {
  for (const double shift : {0.0, 1e9}) {
    HostRows data = overlapping_groups(30, 50, 4, 5);
    for (Index i = 0; i < 30; ++i) data.values[i * data.features] += shift;
    PlainLloyd expected{data.part({0, 7})};
    expected.assign(data);
    double inertia = 0;
    for (Index e = 0; e < std::ssize(data.values); ++e) {
      const double* const centre = expected.centres.row(expected.labels[e / data.features]);
      inertia += std::pow(data.values[e] - centre[e % data.features], 2);
    }
    const ml::KMeans<double> model{expected.centres.dense<double>()};
    const ml::Clustering found = model.assign(Exec(), data.sparse<double>());
    EXPECT_EQ(download(Exec(), found.labels), expected.labels);
    EXPECT_NEAR(found.inertia, inertia, 1e-9 * inertia);
  }
}

TEST(KMeansKernels, RoundedProductsChangeNoLabel) {
  for (const HostRows& data : {near_a_plane(1000, 40, 4), near_a_plane(1000, 40, 4, 30),
                               overlapping_groups(1000, 40, 1, 5)}) {
    for (const int clusters : {20, 300}) {
      const auto run = [&](Multiply multiply) {
        const auto fit =
            ml::KMeans<float>::fit(Exec(), data.dense<float>(),
                                   {.clusters = clusters,
                                    .initial_centres = data.part({0, clusters}).dense<float>(),
                                    .max_iterations = 2,
                                    .bounds = clusters == 20,
                                    .multiply = multiply});
        return download(Exec(), fit.labels);
      };
      const std::vector<int> exact = run(Multiply::full);
      EXPECT_EQ(run(Multiply::bf16), exact);
      EXPECT_EQ(run(Multiply::tf32), exact);
    }
  }
}

TEST(KMeansKernels, HandOverFromAProjectionToBoundsInALongRun) {
  constexpr Index clusters = 272;
  const HostRows data = near_a_plane(1500, 40, 4);
  PlainLloyd expected{data.part({0, clusters})};
  const auto centres = [&] {
    return ml::Matrix<const float>(Exec(), expected.centres.dense<float>());
  };
  ml::Nearest<float> nearest(data.dense<float>(), centres());
  for (int round = 1; round <= 21; ++round) {
    for (Index i = 0; i < clusters * data.features; ++i)
      expected.centres.values[i] =
          static_cast<float>(expected.centres.values[i] + data.row(clusters)[i] / 64);
    nearest.update(centres());
    if (round % 7 != 0) continue;
    expected.assign(data);
    EXPECT_EQ(nearest.labels().to_vector(), expected.labels);
  }
}

}  // namespace
}  // namespace plait::test
