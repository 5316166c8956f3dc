#pragma once

#include <plait/core/array.hpp>
#include <plait/core/communicator.hpp>
#include <plait/ml/factor_graph.hpp>

namespace plait::ml::exact {

/// The states that each variable can take in some row of evidence.
class Domains {
 public:
  /// Collective. Refuses evidence for a state that does not exist; `first_row` is for that message.
  Domains(const Exec& exec, const FactorGraph& graph, const Array<const int, 2>& evidence,
          Index first_row, const Communicator& ranks);

  /// Drops the states for which some factor is zero whatever its other variables are. False if
  /// that leaves a variable with none.
  bool prune(const FactorGraph& graph);

  std::vector<int> states(int variable) const;
  bool is_always_observed(int variable) const { return flags_[starts_[variable]] == 0; }

 private:
  std::span<int> possible(int variable) {
    return {&flags_[starts_[variable] + 1], flags_.data() + starts_[variable + 1]};
  }
  /// Lists the variables that lost a state.
  void prune_by(const FactorGraph& graph, int factor, std::vector<int>& narrowed);

  std::vector<Index> starts_{0};
  /// For each variable: whether some row leaves it unobserved, then one flag for each state.
  std::vector<int> flags_;
};

}  // namespace plait::ml::exact
