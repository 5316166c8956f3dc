#pragma once

#include <plait/ml/factor_graph.hpp>

#include <numeric>

#include "support/support.hpp"

namespace plait::test {

using Beliefs = std::vector<std::vector<double>>;

/// Steps to the next assignment, last variable fastest. False after the last.
inline bool next_assignment(const ml::FactorGraph& graph, std::span<const int> scope,
                            std::vector<int>& states) {
  for (auto p = std::ssize(scope) - 1; p >= 0; --p) {
    if (++states[p] < graph.states(scope[p])) return true;
    states[p] = 0;
  }
  return false;
}

inline void normalise(std::vector<double>& values) {
  const double total = std::accumulate(values.begin(), values.end(), 0.0);
  for (double& value : values) value /= total;
}

inline std::vector<double> as_padded_table(Beliefs beliefs) {
  std::size_t width = 0;
  for (const auto& belief : beliefs) width = std::max(width, belief.size());
  std::vector<double> table;
  for (auto& belief : beliefs) {
    normalise(belief);
    belief.resize(width);
    table.insert(table.end(), belief.begin(), belief.end());
  }
  return table;
}

inline Beliefs constant_beliefs(const ml::FactorGraph& graph, double value) {
  Beliefs beliefs;
  for (int v = 0; v < graph.variable_count(); ++v) beliefs.emplace_back(graph.states(v), value);
  return beliefs;
}

/// For each variable and state, the sum or the largest of the products of all factors.
inline Beliefs enumerated_masses(const ml::FactorGraph& graph, bool largest) {
  Beliefs beliefs = constant_beliefs(graph, 0);
  std::vector<int> all(graph.variable_count());
  std::vector<int> states = all;
  std::iota(all.begin(), all.end(), 0);
  do {
    double mass = 1;
    for (int factor = 0; factor < graph.factor_count(); ++factor) {
      Index entry = 0;
      for (const int v : graph.scope(factor)) entry = entry * graph.states(v) + states[v];
      mass *= graph.table(graph.table_of(factor))[entry];
    }
    for (const int v : all) {
      double& belief = beliefs[v][states[v]];
      belief = largest ? std::max(belief, mass) : belief + mass;
    }
  } while (next_assignment(graph, all, states));
  return beliefs;
}

inline std::vector<double> enumerated_marginals(const ml::FactorGraph& graph, bool largest) {
  return as_padded_table(enumerated_masses(graph, largest));
}

}  // namespace plait::test
