#pragma once

#include <plait/core/top_k.hpp>

#include "points.hpp"
#include "svm/problem.hpp"

/// The kernels that choose working sets. Each problem has two lists of violators: the members that
/// most want to rise, and to fall. The lists are exact, so no division of the members changes them.
namespace plait::ml::svm {

/// Its column is a member.
using Violator = Largest<double>;

/// Lists the violators of one segment of a problem's variables.
struct FindViolators {
  const Problem* problems;
  int segments;
  int segment_size;
  int length;
  /// [problems, 2, segments, length].
  Violator* lists;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Problem& problem = problems[block.index() / segments / 2];
    const Variables all = problem.variables;
    const auto first =
        static_cast<int>(simd::min<Index>(block.index() % segments * segment_size, all.count));
    const Variables own{rows_from(first, segment_size, all.count), all.beta + first,
                        all.gradient + first, all.bound + first};
    const int* const members = problem.members + first;
    const bool rising = block.index() / segments % 2 == 0;
    auto* const best = block.template scratch<Violator>();
    top_k(
        block, best, length, own.count,
        [&](auto at) PLAIT_INLINE { return rising ? own.rise(at) : own.fall(at); },
        [&](int i) { return members[i]; });
    block.for_each(length, [&](int i) { lists[block.index() * length + i] = best[i]; });
  }
};

/// Makes one list out of those of several segments or ranks.
struct MergeViolators {
  /// Part p of list b starts at b · list_stride + p · part_stride.
  const Violator* parts;
  int part_count;
  Index list_stride;
  Index part_stride;
  int length;
  Violator* lists;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Violator* const own = parts + block.index() * list_stride;
    // The heads of all parts come first, so that most of the rest are turned away at once.
    const auto entry = [&](int i) { return own[i % part_count * part_stride + i / part_count]; };
    const auto values = [&](auto at) PLAIT_INLINE {
      return simd::generate<simd::LaneOf<decltype(at)>>(
          [&](int lane) { return entry(at.first + simd::min(lane, at.count - 1)).value; });
    };
    auto* const best = block.template scratch<Violator>();
    top_k(block, best, length, part_count * length, values, [&](int i) { return entry(i).column; });
    block.for_each(length, [&](int i) { lists[block.index() * length + i] = best[i]; });
  }
};

