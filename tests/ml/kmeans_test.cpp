#include <plait/ml/kmeans.hpp>

#include <set>

#include "application_answers.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

TEST(KMeans, MatchesScikitLearnAlsoWhenAClusterEmpties) {
  for (const std::string name : {"/kmeans/", "/kmeans_emptied/"}) {
    const auto fit = ml::KMeans<double>::fit(
        Exec(), application_rows("/x").dense<double>(),
        {.clusters = 5, .initial_centres = application_rows(name + "start").dense<double>()});
    EXPECT_TRUE(fit.converged);
    EXPECT_TRUE(all_close(download(Exec(), fit.labels), application_answer(name + "labels"), 0));
    EXPECT_TRUE(all_close(download(Exec(), fit.model.centres), application_answer(name + "centres"),
                          1e-12));
    EXPECT_NEAR(fit.inertia, application_answer(name + "inertia")[0], 1e-10);
    EXPECT_EQ(fit.iterations, application_answer(name + "iterations")[0]);
  }
}

TEST(KMeans, SeedingFindsEverySeparatedGroupAndFollowsTheSeed) {
  auto data = overlapping_groups(1200, 3, 1, 1);
  for (Index i = 0; i < data.rows(); ++i) data.values[i * 3] += 100.0 * static_cast<double>(i % 20);
  const auto labels_for = [&](const ml::Samples<float>& samples, std::uint64_t seed) {
    return download(Exec(),
                    ml::KMeans<float>::fit(Exec(), samples, {.clusters = 20, .seed = seed}).labels);
  };
  const auto labels = labels_for(data.dense<float>(), 1);
  EXPECT_EQ(std::set(labels.begin(), labels.end()).size(), 20U);
  for (Index i = 20; i < data.rows(); ++i) ASSERT_EQ(labels[i], labels[i - 20]);
  EXPECT_EQ(labels_for(data.sparse<float>(), 1), labels);
  EXPECT_NE(labels_for(data.dense<float>(), 2), labels);
}

TEST(KMeans, MoreClustersThanDistinctPointsEndsAtOnce) {
  for (const Index features : {2, 50}) {
    HostRows data{{}, features};
    for (Index i = 0; i < 90 * features; ++i) data.values.push_back(0.1 * (i / features % 3));
    for (const auto& samples : {ml::Samples<double>(data.dense<double>()), data.sparse<double>()}) {
      const auto fit = ml::KMeans<double>::fit(Exec(), samples, {.clusters = 7});
      EXPECT_TRUE(fit.converged);
      EXPECT_LE(fit.iterations, 8);
      EXPECT_EQ(fit.empty_clusters, 4);
      EXPECT_LT(fit.inertia, 1e-20);
    }
  }
}

TEST(KMeans, SeparatesFloatsNearAMillionThatDifferByATenth) {
  for (const Index features : {1, 64}) {
    HostRows data{{}, features};
    for (Index i = 0; i < 400 * features; ++i)
      data.values.push_back(1e6 + 0.1 * (i / features % 2));
    const auto fit = ml::KMeans<float>::fit(Exec(), data.dense<float>(), {.clusters = 2});
    EXPECT_EQ(fit.inertia, 0);
    EXPECT_EQ(fit.empty_clusters, 0);
  }
}

TEST(KMeans, AFarOutlierLeavesNoTraceInTheClusterThatItLeft) {
  const HostRows data{{1, 2, 3, 1e30}, 1};
  const auto fit = ml::KMeans<double>::fit(
      Exec(), data.dense<double>(),
      {.clusters = 2, .initial_centres = HostRows{{0, -1e31}, 1}.dense<double>()});
  EXPECT_EQ(download(Exec(), fit.model.centres), (std::vector{2.0, 1e30}));
}

TEST(KMeans, ReportsTheIterationLimitAndStopsAtTheTolerance) {
  const auto samples = overlapping_groups(2000, 2, 1, 4).dense<float>();
  const auto cut = ml::KMeans<float>::fit(Exec(), samples, {.max_iterations = 2});
  EXPECT_FALSE(cut.converged);
  EXPECT_EQ(cut.iterations, 2);
  const auto loose = ml::KMeans<float>::fit(Exec(), samples, {.tolerance = 0.1});
  EXPECT_TRUE(loose.converged);
  EXPECT_LT(loose.iterations, ml::KMeans<float>::fit(Exec(), samples).iterations);
}

