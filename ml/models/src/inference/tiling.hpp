#pragma once

#include <plait/core/operands.hpp>

#include <vector>

#include "inference/steps.hpp"

namespace plait::ml::exact {

/// The offsets of a tile's entries in one array: a list for its rows plus one for its columns.
struct Walk {
  enum class Columns { contiguous, constant, scattered };

  List rows{};
  List columns{};
  Columns kind = Columns::scattered;
};

/// A table's share of a tile, and where that lies in a block's scratch.
struct Transfer {
  Walk table{};
  Walk scratch{};
  int entries = 0;
};

/// A large step, cut into tiles of some of its axes. Blocks share the other axes.
struct Tiling {
  /// Among the axes: those of `out`, and those that are summed.
  List outer{};
  List outer_depth{};
  Index tiles = 1;
  Index depth_tiles = 1;
  /// The blocks that share one tile's sum.
  int parts = 1;

  /// Of the tile's sums. Each entry of `out` has `spread` of them in a row, which lets lanes run
  /// along a long sum.
  Transfer out{};
  int spread = 1;

  /// If above 0, the tile is so many matrix products of packed operands.
  int products = 0;
  ProductShape shape{};
  Transfer left{};
  Transfer right{};

  /// Else the operands are read in place, by their `table`, at these pairs of offsets.
  List terms{};

  Index scratch_entries() const {
    return Index{out.entries} * spread + left.entries + right.entries;
  }
};

/// The arrays that steps and tilings point into.
struct Lists {
  std::vector<int> ints;
  std::vector<Axis> axes;

  List add_axes(const std::vector<Axis>& more);
  /// The offsets into left and right at all values of the axes, the last running fastest.
  List add_offset_pairs(const std::vector<Axis>& over);
};

/// `axes` are all of a step's. Without `multiplies`, the product engine is not used.
Tiling tiling_of(const std::vector<Axis>& axes, bool multiplies, Lists& lists);

}  // namespace plait::ml::exact
