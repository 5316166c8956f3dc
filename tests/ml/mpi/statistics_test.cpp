#include <plait/core/collectives.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/ml/gda.hpp>
#include <plait/ml/gradient.hpp>
#include <plait/ml/naive_bayes.hpp>

#include "../sample_support.hpp"

namespace plait::ml {
namespace {

constexpr Index counted_rows = 103;

test::HostRows counted_samples() {
  test::HostRows data = test::overlapping_groups(counted_rows, 5, 3, 1);
  for (double& value : data.values) value = std::abs(value);
  return data;
}

/// Sorted, so that most ranks lack a class.
io::Labels sorted_labels(Interval rows) {
  io::Labels labels;
  for (Index i = rows.begin; i < rows.end; ++i)
    labels.values.push_back(i < 40 ? -1 : i < 90 ? 2 : 7);
  return labels;
}

/// With three ranks or more, the first has no rows.
Interval uneven_share() {
  const Communicator& ranks = test::world();
  if (ranks.size() < 3) return ranks.share_of(counted_rows);
  return ranks.is_root() ? Interval{} : share_of(counted_rows, ranks.rank() - 1, ranks.size() - 1);
}

template <class View>
testing::AssertionResult agrees(const View& split, const View& whole) {
  return test::all_close(download(Exec(), split), download(Exec(), whole), 1e-12);
}

TEST(StatisticsOverRanks, AgreeWithOneRank) {
  const Exec exec;
  const Communicator& ranks = test::world();
  const Samples<double> all = counted_samples().dense<double>();
  const Targets all_targets = encode_labels(exec, sorted_labels({0, counted_rows}));
  const test::HostRows own = counted_samples().part(uneven_share());
  const Targets targets = encode_labels(exec, sorted_labels(uneven_share()), ranks);
  const NaiveBayesOptions gaussian{.likelihood = Likelihood::gaussian};
  using Bayes = NaiveBayes<double>;
  for (const Samples<double>& x : {Samples<double>(own.dense<double>()), own.sparse<double>()}) {
    EXPECT_TRUE(agrees(Gda<double>::fit(exec, x, targets, {}, ranks).weights,
                       Gda<double>::fit(exec, all, all_targets).weights));
    EXPECT_TRUE(agrees(Bayes::fit(exec, x, targets, {}, ranks).log_probabilities,
                       Bayes::fit(exec, all, all_targets).log_probabilities));
    EXPECT_TRUE(agrees(Bayes::fit(exec, x, targets, gaussian, ranks).variances,
                       Bayes::fit(exec, all, all_targets, gaussian).variances));
  }
}

TEST(StatisticsOverRanks, OneRanksBadValueStopsAll) {
  const Exec exec;
  test::HostRows data = counted_samples();
  data.values.back() = -1;
  const Targets targets = encode_labels(exec, sorted_labels(uneven_share()), test::world());
  const Samples<float> own = data.part(uneven_share()).dense<float>();
  EXPECT_THAT(
      test::error_of([&] { NaiveBayes<float>::fit(exec, own, targets, {}, test::world()); }),
      testing::HasSubstr("-1 at row 103, column 5"));
}

TEST(GradientOverRanks, AgreesWithOneRank) {
  const Exec exec;
  const auto set_of = [&](Interval rows) {
    return TrainingSet<double, double>({exec, counted_samples().part(rows).dense<double>()},
                                       {exec, upload(exec, "y", sorted_labels(rows).values)});
  };
  for (const Descent descent : {Descent::batch, Descent::stochastic}) {
    const GradientOptions options{.descent = descent, .max_iterations = 4};
    const auto split = gradient(set_of(uneven_share()), LinearHypothesis{}, options, test::world());
    const auto whole = gradient(set_of({0, counted_rows}), LinearHypothesis{}, options);
    EXPECT_TRUE(agrees(split.value.view(), whole.value.view()));
  }
}

TEST(Slices, TakePartInCollectivesWithTheirOwnEntries) {
  const Exec exec;
  const double size = test::world().size();
  const ml::Matrix<double> a(exec, {{1, 2}, {30, 40}});
  all_reduce(exec, test::world(), a.column(0));
  EXPECT_THAT(a.to_vector(), ::testing::ElementsAre(size, 2, 30 * size, 40));
  const double rank = test::world().rank();
  const ml::Matrix<double> b(exec, {{rank, rank, rank}, {rank, rank, rank}});
  broadcast(exec, test::world(), b.slice({0, 2}, {0, 2}));
  EXPECT_THAT(b.to_vector(), ::testing::ElementsAre(0, 0, rank, 0, 0, rank));
}

}  // namespace
}  // namespace plait::ml
