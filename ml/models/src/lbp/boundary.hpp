#pragma once

#include <plait/core/neighbour_exchange.hpp>
#include <plait/patterns/patterns.hpp>

#include "lbp/bethe.hpp"

/// Each holder of a shared variable sums the messages of its own factors. The holders swap those
/// sums, and add them in rank order, so that all have the same belief to the bit.
namespace plait::ml::lbp {

template <class T>
struct SwappedSums {
  const Index* slots;
  T* outgoing;
  const T* incoming;

  KOKKOS_FUNCTION T total(const SharedVariable& variable, int state) const {
    const Index* const own = slots + variable.first_slot;
    T sum = 0;
    for (int i = 0; i < variable.lower_ranks; ++i) sum += incoming[own[i] + state];
    sum += outgoing[own[0] + state];
    for (int i = variable.lower_ranks; i < variable.other_ranks; ++i)
      sum += incoming[own[i] + state];
    return sum;
  }
};

template <class T>
struct PackSums {
  SwappedSums<T> sums;
  const T* beliefs;

  KOKKOS_FUNCTION void operator()(const SharedVariable& variable) const {
    for (int i = 0; i < variable.other_ranks; ++i) {
      T* const message = sums.outgoing + sums.slots[variable.first_slot + i];
      for (int s = 0; s < variable.states; ++s)
        message[s] = beliefs[variable.beliefs.offset + s * variable.beliefs.stride];
    }
  }
};

/// As in `UpdateBeliefs`, a variable with no possible state reports an infinite change.
template <class T>
struct JoinSums {
  SwappedSums<T> sums;
  T* beliefs;

  KOKKOS_FUNCTION T operator()(const SharedVariable& variable) const {
    T* const belief = beliefs + variable.beliefs.offset;
    T top = -simd::largest<T>;
    for (int s = 0; s < variable.states; ++s)
      top = simd::max(top, belief[s * variable.beliefs.stride] = sums.total(variable, s));
    for (int s = 0; s < variable.states; ++s) belief[s * variable.beliefs.stride] -= top;
    return top > -simd::largest<T> ? T{0} : simd::infinity<T>;
  }
};

/// What `BetheTerms` leaves of a shared variable's term, counted on its lowest rank.
template <class T>
struct SharedBetheTerm {
  SwappedSums<T> sums;

  KOKKOS_FUNCTION double operator()(const SharedVariable& variable) const {
    if (variable.lower_ranks > 0) return 0;
    return log_sum_exp(variable.states, [&](int s) { return sums.total(variable, s); });
  }
};

template <class T>
class Boundary {
 public:
  Boundary(const Exec& exec, const BoundaryLayout& layout, const Communicator& ranks)
      : variables_(upload(exec, "plait::ml::lbp_shared_variables", layout.variables)),
        slots_(upload(exec, "plait::ml::lbp_shared_slots", layout.slots)),
        exchange_(exec, ranks, layout.neighbours) {}

  bool empty() const { return variables_.size() == 0; }

  /// Sends the shared variables' entries of `beliefs`, which hold this rank's sums.
  void start(const Exec& exec, const Array<T, 1>& beliefs) {
    if (empty()) return;
    patterns::for_each("plait::ml::lbp_pack", exec, variables_,
                       PackSums<T>{sums(), beliefs.data()});
    exchange_.start(exec);
  }

  void advance() { exchange_.advance(); }

  /// Completes those beliefs. Returns infinity if one has no possible state, and else 0.
  T finish(const Exec& exec, const Array<T, 1>& beliefs) {
    if (empty()) return 0;
    exchange_.finish(exec);
    return patterns::map_reduce("plait::ml::lbp_join", exec, variables_,
                                JoinSums<T>{sums(), beliefs.data()}, patterns::Max{}, workspace_);
  }

  /// In place of `finish`.
  double finish_bethe_terms(const Exec& exec) {
    exchange_.finish(exec);
    return patterns::map_reduce("plait::ml::lbp_shared_bethe", exec, variables_,
                                SharedBetheTerm<T>{sums()});
  }

 private:
  SwappedSums<T> sums() const {
    return {slots_.data(), exchange_.outgoing().data(), exchange_.incoming().data()};
  }

  Array<SharedVariable, 1> variables_;
  Array<Index, 1> slots_;
  NeighbourExchange<T> exchange_;
  patterns::Workspace workspace_;
};

}  // namespace plait::ml::lbp
