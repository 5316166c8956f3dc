#pragma once

#include "command.hpp"

/// What `--time-phases` and `plait workload` report for scaling studies. Both are collective.
namespace plait::cli {

/// Runs `work`, and returns the slowest rank's `seconds`, the `phases` that they went to, and the
/// `peak_memory_bytes` of the largest rank so far.
Report time_phases(const Communicator& world, const std::function<void()>& work);

/// The build, the root's machine, and the counts of ranks and threads.
Report describe_run(const Communicator& world);

}  // namespace plait::cli