TEST(KMeans, RefusesBadInput) {
  const auto error_for = [](const HostRows& data, const ml::KMeansOptions<float>& options) {
    return error_of([&] { ml::KMeans<float>::fit(Exec(), data.dense<float>(), options); });
  };
  const HostRows good{{1, 2, 3, 4}, 2};
  EXPECT_EQ(error_for(good, {.clusters = 3}),
            "clusters is 3; expected 1 to the number of samples, 2");
  EXPECT_THAT(error_for(good, {.clusters = 1, .initial_centres = good.dense<float>()}),
              HasSubstr("has shape [2, 2]; expected [1, 2]"));
  EXPECT_THAT(error_for({{}, 2}, {}), HasSubstr("at least one row"));
  EXPECT_THAT(error_for({{1, 2, 1e30, 4}, 2}, {.clusters = 1}), HasSubstr("use double"));
  const HostRows missing{{0, 2, std::nan(""), 4}, 2};
  EXPECT_THAT(error_for(missing, {.clusters = 1}), HasSubstr("missing value at row 2, column 1"));

  const auto model = ml::KMeans<float>::fit(Exec(), good.dense<float>(), {.clusters = 1}).model;
  const auto error_on = [&](const ml::Samples<float>& samples) {
    return error_of([&] { model.predict(Exec(), samples); });
  };
  EXPECT_THAT(error_on(missing.sparse<float>()), HasSubstr("missing value at row 2, column 1"));
  EXPECT_THAT(error_on(HostRows{{1}, 1}.dense<float>()), HasSubstr("expected the model's 2"));
  auto overflowing = HostRows{{1, 2, 3}, 3}.sparse<float>();
  overflowing.features = 2;
  EXPECT_THAT(error_on(overflowing), HasSubstr("malformed"));
}

struct CountUpdates {
  const int* values;
  KOKKOS_FUNCTION int operator()(Index i) const { return values[i] + 1; }
};

/// Element 0 moves in every update, the others by less than the tolerance.
struct Creep {
  const double* values;
  KOKKOS_FUNCTION double operator()(Index i) const { return values[i] + (i == 0 ? 1 : 0.0625); }
};

struct SkipOddElements {
  KOKKOS_FUNCTION bool operator()(const ml::Candidate<int>& candidate,
                                  ml::History<int>& /*history*/) const {
    return candidate.element % 2 == 0;
  }
};

std::vector<int> counts_after_three_updates(const ml::BestEffortPolicy<int>& policy, Index size) {
  ml::BestEffortVector<int> counts(Exec(), zeros<int>(Exec(), "counts", size), policy);
  for (int update = 0; update < 3; ++update)
    counts.update(Exec(), CountUpdates{counts.values().data()});
  return download(Exec(), counts.values());
}

TEST(BestEffort, PoliciesChooseTheElements) {
  EXPECT_EQ(counts_after_three_updates(ml::NeverSkip{}, 2), (std::vector{3, 3}));
  EXPECT_EQ(counts_after_three_updates(SkipOddElements{}, 3), (std::vector{3, 0, 3}));
  const auto counts = counts_after_three_updates(ml::SkipAtRandom{.share = 0.25}, 4000);
  EXPECT_THAT(counts, ::testing::Each(::testing::AnyOf(0, 3)));
  EXPECT_NEAR(std::count(counts.begin(), counts.end(), 0), 1000, 100);
}

TEST(BestEffort, AConvergedElementNeverResumes) {
  ml::BestEffortVector<double> vector(Exec(), zeros<double>(Exec(), "values", 2),
                                      ml::SkipConverged{.patience = 2});
  for (int update = 0; update < 20; ++update) vector.update(Exec(), Creep{vector.values().data()});
  EXPECT_EQ(download(Exec(), vector.values()), (std::vector{20.0, 4 * 0.0625}));
}

TEST(BestEffort, KMeansTradesInertiaForSearches) {
  for (const Index features : {3, 40}) {
    const auto samples = overlapping_groups(2000, features, 3, 9).dense<double>();
    const auto run = [&](const ml::BestEffortPolicy<int>& policy) {
      return ml::KMeans<double>::fit(Exec(), samples, {.clusters = 10, .best_effort = policy});
    };
    const auto exact = ml::KMeans<double>::fit(Exec(), samples, {.clusters = 10});
    EXPECT_EQ(run(ml::SkipConverged{.patience = 300}).inertia, exact.inertia);
    for (const auto& rough : {run(ml::SkipConverged{.patience = 1}), run(SkipOddElements{})}) {
      EXPECT_LT((1 - rough.skipped_share) * rough.iterations,
                (1 - exact.skipped_share) * exact.iterations);
      EXPECT_GT(rough.inertia, exact.inertia);
      EXPECT_LT(rough.inertia, 1.1 * exact.inertia);
      EXPECT_EQ(rough.inertia, rough.model.assign(Exec(), samples).inertia);
    }
  }
}

TEST(KMeans, RestartsKeepTheLeastInertia) {
  const auto samples = overlapping_groups(300, 6, 12, 1).dense<float>();
  std::vector<double> inertias;
  for (const int restarts : {1, 3, 12})
    inertias.push_back(
        ml::KMeans<float>::fit(Exec(), samples, {.clusters = 12, .restarts = restarts}).inertia);
  EXPECT_TRUE(std::is_sorted(inertias.rbegin(), inertias.rend()));
  EXPECT_LT(inertias.back(), inertias.front());
}

}  // namespace
}  // namespace plait::test
