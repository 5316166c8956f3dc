// Sparse rows among many unused features give what they give alone, in little memory.
#include "ml/every_model.hpp"
#include "support/tools.hpp"

namespace plait::test {
namespace {

constexpr Index rows = 60;
constexpr int used = 12;

/// Feature j lies in the column (j + shift) · spacing.
ml::Samples<double> spread_rows(int spacing, std::uint64_t seed, int shift = 0) {
  const Exec exec;
  const auto values = uniform_values<double>(rows * used, seed, 0, 2);
  std::vector<Index> offsets{0};
  std::vector<int> columns;
  std::vector<double> stored;
  for (Index i = 0; i < rows * used; ++i) {
    if (values[i] > 1) {
      columns.push_back(static_cast<int>(i % used + shift) * spacing);
      stored.push_back(values[i]);
    }
    if (i % used == used - 1) offsets.push_back(std::ssize(columns));
  }
  return {Index{used + 1} * spacing, upload(exec, "offsets", offsets),
          upload(exec, "columns", columns), upload(exec, "values", stored)};
}

ml::Targets three_classes() {
  io::Labels labels;
  for (Index i = 0; i < rows; ++i) labels.values.push_back(static_cast<double>(i % 3));
  return ml::encode_labels(Exec(), labels);
}

template <class Fit>
void expect_the_same_among_unused_features(const Fit& fit) {
  const Exec exec;
  const auto answers = [&](int spacing, bool dense) {
    const auto model = fit(ml::standardize(exec, spread_rows(spacing, 1)));
    // The queries have a feature that no training row has.
    const ml::Samples<double> queries = spread_rows(spacing, 2, 1);
    if (!dense) return answers_of(exec, model, queries);
    const std::vector<double> zero(queries.features);
    const ml::Preparation dense_copy{1, {zero, std::vector<double>(queries.features, 1)}};
    return answers_of(exec, model, ml::prepare(exec, queries, dense_copy).dense);
  };
  const std::vector<double> expected = answers(1, false);
  EXPECT_TRUE(all_close(answers(1000, false), expected, 1e-6));
  EXPECT_TRUE(all_close(answers(1000, true), expected, 1e-6));
}

TEST(UnusedFeatures, ChangeNoAnswerOfAnSvm) {
  expect_the_same_among_unused_features([](const ml::Samples<double>& x) {
    return ml::Svm<double>::fit(Exec(), x, three_classes(), {.gamma = 0.1, .probability = true})
        .model;
  });
}

TEST(UnusedFeatures, ChangeNoAnswerOfALinearModel) {
  expect_the_same_among_unused_features([](const ml::Samples<double>& x) {
    return ml::Linear<double>::fit(Exec(), x, three_classes(), {.tolerance = 1e-10}).model;
  });
}

TEST(UnusedFeatures, TakeFewBytesEach) {
  const Exec exec;
  const ml::Samples<double> x = spread_rows(100000, 1);
  const ml::Targets y = three_classes();
  // A deviation, a sum, or a weight for each of the classes.
  EXPECT_LE(largest_allocation([&] { ml::Svm<double>::fit(exec, ml::standardize(exec, x), y); }),
            9 * x.features);
  EXPECT_LE(largest_allocation([&] { ml::Linear<double>::fit(exec, x, y); }), 25 * x.features);
}

}  // namespace
}  // namespace plait::test
