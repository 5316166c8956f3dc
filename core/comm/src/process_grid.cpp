#include <plait/core/process_grid.hpp>

#include <plait/core/error.hpp>

#include <map>
#include <tuple>

namespace plait {
namespace {

/// What a tile shares along one axis with the tile `offset` steps away.
Interval shared_interval(Index size, Index shared, int offset) {
  if (offset == 0) return {0, size};
  return offset < 0 ? Interval{0, shared} : Interval{size - shared, size};
}

/// Pixels of a tile, counted from its start, that a tile also holds. The image and its copies
/// beyond the borders are numbered along the axis, with 0 for the image itself.
struct SharedRun {
  int tile;
  Index own_copy;
  Index other_copy;
  Interval pixels;
  bool is_flipped;
};

std::vector<SharedRun> shared_runs(const AxisTiles& axis, Border border, int position) {
  const Index size = axis.size;
  const auto copy_at = [&](Index pixel) {
    return pixel >= 0 ? pixel / size : (pixel + 1) / size - 1;
  };
  const auto is_flipped = [&](Index copy) { return border == Border::mirror && copy % 2 != 0; };
  const auto turned = [&](Interval run, Index copy) {
    return is_flipped(copy) ? Interval{size - run.end, size - run.begin} : run;
  };
  const auto in_image = [&](Interval span, Index copy) {
    if (border == Border::zero && copy != 0) return Interval{};
    return turned(intersection({span.begin - copy * size, span.end - copy * size}, {0, size}),
                  copy);
  };
  const Interval own = axis.spans[position];
  std::vector<SharedRun> runs;
  for (Index here = copy_at(own.begin); here <= copy_at(own.end - 1); ++here) {
    for (int tile = 0; tile < std::ssize(axis.spans); ++tile) {
      const Interval other = axis.spans[tile];
      for (Index there = copy_at(other.begin); there <= copy_at(other.end - 1); ++there) {
        const Interval both =
            turned(intersection(in_image(own, here), in_image(other, there)), here);
        const Index shift = here * size - own.begin;
        if (both.size() > 0)
          runs.push_back(
              {tile, here, there, {both.begin + shift, both.end + shift}, is_flipped(here)});
      }
    }
  }
  return runs;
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
      if (exists && (down != 0 || across != 0) && shape.samples * box.size() * shape.channels > 0)
        overlaps.push_back({column + grid.columns * row, box});
    }
  }
  return overlaps;
}

Names names_of(Border /*any*/) { return {"zero", "periodic", "mirror"}; }

std::vector<Overlap> overlaps_of(const AxisTiles& down, const AxisTiles& across, Border border,
                                 GridPosition position) {
  const auto rank_of = [&](int row, int column) {
    return column + static_cast<int>(across.spans.size()) * row;
  };
  const int own = rank_of(position.row, position.column);
  // By the neighbour, and then by the copies of the lower and of the higher rank.
  using Copies = std::pair<Index, Index>;
  std::map<std::tuple<int, Copies, Copies>, Overlap> ordered;
  const std::vector<SharedRun> columns = shared_runs(across, border, position.column);
  for (const SharedRun& y : shared_runs(down, border, position.row)) {
    for (const SharedRun& x : columns) {
      const int other = rank_of(y.tile, x.tile);
      const Copies here(y.own_copy, x.own_copy);
      const Copies there(y.other_copy, x.other_copy);
      if (other == own && here == there) continue;
      ordered.try_emplace({other, own <= other ? here : there, own <= other ? there : here},
                          Overlap{other, {y.pixels, x.pixels}, y.is_flipped, x.is_flipped});
    }
  }
  std::vector<Overlap> overlaps;
  for (const auto& [key, overlap] : ordered) {
    overlaps.push_back(overlap);
    if (overlap.neighbour != own) continue;
    const auto other_side = ordered.find({own, std::get<2>(key), std::get<1>(key)});
    overlaps.back().partner = static_cast<int>(std::distance(ordered.begin(), other_side));
  }
  return overlaps;
}

}  // namespace plait
