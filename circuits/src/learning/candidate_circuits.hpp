#pragma once

#include <plait/circuits/region_graph.hpp>

#include <map>

#include "learning/chosen_inputs.hpp"

namespace plait::circuits::detail {

/// The circuits that `fit` can try on some rows, and where their training starts.
template <class T>
class CandidateCircuits {
 public:
  /// `rows` are the training rows, in random order.
  CandidateCircuits(const ml::Matrix<T>& rows, ChosenInputs chosen, const FitOptions& options);

  const ChosenInputs& chosen() const { return chosen_; }
  /// With separate inputs, the likeliest first.
  std::vector<Structure> structures() const;
  /// The kinds of shared inputs that differ for these columns; none for fewer than two quantities.
  std::vector<NumericInputs> joint_inputs() const;
  /// Whether a tree can join shared inputs to others.
  bool has_joint_trees();

  Circuit circuit_of(const Candidate& candidate);
  /// Random parameters, with each unit of a student input at a row.
  ParameterStore<T> start_of(const Circuit& circuit, int draw) const;

 private:
  /// The variables of each input.
  using Groups = std::vector<std::vector<int>>;

  bool is_learnable() const;
  const std::vector<double>& information();
  const Groups& groups_of(bool joint);
  Groups joined_quantities();
  const RegionGraph& tree_over(bool joint);
  Input input_for(const std::vector<int>& group, NumericInputs inputs) const;

  ml::Matrix<T> rows_;
  ChosenInputs chosen_;
  const FitOptions& options_;
  std::vector<double> information_;
  std::map<bool, Groups> groups_;
  std::map<bool, RegionGraph> trees_;
};

}  // namespace plait::circuits::detail