/// One block for each problem decides whether it goes on, fills its next working set and finds the
/// set's kernel rows a place.
struct ChooseWorkingSet {
  const Problem* problems;
  /// [problems, 2, length].
  const Violator* violators;
  int length;
  int capacity;
  double tolerance;
  Index most_steps;
  /// [problems, Variables::arrays, capacity]: the set's variables, with zeros for other ranks'.
  double* set_variables;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Problem problem = problems[block.index()];
    const Violator* const rising = violators + 2 * block.index() * length;
    const RoundStatus last = *problem.status;
    RoundStatus status{.rise = rising->value,
                       .fall = rising[length].value,
                       .beta_squares = last.beta_squares,
                       .steps = last.steps,
                       .round = last.round + 1,
                       .size = 0,
                       .entering = 0,
                       .fresh = 0,
                       .missing = 0,
                       .changed = last.changed,
                       .clock_hand = last.clock_hand};
    if (last.round == 0) forget(block, problem);
    const bool stuck = last.round > 0 && last.changed == 0;
    if (status.rise + status.fall > tolerance && !stuck && last.steps < most_steps) {
      fill_set(block, problem, rising, last.size, status);
      place_rows(block, problem, status);
    }
    const Variables chosen = Variables::in(
        set_variables + block.index() * Variables::arrays * capacity, capacity, status.size);
    block.for_each(capacity, [&](int place) {
      const int i = place < status.size ? problem.set.variables[place] : -1;
      chosen.beta[place] = i < 0 ? 0 : problem.variables.beta[i];
      chosen.gradient[place] = i < 0 ? 0 : problem.variables.gradient[i];
      chosen.bound[place] = i < 0 ? 0 : problem.variables.bound[i];
    });
    block.single([&] { *problem.status = status; });
  }

  template <class Block>
  KOKKOS_FUNCTION static void forget(const Block& block, const Problem& problem) {
    const RowCache& cache = problem.cache;
    block.for_each(problem.member_count,
                   [&](int m) { problem.chosen_in[m] = cache.slot_after[m] = 0; });
    block.for_each(cache.slots, [&](int s) { cache.member_after[s] = cache.used_in[s] = 0; });
  }

  /// The violators, and then as much of the last set as fits, its free members first.
  template <class Block>
  KOKKOS_FUNCTION void fill_set(const Block& block, const Problem& problem, const Violator* rising,
                                int previous_size, RoundStatus& status) const {
    const WorkingSet& set = problem.set;
    const Violator* const falling = rising + length;
    // `member(i)` gives distinct members, or −1.
    const auto add = [&](int count, const auto& member) {
      const int found = block.select(count, set.listed, [&](int i) {
        return member(i) >= 0 && problem.chosen_in[member(i)] != status.round;
      });
      const int taken = simd::min(found, capacity - status.size);
      block.for_each(taken, [&](int j) {
        const int added = set.members[status.size + j] = member(set.listed[j]);
        set.noted[status.size + j] = problem.chosen_in[added];
        problem.chosen_in[added] = status.round;
      });
      status.size += taken;
    };
    block.for_each(previous_size, [&](int i) { set.previous[i] = set.members[i]; });
    add(2, [&](int i) { return rising[i * length].column; });
    add(length, [&](int i) { return rising[i].value + status.fall > 0 ? rising[i].column : -1; });
    add(length, [&](int i) { return falling[i].value + status.rise > 0 ? falling[i].column : -1; });
    const int violating = status.size;
    add(previous_size, [&](int i) { return set.free[i] != 0 ? set.previous[i] : -1; });
    add(previous_size, [&](int i) { return set.previous[i]; });

    const auto last_chosen_before = [&](int round) {
      return block.select(violating, set.listed, [&](int i) { return set.noted[i] < round; });
    };
    status.fresh = last_chosen_before(1);
    status.entering = last_chosen_before(simd::max(1, status.round - 1));
  }

  template <class Block>
  KOKKOS_FUNCTION void place_rows(const Block& block, const Problem& problem,
                                  RoundStatus& status) const {
    const WorkingSet& set = problem.set;
    const RowCache& cache = problem.cache;
    block.for_each(status.size, [&](int place) {
      set.variables[place] = problem.variable_of(set.members[place]);
      const int slot = set.slots[place] = cache.slot_after[set.members[place]] - 1;
      if (slot >= 0) cache.used_in[slot] = status.round;
    });
    status.missing =
        block.select(status.size, set.noted, [&](int place) { return set.slots[place] < 0; });
    free_slots(block, problem, status);
    block.for_each(status.missing, [&](int m) {
      const int place = set.noted[m];
      const int slot = set.slots[place] = set.missing_slots[m];
      if (cache.member_after[slot] != 0) cache.slot_after[cache.member_after[slot] - 1] = 0;
      cache.member_after[slot] = set.members[place] + 1;
      cache.slot_after[set.members[place]] = slot + 1;
      set.missing_rows[m] = set.variables[place] < 0 ? -1 : problem.rows[set.variables[place]];
    });
  }

  /// Moves the hand, many slots at a time, until it has found one for each missing row.
  template <class Block>
  KOKKOS_FUNCTION void free_slots(const Block& block, const Problem& problem,
                                  RoundStatus& status) const {
    const WorkingSet& set = problem.set;
    for (int found = 0; found < status.missing;) {
      const int hand = status.clock_hand;
      int* const used_in = problem.cache.used_in + hand;
      const int window = simd::min(problem.cache.slots - hand, capacity);
      const int idle = block.select(window, set.listed, [&](int i) { return used_in[i] == 0; });
      const int taken = simd::min(idle, status.missing - found);
      const int passed = found + taken == status.missing ? set.listed[taken - 1] + 1 : window;
      block.for_each(passed, [&](int i) {
        if (used_in[i] != status.round) used_in[i] = 0;
      });
      block.for_each(taken, [&](int j) {
        set.missing_slots[found + j] = hand + set.listed[j];
        used_in[set.listed[j]] = status.round;
      });
      found += taken;
      status.clock_hand = (hand + passed) % problem.cache.slots;
    }
  }
};

}  // namespace plait::ml::svm
