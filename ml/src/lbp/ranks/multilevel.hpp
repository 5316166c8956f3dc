#pragma once

#include "lbp/ranks/weighted_graph.hpp"

namespace plait::ml::lbp {

/// Collective. A rank for each own node, so that the ranks get like weights and few links are cut.
///
/// The graph is coarsened until every rank can hold it, cut there by recursive bisection, and the
/// cut is improved on each level on the way back.
std::vector<int> partition_nodes(const WeightedGraph& graph);

}  // namespace plait::ml::lbp
