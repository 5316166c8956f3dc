#pragma once

#include "kernels/chain_sweeps.hpp"
#include "runtime/engine.hpp"

namespace plait::circuits::detail {

/// With more sequences in a batch, the unrolled layers repay their compiling: they give each a
/// lane.
inline constexpr int most_recurrent_rows = 64;

/// Whether a chain's weights are in the store as they are, and large enough for `ChainSweep`.
template <class T>
bool may_recur(const Exec& exec, const Circuit& chain, const ParameterStore<T>& store);

/// The sequences that fit in a recurrence's workspace.
int recurrent_batch(const Circuit& chain, int wanted);

/// A chain as one operation. Its one input layer takes every step of every sequence as a row.
template <class T>
class Recurrence {
 public:
  Recurrence(const Exec& exec, const Circuit& chain, const ParameterStore<T>& store,
             const ProgramOptions& options);

  const Circuit& chain() const { return chain_; }
  Engine<T>& inputs() { return inputs_; }

  void forward(const Exec& exec, const BatchRows<T>& rows);
  /// ln of the outputs, [rows, outputs].
  std::span<const T> results() const {
    return {sweep_.results, std::size_t{1} * sweep_.sequences * sweep_.outputs};
  }
  void backward(const Exec& exec, const T* weights);

 private:
  BatchRows<T> positions_from(Index first) const;

  Circuit chain_;
  Engine<T> inputs_;
  /// Null if all are missing.
  const T* values_ = nullptr;
  Array<T, 1> gathered_, logs_;
  Array<double, 1> weights_, workspace_;
  ChainSweep<T> sweep_{};
};

}  // namespace plait::circuits::detail
