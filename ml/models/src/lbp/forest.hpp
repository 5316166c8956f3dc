#pragma once

#include <plait/ml/factor_graph.hpp>

#include <optional>

namespace plait::ml::lbp {

/// What two sweeps over a forest find.
struct ForestBeliefs {
  /// [variables, most states].
  std::vector<double> marginals;
  std::vector<int> states;
  /// Of the sum over all assignments, or under max-product of the best.
  double log_partition = 0;
};

/// A factor graph without cycles, on which messages to the roots and back are exact. Each waits for
/// the one before, so they are computed on one host thread.
class Forest {
 public:
  /// A factor of several variables, and the one among them that lies towards the root.
  struct Link {
    int factor;
    int parent;
  };

  /// Nothing if the graph has a cycle.
  static std::optional<Forest> of(const FactorGraph& graph);

  const FactorGraph& graph() const { return graph_; }
  /// From the leaves on.
  std::span<const Link> links() const { return links_; }
  int most_states() const { return most_states_; }
  ForestBeliefs sweep(bool max_product) const;

 private:
  FactorGraph graph_;
  std::vector<Link> links_;
  int most_states_ = 0;
};

}  // namespace plait::ml::lbp
