#include <plait/ml/factor_graph.hpp>

#include <plait/core/error.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

namespace plait::ml {
namespace {

void require_room(const char* what, int count) {
  require(count < std::numeric_limits<int>::max() - 1, "a factor graph has too many ", what,
          "; expected fewer than 2^31");
}

}  // namespace

int FactorGraph::add_variable(int states) {
  require_room("variables", variable_count());
  require(states >= 1 && states <= most_states, "variable ", variable_count(), " has ", states,
          " states; expected 1 to ", most_states);
  states_.push_back(states);
  return variable_count() - 1;
}

int FactorGraph::add_table(std::span<const double> values) {
  require_room("tables", table_count());
  for (const double value : values) {
    require(std::isfinite(value) && value >= 0, "a table holds ", value,
            "; expected a finite value of at least 0, not a logarithm");
  }
  require(std::any_of(values.begin(), values.end(), [](double value) { return value > 0; }),
          "a table holds only zeros, so no assignment is possible");
  tables_.insert(tables_.end(), values.begin(), values.end());
  table_starts_.push_back(static_cast<Index>(tables_.size()));
  return table_count() - 1;
}

Index FactorGraph::table_size(std::span<const int> scope) const {
  require(scope.size() <= most_scope, "a factor has ", scope.size(),
          " variables; expected at most ", most_scope);
  Index size = 1;
  for (const int variable : scope) {
    require(variable >= 0 && variable < variable_count(), "a factor names variable ", variable,
            "; expected 0 to ", variable_count() - 1);
    require(std::count(scope.begin(), scope.end(), variable) == 1, "a factor names variable ",
            variable, " twice");
    size *= states_[variable];
    require(size <= most_table_entries, "a factor's table has over ", most_table_entries,
            " entries; expected at most that");
  }
  return size;
}

void FactorGraph::add_factor(std::span<const int> scope, int table) {
  require_room("factors", factor_count());
  require(table >= 0 && table < table_count(), "a factor names table ", table, "; expected 0 to ",
          table_count() - 1);
  const Index size = table_size(scope);
  require(std::ssize(this->table(table)) == size, "the table of factor ", factor_count(), " has ",
          this->table(table).size(), " entries; expected ", size);
  scopes_.insert(scopes_.end(), scope.begin(), scope.end());
  scope_starts_.push_back(static_cast<Index>(scopes_.size()));
  factor_tables_.push_back(table);
}

void FactorGraph::add_factor(std::span<const int> scope, std::span<const double> values) {
  add_factor(scope, add_table(values));
}

void FactorGraph::observe(int variable, int state) {
  require(variable >= 0 && variable < variable_count(), "the evidence names variable ", variable,
          "; expected 0 to ", variable_count() - 1);
  require(state >= 0 && state < states_[variable], "the evidence puts variable ", variable,
          " in state ", state, "; expected 0 to ", states_[variable] - 1);
  std::vector<double> indicator(states_[variable]);
  indicator[state] = 1;
  add_factor(std::span(&variable, 1), indicator);
}

std::span<const int> FactorGraph::scope(int factor) const {
  return {scopes_.data() + scope_starts_[factor], scopes_.data() + scope_starts_[factor + 1]};
}

std::span<const double> FactorGraph::table(int table) const {
  return {tables_.data() + table_starts_[table], tables_.data() + table_starts_[table + 1]};
}

double FactorGraph::log_score(std::span<const int> states) const {
  require_shape("the list of states", {std::ssize(states)}, {variable_count()});
  double score = 0;
  for (int factor = 0; factor < factor_count(); ++factor) {
    Index entry = 0;
    for (const int variable : scope(factor)) {
      require(states[variable] >= 0 && states[variable] < states_[variable], "variable ", variable,
              " is in state ", states[variable], "; expected 0 to ", states_[variable] - 1);
      entry = entry * states_[variable] + states[variable];
    }
    score += std::log(table(table_of(factor))[entry]);
  }
  return score;
}

}  // namespace plait::ml
