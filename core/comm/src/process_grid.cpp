#include <plait/core/process_grid.hpp>

#include <plait/core/error.hpp>

namespace plait {
namespace {

/// What a tile shares along one axis with the tile `offset` steps away.
Interval shared_interval(Index size, Index shared, int offset) {
  if (offset == 0) return {0, size};
  return offset < 0 ? Interval{0, shared} : Interval{size - shared, size};
}

}  // namespace

std::string grid_text(GridShape shape) {
  const auto count = [](int value) { return value == 0 ? std::string("any") : text(value); };
  return text(count(shape.rows), " x ", count(shape.columns), " tiles x ", count(shape.groups),
              " groups");
}

std::vector<GridShape> grids_of(int ranks, GridShape wanted) {
  const auto allows = [](int given, int count) { return given == 0 || given == count; };
  std::vector<GridShape> grids;
  for (int groups = ranks; groups > 0; --groups) {
    if (ranks % groups != 0 || !allows(wanted.groups, groups)) continue;
    const int tiles = ranks / groups;
    for (int rows = tiles; rows > 0; --rows) {
      if (tiles % rows == 0 && allows(wanted.rows, rows) && allows(wanted.columns, tiles / rows)) {
        grids.push_back({rows, tiles / rows, groups});
      }
    }
  }
  require(!grids.empty(), "the process grid is ", grid_text(wanted),
          "; expected counts whose product is the number of ranks, ", ranks);
  return grids;
}

ProcessGrid::ProcessGrid(const Communicator& world, GridShape shape)
    : shape_(grids_of(world.size(), shape).front()),
      world_(world),
      tiles_(world.split_in_step(position().group)) {}

std::vector<Overlap> overlaps_of(GridShape grid, GridPosition position, const HaloShape& shape) {
  std::vector<Overlap> overlaps;
  for (int down = -1; down <= 1; ++down) {
    for (int across = -1; across <= 1; ++across) {
      const int row = position.row + down;
      const int column = position.column + across;
      const bool exists = row >= 0 && row < grid.rows && column >= 0 && column < grid.columns;
      const Rectangle box{shared_interval(shape.rows, shape.shared_rows, down),
                          shared_interval(shape.columns, shape.shared_columns, across)};
      const Index entries = shape.samples * box.size() * shape.channels;
      if (exists && (down != 0 || across != 0) && entries > 0) {
        overlaps.push_back({column + grid.columns * row, box, entries});
      }
    }
  }
  return overlaps;
}

}  // namespace plait
