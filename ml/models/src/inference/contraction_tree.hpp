#pragma once

#include <plait/core/index.hpp>

#include <span>
#include <vector>

namespace plait::ml::exact {

using Scope = std::vector<int>;

/// The shapes of tables whose product is summed over all variables.
struct Network {
  std::vector<int> states;
  std::vector<Scope> scopes;
};

/// An order of summing, as a binary tree over the tables. A node multiplies its two children, and
/// sums over the variables that occur nowhere else.
struct ContractionTree {
  /// Sizes are doubles, since those of a poor order overflow any integer.
  struct Node {
    int left = -1;
    int right = -1;
    Scope scope{};
    double entries = 1;
    double products = 0;

    bool is_leaf() const { return left < 0; }
  };

  /// The network's tables come first, and the root is last.
  std::vector<Node> nodes;

  /// The nodes that are no leaves, each after its children.
  std::vector<int> inner_nodes() const;
  /// Those of all tables in a pass to the root and back, where a node's message takes the place of
  /// its larger child.
  double stored_entries() const;
  double products() const;
};

/// Bucket elimination. `order` has every variable of the network's scopes.
ContractionTree tree_of_order(const Network& network, std::span<const int> order);

}  // namespace plait::ml::exact
