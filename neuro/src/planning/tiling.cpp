#include <plait/neuro/tiling.hpp>

#include <plait/core/error.hpp>

#include <algorithm>
#include <optional>
#include <utility>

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

AxisTiles footprints_along(int size, const Network& network, std::size_t layer, int Plane::*axis,
                           int parts) {
  AxisTiles all;
  for (int part = 0; part < parts; ++part) {
    const AxisTile tile = axis_tiles(size, network, axis, part, parts)[layer];
    all.size = tile.pixels.end;
    all.spans.push_back(tile.footprint);
  }
  return all;
}

StepCost step_cost(const Tiling& tiling, const Network& network, int entry_bytes) {
  StepCost cost;
  for (std::size_t l = 0; l < network.size(); ++l) {
    const LayerTile& tile = tiling.layers[l];
    for (int last = -1; const Overlap& overlap : tile.overlaps) {
      if (overlap.partner >= 0 || tiling.samples.size() == 0) continue;
      cost.halo_messages += std::exchange(last, overlap.neighbour) != overlap.neighbour ? 1 : 0;
      cost.halo_bytes +=
          tiling.samples.size() * overlap.box.size() * tile.input.channels * entry_bytes;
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
  const auto cost_of = [&](int rank) {
    return step_cost(tiling_of(batch, network, grid, rank), network, 4);
  };
  const StepCost in_the_middle =
      cost_of(grid.ranks() - grid.tiles() + grid.rows / 2 * grid.columns + grid.columns / 2);
  return static_cast<double>(cost_of(grid.ranks() - 1).multiply_adds) +
         per_byte * static_cast<double>(in_the_middle.halo_bytes) +
         per_message * static_cast<double>(in_the_middle.halo_messages);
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

bool has_grid(BatchShape batch, const Network& network, int ranks, GridShape wanted) {
  return std::ranges::any_of(grids_of(ranks, wanted), [&](GridShape grid) {
    return grid.groups <= batch.samples &&
           axis_objection(batch.rows, network, &Plane::rows, grid.rows).empty() &&
           axis_objection(batch.columns, network, &Plane::columns, grid.columns).empty();
  });
}

Tiling tiling_of(BatchShape batch, const Network& network, GridShape grid, int rank) {
  require(rank >= 0 && rank < grid.ranks(), "rank ", rank, " is not part of ", grid_text(grid));
  const GridPosition at = grid.position_of(rank);
  const auto down = axis_tiles(batch.rows, network, &Plane::rows, at.row, grid.rows);
  const auto across = axis_tiles(batch.columns, network, &Plane::columns, at.column, grid.columns);
  const BatchShape image = batch;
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
    LayerTile& tile = tiling.layers.back();
    tile.overlaps =
        network[l].border == Border::zero
            ? overlaps_of(grid, at, tile.halo)
            : overlaps_of(
                  footprints_along(image.rows, network, l, &Plane::rows, grid.rows),
                  footprints_along(image.columns, network, l, &Plane::columns, grid.columns),
                  network[l].border, at);
    batch = tile.code;
  }
  return tiling;
}

TrafficForecast forecast_traffic(BatchShape batch, const Network& network, int ranks,
                                 int entry_bytes, GridShape wanted) {
  TrafficForecast forecast{choose_grid(batch, network, ranks, wanted), {}, 0};
  for (int rank = 0; rank < ranks; ++rank) {
    forecast.steps.push_back(
        step_cost(tiling_of(batch, network, forecast.grid, rank), network, entry_bytes));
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
