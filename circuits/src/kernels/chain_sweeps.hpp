#pragma once

#include <plait/core/array.hpp>

namespace plait::circuits::detail {

/// The recurrence of a hidden Markov model, from the last step to the first:
/// f = e ⊙ (A f′) / Σ f′. It is in double, where positive weights keep every f in range. A position
/// is a step of a sequence.
template <class T>
struct ChainSweep {
  int sequences, steps, states, outputs;
  /// The states with room for whole lanes.
  int padded;
  /// The store's weights and their gradients, column by column.
  const T* transition;
  const T* top;
  T* transition_gradient;
  T* top_gradient;

  /// [2, states, padded]: A's columns, then its rows.
  double* weights;
  /// [positions, states]: ln of the inputs. The backward sweep leaves their gradients.
  T* inputs;
  /// [positions, states]: e, the inputs over their largest. The backward sweep leaves the gradients
  /// of A f′.
  double* scaled;
  /// [positions, padded]: f.
  double* futures;
  /// [positions]: ln of the largest input, and Σ f.
  double* largest;
  double* totals;
  /// [sequences, outputs]: the scaled outputs. The backward sweep leaves their gradients.
  double* roots;
  /// [sequences, outputs]: ln of the outputs.
  T* results;
  /// Without it, a sequence uses only the futures of its first two positions, in turn.
  bool keeps_futures;

  KOKKOS_FUNCTION Index positions() const { return Index{sequences} * steps; }
};

template <class T>
void sweep_forward(const Exec& exec, const ChainSweep<T>& sweep);

/// From the gradients of the results. It adds to those of the weights.
template <class T>
void sweep_backward(const Exec& exec, const ChainSweep<T>& sweep, const T* gradients);

}  // namespace plait::circuits::detail
