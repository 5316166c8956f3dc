#pragma once

#include <plait/core/index.hpp>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace plait::ml {

/// A variable and the state that it was seen in.
struct Observation {
  int variable;
  int state;
};

/// A distribution over discrete variables, proportional to a product of tables. Factors may share a
/// table, which saves memory and time. It lives on the host.
class FactorGraph {
 public:
  static constexpr int most_states = 1 << 16;
  static constexpr int most_scope = 32;
  static constexpr Index most_table_entries = 1 << 20;

  /// Variables and tables are numbered from 0, in the order of these calls.
  int add_variable(int states);
  /// Finite values of at least 0. The last variable of a scope runs fastest.
  int add_table(std::span<const double> values);
  void add_factor(std::span<const int> scope, int table);
  void add_factor(std::span<const int> scope, std::span<const double> values);
  /// Adds the factor that allows one state only.
  void observe(int variable, int state);

  int variable_count() const { return static_cast<int>(states_.size()); }
  int factor_count() const { return static_cast<int>(factor_tables_.size()); }
  int table_count() const { return static_cast<int>(table_starts_.size()) - 1; }
  int states(int variable) const { return states_[variable]; }
  std::span<const int> scope(int factor) const {
    return {scopes_.data() + scope_starts_[factor], scopes_.data() + scope_starts_[factor + 1]};
  }
  int table_of(int factor) const { return factor_tables_[factor]; }
  std::span<const double> table(int table) const {
    return {tables_.data() + table_starts_[table], tables_.data() + table_starts_[table + 1]};
  }

  /// The natural logarithm of the product of all factors at these states; −∞ if they are
  /// impossible.
  double log_score(std::span<const int> states) const;

  /// The entries of a table over these variables. Refuses an unknown or repeated variable.
  Index table_size(std::span<const int> scope) const;

 private:
  std::vector<int> states_;
  std::vector<Index> scope_starts_{0};
  std::vector<int> scopes_;
  std::vector<int> factor_tables_;
  std::vector<Index> table_starts_{0};
  std::vector<double> tables_;
};

/// A MARKOV or BAYES network in the UAI format. Equal tables become one. `name` is for messages.
FactorGraph parse_uai(std::string_view text, const std::string& name);
FactorGraph read_uai(const std::string& path);

/// Observes what a UAI evidence file lists.
void parse_uai_evidence(std::string_view text, const std::string& name, FactorGraph& graph);
void read_uai_evidence(const std::string& path, FactorGraph& graph);

/// As a MARKOV network that reads back exactly.
std::string uai_text(const FactorGraph& graph);
void write_uai(const std::string& path, const FactorGraph& graph);

/// Marginals [variables, most states], on the host, in the MAR format of the UAI competitions. T is
/// float or double.
template <class T>
void write_uai_marginals(const std::string& path, const FactorGraph& graph,
                         std::span<const T> marginals);

}  // namespace plait::ml
