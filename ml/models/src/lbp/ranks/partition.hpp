#pragma once

#include <optional>

#include "lbp/ranks/lookup.hpp"

namespace plait::ml::lbp {

/// One direction of an edge.
struct Arc {
  int from;
  int to;

  bool operator==(const Arc&) const = default;
};

/// Collective. A rank for each own node, so that the ranks get like weights and few edges are cut.
/// `arcs` has both directions of every edge, addressed to the owners of their starts. PT-Scotch
/// finds it, alike in every run. There is none in a build without it, nor for a graph that
/// its integers cannot count.
std::optional<std::vector<int>> partition_nodes(const Blocks& nodes,
                                                const std::vector<Index>& weights, Mail<Arc> arcs);

}  // namespace plait::ml::lbp
