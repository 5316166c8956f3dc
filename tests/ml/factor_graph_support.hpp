#pragma once

#include <plait/ml/divided_factor_graph.hpp>

#include <array>
#include <map>
#include <numeric>

#include "support/support.hpp"

namespace plait::test {

inline std::vector<int> shuffled_numbers(int count, std::mt19937& generator) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::shuffle(numbers.begin(), numbers.end(), generator);
  return numbers;
}

inline void add_drawn_factor(ml::FactorGraph& graph, const std::vector<int>& scope,
                             std::mt19937& generator) {
  graph.add_factor(scope, uniform_values<double>(graph.table_size(scope), generator(), 0.1, 1));
}

/// Variables of two and three states, in no order.
inline ml::FactorGraph shuffled_grid(int rows, int columns) {
  std::mt19937 generator(1);
  const std::vector<int> at = shuffled_numbers(rows * columns, generator);
  ml::FactorGraph graph;
  for (int v = 0; v < rows * columns; ++v)
    add_drawn_factor(graph, {graph.add_variable(2 + v % 2)}, generator);
  for (const int cell : shuffled_numbers(rows * columns, generator)) {
    if (cell >= columns) add_drawn_factor(graph, {at[cell - columns], at[cell]}, generator);
    if (cell % columns > 0) add_drawn_factor(graph, {at[cell - 1], at[cell]}, generator);
  }
  return graph;
}

/// Factors go to the first `holders` ranks in turn, which shares nearly every variable. A rank
/// numbers its variables as it meets them.
inline ml::DividedFactorGraph dealt_in_turn(const ml::FactorGraph& graph,
                                            int holders = world().size()) {
  ml::FactorGraph own;
  std::vector<int> numbers;
  std::map<int, int> local;
  const auto hold = [&](int variable) {
    if (!local.contains(variable)) {
      local[variable] = own.add_variable(graph.states(variable));
      numbers.push_back(variable);
    }
    return local[variable];
  };
  for (int factor = 0; factor < graph.factor_count(); ++factor) {
    if (factor % holders != world().rank()) continue;
    std::vector<int> scope;
    for (const int variable : graph.scope(factor)) scope.push_back(hold(variable));
    own.add_factor(scope, graph.table(graph.table_of(factor)));
  }
  if (world().rank() == holders - 1) {
    for (int variable = 0; variable < graph.variable_count(); ++variable) hold(variable);
  }
  return {own, std::move(numbers), world()};
}

}  // namespace plait::test
