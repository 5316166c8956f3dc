#include <plait/ml/svm.hpp>

#include "../sample_support.hpp"
#include "support/tools.hpp"

namespace plait::test {
namespace {

/// Labelled and weighted rows, of which each rank fits its part.
struct SvmRows {
  HostRows data;
  std::vector<int> labels;
  std::vector<double> weights;
  io::Labels classes;
  ml::ClassWeights class_weights;
  bool sparse = false;
  bool standardize = false;

  SvmRows(Index rows, Index features, int class_count)
      : data(overlapping_groups(rows, features, class_count, 1)),
        labels(download(Exec(), cyclic_targets(rows, class_count).indices)),
        weights(rows, 1),
        classes(cyclic_targets(rows, class_count).classes) {}

  void sort_by_class() {
    const SvmRows mixed = *this;
    Index next = 0;
    for (int c = 0; c < classes.size(); ++c) {
      for (Index i = 0; i < data.rows(); ++i) {
        if (mixed.labels[i] != c) continue;
        std::copy_n(mixed.data.row(i), data.features, &data.values[next * data.features]);
        labels[next++] = c;
      }
    }
  }

  void weigh() {
    weights = uniform_values<double>(data.rows(), 3, 0.5, 2);
    for (Index i = 4; i < data.rows(); i += 7) weights[i] = 0;
    class_weights = {.balanced = true, .of_labels = {{"1", 2}}};
  }

