#include <plait/ml/belief_propagation.hpp>
#include <plait/ml/graph.hpp>

#include <array>
#include <numeric>

#include "ml/enumeration.hpp"

namespace plait::test {
namespace {

/// Synchronous sum-product on probabilities, for positive tables.
std::vector<double> plain_rounds(const ml::FactorGraph& graph, int rounds, double damping) {
  std::vector<Beliefs> messages(graph.factor_count());
  for (int f = 0; f < graph.factor_count(); ++f) {
    const auto table = graph.table(graph.table_of(f));
    for (const int v : graph.scope(f)) messages[f].emplace_back(graph.states(v), 1.0);
    if (graph.scope(f).size() == 1) messages[f][0].assign(table.begin(), table.end());
  }
  for (;; --rounds) {
    Beliefs beliefs = constant_beliefs(graph, 1);
    for (int f = 0; f < graph.factor_count(); ++f) {
      for (std::size_t p = 0; p < messages[f].size(); ++p) {
        for (std::size_t s = 0; s < messages[f][p].size(); ++s)
          beliefs[graph.scope(f)[p]][s] *= messages[f][p][s];
      }
    }
    if (rounds == 0) return as_padded_table(beliefs);
    for (int f = 0; f < graph.factor_count(); ++f) {
      const auto scope = graph.scope(f);
      const Beliefs old = messages[f];
      for (std::size_t p = 0; scope.size() > 1 && p < scope.size(); ++p) {
        std::vector<double> fresh(old[p].size());
        std::vector<int> states(scope.size());
        for (double mass : graph.table(graph.table_of(f))) {
          for (std::size_t q = 0; q < scope.size(); ++q) {
            if (q != p) mass *= beliefs[scope[q]][states[q]] / old[q][states[q]];
          }
          fresh[states[p]] += mass;
          next_assignment(graph, scope, states);
        }
        for (std::size_t s = 0; s < fresh.size(); ++s) {
          messages[f][p][s] = std::pow(old[p][s], damping) * std::pow(fresh[s], 1 - damping);
        }
        normalise(messages[f][p]);
      }
    }
  }
}

void add_random_factor(ml::FactorGraph& graph, const std::vector<int>& scope,
                       std::mt19937& generator, double zeros) {
  auto table = uniform_values<double>(graph.table_size(scope), generator(), -zeros, 1);
  for (double& value : table) value = std::max(value, 0.0);
  table[0] = 0.5;
  graph.add_factor(scope, table);
}

/// Each factor joins one old variable, at any position, with up to three new ones.
ml::FactorGraph random_tree(std::mt19937& generator, double zeros) {
  ml::FactorGraph graph;
  graph.add_variable(3);
  while (graph.variable_count() < 6) {
    std::vector<int> scope{static_cast<int>(generator() % graph.variable_count())};
    for (auto added = generator() % 4; added > 0; --added)
      scope.push_back(graph.add_variable(static_cast<int>(1 + generator() % 4)));
    std::shuffle(scope.begin(), scope.end(), generator);
    add_random_factor(graph, scope, generator, zeros);
  }
  graph.add_variable(2);
  return graph;
}

double enumerated_log_partition(const ml::FactorGraph& graph) {
  std::vector<int> all(graph.variable_count());
  std::vector<int> states = all;
  std::iota(all.begin(), all.end(), 0);
  double total = 0;
  do {
    total += std::exp(graph.log_score(states));
  } while (next_assignment(graph, all, states));
  return std::log(total);
}

/// Two layers of five spins, each tied to all of the other layer. The fields of the layers
/// disagree, so synchronous rounds swing for ever, and the stronger field decides.
ml::FactorGraph rival_layers(double first_field, double second_field) {
  ml::FactorGraph graph;
  for (int v = 0; v < 10; ++v)
    graph.add_factor(std::array{graph.add_variable(2)},
                     std::array{1.0, v < 5 ? first_field : second_field});
  for (int pair = 0; pair < 25; ++pair)
    graph.add_factor(std::array{pair / 5, 5 + pair % 5}, std::array{9.0, 1.0, 1.0, 9.0});
  return graph;
}

template <class T>
std::vector<T> propagated(const ml::FactorGraph& graph, const ml::BeliefOptions& options,
                          bool converges = true) {
  ml::BeliefPropagation<T> beliefs(Exec(), graph);
  EXPECT_EQ(beliefs.run(Exec(), options).converged(), converges);
  return download(Exec(), beliefs.marginals(Exec()));
}

void expect_exact(const ml::FactorGraph& graph) {
  for (const bool max_product : {false, true}) {
    const auto expected = enumerated_marginals(graph, max_product);
    for (const auto schedule : {ml::Schedule::automatic, ml::Schedule::synchronous}) {
      ml::BeliefOptions options{.max_product = max_product, .schedule = schedule};
      EXPECT_TRUE(all_close(propagated<double>(graph, options), expected, 1e-10));
      options.damping = 0.3;
      EXPECT_TRUE(all_close(propagated<float>(graph, options), expected, 1e-4));
    }
    EXPECT_TRUE(all_close(
        propagated<double>(graph, {.max_product = max_product, .schedule = ml::Schedule::coloured}),
        expected, 1e-8));
  }
}

void expect_best_assignment(const ml::FactorGraph& graph) {
  std::vector<int> all(graph.variable_count());
  std::vector<int> states = all;
  std::iota(all.begin(), all.end(), 0);
  double best = graph.log_score(states);
  while (next_assignment(graph, all, states)) best = std::max(best, graph.log_score(states));
  ml::BeliefPropagation<float> beliefs(Exec(), graph);
  for (const auto schedule : {ml::Schedule::tree, ml::Schedule::synchronous}) {
    EXPECT_TRUE(beliefs.run(Exec(), {.max_product = true, .schedule = schedule}).converged());
    EXPECT_NEAR(graph.log_score(download(Exec(), beliefs.predict(Exec()))), best, 1e-9);
  }
}

TEST(BeliefKernels, AreExactOnTreesWithAndWithoutZeros) {
  std::mt19937 generator(1);
  for (int trial = 0; trial < 24; ++trial) {
    SCOPED_TRACE(trial);
    expect_exact(random_tree(generator, trial % 2));
  }
}

TEST(BeliefKernels, AreExactOnTreesWhoseVariablesHaveEquallyManyStates) {
  std::mt19937 generator(7);
  for (int states = 1; states <= 9; ++states) {
    SCOPED_TRACE(states);
    ml::FactorGraph graph;
    for (int v = 0; v < 5; ++v) graph.add_variable(states);
    for (const auto& scope : {std::vector{1, 0}, {1, 2}, {3, 2, 4}, {4}})
      add_random_factor(graph, scope, generator, 0.3);
    expect_exact(graph);
    expect_best_assignment(graph);
  }
}

TEST(BeliefKernels, KeepTheGraphAsItWasGiven) {
  ml::FactorGraph graph;
  graph.add_factor(std::array{graph.add_variable(2)}, std::array{1.0, 3.0});
  ml::BeliefPropagation<double> beliefs(Exec(), graph);
  graph.observe(0, 0);
  graph.add_variable(4);
  EXPECT_TRUE(beliefs.run(Exec()).converged());
  EXPECT_EQ(download(Exec(), beliefs.marginals(Exec())), (std::vector{0.25, 0.75}));
}

TEST(BeliefKernels, TakeAVariableWith400States) {
  std::mt19937 generator(2);
  ml::FactorGraph graph;
  for (const int states : {400, 400, 2}) graph.add_variable(states);
  add_random_factor(graph, {0, 1}, generator, 0.5);
  add_random_factor(graph, {2, 1}, generator, 0);
  expect_exact(graph);
}

TEST(BeliefKernels, KeepOddsFarBelowTheSmallestFloat) {
  ml::FactorGraph graph;
  for (int v = 0; v < 3; ++v) graph.add_variable(2);
  graph.add_factor(std::array{0}, std::array{1.0, 1e-60});
  graph.add_factor(std::array{2}, std::array{3e-60, 1.0});
  for (int v = 0; v < 2; ++v)
    graph.add_factor(std::array{v, v + 1}, std::array{1.0, 0.0, 0.0, 1.0});
  expect_exact(graph);
}

TEST(BeliefKernels, MatchPlainRoundsOnLoopyGraphs) {
  std::mt19937 generator(3);
  const auto grid = ml::pairwise_model(ml::Graph::grid(Exec(), 17, 41), 5,
                                       uniform_values<double>(Index{17} * 41 * 5, 1, 0.1, 1),
                                       uniform_values<double>(25, 2, 0.1, 1));
  ml::FactorGraph tangle;
  for (int v = 0; v < 100; ++v) tangle.add_variable(2 + v % 2);
  for (int f = 0; f < 300; ++f) {
    const auto first = static_cast<int>(generator() % 90);
    std::vector<int> scope{first, first + 1 + f % 4};
    if (f % 3 == 0) scope.push_back(99);
    add_random_factor(tangle, scope, generator, -0.1);
  }
  for (const ml::FactorGraph& graph : {grid, tangle}) {
    const auto expected = plain_rounds(graph, 3, 0.25);
    const ml::BeliefOptions options{.damping = 0.25, .max_iterations = 3};
    EXPECT_TRUE(all_close(propagated<double>(graph, options, false), expected, 1e-12));
    EXPECT_TRUE(all_close(propagated<float>(graph, options, false), expected, 2e-5));
  }
}

TEST(BeliefKernels, FollowEvidenceAndRefuseAContradiction) {
  ml::FactorGraph graph;
  for (int v = 0; v < 3; ++v) graph.add_variable(2);
  for (int v = 0; v < 2; ++v)
    graph.add_factor(std::array{v, v + 1}, std::array{0.0, 1.0, 1.0, 0.0});
  graph.observe(0, 1);
  ml::BeliefPropagation<float> beliefs(Exec(), graph);
  EXPECT_TRUE(beliefs.run(Exec()).converged());
  EXPECT_EQ(download(Exec(), beliefs.predict(Exec())), (std::vector{1, 0, 1}));
  graph.observe(2, 0);
  for (const auto schedule : {ml::Schedule::tree, ml::Schedule::synchronous}) {
    EXPECT_THAT(error_of([&] { propagated<float>(graph, {.schedule = schedule}); }),
                ::testing::HasSubstr("rule out every state of variable"));
  }
}

TEST(BeliefKernels, DecodeATreeOfManyStatesInEitherOrderOfItsPairs) {
  std::mt19937 generator(3);
  ml::FactorGraph graph;
  for (const int states : {9, 19, 8, 11}) graph.add_variable(states);
  for (const auto& scope : {std::vector{1, 0}, {1, 2}, {3, 1}})
    add_random_factor(graph, scope, generator, 0.3);
  expect_exact(graph);
  expect_best_assignment(graph);
}

TEST(BeliefKernels, DecodeAMostLikelyAssignmentOnTreesWithTies) {
  std::mt19937 generator(5);
  for (int trial = 0; trial < 20; ++trial) {
    const ml::FactorGraph shape = random_tree(generator, 0.5);
    ml::FactorGraph graph;
    for (int v = 0; v < shape.variable_count(); ++v) graph.add_variable(shape.states(v));
    for (int f = 0; f < shape.factor_count(); ++f) {
      std::vector<double> table;
      for (const double entry : shape.table(shape.table_of(f)))
        table.push_back(std::ceil(2 * entry));
      graph.add_factor(shape.scope(f), table);
    }
    expect_best_assignment(graph);
  }
}

TEST(BeliefKernels, EvidenceThatGoesRoundInCirclesRulesNothingOut) {
  ml::FactorGraph graph;
  for (int v = 0; v < 5; ++v) {
    graph.add_variable(2);
    for (int other = 0; other < v; ++other)
      graph.add_factor(std::array{other, v}, std::array{1.0, 0.0, 0.0, 1.0});
  }
  graph.add_factor(std::array{0}, std::array{0.6, 0.4});
  const std::vector<double> certain{1, 0, 1, 0, 1, 0, 1, 0, 1, 0};
  EXPECT_TRUE(all_close(propagated<float>(graph, {}), certain, 1e-6));
}

TEST(BeliefKernels, TakeTheLargestFactor) {
  ml::FactorGraph graph;
  std::vector<int> scope(20);
  for (int& variable : scope) variable = graph.add_variable(2);
  std::vector<double> table(std::size_t{1} << 20U, 1);
  std::fill_n(table.begin(), table.size() / 2, 3);
  graph.add_factor(scope, table);
  std::vector<double> expected(40, 0.5);
  expected[0] = 0.75;
  expected[1] = 0.25;
  EXPECT_TRUE(all_close(propagated<double>(graph, {}), expected, 1e-9));
}

TEST(BeliefKernels, GiveTheExactLogPartitionOnTrees) {
  std::mt19937 generator(6);
  for (int trial = 0; trial < 16; ++trial) {
    ml::FactorGraph graph = random_tree(generator, trial % 2);
    if (trial % 4 < 2) graph.observe(1, 0);
    graph.add_factor(std::span<const int>(), std::array{2.5});
    ml::BeliefPropagation<double> beliefs(Exec(), graph);
    for (const auto schedule : {ml::Schedule::tree, ml::Schedule::synchronous}) {
      ASSERT_TRUE(beliefs.run(Exec(), {.schedule = schedule}).converged());
      EXPECT_NEAR(beliefs.log_partition(Exec()), enumerated_log_partition(graph), 1e-9);
    }
  }
}

// A link flips the state with odds of 1 to 9,999, and Z lies far below the smallest double.
TEST(BeliefKernels, CarryEvidenceAlongAChainLongerThanTheRounds) {
  constexpr int links = 1500;
  ml::FactorGraph graph;
  graph.observe(graph.add_variable(2), 0);
  for (int v = 0; v < links; ++v)
    graph.add_factor(std::array{v, graph.add_variable(2)},
                     std::array{9999e-9, 1e-9, 1e-9, 9999e-9});
  ml::BeliefPropagation<float> beliefs(Exec(), graph);
  ASSERT_TRUE(beliefs.run(Exec()).converged());
  EXPECT_EQ(beliefs.schedule(), ml::Schedule::tree);
  EXPECT_NEAR(download(Exec(), beliefs.marginals(Exec())).back(), (1 - std::pow(0.9998, links)) / 2,
              1e-6);
  EXPECT_NEAR(beliefs.log_partition(Exec()), links * std::log(1e-5), 1e-7);
}

TEST(BeliefKernels, RefuseToSweepAGraphWithCycles) {
  EXPECT_THAT(
      error_of([] { propagated<float>(rival_layers(1, 1), {.schedule = ml::Schedule::tree}); }),
      ::testing::HasSubstr("without cycles"));
}

// On a ring the Bethe estimate is the transfer matrix's largest eigenvalue, to the ring's length.
TEST(BeliefKernels, GiveTheBetheEstimateOnARing) {
  ml::FactorGraph graph;
  for (int v = 0; v < 40; ++v) graph.add_variable(2);
  for (int v = 0; v < 40; ++v)
    graph.add_factor(std::array{v, (v + 1) % 40}, std::array{4.0, 2.0, 2.0, 1.5});
  ml::BeliefPropagation<float> beliefs(Exec(), graph);
  ASSERT_TRUE(beliefs.run(Exec()).converged());
  EXPECT_NEAR(beliefs.log_partition(Exec()), 40 * std::log(2.75 + std::sqrt(1.25 * 1.25 + 4)),
              1e-4);
}

TEST(BeliefKernels, TurnToColoursWhenTheyStallAndFindTheHeavierMode) {
  for (const ml::FactorGraph& graph : {rival_layers(8, 0.4), rival_layers(0.4, 8)}) {
    propagated<float>(graph, {.max_iterations = 300, .schedule = ml::Schedule::synchronous}, false);
    ml::BeliefPropagation<float> beliefs(Exec(), graph);
    ASSERT_TRUE(beliefs.run(Exec()).converged());
    EXPECT_EQ(beliefs.schedule(), ml::Schedule::coloured);
    EXPECT_TRUE(all_close(download(Exec(), beliefs.marginals(Exec())),
                          enumerated_marginals(graph, false), 0.01));
    EXPECT_NEAR(beliefs.log_partition(Exec()), enumerated_log_partition(graph), 0.01);
  }
}

TEST(BeliefKernels, ColoursAndTheirDampingMoveNoFixedPoint) {
  const auto grid =
      ml::pairwise_model(ml::Graph::grid(Exec(), 5, 21), 3, uniform_values<double>(315, 1, 0.1, 1),
                         std::array<double, 9>{1, 2, 3, 2, 1, 2, 3, 2, 1});
  EXPECT_TRUE(all_close(propagated<double>(grid, {.schedule = ml::Schedule::coloured}),
                        plain_rounds(grid, 200, 0.3), 1e-8));
}

}  // namespace
}  // namespace plait::test
