#pragma once

#include <plait/circuits/circuit.hpp>

#include <cstdint>
#include <vector>

namespace plait::circuits {

/// A leaf lists its variables. Any other region lists its partitions, each an ordered list of
/// earlier regions.
struct Region {
  std::vector<int> variables{};
  std::vector<std::vector<int>> partitions{};
};

struct RegionGraph {
  int variables = 0;
  /// The last is the root.
  std::vector<Region> regions{};

  int add(Region region);
};

/// Merges 2 × 2 cells both ways: rows first, and columns first.
RegionGraph quad_graph(ImageShape shape);

/// Merges 2 × 2 cells at once (`arity` 4) or rows first (`arity` 2).
RegionGraph quad_tree(ImageShape shape, int arity);

/// Cuts each rectangle at the multiples of the first spacing that falls inside it; by default, of
/// an eighth of the longer side. Rectangles `depth` cuts from the root are leaves, unless it is
/// negative.
RegionGraph poon_domingos(ImageShape shape, std::vector<double> spacings = {}, int depth = -1);

struct RandomTreeOptions {
  /// Negative: down to single variables.
  int depth = -1;
  int repetitions = 1;
  std::uint64_t seed = 0;
};

RegionGraph random_binary_tree(int variables, const RandomTreeOptions& options = {});

struct LinearTreeOptions {
  /// Empty: 0, 1, 2, ...
  std::vector<int> ordering{};
  int repetitions = 1;
  /// Draws another ordering for each repetition.
  bool shuffle = false;
  std::uint64_t seed = 0;
};

RegionGraph linear_tree(int variables, const LinearTreeOptions& options = {});

RegionGraph fully_factorized(int variables, int repetitions = 1);

/// The Chow-Liu tree of a symmetric, row-major matrix of mutual information (see from_data.hpp):
/// its maximum spanning tree, rooted at its centre.
RegionGraph chow_liu_tree(int variables, const std::vector<double>& mutual_information);

}  // namespace plait::circuits
