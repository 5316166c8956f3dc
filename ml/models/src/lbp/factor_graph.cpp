#include <plait/ml/factor_graph.hpp>

#include <plait/core/error.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "lbp/tables.hpp"

namespace plait::ml {
namespace {

void require_room(const char* what, int count) {
  require(count < std::numeric_limits<int>::max() - 1, "a factor graph has too many ", what,
          "; expected fewer than 2^31");
}

}  // namespace

void lbp::check_state_count(Index variable, int states) {
  require(states >= 1 && states <= FactorGraph::most_states, "variable ", variable, " has ", states,
          " states; expected 1 to ", FactorGraph::most_states);
}

void lbp::check_state(Index variable, int state, int states) {
  require(state >= 0 && state < states, "variable ", variable, " is in state ", state,
          "; expected 0 to ", states - 1);
}

void lbp::check_observed_variable(int variable, Index variables) {
  require(variable >= 0 && variable < variables, "the evidence names variable ", variable,
          "; expected 0 to ", variables - 1);
}

void lbp::check_observed_state(int variable, int state, int states) {
  require(state >= 0 && state < states, "the evidence puts variable ", variable, " in state ",
          state, "; expected 0 to ", states - 1);
}

void lbp::check_table(std::span<const double> values) {
  for (const double value : values) {
    require(std::isfinite(value) && value >= 0, "a table holds ", value,
            "; expected a finite value of at least 0, not a logarithm");
  }
  require(std::any_of(values.begin(), values.end(), [](double value) { return value > 0; }),
          "a table holds only zeros, so no assignment is possible");
}

void lbp::check_scope_size(Index size) {
  require(size <= FactorGraph::most_scope, "a factor has ", size, " variables; expected at most ",
          FactorGraph::most_scope);
}

void lbp::check_scope(std::span<const int> scope, Index variables) {
  check_scope_size(std::ssize(scope));
  for (const int variable : scope) {
    require(variable >= 0 && variable < variables, "a factor names variable ", variable,
            "; expected 0 to ", variables - 1);
    require(std::count(scope.begin(), scope.end(), variable) == 1, "a factor names variable ",
            variable, " twice");
  }
}

FactorGraph::Parts& FactorGraph::unshared() {
  if (parts_.use_count() > 1) parts_ = std::make_shared<Parts>(*parts_);
  return *parts_;
}

int FactorGraph::add_variable(int states) {
  require_room("variables", variable_count());
  lbp::check_state_count(variable_count(), states);
  unshared().states.push_back(states);
  return variable_count() - 1;
}

int FactorGraph::add_table(std::span<const double> values) {
  require_room("tables", table_count());
  lbp::check_table(values);
  Parts& parts = unshared();
  if (const std::size_t size = parts.tables.size() + values.size(); size > parts.tables.capacity())
    require_host_memory("the factor graph", 2.0 * sizeof(double) * static_cast<double>(size));
  parts.tables.insert(parts.tables.end(), values.begin(), values.end());
  parts.table_starts.push_back(static_cast<Index>(parts.tables.size()));
  return table_count() - 1;
}

Index FactorGraph::table_size(std::span<const int> scope) const {
  lbp::check_scope(scope, variable_count());
  Index size = 1;
  for (const int variable : scope) size = lbp::widened_table(size, parts_->states[variable]);
  return size;
}

void FactorGraph::add_factor(std::span<const int> scope, int table) {
  require_room("factors", factor_count());
  require(table >= 0 && table < table_count(), "a factor names table ", table, "; expected 0 to ",
          table_count() - 1);
  const Index size = table_size(scope);
  require(std::ssize(this->table(table)) == size, "the table of factor ", factor_count(), " has ",
          this->table(table).size(), " entries; expected ", size);
  Parts& parts = unshared();
  parts.scopes.insert(parts.scopes.end(), scope.begin(), scope.end());
  parts.scope_starts.push_back(static_cast<Index>(parts.scopes.size()));
  parts.factor_tables.push_back(table);
}

void FactorGraph::add_factor(std::span<const int> scope, std::span<const double> values) {
  add_factor(scope, add_table(values));
}

void FactorGraph::observe(int variable, int state) {
  lbp::check_observed_variable(variable, variable_count());
  lbp::check_observed_state(variable, state, parts_->states[variable]);
  std::vector<double> indicator(parts_->states[variable]);
  indicator[state] = 1;
  add_factor(std::span(&variable, 1), indicator);
}

double FactorGraph::log_score(std::span<const int> states) const {
  require_shape("the list of states", {std::ssize(states)}, {variable_count()});
  for (int variable = 0; variable < variable_count(); ++variable)
    lbp::check_state(variable, states[variable], parts_->states[variable]);
  double score = 0;
  double product = 1;
  for (int factor = 0; factor < factor_count(); ++factor) {
    Index entry = 0;
    for (const int variable : scope(factor))
      entry = entry * parts_->states[variable] + states[variable];
    const double value = table(table_of(factor))[entry];
    // Logarithms wait until the product nears the end of its range.
    const double next = product * value;
    const bool fits = next > 1e-290 && next < 1e290;
    if (!fits) score += std::log(product) + std::log(value);
    product = fits ? next : 1;
  }
  return score + std::log(product);
}

}  // namespace plait::ml