  template <class T>
  ml::SvmFit<T> fit(Interval own, const ml::SvmOptions& options, const Communicator& ranks) const {
    const HostRows rows = data.part(own);
    ml::Samples<T> samples = sparse ? rows.sparse<T>() : rows.dense<T>();
    if (standardize) samples = ml::standardize(Exec(), samples, ranks);
    const auto part = [&](const auto& all) {
      return upload(Exec(), "part", std::span(all).subspan(own.begin, own.size()));
    };
    return ml::Svm<T>::fit(Exec(), samples, {part(labels), classes, part(weights), class_weights},
                           options, ranks);
  }
};

/// With several ranks, the first has no rows and the last has most.
Interval lopsided_share(Index rows) {
  if (world().size() == 1) return {0, rows};
  const Index rank = world().rank();
  if (rank == 0) return {};
  return {3 * (rank - 1), rank + 1 == world().size() ? rows : 3 * rank};
}

/// Every rank must get the model of one rank alone, bit for bit. Returns that fit.
template <class T>
ml::SvmFit<T> expect_one_ranks_fit(const SvmRows& rows, Interval own,
                                   const ml::SvmOptions& options) {
  const auto shared = rows.fit<T>(own, options, world());
  auto alone = rows.fit<T>({0, rows.data.rows()}, options, {});
  const auto expect_equal = [&](const auto& member) {
    EXPECT_EQ(download(Exec(), member(shared.model)), download(Exec(), member(alone.model)));
  };
  expect_equal([](const auto& model) { return model.origin; });
  expect_equal([](const auto& model) { return model.coefficients; });
  expect_equal([](const auto& model) { return model.intercepts; });
  expect_equal([](const auto& model) { return model.support.dense; });
  expect_equal([](const auto& model) { return model.support.offsets; });
  expect_equal([](const auto& model) { return model.support.columns; });
  expect_equal([](const auto& model) { return model.support.values; });
  EXPECT_TRUE(all_close(download(Exec(), shared.model.sigmoids),
                        download(Exec(), alone.model.sigmoids), 1e-7));
  EXPECT_EQ(shared.model.kernel.gamma, alone.model.kernel.gamma);
  EXPECT_EQ(shared.model.class_offsets, alone.model.class_offsets);
  EXPECT_EQ(shared.objective, alone.objective);
  EXPECT_EQ(shared.gap, alone.gap);
  EXPECT_EQ(shared.iterations, alone.iterations);
  EXPECT_EQ(shared.shrinks, alone.shrinks);
  return alone;
}

TEST(SvmRanks, DivideTheRowsOfTwoClasses) {
  SvmRows rows(91, 5, 2);
  rows.weigh();
  for (const auto kernel : {ml::SvmKernel::rbf, ml::SvmKernel::linear, ml::SvmKernel::polynomial}) {
    SCOPED_TRACE(name_of(kernel));
    rows.sparse = !rows.sparse;
    const ml::SvmOptions options{.kernel = kernel, .working_set = 32};
    EXPECT_TRUE(expect_one_ranks_fit<float>(rows, world().share_of(91), options).converged);
    expect_one_ranks_fit<double>(rows, lopsided_share(91), options);
  }
}

TEST(SvmRanks, RoundAlikeOnLongRowsFarFromZero) {
  SvmRows rows(150, 300, 2);
  for (double& value : rows.data.values) value = 1000 + value / 3;
  for (const bool sparse : {false, true}) {
    rows.sparse = sparse;
    const auto fit = expect_one_ranks_fit<double>(rows, world().share_of(150), {});
    EXPECT_EQ(fit.model.origin.size(), 300U);
  }
}

TEST(SvmRanks, ShrinkEvictAndRelaxAsOneRankDoes) {
  SvmRows rows(200, 2, 2);
  rows.sort_by_class();
  const auto fit = expect_one_ranks_fit<double>(
      rows, world().share_of(200), {.c = 20, .cache_megabytes = 0.03, .working_set = 16});
  EXPECT_GT(fit.shrinks, 0);
  EXPECT_GT(fit.kernel_rows, 200);
  expect_one_ranks_fit<float>(rows, world().share_of(200), {.working_set = 15, .relaxed_sets = 3});
}

TEST(SvmRanks, CalibrateFewAndManyClassesThatSomeRanksLack) {
  for (const int classes : {3, 5, 13}) {
    SCOPED_TRACE(classes);
    SvmRows rows(52, 4, classes);
    rows.sparse = classes != 5;
    rows.sort_by_class();
    rows.weigh();
    expect_one_ranks_fit<double>(rows, classes == 5 ? lopsided_share(52) : world().share_of(52),
                                 {.probability = classes < 13});
  }
}

TEST(SvmRanks, FindTheSameViolatorsAmongManyRows) {
  const Index count = team_form ? 1100 : 17000;
  const auto fit = expect_one_ranks_fit<float>(SvmRows(count, 2, 2), world().share_of(count),
                                               {.max_iterations = 40, .working_set = 16});
  EXPECT_EQ(fit.iterations, 40);
}

TEST(SvmRanks, AgreeWithFewerRowsThanRanks) {
  expect_one_ranks_fit<double>(SvmRows(2, 3, 2), world().share_of(2), {.probability = true});
}

TEST(SvmRanks, AgreeToRoundingOnStandardisedRows) {
  SvmRows rows(45, 4, 3);
  rows.standardize = true;
  const auto unseen = overlapping_groups(9, 4, 3, 7).dense<double>();
  for (const bool sparse : {false, true}) {
    rows.sparse = sparse;
    const auto decisions = [&](Interval own, const Communicator& ranks) {
      const auto fit = rows.fit<double>(own, {.tolerance = 1e-11}, ranks);
      return download(Exec(), fit.model.decision_values(Exec(), unseen));
    };
    EXPECT_TRUE(all_close(decisions(lopsided_share(45), world()), decisions({0, 45}, {}), 1e-9));
  }
}

TEST(SvmRanks, RefuseTogether) {
  if (world().size() == 1) GTEST_SKIP() << "needs several ranks";
  SvmRows rows(24, 2, 2);
  const auto error = [&](const ml::SvmOptions& options) {
    return error_of([&] { rows.fit<float>(world().share_of(24), options, world()); });
  };
  rows.data.values.back() = 1e6;
  EXPECT_THAT(error({.kernel = ml::SvmKernel::polynomial, .gamma = 1}),
              ::testing::HasSubstr("scale the features or lower gamma"));
  rows.sparse = world().is_root();
  EXPECT_THAT(error({}), ::testing::HasSubstr("sparse on 1 of"));
}

TEST(SvmRanks, EndTogetherIfOneRunsOutOfMemoryWhileRowsMove) {
  for (const int classes : {3, 4}) {
    SvmRows rows(24, 2, classes);
    rows.sort_by_class();
    const HostRows own = rows.data.part(world().share_of(24));
    const ml::Samples<double> x = classes == 3 ? own.sparse<double>() : own.dense<double>();
    const auto labels = std::span(rows.labels).subspan(world().share_of(24).begin, own.rows());
    const ml::Targets y{upload(Exec(), "labels", labels), rows.classes};
    expect_all_ranks_to_fail_together([&] {
      return ml::Svm<double>::fit(Exec(), x, y, {.max_iterations = 3}, world()).objective;
    });
  }
}

}  // namespace
}  // namespace plait::test
