#pragma once

#include <plait/circuits/circuit.hpp>
#include <plait/core/options.hpp>
#include <plait/core/phase_log.hpp>

/// How ranks share a circuit. It is cut into parts of like cost, and each rank holds one. Ranks
/// that together hold all parts are a group, and the groups share the rows of a batch.
namespace plait::circuits {

enum class Split {
  /// The quickest by `count_traffic`, of those whose parts fit in memory.
  automatic,
  /// One part: every rank holds the whole circuit, and gradients travel.
  rows,
  /// Several parts: the values at the cut travel.
  model,
};
Names names_of(Split);

struct SplitOptions {
  Split split = Split::automatic;
  /// A divisor of the number of ranks. 0 is as many as there are ranks for `model`.
  int parts = 0;
  /// The job that parts are balanced and chosen for: updates of this many rows over all ranks, or
  /// else evaluation. 0 is all rows, which are taken to be many.
  Index batch = 256;
  bool training = true;
};
OptionList options_of(SplitOptions& all);

/// What one update, or the evaluation of one batch, costs the busiest rank.
struct Traffic {
  int parts = 1;
  /// Of the largest part.
  Index parameters = 0;
  /// Arithmetic and passes over memory, in multiply-adds. It includes the waits for other parts.
  double work = 0;
  /// What it sends of the values at the cut and their gradients. `seconds` stays 0.
  PhaseCost cut{};
  /// What it sends of its parameters' gradients and new values.
  PhaseCost gradient{};
  /// How often all ranks meet.
  Index meetings = 0;
};

/// Runs and allocates nothing. `entry_bytes` is 4 for float and 8 for double.
Traffic count_traffic(const Circuit& circuit, int ranks, const SplitOptions& options = {},
                      int entry_bytes = 4);

}  // namespace plait::circuits
