#pragma once

#include <plait/core/process_grid.hpp>
#include <plait/neuro/network.hpp>

#include <optional>
#include <vector>

/// How a batch is shared among ranks. Nothing here communicates, so it also answers for machines
/// that are not at hand.
namespace plait::neuro {

struct Distribution {
  Communicator ranks;
  /// Counts left at zero are chosen.
  GridShape grid;
  /// Hands device memory to MPI, even if `ranks` is not GPU-aware.
  bool gpu_aware_mpi = false;
  /// For a `Coder` or a `Learner`: the part of the images that this rank has, if the division is
  /// your own. Images, masks and reconstructions are then of that part, and move to and from the
  /// tiles.
  std::optional<Rectangle> pixels{};
  /// Of which it has that part; by default all.
  std::optional<Interval> samples{};
};

struct LayerTile {
  /// The layer's input and code on all ranks together.
  BatchShape input;
  BatchShape code;
  /// The parts of them that this rank owns.
  Rectangle pixels;
  Rectangle sites;
  /// Its pixels with all that its sites cover; this may reach outside the image.
  Rectangle footprint;
  HaloShape halo;
  std::vector<Overlap> overlaps;
};

/// One rank's share.
struct Tiling {
  GridShape grid;
  Interval samples;
  std::vector<LayerTile> layers;

  const Rectangle& pixels() const { return layers.front().pixels; }
};

/// The grid whose slowest rank has the least to do. Throws if every grid has a tile that is
/// smaller than its halo.
GridShape choose_grid(BatchShape batch, const Network& network, int ranks, GridShape wanted = {});

/// Whether there is one.
bool has_grid(BatchShape batch, const Network& network, int ranks, GridShape wanted = {});

Tiling tiling_of(BatchShape batch, const Network& network, GridShape grid, int rank);

/// What one rank does in one solver step.
struct StepCost {
  Index halo_messages = 0;
  Index halo_bytes = 0;
  /// Of the dense analysis.
  Index multiply_adds = 0;
};

struct TrafficForecast {
  GridShape grid;
  /// By rank.
  std::vector<StepCost> steps;
  /// What every rank adds to the all-reduces of one dictionary update.
  Index update_bytes = 0;
};

/// The grid that `ranks` would choose and what each would send, with entries of `entry_bytes`.
TrafficForecast forecast_traffic(BatchShape batch, const Network& network, int ranks,
                                 int entry_bytes = 4, GridShape wanted = {});

/// The all-reduces that each of several ranks enters in a `settle` of `steps` fixed steps.
PhaseCost forecast_all_reduces(int steps);

}  // namespace plait::neuro
