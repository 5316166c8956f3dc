#pragma once

#include "lbp/rounds.hpp"

/// What is read from the beliefs, one variable at a time.
namespace plait::ml::lbp {

template <class T>
struct Logarithm {
  KOKKOS_FUNCTION T operator()(T value) const { return simd::log(value); }
};

template <class T>
struct Exponential {
  KOKKOS_FUNCTION T operator()(T value) const { return simd::exp(value); }
};

template <class T>
struct WriteMarginal {
  const T* beliefs;
  const VariablePlace* places;
  StoreRows<T> marginals;

  KOKKOS_FUNCTION void operator()(Index variable) const {
    const VariablePlace place = places[variable];
    T* const row = marginals.data + variable * marginals.stride;
    double total = 0;
    for (int s = 0; s < place.states; ++s) {
      total += row[s] = simd::exp(beliefs[place.beliefs.offset + s * place.beliefs.stride]);
    }
    for (int s = 0; s < marginals.stride; ++s)
      row[s] = s < place.states ? static_cast<T>(row[s] / total) : T{0};
  }
};

/// Replaces a variable's remembered marginal, and returns how far it has moved.
template <class T>
struct RenewMarginal {
  const T* beliefs;
  T* remembered;
  /// If given, gains the marginal.
  T* sums;

  KOKKOS_FUNCTION T operator()(const VariablePlace& place) const {
    const auto at = [&](int s) { return place.beliefs.offset + s * place.beliefs.stride; };
    T total = 0;
    for (int s = 0; s < place.states; ++s) total += simd::exp(beliefs[at(s)]);
    T moved = 0;
    for (int s = 0; s < place.states; ++s) {
      const T marginal = simd::exp(beliefs[at(s)]) / total;
      moved = simd::max(moved, simd::abs(marginal - remembered[at(s)]));
      remembered[at(s)] = marginal;
      if (sums != nullptr) sums[at(s)] += marginal;
    }
    return moved;
  }
};

/// −1 if no state is possible.
template <class T>
struct BestState {
  const T* beliefs;

  KOKKOS_FUNCTION int operator()(const VariablePlace& place) const {
    Largest<T> best;
    for (int s = 0; s < place.states; ++s)
      best.consider({beliefs[place.beliefs.offset + s * place.beliefs.stride], s});
    return best.column;
  }
};

}  // namespace plait::ml::lbp
