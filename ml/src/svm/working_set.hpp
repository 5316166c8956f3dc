#pragma once

#include <plait/core/arg_max.hpp>

/// The dual problem of two classes in β = yα: maximise y·β − ½ βᵀKβ with Σβ = 0 and each β within
/// [floor, ceiling]. Its gradient is y − Kβ. It is solved when no β that may rise has a
/// gradient more than the tolerance above one that may fall.
namespace plait::ml::svm {

struct Variables {
  int count;
  double* beta;
  double* gradient;
  /// One is 0, and the other ±C times the row's weight.
  double* ceiling;
  double* floor;

  /// The gradient where β may rise, else −∞.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L rise(simd::Slice<L> at) const {
    return at.load(beta) < at.load(ceiling) ? at.load(gradient)
                                            : simd::broadcast<L>(-simd::infinity<double>);
  }

  /// Minus the gradient where β may fall, else −∞.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L fall(simd::Slice<L> at) const {
    return at.load(beta) > at.load(floor) ? -at.load(gradient)
                                          : simd::broadcast<L>(-simd::infinity<double>);
  }

  KOKKOS_FORCEINLINE_FUNCTION bool is_free(int i) const {
    return beta[i] < ceiling[i] && beta[i] > floor[i];
  }
};

/// All that the host learns of a round. The gap is `rise + fall`.
struct RoundStatus {
  double rise;
  double fall;
  double beta_squares;
  Index steps;
  int round;
  /// Variables in the working set, those of them whose kernel rows must be computed, and those
  /// that the last commit changed.
  int size;
  int missing;
  int changed;
  int clock_hand;
};

/// Which variable's kernel row is in which slot. Slots are reused by the clock algorithm.
struct RowCache {
  int slots;
  /// By variable: its slot plus one, or 0.
  int* slot_after;
  /// By slot: its variable plus one, or 0.
  int* owner_after;
  int* recently_used;
};

struct WorkingSet {
  int capacity;
  /// The most violating pair first, then newer variables before older ones.
  int* variables;
  int* slots;
  /// The sample and the slot of each row that the cache lacks.
  int* missing_rows;
  int* missing_slots;
};

/// One block chooses the next working set and finds its kernel rows a place.
struct ChooseWorkingSet {
  Variables variables;
  const int* rows;
  RowCache cache;
  WorkingSet set;
  /// By variable: the last round that chose it.
  int* chosen_in;
  /// Room for one number per variable, and for the last working set.
  double* violations;
  int* listed;
  int* previous;
  RoundStatus* status;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    auto* const scratch = block.template scratch<ArgMaxScratch<double>>();
    const int n = variables.count;
    const auto rise = [&](auto at) PLAIT_INLINE { return variables.rise(at); };
    const auto fall = [&](auto at) PLAIT_INLINE { return variables.fall(at); };
    const Largest<double> up = arg_max(block, scratch, n, rise);
    const Largest<double> down = arg_max(block, scratch, n, fall);
    const double squares = block.template sum<double>(
        n, [&](auto at) { return at.load(variables.beta) * at.load(variables.beta); });
    const int previous_size = status->size;
    block.for_each(previous_size, [&](int m) { previous[m] = set.variables[m]; });
    block.single([&] {
      status->rise = up.value;
      status->fall = down.value;
      status->beta_squares = squares;
      status->size = 0;
      status->missing = 0;
      ++status->round;
    });
    const double gap = up.value + down.value;
    if (!(gap > 0)) return;

    block.single([&] {
      add(up.column);
      add(down.column);
    });
    add_violators(block, gap, [&](auto at) { return rise(at) + down.value; });
    add_violators(block, gap, [&](auto at) { return fall(at) + up.value; });
    block.single([&] {
      for (int m = 0; m < previous_size; ++m) {
        if (variables.is_free(previous[m])) add(previous[m]);
      }
      for (int m = 0; m < previous_size; ++m) add(previous[m]);
      place_rows();
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION void add(int variable) const {
    if (status->size == set.capacity || chosen_in[variable] == status->round) return;
    chosen_in[variable] = status->round;
    set.variables[status->size++] = variable;
  }

  /// Adds about the largest violations, up to a quarter of the set, by bisecting on a threshold.
  template <class Block, class Violation>
  KOKKOS_FUNCTION void add_violators(const Block& block, double gap,
                                     const Violation& violation) const {
    using L = typename Block::template Lane<double>;
    const int n = variables.count;
    const int quota = simd::max(1, set.capacity / 4 - 1);
    block.template for_each_slice<double>(n, [&](auto at) { at.store(violations, violation(at)); });
    double low = 0;
    double high = gap;
    for (int halving = 0; halving < 16; ++halving) {
      const double middle = (low + high) / 2;
      const double above = block.template sum<double>(n, [&](auto at) PLAIT_INLINE {
        return at.load(violations) > middle ? simd::broadcast<L>(1) : L{};
      });
      const bool enough = above >= 0.85 * quota;
      (enough ? low : high) = middle;
      if (enough && above <= quota) break;
    }
    const int found = block.select(n, listed, [&](int i) { return violations[i] > low; });
    block.single([&] {
      const int taken = simd::min(found, quota);
      for (int m = 0; m < taken; ++m) add(listed[Index{m} * found / taken]);
    });
  }

  KOKKOS_FUNCTION void place_rows() const {
    for (int m = 0; m < status->size; ++m) {
      const int variable = set.variables[m];
      if (cache.slot_after[variable] == 0) {
        const int slot = free_slot();
        cache.slot_after[variable] = slot + 1;
        cache.owner_after[slot] = variable + 1;
        set.missing_rows[status->missing] = rows[variable];
        set.missing_slots[status->missing++] = slot;
      }
      set.slots[m] = cache.slot_after[variable] - 1;
      cache.recently_used[set.slots[m]] = 1;
    }
  }

  KOKKOS_FUNCTION int free_slot() const {
    for (;;) {
      const int slot = status->clock_hand;
      status->clock_hand = (slot + 1) % cache.slots;
      const int owner = cache.owner_after[slot] - 1;
      if (owner < 0) return slot;
      if (chosen_in[owner] != status->round && cache.recently_used[slot] == 0) {
        cache.slot_after[owner] = 0;
        return slot;
      }
      cache.recently_used[slot] = 0;
    }
  }
};

}  // namespace plait::ml::svm
