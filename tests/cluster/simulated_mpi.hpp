#pragma once

#include <plait/core/communicator.hpp>

#include <functional>

/// A cluster within one thread. Each rank is a coroutine, and the program's own MPI functions
/// carry their messages, so that a thousand ranks take seconds on one core.
namespace plait::test {

/// What a rank spends. None of the counts depends on the machine's speed.
struct RankCost {
  Index collectives = 0;
  /// Sent to single ranks.
  Index messages = 0;
  /// The size of the buffers that it gives to MPI, to send or to fill.
  Index bytes_moved = 0;
  /// Work on another rank's rows, or on a list of all ranks, needs memory to hold them.
  Index bytes_allocated = 0;
  /// Outside MPI. The ranks share one cache, so more of them make each slower.
  double seconds = 0;
};

/// Runs `job` on so many ranks, and returns the most of each cost that any had. It throws if they
/// wait for each other for ever, and ends the program if a rank throws.
RankCost simulate(int ranks, const std::function<void(const Communicator&)>& job);

/// Within a job: forgets what this rank has spent so far.
void start_counting();

}  // namespace plait::test
