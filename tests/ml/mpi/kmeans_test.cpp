#include <plait/ml/kmeans.hpp>

#include "../sample_support.hpp"

namespace plait::test {
namespace {

void expect_kmeans_as_on_one_rank(const HostRows& data, const ml::KMeansOptions<double>& options) {
  const Interval own = world().share_of(data.rows());
  const auto alone = ml::KMeans<double>::fit(Exec(), data.dense<double>(), options);
  const auto labels = download(Exec(), alone.labels);
  const HostRows part = data.part(own);
  for (const auto& samples : {ml::Samples<double>(part.dense<double>()), part.sparse<double>()}) {
    const auto fit = ml::KMeans<double>::fit(Exec(), samples, options, world());
    EXPECT_EQ(download(Exec(), fit.labels),
              std::vector(labels.begin() + own.begin, labels.begin() + own.end));
    EXPECT_TRUE(all_close(download(Exec(), fit.model.centres),
                          download(Exec(), alone.model.centres), 1e-12));
    EXPECT_NEAR(fit.inertia, alone.inertia, 1e-9);
    EXPECT_EQ(fit.iterations, alone.iterations);
  }
}

TEST(KMeansRanks, AgreeWithOneRank) {
  expect_kmeans_as_on_one_rank(overlapping_groups(1501, 3, 4, 1),
                               {.clusters = 7, .max_iterations = 6});
  expect_kmeans_as_on_one_rank(
      overlapping_groups(301, 40, 4, 2),
      {.clusters = 5, .max_iterations = 6, .best_effort = ml::SkipAtRandom{}});
}

TEST(KMeansRanks, AgreeOnManyClusters) {
  const HostRows data = overlapping_groups(3601, 4, 4, 1);
  expect_kmeans_as_on_one_rank(data, {.clusters = 101, .max_iterations = 2});
  expect_kmeans_as_on_one_rank(data, {.clusters = 10, .hierarchical = true});
}

TEST(KMeansRanks, RelocateEmptyClustersAndAllowRanksWithoutRows) {
  const HostRows start{{0.1, 0.1, 50, 50, 60, 60}, 2};
  for (const Index rows : {4, 101}) {
    expect_kmeans_as_on_one_rank(overlapping_groups(rows, 2, 3, 3),
                                 {.clusters = 3, .initial_centres = start.dense<double>()});
  }
}

TEST(KMeansRanks, AllRefuseAMissingValueOnOne) {
  auto data = overlapping_groups(12, 2, 1, 1);
  data.values.back() = std::nan("");
  const auto samples = data.part(world().share_of(12)).dense<float>();
  EXPECT_EQ(error_of([&] { ml::KMeans<float>::fit(Exec(), samples, {}, world()); }),
            "the samples have a missing value at row 12, column 2");
}

TEST(Classes, AreThoseOfAllRanks) {
  const std::vector<std::string> own{world().is_root() ? "pear" : "apple", "fig"};
  const auto labels = world().is_root() ? io::Labels{{1, 0}, {"fig", "pear"}}
                                        : io::Labels{{0, 1}, {"apple", "fig"}};
  const auto targets = ml::encode_labels(Exec(), labels, world());
  EXPECT_EQ(targets.class_count(), world().size() > 1 ? 3 : 2);
  const auto decoded = ml::decode_labels(Exec(), targets.indices, targets.classes);
  EXPECT_EQ((std::vector{decoded.text_of(0), decoded.text_of(1)}), own);
}

}  // namespace
}  // namespace plait::test
