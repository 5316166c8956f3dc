#include <plait/neuro/tiling.hpp>

#include <plait/core/error.hpp>

#include <algorithm>
#include <optional>

#include "description/padding.hpp"
#include "planning/step_control.hpp"

namespace plait::neuro {
namespace {

/// One layer of one tile, along one axis.
struct AxisTile {
  Interval pixels, sites, footprint;
  Index shared;
};

/// The top layer's sites are split evenly, and each layer owns what lies beneath the one above.
std::vector<AxisTile> axis_tiles(int size, const Network& network, int Plane::*axis, int part,
                                 int parts) {
  std::vector<Index> sizes{size};
  for (const LayerSpec& layer : network) {
    sizes.push_back((sizes.back() - 1) / (layer.stride.*axis) + 1);
  }
  std::vector<AxisTile> tiles(network.size());
  Interval sites = share_of(sizes.back(), part, parts);
  for (std::size_t l = network.size(); l-- > 0;) {
    const int stride = network[l].stride.*axis;
    const int shared = std::max(network[l].patch.*axis - stride, 0);
    const int before = std::max(detail::padding_before(network[l].patch.*axis, stride), 0);
    tiles[l] = {{sites.begin * stride, std::min(sites.end * stride, sizes[l])},
                sites,
                {sites.begin * stride - before, sites.end * stride + shared - before},
                shared};
    sites = tiles[l].pixels;
  }
  return tiles;
}

/// Why an axis cannot be cut into `parts`; empty if it can.
std::string axis_objection(int size, const Network& network, int Plane::*axis, int parts) {
  if (parts == 1) return {};
  const char* unit = axis == &Plane::rows ? " rows" : " columns";
  for (int part = 0; part < parts; ++part) {
    const std::vector<AxisTile> tiles = axis_tiles(size, network, axis, part, parts);
    for (std::size_t l = 0; l < tiles.size(); ++l) {
      const Index spanned = tiles[l].footprint.size() - tiles[l].shared;
      if (spanned < std::max<Index>(tiles[l].shared, 1)) {
        return text("a tile of layer ", l + 1, " has ", spanned, unit,
                    " and is smaller than its halo; expected at least ",
                    std::max<Index>(tiles[l].shared, 1));
      }
    }
  }
  return {};
}

StepCost step_cost(const Tiling& tiling, const Network& network, GridPosition position,
                   int entry_bytes) {
  StepCost cost;
  for (std::size_t l = 0; l < network.size(); ++l) {
    const LayerTile& tile = tiling.layers[l];
    for (const Overlap& overlap : overlaps_of(tiling.grid, position, tile.halo)) {
      ++cost.halo_messages;
      cost.halo_bytes += overlap.entries * entry_bytes;
    }
    cost.multiply_adds += tiling.samples.size() * tile.sites.size() * network[l].atoms *
                          network[l].patch.size() * tile.input.channels;
  }
  return cost;
}

/// The time of the slowest rank, in multiply-adds. The ranks at the end have the largest shares.
double grid_cost(BatchShape batch, const Network& network, GridShape grid) {
  // A node does about a thousand multiply-adds while a network moves a byte; overlap hides most.
  constexpr double per_byte = 100;
  constexpr double per_message = 1e5;
  const GridPosition most_neighbours{grid.rows / 2, grid.columns / 2, 0};
  const StepCost cost =
      step_cost(tiling_of(batch, network, grid, grid.ranks() - 1), network, most_neighbours, 4);
  return static_cast<double>(cost.multiply_adds) + per_byte * static_cast<double>(cost.halo_bytes) +
         per_message * static_cast<double>(cost.halo_messages);
}

}  // namespace

GridShape choose_grid(BatchShape batch, const Network& network, int ranks, GridShape wanted) {
  validate(network);
  require(batch.samples >= 1 && batch.rows >= 1 && batch.columns >= 1 && batch.channels >= 1,
          "the images have shape ",
          shape_text(Shape{batch.samples, batch.rows, batch.columns, batch.channels}),
          "; expected no empty axis");
  std::optional<GridShape> best;
  double least = 0;
  std::string objection;
  for (const GridShape grid : grids_of(ranks, wanted)) {
    std::string fault = axis_objection(batch.rows, network, &Plane::rows, grid.rows);
    if (fault.empty()) {
      fault = axis_objection(batch.columns, network, &Plane::columns, grid.columns);
    }
    if (wanted.groups == 0 && grid.groups > batch.samples) {
      if (!objection.empty()) continue;
      fault = text("the batch has only ", batch.samples, " samples");
    }
    if (!fault.empty()) {
      objection = text("on ", grid_text(grid), ", ", fault);
    } else if (const double cost = grid_cost(batch, network, grid); !best || cost < least) {
      best = grid;
      least = cost;
    }
  }
  if (!best) fail(objection, ": use fewer ranks or a larger batch");
  return *best;
}

Tiling tiling_of(BatchShape batch, const Network& network, GridShape grid, int rank) {
  require(rank >= 0 && rank < grid.ranks(), "rank ", rank, " is not part of ", grid_text(grid));
  const GridPosition at = grid.position_of(rank);
  const auto down = axis_tiles(batch.rows, network, &Plane::rows, at.row, grid.rows);
  const auto across = axis_tiles(batch.columns, network, &Plane::columns, at.column, grid.columns);
  Tiling tiling{grid, share_of(batch.samples, at.group, grid.groups), {}};
  for (std::size_t l = 0; l < network.size(); ++l) {
    tiling.layers.push_back(
        {.input = batch,
         .code = code_shape(batch, network[l]),
         .pixels = {down[l].pixels, across[l].pixels},
         .sites = {down[l].sites, across[l].sites},
         .footprint = {down[l].footprint, across[l].footprint},
         .halo = {tiling.samples.size(), down[l].footprint.size(), across[l].footprint.size(),
                  batch.channels, down[l].shared, across[l].shared}});
    batch = tiling.layers.back().code;
  }
  return tiling;
}

TrafficForecast forecast_traffic(BatchShape batch, const Network& network, int ranks,
                                 int entry_bytes, GridShape wanted) {
  TrafficForecast forecast{choose_grid(batch, network, ranks, wanted), {}, 0};
  for (int rank = 0; rank < ranks; ++rank) {
    forecast.steps.push_back(step_cost(tiling_of(batch, network, forecast.grid, rank), network,
                                       forecast.grid.position_of(rank), entry_bytes));
  }
  int channels = batch.channels;
  for (const LayerSpec& layer : network) {
    // A sum and its divisor per weight.
    forecast.update_bytes += 2 * layer.patch.size() * layer.atoms * channels * entry_bytes;
    channels = layer.atoms;
  }
  return forecast;
}

PhaseCost forecast_all_reduces(int steps) {
  // The energy at each check, and three totals at the end.
  const Index checks = steps / detail::steps_per_check;
  return {.messages = checks + 1, .bytes = (checks + 3) * Index{sizeof(double)}};
}

}  // namespace plait::neuro
