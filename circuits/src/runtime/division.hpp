#pragma once

#include <plait/circuits/split.hpp>
#include <plait/core/communicator.hpp>

#include "planning/tensor_layout.hpp"

namespace plait::circuits::detail {

/// The ranks that a store is split over: rank = part + parts · group. By default, this process has
/// the whole store. All groups, and all parts, make their collective calls in step.
struct Division {
  Ownership ownership{};
  Communicator world{};
  /// One rank for each part, this one among them.
  Communicator group{};
  /// The ranks that hold this rank's part, one in each group.
  Communicator copies{};

  bool is_split() const { return ownership.parts > 1; }
};

/// Collective. A circuit that stays in one part is tied to no ranks.
Division divide(const Circuit& circuit, const Communicator& ranks, const SplitOptions& options,
                int entry_bytes);

}  // namespace plait::circuits::detail
