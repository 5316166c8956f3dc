#pragma once

#include <plait/core/communicator.hpp>
#include <plait/core/names.hpp>

#include <string>
#include <vector>

namespace plait {

/// A rectangle of indices.
struct Rectangle {
  Interval rows;
  Interval columns;

  Index size() const { return rows.size() * columns.size(); }
  bool operator==(const Rectangle&) const = default;
};

struct GridPosition {
  int row = 0;
  int column = 0;
  int group = 0;
};

/// Ranks as rows × columns of image tiles, times groups of the batch. Zero leaves a count open.
struct GridShape {
  int rows = 0;
  int columns = 0;
  int groups = 0;

  int tiles() const { return rows * columns; }
  int ranks() const { return tiles() * groups; }
  /// rank = column + columns · (row + rows · group).
  GridPosition position_of(int rank) const {
    return {rank / columns % rows, rank % columns, rank / tiles()};
  }
  bool operator==(const GridShape&) const = default;
};

/// For example "2 x 3 tiles x 1 groups".
std::string grid_text(GridShape shape);

/// Every grid of `ranks` that keeps the counts given in `wanted`: most groups, then most rows
/// first. Throws if there is none.
std::vector<GridShape> grids_of(int ranks, GridShape wanted = {});

/// One rank's place in a grid. Constructing it is collective.
class ProcessGrid {
 public:
  ProcessGrid() = default;
  ProcessGrid(const Communicator& world, GridShape shape);

  GridShape shape() const { return shape_; }
  GridPosition position() const { return shape_.position_of(world_.rank()); }
  const Communicator& world() const { return world_; }
  /// The ranks that hold tiles of this rank's samples. Inside a `fail_together` of the world, all
  /// groups must make the same collective calls on it.
  const Communicator& tiles() const { return tiles_; }

 private:
  GridShape shape_{1, 1, 1};
  Communicator world_;
  Communicator tiles_;
};

/// A tile with its halo: [samples, rows, columns, channels]. The `shared_rows` at its top and at
/// its bottom are also held by the tile above and below, and likewise the columns.
struct HaloShape {
  Index samples = 0;
  Index rows = 0;
  Index columns = 0;
  Index channels = 0;
  Index shared_rows = 0;
  Index shared_columns = 0;
};

/// What lies beyond the edge of an image. A mirror stands between the pixels, so −1 is pixel 0.
enum class Border { zero, periodic, mirror };
Names names_of(Border);

/// A part of a tile that one neighbour also holds.
struct Overlap {
  /// Its rank among the tiles of the group. Across a border it may be this very tile.
  int neighbour;
  Rectangle box;
  /// Whether the box runs against the image.
  bool flips_rows = false;
  bool flips_columns = false;
  /// If the neighbour is this tile, the position of the overlap that is the other side; else −1.
  int partner = -1;
};

/// One overlap, and so one message per exchange, for each of up to eight neighbours.
std::vector<Overlap> overlaps_of(GridShape grid, GridPosition position, const HaloShape& shape);

/// The tiles along one axis of an image of `size` pixels, which they may reach beyond.
struct AxisTiles {
  Index size;
  std::vector<Interval> spans;
};

/// The same where what lies beyond the image stands for pixels within it. Two tiles may then share
/// several boxes, which follow each other in one order on both.
std::vector<Overlap> overlaps_of(const AxisTiles& down, const AxisTiles& across, Border border,
                                 GridPosition position);

}  // namespace plait
