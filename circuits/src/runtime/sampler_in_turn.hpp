#pragma once

#include "runtime/engine.hpp"
#include "runtime/variable_lists.hpp"

namespace plait::circuits::detail {

/// Samples a circuit whose signed weights are no probabilities to choose by. Each variable is drawn
/// from its distribution given the earlier ones. That needs both passes only over the operations
/// above the variable, so a tree of n variables costs about log n evaluations, and not n.
template <class T>
class SamplerInTurn {
 public:
  /// The engine's program `reruns`.
  SamplerInTurn(const Exec& exec, const Engine<T>& engine);

  /// Fills in the batch that the engine has just evaluated. `weigh_outputs` writes the share of
  /// each output unit, as they then stand, to `shares`.
  void sample(const Exec& exec, const Engine<T>& engine, const Completion<T>& completion,
              const T* shares, const std::function<void()>& weigh_outputs) const;

 private:
  int states_;
  int most_rows_;
  std::vector<std::vector<int>> leaves_;
  VariableLists own_leaves_;
  VariableLists inputs_;
  /// Each variable is a task.
  VariableLists upward_;
  VariableLists downward_;
  Array<T, 1> posteriors_;
};

}  // namespace plait::circuits::detail
