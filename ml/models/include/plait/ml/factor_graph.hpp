#pragma once

#include <plait/core/index.hpp>

#include <memory>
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
/// table, which saves memory and time. It lives on the host, and copies share their memory until
/// one is changed.
class FactorGraph {
 public:
  static constexpr int most_states = 1 << 16;
  static constexpr int most_scope = 32;
  static constexpr Index most_table_entries = 1 << 20;

  FactorGraph() = default;
  // A move would leave no parts behind.
  FactorGraph(const FactorGraph&) = default;
  FactorGraph& operator=(const FactorGraph&) = default;

  /// Variables and tables are numbered from 0, in the order of these calls.
  int add_variable(int states);
  /// Finite values of at least 0. The last variable of a scope runs fastest.
  int add_table(std::span<const double> values);
  void add_factor(std::span<const int> scope, int table);
  void add_factor(std::span<const int> scope, std::span<const double> values);
  /// Adds the factor that allows one state only.
  void observe(int variable, int state);

  int variable_count() const { return static_cast<int>(parts_->states.size()); }
  int factor_count() const { return static_cast<int>(parts_->factor_tables.size()); }
  int table_count() const { return static_cast<int>(parts_->table_starts.size()) - 1; }
  int states(int variable) const { return parts_->states[variable]; }
  std::span<const int> scope(int factor) const {
    return piece_of(parts_->scopes, parts_->scope_starts, factor);
  }
  int table_of(int factor) const { return parts_->factor_tables[factor]; }
  std::span<const double> table(int table) const {
    return piece_of(parts_->tables, parts_->table_starts, table);
  }

  /// The natural logarithm of the product of all factors at these states; −∞ if they are
  /// impossible.
  double log_score(std::span<const int> states) const;

  /// The entries of a table over these variables. Refuses an unknown or repeated variable.
  Index table_size(std::span<const int> scope) const;

 private:
  struct Parts {
    std::vector<int> states;
    std::vector<Index> scope_starts{0};
    std::vector<int> scopes;
    std::vector<int> factor_tables;
    std::vector<Index> table_starts{0};
    std::vector<double> tables;
  };

  template <class T>
  static std::span<const T> piece_of(const std::vector<T>& all, const std::vector<Index>& starts,
                                     int piece) {
    return {all.data() + starts[piece], all.data() + starts[piece + 1]};
  }
  Parts& unshared();

  std::shared_ptr<Parts> parts_ = std::make_shared<Parts>();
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
