#pragma once

#include <plait/core/communicator.hpp>

#include <functional>
#include <string>
#include <vector>

#include "command.hpp"

/// Each strand's main job on synthetic data, for scaling studies.
namespace plait::cli {

/// `steps` updates, each on `batch` samples of height × width entries over all ranks together.
struct Problem {
  int height = 28;
  int width = 28;
  Index batch = 256;
  int steps = 8;
  /// Sparse coding only: the groups that share the batch; 0 chooses.
  int groups = 0;
  /// Circuits only: the name of a circuits::Split.
  std::string split = "auto";
};

/// A job that is set up and ready to be timed.
struct Workload {
  std::function<void()> run;
  std::function<void(const std::string& path)> save;
  /// The arithmetic and the least memory traffic of `run`, over all ranks.
  double flop_count = 0;
  double byte_count = 0;
  /// Circuits only: the parts that the model was cut into.
  int parts = 0;
};

Workload neuro_workload(const Problem& problem, const Invocation& invocation);
Workload circuit_workload(const Problem& problem, const Invocation& invocation);
Workload kmeans_workload(const Problem& problem, const Invocation& invocation);

/// Messages or collective calls of one kind.
struct Transfer {
  Phase phase;
  /// Of all of them together, as a run counts them in that phase.
  PhaseCost cost;
  /// The ranks of an all-reduce; 0 for messages from one rank to another.
  int reducing_ranks = 0;
  /// Whether the rank computes while they travel.
  bool overlaps = false;
};

/// What the busiest rank of a workload would compute and send.
struct Traffic {
  /// How the work is divided.
  std::string grid;
  double flop_count = 0;
  double byte_count = 0;
  std::vector<Transfer> transfers;
  /// How often all ranks vote on failure, which they do before each long collective.
  Index votes = 0;
  /// Whether a run counts the same in `all_reduce`, as it always does in `halo_wait`.
  bool exact_sums = true;
};

Traffic neuro_traffic(const Problem& problem, int ranks);
Traffic circuit_traffic(const Problem& problem, int ranks);
Traffic kmeans_traffic(const Problem& problem, int ranks);

}  // namespace plait::cli
