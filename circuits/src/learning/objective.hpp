#pragma once

#include <plait/core/communicator.hpp>
#include <plait/patterns/workspace.hpp>

#include <optional>

#include "runtime/engine.hpp"

namespace plait::circuits::detail {

/// The loss of listed data rows, and its gradient, shared among the ranks.
template <class T>
class Objective {
 public:
  /// `most_rows` is the most that one update takes.
  Objective(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
            const Array<const T, 2>& data, std::span<const int> labels, Index most_rows,
            const Communicator& ranks);

  /// The sum over the rows, which are in the memory of `exec`.
  double loss(const Exec& exec, std::span<const Index> rows, bool discriminative);

  /// The same, and adds `scale` times the gradient of minus this rank's share to the store's.
  double loss_and_gradient(const Exec& exec, std::span<const Index> rows, bool discriminative,
                           T scale);

  const Engine<T>& engine() const { return engine_; }

 private:
  double pass(const Exec& exec, std::span<const Index> rows, bool discriminative, T scale);

  Array<const T, 2> data_;
  Communicator ranks_;
  /// Whether the engine evaluates the square root of the circuit.
  bool rooted_;
  Engine<T> engine_;
  std::optional<Engine<T>> integral_;
  Array<int, 1> labels_;
  Array<T, 1> weights_;
  Array<T, 1> log_partition_;
  Array<T, 1> partition_weights_;
  Array<double, 1> losses_;
  patterns::Workspace workspace_;
};

}  // namespace plait::circuits::detail
