#include <plait/ml/kmeans.hpp>

#include <set>

#include "sample_support.hpp"

namespace plait::test {
namespace {

TEST(ManyClusters, SeedingFindsEveryGroupAndATinyFarOne) {
  constexpr Index groups = 120;
  constexpr Index features = 12;
  const auto centres = uniform_values<float>(groups * features, 1, -500, 500);
  HostRows data{uniform_values<double>(50 * groups * features, 2), features};
  for (std::size_t i = 0; i < data.values.size(); ++i)
    data.values[i] += centres[i % centres.size()];
  data.values.resize(data.values.size() + features, 5000);
  for (const ml::Samples<float>& samples :
       {ml::Samples<float>(data.dense<float>()), data.sparse<float>()}) {
    const auto fit =
        ml::KMeans<float>::fit(Exec(), samples, {.clusters = groups + 1, .max_iterations = 1});
    const std::vector<int> labels = download(Exec(), fit.labels);
    EXPECT_EQ(std::set(labels.begin(), labels.begin() + groups).size(), groups);
    EXPECT_TRUE(std::equal(labels.begin() + groups, labels.end() - 1, labels.begin()));
    EXPECT_EQ(std::count(labels.begin(), labels.end(), labels.back()), 1);
  }
}

TEST(ManyClusters, OutnumberTheDistinctPoints) {
  HostRows data{std::vector<double>(400), 1};
  for (int i = 0; i < 400; ++i) data.values[i] = i % 30;
  for (const bool hierarchical : {false, true}) {
    const auto fit = ml::KMeans<float>::fit(Exec(), data.dense<float>(),
                                            {.clusters = 150, .hierarchical = hierarchical});
    EXPECT_EQ(fit.inertia, 0);
    EXPECT_EQ(fit.empty_clusters, 120);
  }
}

TEST(ManyClusters, InTwoLevelsHaveAnExactInertiaNearThatOfOne) {
  const HostRows data = near_a_plane(4000, 8, 5);
  const auto fit =
      ml::KMeans<float>::fit(Exec(), data.dense<float>(), {.clusters = 144, .hierarchical = true});
  const auto stored = download(Exec(), fit.model.centres);
  const HostRows centres{{stored.begin(), stored.end()}, 8};
  double inertia = 0;
  for (Index i = 0; i < data.rows(); ++i) {
    double least = simd::infinity<double>;
    for (Index j = 0; j < 144; ++j)
      least = std::min(least, squared_gap(data.row(i), centres.row(j), 8));
    inertia += least;
  }
  EXPECT_NEAR(fit.inertia, inertia, 1e-5 * inertia);
  EXPECT_LT(inertia,
            1.1 * ml::KMeans<float>::fit(Exec(), data.dense<float>(), {.clusters = 144}).inertia);
}

TEST(ManyClusters, InTwoLevelsFindSeparatedBlobs) {
  constexpr Index blobs = 2000;
  constexpr Index features = 16;
  const auto centres = uniform_values<float>(blobs * features, 1, -20, 20);
  HostRows data{uniform_values<double>(20 * blobs * features, 2), features};
  for (std::size_t i = 0; i < data.values.size(); ++i)
    data.values[i] += centres[i % centres.size()];
  const auto fit = ml::KMeans<float>::fit(Exec(), data.dense<float>(),
                                          {.clusters = blobs, .hierarchical = true});
  // Each blob has 19 degrees of freedom in each feature, of variance 1/3.
  EXPECT_LT(fit.inertia, 1.05 * blobs * features * 19 / 3);
}

TEST(ManyClusters, InTwoLevelsTakeAnyCountButNoInitialCentres) {
  const auto rows = overlapping_groups(9, 3, 3, 1).dense<float>();
  for (const int clusters : {1, 2, 9}) {
    const auto fit =
        ml::KMeans<float>::fit(Exec(), rows, {.clusters = clusters, .hierarchical = true});
    const std::vector<int> labels = download(Exec(), fit.labels);
    EXPECT_EQ(std::set(labels.begin(), labels.end()).size(), clusters);
  }
  EXPECT_THAT(error_of([&] {
                ml::KMeans<float>::fit(
                    Exec(), rows, {.clusters = 9, .initial_centres = rows, .hierarchical = true});
              }),
              ::testing::HasSubstr("expected no initial ones"));
}

}  // namespace
}  // namespace plait::test
