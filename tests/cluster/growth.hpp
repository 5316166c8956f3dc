#pragma once

#include "cluster/simulated_mpi.hpp"
#include "support/support.hpp"

namespace plait::test {

/// What each further rank may add to the costs of the busiest. A job that raises one says why.
struct Growth {
  /// Solvers take a few rounds more or less on other data.
  double collectives = 0.1;
  double messages = 0.01;
  /// A few counts of every rank are gathered.
  double bytes_moved = 256;
  double bytes_allocated = 1024;
};

/// So many that a job which gathers or lists one number for each row of all ranks fails.
inline constexpr Index rows_per_rank = 256;

using Job = std::function<void(const Exec&, const Communicator&)>;

/// Prints and compares the costs on 25 and on 1,000 ranks. A job gives each rank a share of the
/// same size on both, so a rank's own work is the same.
void expect_growth(const Job& job, const Growth& limits = {});

}  // namespace plait::test
