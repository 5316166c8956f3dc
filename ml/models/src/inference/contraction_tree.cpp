#include "inference/contraction_tree.hpp"

#include <algorithm>
#include <tuple>

namespace plait::ml::exact {
namespace {

class BucketElimination {
 public:
  BucketElimination(const Network& network, std::span<const int> order)
      : states_(network.states),
        turn_(states_.size()),
        uses_(states_.size()),
        buckets_(order.size() + 1) {
    for (int turn = 0; turn < std::ssize(order); ++turn) turn_[order[turn]] = turn;
    tree_.nodes.reserve(2 * network.scopes.size());
    for (const Scope& scope : network.scopes) {
      ContractionTree::Node leaf{.scope = scope};
      std::ranges::sort(leaf.scope);
      for (const int variable : scope) {
        leaf.entries *= states_[variable];
        ++uses_[variable];
      }
      tree_.nodes.push_back(std::move(leaf));
      hand_on(last_node(), 0);
    }
  }

  ContractionTree run() && {
    for (int turn = 0; turn < std::ssize(buckets_); ++turn) {
      std::vector<int>& bucket = buckets_[turn];
      if (bucket.empty()) continue;
      // Small tables first, so that the largest is read once.
      std::ranges::stable_sort(bucket, {}, [&](int node) {
        return std::tie(tree_.nodes[node].entries, tree_.nodes[node].scope);
      });
      int product = bucket.front();
      for (const int node : std::span(bucket).subspan(1)) product = join(product, node);
      if (turn + 1 < std::ssize(buckets_)) hand_on(product, turn + 1);
    }
    return std::move(tree_);
  }

 private:
  int last_node() const { return static_cast<int>(tree_.nodes.size()) - 1; }

  /// To the next bucket of one of its variables, or else to the last.
  void hand_on(int node, int earliest) {
    int next = static_cast<int>(buckets_.size()) - 1;
    for (const int variable : tree_.nodes[node].scope) {
      if (turn_[variable] >= earliest) next = std::min(next, turn_[variable]);
    }
    buckets_[next].push_back(node);
  }

  int join(int left, int right) {
    Scope both;
    for (const int child : {left, right}) {
      for (const int variable : tree_.nodes[child].scope) --uses_[variable];
    }
    std::ranges::set_union(tree_.nodes[left].scope, tree_.nodes[right].scope,
                           std::back_inserter(both));
    ContractionTree::Node node{.left = left, .right = right, .products = 1};
    for (const int variable : both) {
      node.products *= states_[variable];
      if (uses_[variable] == 0) continue;
      ++uses_[variable];
      node.entries *= states_[variable];
      node.scope.push_back(variable);
    }
    tree_.nodes.push_back(std::move(node));
    return last_node();
  }

  const std::vector<int>& states_;
  std::vector<int> turn_;
  /// By the tables that have not been joined yet.
  std::vector<int> uses_;
  std::vector<std::vector<int>> buckets_;
  ContractionTree tree_;
};

}  // namespace

std::vector<int> ContractionTree::inner_nodes() const {
  std::vector<int> order;
  std::vector<int> waiting{static_cast<int>(nodes.size()) - 1};
  while (!waiting.empty()) {
    const int node = waiting.back();
    waiting.pop_back();
    if (nodes[node].is_leaf()) continue;
    order.push_back(node);
    waiting.insert(waiting.end(), {nodes[node].left, nodes[node].right});
  }
  std::ranges::reverse(order);
  return order;
}

double ContractionTree::stored_entries() const {
  double entries = 0;
  for (const Node& node : nodes) {
    entries += node.entries;
    if (!node.is_leaf()) entries += std::min(nodes[node.left].entries, nodes[node.right].entries);
  }
  return entries;
}

double ContractionTree::products() const {
  double products = 0;
  for (const Node& node : nodes) products += node.products;
  return products;
}

ContractionTree tree_of_order(const Network& network, std::span<const int> order) {
  return BucketElimination(network, order).run();
}

}  // namespace plait::ml::exact
