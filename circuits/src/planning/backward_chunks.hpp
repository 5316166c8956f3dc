#pragma once

#include <array>

#include "planning/program.hpp"

namespace plait::circuits::detail {

/// The backward pass of the first round, which has most of the work, cut into chunks of like cost.
/// After each, the gradients that it finished can travel while the others are computed.
struct BackwardChunks {
  /// The same on every rank, whatever its part and its threads.
  static constexpr int count = 8;

  BackwardChunks(const Program& program, const TensorLayout& layout);

  std::array<std::vector<Stage>, count> launches;
  /// Per tensor, the chunk that finishes its gradient; the last for one that is finished later
  /// still.
  std::vector<int> finished_by;
};

}  // namespace plait::circuits::detail
