#pragma once

#include <plait/core/random.hpp>

#include "lbp/ranks/weighted_graph.hpp"

namespace plait::ml::lbp {

struct Grouping {
  Blocks groups;
  /// Of each own node.
  std::vector<int> group_of;
};

/// Collective. Gathers strongly linked nodes into groups of two or three, across ranks. No group of
/// several weighs more than `heaviest`.
Grouping group_nodes(const WeightedGraph& graph, double heaviest, const Random& random);

}  // namespace plait::ml::lbp
