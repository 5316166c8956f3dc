#include "inference/annealing.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

namespace plait::ml::exact {
namespace {

using Node = ContractionTree::Node;

/// The inner nodes, less the subtrees in which no table outgrows its children.
std::vector<int> movable_nodes(const ContractionTree& tree, std::vector<char>& is_movable) {
  std::vector<int> movable;
  is_movable.assign(tree.nodes.size(), 0);
  for (const int at : tree.inner_nodes()) {
    const Node& node = tree.nodes[at];
    const double larger = std::max(tree.nodes[node.left].entries, tree.nodes[node.right].entries);
    if (is_movable[node.left] == 0 && is_movable[node.right] == 0 && node.products <= larger)
      continue;
    is_movable[at] = 1;
    movable.push_back(at);
  }
  return movable;
}

class Rotations {
 public:
  Rotations(ContractionTree& tree, const std::vector<int>& states, double product_cost)
      : nodes_(tree.nodes), product_cost_(product_cost), variables_(states.size()) {
    for (std::size_t v = 0; v < states.size(); ++v) variables_[v].factors = {1, 1.0 * states[v]};
  }

  /// Swaps the parent's child `c` with its grandchild `b`, if that multiplies their cost by less
  /// than `tolerated`.
  void attempt(Node& parent, Node& child, int a, int& b, int& c, double tolerated) {
    stamp_ += 4;
    for (const int v : parent.scope) variables_[v].mark = stamp_ + in_parent;
    for (const int v : nodes_[b].scope) variables_[v].mark = stamp_ + in_b;
    scope_.resize(nodes_[a].scope.size() + nodes_[c].scope.size());
    std::size_t kept = 0;
    double entries = 1;
    double products = 1;
    double parent_products = nodes_[b].entries;
    // Without branches, which would be taken at random.
    for (const int side : {a, c}) {
      for (const int v : nodes_[side].scope) {
        Variable& variable = variables_[v];
        const bool is_new = variable.seen != stamp_;
        const bool stays = is_new & (variable.mark > stamp_);
        variable.seen = stamp_;
        scope_[kept] = v;
        kept += stays ? 1 : 0;
        products *= variable.factors[is_new ? 1 : 0];
        entries *= variable.factors[stays ? 1 : 0];
        const bool joins_b = is_new & (variable.mark == stamp_ + in_parent);
        parent_products *= variable.factors[joins_b ? 1 : 0];
      }
    }
    const double before = product_cost_ * (child.products + parent.products) + child.entries;
    if (product_cost_ * (products + parent_products) + entries > tolerated * before) return;
    std::swap(b, c);
    child.scope.assign(scope_.begin(), scope_.begin() + static_cast<Index>(kept));
    child.entries = entries;
    child.products = products;
    parent.products = parent_products;
  }

 private:
  static constexpr int in_parent = 1;
  static constexpr int in_b = 2;

  /// Marks from earlier attempts lie below the stamp, so none needs clearing.
  struct Variable {
    Index mark = 0;
    Index seen = 0;
    std::array<double, 2> factors{};
  };

  std::vector<Node>& nodes_;
  double product_cost_;
  std::vector<Variable> variables_;
  Scope scope_;
  Index stamp_ = 0;
};

}  // namespace

void anneal(ContractionTree& tree, const std::vector<int>& states, const Annealing& annealing) {
  std::vector<char> is_movable;
  const std::vector<int> movable = movable_nodes(tree, is_movable);
  if (movable.empty()) return;
  Rotations rotations(tree, states, annealing.product_cost);
  std::mt19937_64 generator(annealing.seed);
  const Index sweeps = annealing.moves / std::ssize(movable) + 1;
  const Index stages = std::min<Index>(sweeps, 64);
  for (Index stage = 0; stage < stages; ++stage) {
    const double temperature = annealing.temperature * static_cast<double>(stages - 1 - stage) /
                               static_cast<double>(stages);
    // Metropolis's rule on the logarithm of the cost, for evenly spread chances.
    std::array<double, 256> tolerated{};
    for (int i = 0; i < 256; ++i) tolerated[i] = std::pow((i + 0.5) / 256, -temperature);
    for (Index sweep = 0; sweep < sweeps / stages; ++sweep) {
      for (const int at : movable) {
        const std::uint64_t bits = generator();
        Node& parent = tree.nodes[at];
        if ((bits & 256U) != 0) std::swap(parent.left, parent.right);
        if (is_movable[parent.left] == 0) std::swap(parent.left, parent.right);
        if (is_movable[parent.left] == 0) continue;
        Node& child = tree.nodes[parent.left];
        if ((bits & 512U) != 0) std::swap(child.left, child.right);
        rotations.attempt(parent, child, child.left, child.right, parent.right,
                          tolerated[bits & 255U]);
      }
    }
  }
}

}  // namespace plait::ml::exact
