#pragma once

#include <plait/core/simd.hpp>

/// The dual problem of two classes in β = yα: maximise y·β − ½ βᵀKβ with Σβ = 0 and each β between
/// 0 and its bound. Its gradient is y − Kβ. It is solved when no β that may rise has a
/// gradient more than the tolerance above one that may fall.
///
/// The rows of the two classes are its members, numbered over all ranks. A rank has the variables
/// of its own members, and their columns of every cached kernel row. All ranks have the same
/// status, working set and slots.
namespace plait::ml::svm {

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L ceiling_of(L bound) {
  return simd::max(bound, L{});
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L floor_of(L bound) {
  return simd::min(bound, L{});
}

KOKKOS_FORCEINLINE_FUNCTION bool is_free(double beta, double bound) {
  return beta < ceiling_of(bound) && beta > floor_of(bound);
}

struct Variables {
  int count;
  double* beta;
  double* gradient;
  /// ±C times the row's weight.
  double* bound;

  static constexpr int arrays = 3;

  /// With the arrays one after another.
  KOKKOS_FUNCTION static Variables in(double* table, Index stride, int count) {
    return {count, table, table + stride, table + 2 * stride};
  }

  /// The gradient where β may rise, else −∞.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L rise(simd::Slice<L> at) const {
    return at.load(beta) < ceiling_of(at.load(bound)) ? at.load(gradient)
                                                      : simd::broadcast<L>(-simd::infinity<double>);
  }

  /// Minus the gradient where β may fall, else −∞.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L fall(simd::Slice<L> at) const {
    return at.load(beta) > floor_of(at.load(bound)) ? -at.load(gradient)
                                                    : simd::broadcast<L>(-simd::infinity<double>);
  }
};

/// All that the host learns of a round. The gap is `rise + fall`.
struct RoundStatus {
  double rise;
  double fall;
  double beta_squares;
  Index steps;
  int round;
  /// Members in the working set; 0 once the problem is solved, or as far as it can be.
  int size;
  /// Those of them that were not in the last set, that were in none, and whose kernel rows must be
  /// computed.
  int entering;
  int fresh;
  int missing;
  /// Members that the last step changed.
  int changed;
  int clock_hand;
};

/// Which member's kernel row is in which slot. Slots are reused by the clock algorithm.
struct RowCache {
  int slots;
  /// Where its entries lie among those of all problems.
  Index start;
  Index stride;
  /// By member: its slot plus one, or 0.
  int* slot_after;
  /// By slot: its member plus one, or 0; and the last round that used it, or 0 once the hand has
  /// passed.
  int* member_after;
  int* used_in;
};

struct WorkingSet {
  /// By place: the most violating pair first, then newer members before older ones.
  int* members;
  int* slots;
  /// Each member's variable, or −1 if another rank has it.
  int* variables;
  /// Whether the last step left it between its bounds.
  int* free;
  /// Of each kernel row that the cache lacks: the sample, or −1 if another rank has it, and the
  /// slot.
  int* missing_rows;
  int* missing_slots;
  /// The changes of the last step, for the gradient.
  int* changed_slots;
  double* deltas;
  /// Room for three lists that last no longer than a kernel.
  int* previous;
  int* noted;
  int* listed;
};

/// One rank's part of a problem, as kernels see it.
struct Problem {
  Variables variables;
  /// By variable: its member, ascending, and its sample.
  int* members;
  int* rows;
  /// On all ranks.
  int member_count;
  /// By member: the last round that chose it.
  int* chosen_in;
  RowCache cache;
  WorkingSet set;
  RoundStatus* status;

  /// −1 if another rank has it.
  KOKKOS_FUNCTION int variable_of(int member) const {
    if (variables.count == member_count) return member;
    int first = 0;
    for (int count = variables.count; count > 1; count -= count / 2) {
      first += members[first + count / 2] <= member ? count / 2 : 0;
    }
    return variables.count > 0 && members[first] == member ? first : -1;
  }
};

}  // namespace plait::ml::svm
