#include <plait/ml/belief_propagation.hpp>

#include "ml/factor_graph_support.hpp"
#include "support/tools.hpp"

namespace plait::test {
namespace {

/// Trees with factors of up to three variables, a constant and a variable in no factor.
ml::FactorGraph shuffled_forest(int variables) {
  std::mt19937 generator(2);
  const std::vector<int> at = shuffled_numbers(variables, generator);
  ml::FactorGraph graph;
  for (int v = 0; v < variables; ++v) graph.add_variable(1 + v % 4);
  for (int next = 1; next + 2 < variables;) {
    std::vector<int> scope{at[next - 1 - generator() % std::min(next, 4)], at[next]};
    if (++next % 3 == 0) scope.push_back(at[next++]);
    if (next % 17 != 0) add_drawn_factor(graph, scope, generator);
  }
  add_drawn_factor(graph, {}, generator);
  return graph;
}

/// Synchronous rounds swing for ever between the layers, and coloured ones need their damping.
ml::FactorGraph swinging_layers() {
  ml::FactorGraph graph;
  for (int v = 0; v < 10; ++v)
    graph.add_factor(std::array{graph.add_variable(2)}, std::array{1.0, v < 5 ? 0.4 : 8});
  for (int pair = 0; pair < 25; ++pair)
    graph.add_factor(std::array{pair / 5, 5 + pair % 5}, std::array{9.0, 1.0, 1.0, 9.0});
  return graph;
}

ml::FactorGraph spin_glass() {
  std::mt19937 generator(3);
  ml::FactorGraph graph;
  for (int v = 0; v < 12; ++v) {
    add_drawn_factor(graph, {graph.add_variable(2)}, generator);
    for (int other = 0; other < v; ++other) {
      const double tie = std::exp(uniform_values<double>(1, generator(), -3, 3)[0]);
      graph.add_factor(std::array{other, v}, std::array{tie, 1.0, 1.0, tie});
    }
  }
  return graph;
}

template <class T = double>
void expect_one_ranks_results(const ml::FactorGraph& graph, const ml::DividedFactorGraph& divided,
                              const ml::BeliefOptions& options, double tolerance = 1e-11) {
  const Exec exec;
  ml::BeliefPropagation<T> whole(exec, graph);
  ml::BeliefPropagation<T> parts(exec, divided);
  const ml::Convergence expected = whole.run(exec, options);
  const ml::Convergence outcome = parts.run(exec, options);
  EXPECT_EQ(outcome.status, expected.status);
  // One rank sweeps a tree, which several reach in rounds.
  if (whole.schedule() != ml::Schedule::tree) {
    EXPECT_EQ(outcome.iterations, expected.iterations);
    EXPECT_NEAR(outcome.change, expected.change, 10 * tolerance);
    EXPECT_EQ(parts.schedule(), whole.schedule());
  }
  const auto marginals = parts.marginals(exec);
  EXPECT_EQ(extent(marginals, 0), world().share_of(graph.variable_count()).size());
  EXPECT_TRUE(all_close(world().all_gather<T>(download(exec, marginals)),
                        download(exec, whole.marginals(exec)), tolerance));
  const std::vector<int> states = download(exec, parts.predict(exec));
  const std::vector<int> expected_states = download(exec, whole.predict(exec));
  EXPECT_EQ(world().all_gather<int>(states), expected_states);
  EXPECT_NEAR(divided.log_score(states), graph.log_score(expected_states), 1e-9);
  if (options.max_product) return;
  EXPECT_NEAR(parts.log_partition(exec), whole.log_partition(exec), 100 * tolerance);
}

TEST(DividedBeliefs, EqualOneRanksInEverySchedule) {
  for (ml::FactorGraph graph : {shuffled_grid(9, 13), shuffled_forest(90), spin_glass()}) {
    ml::DividedFactorGraph scattered = dealt_in_turn(graph);
    graph.observe(7, 1);
    const std::array evidence{ml::Observation{7, 1}};
    scattered.observe(std::span(evidence).first(world().rank() == world().size() / 2 ? 1 : 0));
    EXPECT_EQ(scattered.factor_count(), graph.factor_count());
    for (const auto& divided : {scattered, scattered.partitioned()}) {
      for (const bool max_product : {false, true}) {
        SCOPED_TRACE(text(graph.variable_count(), " variables; max-product: ", max_product));
        expect_one_ranks_results(graph, divided, {max_product, 0.25, 0, 5});
        expect_one_ranks_results(graph, divided, {max_product, 0, 0, 9, ml::Schedule::coloured});
      }
      expect_one_ranks_results<float>(graph, divided, {.tolerance = 0, .max_iterations = 3}, 1e-5);
    }
  }
}

TEST(DividedBeliefs, StopAndChangeScheduleAsOneRankDoes) {
  for (const ml::FactorGraph& graph : {swinging_layers(), shuffled_forest(40)})
    expect_one_ranks_results(graph, dealt_in_turn(graph), {.tolerance = 1e-6}, 1e-9);
}

// A ring and two lone variables have as few factors as a forest, and no rank holds the ring. Only
// on cycles does a run end while its logarithms still fall.
TEST(DividedBeliefs, FindACycleThatNoRankHolds) {
  ml::FactorGraph graph;
  for (int v = 0; v < 8; ++v) graph.add_variable(2);
  for (int v = 0; v < 6; ++v)
    graph.add_factor(std::array{v, (v + 1) % 6}, std::array{1.0, 0.0, 0.0, 1.0});
  graph.add_factor(std::array{0}, std::array{1.0, 1e-9});
  ml::BeliefPropagation<double> beliefs(Exec(), dealt_in_turn(graph));
  EXPECT_TRUE(beliefs.run(Exec(), {.max_iterations = 40}).converged());
}

TEST(DividedBeliefs, DecodeATreeThatIsAllTies) {
  std::mt19937 generator(4);
  const std::vector<int> at = shuffled_numbers(30, generator);
  ml::FactorGraph graph;
  for (int v = 0; v < 30; ++v) graph.add_variable(2);
  for (int v = 1; v < 30; ++v)
    graph.add_factor(std::array{at[v - 1], at[v]}, std::array{0.0, 2.0, 2.0, 0.0});
  const ml::DividedFactorGraph divided = dealt_in_turn(graph);
  ml::BeliefPropagation<float> beliefs(Exec(), divided);
  EXPECT_TRUE(beliefs.run(Exec(), {.max_product = true}).converged());
  EXPECT_NEAR(divided.log_score(download(Exec(), beliefs.predict(Exec()))), 29 * std::log(2), 1e-9);
}

TEST(DividedBeliefs, TakeRanksWithNothingToDo) {
  const ml::FactorGraph graph = shuffled_grid(1, 2);
  const ml::DividedFactorGraph on_root = dealt_in_turn(graph, 1);
  for (const auto& divided : {on_root, on_root.partitioned()}) {
    expect_one_ranks_results(graph, divided, {});
    expect_one_ranks_results(graph, divided,
                             {.max_product = true, .schedule = ml::Schedule::coloured});
  }
}

TEST(DividedBeliefs, NameAContradictionThatNoRankSeesAlone) {
  ml::FactorGraph graph = shuffled_grid(3, 3);
  graph.observe(4, 0);
  graph.observe(4, 1);
  EXPECT_THAT(error_of([&] { ml::BeliefPropagation<float>(Exec(), dealt_in_turn(graph)); }),
              ::testing::EndsWith("rule out every state of variable 4"));
}

TEST(DividedBeliefs, EndOnAllRanksWhenOneRunsOutOfMemory) {
  const ml::DividedFactorGraph divided = dealt_in_turn(shuffled_grid(4, 6)).partitioned();
  expect_all_ranks_to_fail_together([&] {
    ml::BeliefPropagation<double> beliefs(Exec(), divided);
    EXPECT_FALSE(
        beliefs.run(Exec(), {.max_iterations = 1, .schedule = ml::Schedule::coloured}).converged());
    beliefs.marginals(Exec());
    return beliefs.log_partition(Exec());
  });
}

TEST(DividedFactorGraph, RefusesPartsThatDoNotFit) {
  const int last = world().size() - 1;
  const auto error_if_last_has = [&](const std::vector<int>& numbers, int states = 2) {
    const bool is_last = world().rank() == last;
    ml::FactorGraph own;
    for (int v = 0; v < 3; ++v) own.add_variable(is_last ? states : 2);
    return error_of([&] {
      ml::DividedFactorGraph(own, is_last ? numbers : std::vector{0, 1, 2}, world());
    });
  };
  EXPECT_THAT(error_if_last_has({0, 1}), ::testing::HasSubstr("the variables' numbers"));
  EXPECT_THAT(error_if_last_has({0, 1, -1}), ::testing::HasSubstr("the number -1"));
  EXPECT_THAT(error_if_last_has({0, 1, 4}), ::testing::HasSubstr("without gaps"));
  EXPECT_EQ(error_if_last_has({0, 1, 1}),
            text("two variables of rank ", last, " have the number 1"));
  if (last == 0) return;
  EXPECT_THAT(error_if_last_has({0, 1, 2}, 3),
              ::testing::StartsWith("variable 0 has 2 states on rank 0 and 3"));
}

void expect_even_parts(const ml::DividedFactorGraph& divided) {
  EXPECT_LE(divided.own().factor_count(), 1.1 * divided.factor_count() / world().size());
}

TEST(DividedFactorGraph, CutsAShuffledGridNearlyAsStripsWould) {
  const ml::DividedFactorGraph divided = dealt_in_turn(shuffled_grid(60, 60)).partitioned();
  EXPECT_LE(divided.shared_variable_count(), 1.5 * 60 * (world().size() - 1));
  expect_even_parts(divided);
}

TEST(DividedFactorGraph, SpreadsAStarAndFactorsOfOneScope) {
  std::mt19937 generator(5);
  ml::FactorGraph star;
  ml::FactorGraph pair = shuffled_grid(1, 2);
  star.add_variable(2);
  for (int leaf = 0; leaf < 900; ++leaf) {
    add_drawn_factor(star, {0, star.add_variable(2)}, generator);
    add_drawn_factor(pair, {0, 1}, generator);
  }
  for (const ml::FactorGraph& graph : {star, pair}) {
    const ml::DividedFactorGraph divided = dealt_in_turn(graph, 1).partitioned();
    EXPECT_LE(divided.shared_variable_count(), 2);
    expect_even_parts(divided);
  }
}

}  // namespace
}  // namespace plait::test
