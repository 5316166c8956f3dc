#pragma once

#include "cluster/simulated_mpi.hpp"

/// The coroutines under the simulated MPI.
namespace plait::test {

/// Runs `work` for each rank in turn, until all have ended.
std::vector<RankCost> run_as_ranks(int ranks, const std::function<void()>& work);

/// Of the rank that is running.
int this_rank();
RankCost& this_cost();

/// Lets the other ranks run until `done` is set.
void wait_for(const bool& done);

/// While this lives, the running rank is not charged for time or memory.
class Uncounted {
 public:
  Uncounted();
  Uncounted(const Uncounted&) = delete;
  Uncounted& operator=(const Uncounted&) = delete;
  ~Uncounted();
};

}  // namespace plait::test
