#pragma once

#include "lbp/ranks/lookup.hpp"

namespace plait::ml::lbp {

/// One direction of an edge.
struct Arc {
  int from;
  int to;
  float strength;
};

/// What the partitioner works on. A rank holds a block of nodes and the arcs that leave them.
class WeightedGraph {
 public:
  struct Link {
    /// In `lookup`.
    int slot;
    float strength;
  };

  /// Collective. `arcs` is addressed to the owners of their starts. Parallel ones become one.
  WeightedGraph(const Blocks& nodes, std::vector<double> weights, Mail<Arc> arcs);

  const Communicator& ranks() const { return nodes_.ranks(); }
  const Blocks& nodes() const { return nodes_; }
  const Lookup& lookup() const { return *lookup_; }
  /// These count the own nodes from 0.
  int size() const { return static_cast<int>(weights_.size()); }
  const std::vector<double>& weights() const { return weights_; }
  std::span<const Link> links(int node) const {
    return {links_.data() + starts_[node], links_.data() + starts_[node + 1]};
  }
  /// Over all ranks.
  double total_weight() const { return total_weight_; }

  /// Collective. The graph of the groups, where own node i is in group `groups[i]` of `coarse`.
  WeightedGraph contracted(const Blocks& coarse, const std::vector<int>& groups) const;
  /// Collective. The whole graph on every rank, but with only the strongest links of each node.
  WeightedGraph replicated(int most_links) const;

 private:
  void merge_parallel_links();

  Blocks nodes_;
  std::vector<double> weights_;
  double total_weight_;
  std::vector<Index> starts_;
  std::vector<Link> links_;
  std::shared_ptr<const Lookup> lookup_;
};

}  // namespace plait::ml::lbp
