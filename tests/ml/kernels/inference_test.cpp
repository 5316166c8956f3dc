#include <plait/ml/belief_propagation.hpp>
#include <plait/ml/inference.hpp>

#include "ml/enumeration.hpp"
#include "ml/factor_graph_support.hpp"

namespace plait::test {
namespace {

using StateRows = std::vector<std::vector<int>>;

ml::Inference infer_rows(const ml::FactorGraph& graph, const StateRows& rows,
                         ml::InferenceOptions options = {}) {
  std::vector<int> flat;
  for (const std::vector<int>& row : rows) flat.insert(flat.end(), row.begin(), row.end());
  return ml::infer(Exec(), graph,
                   upload(Exec(), "evidence", flat, rows.size(), graph.variable_count()), options);
}

ml::FactorGraph observing(ml::FactorGraph graph, const std::vector<int>& row) {
  for (int v = 0; v < graph.variable_count(); ++v) {
    if (row[v] != ml::unobserved) graph.observe(v, row[v]);
  }
  return graph;
}

template <class View>
auto row_of(const View& array, Index row) {
  const auto all = download(Exec(), array);
  const Index size = size_of(array) / extent(array, 0);
  return std::vector(all.begin() + row * size, all.begin() + (row + 1) * size);
}

void expect_enumeration(const ml::FactorGraph& graph, const StateRows& rows) {
  for (const bool largest : {false, true}) {
    const ml::Inference found = infer_rows(graph, rows, {.max_product = largest});
    EXPECT_TRUE(found.exact);
    for (Index row = 0; row < std::ssize(rows); ++row) {
      const ml::FactorGraph observed = observing(graph, rows[row]);
      const Beliefs masses = enumerated_masses(observed, largest);
      const double whole =
          largest ? std::ranges::max(masses[0]) : std::reduce(masses[0].begin(), masses[0].end());
      const double logarithm = row_of(largest ? found.log_scores : found.log_partitions, row)[0];
      const std::vector<int> states = row_of(found.states, row);
      if (whole == 0) {
        EXPECT_EQ(logarithm, std::log(0.0));
        EXPECT_THAT(states, ::testing::Each(-1));
        EXPECT_THAT(row_of(found.marginals, row), ::testing::Each(::testing::IsNan()));
        continue;
      }
      EXPECT_NEAR(logarithm, std::log(whole), 1e-10);
      EXPECT_TRUE(all_close(row_of(found.marginals, row), as_padded_table(masses), 1e-11));
      if (largest) {
        EXPECT_NEAR(observed.log_score(states), logarithm, 1e-10);
      }
      for (int v = 0; v < graph.variable_count(); ++v)
        EXPECT_GT(masses[v][states[v]], std::ranges::max(masses[v]) * (1 - 1e-10));
    }
  }
}

/// With zeros, constants, variables of one state and variables in no factor.
ml::FactorGraph drawn_graph(std::mt19937& generator) {
  ml::FactorGraph graph;
  const int variables = 1 + static_cast<int>(generator() % 7);
  for (int v = 0; v < variables; ++v) graph.add_variable(1 + static_cast<int>(generator() % 4));
  for (auto left = generator() % 12; left > 0; --left) {
    std::vector<int> scope = shuffled_numbers(variables, generator);
    scope.resize(std::min<std::size_t>(variables, generator() % 4));
    auto table = uniform_values<double>(graph.table_size(scope), generator(), -0.4, 3);
    for (double& value : table) value = std::max(value, 0.0);
    table[0] = 1;
    graph.add_factor(scope, table);
  }
  return graph;
}

TEST(InferenceProperty, EqualsEnumerationForFewRowsAndMany) {
  std::mt19937 generator(1);
  for (int trial = 0; trial < 60; ++trial) {
    const ml::FactorGraph graph = drawn_graph(generator);
    StateRows rows(trial % 3 == 0 ? 11 : 2, std::vector<int>(graph.variable_count()));
    for (int v = 0; v < graph.variable_count(); ++v) {
      // Observed in no row, in some or in all.
      const auto habit = generator() % 4;
      for (std::vector<int>& row : rows)
        row[v] = habit > generator() % 3 ? static_cast<int>(generator() % graph.states(v))
                                         : ml::unobserved;
    }
    expect_enumeration(graph, rows);
  }
}

ml::FactorGraph complete_graph(const std::vector<int>& states, bool in_two_sides = false) {
  std::mt19937 generator(2);
  ml::FactorGraph graph;
  for (const int count : states) {
    const int v = graph.add_variable(count);
    for (int other = v - 1; other >= 0; other -= in_two_sides ? 2 : 1)
      add_drawn_factor(graph, {other, v}, generator);
  }
  return graph;
}

// Matrix products, batches of them, long sums that blocks share, and prime numbers of states.
TEST(InferenceKernels, LargeStepsEqualEnumeration) {
  for (const std::vector<int>& states : StateRows{
           {48, 60, 50}, {37, 3, 41, 17}, {12, 10, 14, 9, 6}, {2, 30000, 3}, std::vector(15, 2)})
    expect_enumeration(complete_graph(states), {std::vector(states.size(), ml::unobserved)});
}

// Too large to enumerate: Z is the sum over one variable's states, each found by another plan.
TEST(InferenceKernels, AWideGraphAgreesWithItsConditionals) {
  for (const ml::FactorGraph& graph :
       {complete_graph(std::vector(28, 2), true), shuffled_grid(9, 9)}) {
    const ml::Inference whole = ml::infer(Exec(), graph);
    ASSERT_TRUE(whole.exact);
    for (int state = 0; state < graph.states(5); ++state) {
      std::vector row(graph.variable_count(), ml::unobserved);
      row[5] = state;
      const double share = row_of(infer_rows(graph, {row}).log_partitions, 0)[0] -
                           row_of(whole.log_partitions, 0)[0];
      EXPECT_NEAR(row_of(whole.marginals, 0)[5 * extent(whole.marginals, 2) + state],
                  std::exp(share), 1e-12);
    }
  }
}

/// Equal variables in a row, whose state 1 has these odds against state 0.
ml::FactorGraph copies_with_odds(const std::vector<double>& odds) {
  ml::FactorGraph graph;
  for (const double own : odds) {
    const int v = graph.add_variable(2);
    graph.add_factor(std::array{v}, std::array{1.0, own});
    if (v > 0) graph.add_factor(std::array{v - 1, v}, std::array{1.0, 0.0, 0.0, 1.0});
  }
  return graph;
}

// From either end, state 1 has vanished before the middle brings it back.
TEST(InferenceKernels, KeepOddsFarBeyondTheRangeOfDouble) {
  for (const double step : {0x1p-100, 0x1p-900}) {
    std::vector odds(80, step);
    std::fill(odds.begin() + 20, odds.end() - 20, 1 / step);
    odds.push_back(3);
    for (const int rows : {2, 9}) {
      const auto found =
          infer_rows(copies_with_odds(odds), StateRows(rows, std::vector(81, ml::unobserved)));
      EXPECT_NEAR(row_of(found.log_partitions, 1)[0], std::log(4), 1e-9);
      for (const int v : {0, 40, 80})
        EXPECT_NEAR(row_of(found.marginals, 1)[2 * v + 1], 0.75, 1e-9);
    }
  }
  const auto found =
      infer_rows(copies_with_odds(std::vector(50, 0x1p-100)), StateRows(2, std::vector(50, 1)));
  EXPECT_NEAR(row_of(found.log_partitions, 0)[0], -5000 * std::log(2), 1e-9);
}

TEST(InferenceKernels, LargeStepsInLogarithmsEqualEnumeration) {
  ml::FactorGraph graph = complete_graph({2, 30, 24, 20});
  graph.add_factor(std::array{0}, std::array{1e-200, 1.0});
  graph.add_factor(std::array{0}, std::array{1.0, 2e-200});
  expect_enumeration(graph, {std::vector(4, ml::unobserved)});
}

TEST(Inference, PropagatesBeliefsWhereNoOrderFits) {
  ml::FactorGraph graph = shuffled_grid(4, 4);
  graph.add_factor(std::array{0}, std::array{0.0, 1.0});
  StateRows rows(2, std::vector(16, ml::unobserved));
  rows[0][3] = 2;
  rows[1][0] = 0;
  const ml::Inference found = infer_rows(graph, rows, {.effort = 0});
  EXPECT_FALSE(found.exact);
  ml::BeliefPropagation<double> beliefs(Exec(), observing(graph, rows[0]));
  ASSERT_TRUE(beliefs.run(Exec()).converged());
  EXPECT_TRUE(
      all_close(row_of(found.marginals, 0), download(Exec(), beliefs.marginals(Exec())), 1e-5));
  EXPECT_THAT(download(Exec(), found.log_partitions),
              ::testing::ElementsAre(::testing::DoubleNear(beliefs.log_partition(Exec()), 1e-5),
                                     std::log(0.0)));
  EXPECT_FALSE(ml::infer(Exec(), complete_graph(std::vector(70, 2))).exact);
  EXPECT_TRUE(ml::infer(Exec(), shuffled_grid(1, 9), {.effort = 0}).exact);
}

TEST(Inference, RefusesWhatCannotBe) {
  ml::FactorGraph graph = complete_graph({2, 2, 2});
  const auto error = [&](const StateRows& rows) {
    return error_of([&] { infer_rows(graph, rows); });
  };
  EXPECT_EQ(error({{0, 0, 0}, {0, 2, 0}}),
            "row 2 of the evidence puts variable 1 in state 2; expected 0 to 1");
  EXPECT_THAT(error({{-2, 0, 0}}), ::testing::HasSubstr("in state -2"));
  // Three variables cannot all differ, though any two can.
  for (int v = 0; v < 3; ++v)
    graph.add_factor(std::array{v, (v + 1) % 3}, std::array{0.0, 1.0, 1.0, 0.0});
  EXPECT_EQ(error({{-1, -1, -1}}), "the model and the evidence allow no assignment");
  EXPECT_EQ(extent(infer_rows(graph, {}).marginals, 0), 0);
}

}  // namespace
}  // namespace plait::test
