#pragma once

#include <plait/core/error.hpp>
#include <plait/ml/factor_graph.hpp>

#include <algorithm>
#include <unordered_map>

/// The rules of a factor graph, for those who see only some of it.
namespace plait::ml::lbp {

void check_state_count(Index variable, int states);
void check_state(Index variable, int state, int states);
void check_observed_variable(int variable, Index variables);
void check_observed_state(int variable, int state, int states);
void check_table(std::span<const double> values);
void check_scope_size(Index size);
void check_scope(std::span<const int> scope, Index variables);

/// The entries of a table after one more variable has joined its scope.
inline Index widened_table(Index size, int states) {
  require(size * states <= FactorGraph::most_table_entries, "a factor's table has over ",
          FactorGraph::most_table_entries, " entries; expected at most that");
  return size * states;
}

/// Files repeat a table for every factor that has it.
class DistinctTables {
 public:
  void add_factor(FactorGraph& graph, std::span<const int> scope, std::span<const double> values) {
    graph.add_factor(scope, scope.size() < 2 ? graph.add_table(values) : add(graph, values));
  }

 private:
  int add(FactorGraph& graph, std::span<const double> values) {
    const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    const auto [entry, is_new] = by_hash_.try_emplace(std::hash<std::string_view>()(bytes), -1);
    if (!is_new && std::ranges::equal(graph.table(entry->second), values)) return entry->second;
    return entry->second = graph.add_table(values);
  }

  std::unordered_map<std::size_t, int> by_hash_;
};

}  // namespace plait::ml::lbp
