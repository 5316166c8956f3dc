#pragma once

#include <plait/core/array.hpp>
#include <plait/core/io/picture.hpp>

#include <filesystem>
#include <string>
#include <vector>

#include "command.hpp"

namespace plait::cli {

struct Demo {
  static constexpr int side = 28;
  static constexpr int pixels = side * side;

  Communicator world;
  std::uint64_t seed;
  std::filesystem::path folder;
  /// [images, pixels] from 0 to 255, whole on every rank.
  Array<const float, 2> training;
  Array<const float, 2> test;

  /// Writes square grey tiles as one PNG, on the root rank.
  void draw(const std::string& name, const std::vector<float>& tiles, Index tile_side,
            const io::SheetOptions& options) const;
};

/// Each gives the rows of the demo's table: objects with step, result, value, seconds and rate.
Report demo_clustering(const Demo& demo);
Report demo_circuit(const Demo& demo);
Report demo_sparse_coding(const Demo& demo);

}  // namespace plait::cli
