#include "lbp/ranks/multilevel.hpp"

#include <limits>
#include <numeric>
#include <queue>

#include "lbp/ranks/coarsening.hpp"

namespace plait::ml::lbp {
namespace {

/// The size of the coarsest graph.
constexpr Index nodes_per_part = 128;
constexpr int most_coarse_links = 32;
constexpr int tries_per_bisection = 8;
constexpr int refining_sweeps = 12;
/// Refinement fills no part beyond this multiple of the mean.
constexpr double fullest_part = 1.02;

/// Of a graph that one rank holds whole.
class Bisector {
 public:
  Bisector(const WeightedGraph& graph, const Random& random)
      : graph_(graph), random_(random), parts_(graph.size()), gains_(graph.size()) {}

  std::vector<int> cut_into(int count) {
    std::vector<int> nodes(graph_.size());
    std::iota(nodes.begin(), nodes.end(), 0);
    split(nodes, 0, count);
    return parts_;
  }

 private:
  /// `nodes` are those in part `first`.
  void split(std::span<int> nodes, int first, int count) {
    if (count == 1 || nodes.empty()) return;
    const int kept = count / 2;
    double weight = 0;
    for (const int node : nodes) weight += graph_.weights()[node];
    double least_cut = std::numeric_limits<double>::infinity();
    int best_seed = 0;
    const auto grow_from = [&](int seed) {
      return grow(nodes, seed, first, first + kept, weight * (count - kept) / count);
    };
    for (int attempt = 0; attempt < tries_per_bisection; ++attempt) {
      const int seed = nodes[random_.below(std::ssize(nodes), draws_++)];
      if (const double cut = grow_from(seed); cut < least_cut) {
        least_cut = cut;
        best_seed = seed;
      }
    }
    grow_from(best_seed);
    const auto middle = std::stable_partition(nodes.begin(), nodes.end(),
                                              [&](int node) { return parts_[node] == first; });
    split({nodes.begin(), middle}, first, kept);
    split({middle, nodes.end()}, first + kept, count - kept);
  }

  /// Moves to part `to` the nodes that lengthen the cut least, and returns the cut.
  double grow(std::span<const int> nodes, int seed, int from, int to, double weight) {
    for (const int node : nodes) parts_[node] = from;
    for (const int node : nodes) {
      gains_[node] = 0;
      for (const auto [other, strength] : graph_.links(node))
        gains_[node] -= parts_[other] == from ? strength : 0;
    }
    std::priority_queue<std::pair<double, int>> front;
    front.emplace(0, seed);
    double cut = 0;
    for (auto next = nodes.begin(); !front.empty() || next != nodes.end();) {
      if (front.empty()) front.emplace(0, *next++);
      const int node = front.top().second;
      front.pop();
      if (parts_[node] != from || graph_.weights()[node] > 2 * weight) continue;
      weight -= graph_.weights()[node];
      parts_[node] = to;
      cut -= gains_[node];
      for (const auto [other, strength] : graph_.links(node)) {
        if (parts_[other] == from) front.emplace(gains_[other] += 2 * strength, other);
      }
    }
    return cut;
  }

  const WeightedGraph& graph_;
  Random random_;
  std::uint64_t draws_ = 0;
  std::vector<int> parts_;
  std::vector<double> gains_;
};

struct NodeMove {
  double gain;
  int node;
  int to;
};

/// Neighbours that swapped places would gain nothing, so all go to higher parts or all to lower.
/// Half of the moves that gain nothing are taken too, since they let a ragged cut straighten.
std::vector<NodeMove> gainful_moves(const WeightedGraph& graph, const std::vector<int>& parts,
                                    int count, bool upwards, const Random& random) {
  const std::vector<int> part_at = graph.lookup().fetch(parts);
  std::vector<NodeMove> moves;
  std::vector<double> pulls(count);
  for (int node = 0; node < graph.size(); ++node) {
    const int own = parts[node];
    const auto is_open = [&](auto link) {
      return upwards ? part_at[link.slot] > own : part_at[link.slot] < own;
    };
    if (std::ranges::none_of(graph.links(node), is_open)) continue;
    int best = own;
    for (const auto link : graph.links(node)) {
      const int part = part_at[link.slot];
      pulls[part] += link.strength;
      if (is_open(link) && (best == own || pulls[part] > pulls[best])) best = part;
    }
    const double gain = pulls[best] - pulls[own];
    if (gain > 0 || (gain == 0 && random.below(2, graph.lookup().number(node)) == 0))
      moves.push_back({gain, node, best});
    for (const auto link : graph.links(node)) pulls[part_at[link.slot]] = 0;
  }
  std::ranges::stable_sort(moves, std::greater<>(), &NodeMove::gain);
  return moves;
}

void refine(const WeightedGraph& graph, std::vector<int>& parts, int count, const Random& random) {
  const std::vector<double>& weights = graph.weights();
  for (int sweep = 0; sweep < refining_sweeps; ++sweep) {
    const auto moves = gainful_moves(graph, parts, count, sweep % 2 == 0, random.at_step(sweep));
    // Each part's load, and then the weight that wants to enter it.
    std::vector<double> sums(2 * count);
    for (int node = 0; node < graph.size(); ++node) sums[parts[node]] += weights[node];
    for (const NodeMove& move : moves) sums[count + move.to] += weights[move.node];
    std::vector<double> allowed(sums.begin() + count, sums.end());
    graph.ranks().all_reduce(std::span(sums));
    for (int part = 0; part < count; ++part) {
      const double room = fullest_part * graph.total_weight() / count - sums[part];
      if (allowed[part] > 0) allowed[part] *= room / sums[count + part];
    }
    for (const NodeMove& move : moves) {
      if (weights[move.node] > allowed[move.to]) continue;
      allowed[move.to] -= weights[move.node];
      parts[move.node] = move.to;
    }
  }
}

/// Each rank tries other seeds, and the shortest cut wins.
std::vector<int> partition_coarsest(const WeightedGraph& graph, const Random& random) {
  const Communicator& ranks = graph.ranks();
  const WeightedGraph whole = graph.replicated(most_coarse_links);
  std::vector<int> parts = Bisector(whole, random.stream(ranks.rank())).cut_into(ranks.size());
  refine(whole, parts, ranks.size(), random);
  double cut = 0;
  for (int node = 0; node < whole.size(); ++node) {
    for (const auto [other, strength] : whole.links(node))
      cut += parts[other] != parts[node] ? strength : 0;
  }
  const bool wins = cut == ranks.reduced(cut, Reduction::min);
  ranks.broadcast(std::span(parts),
                  ranks.reduced(wins ? ranks.rank() : ranks.size(), Reduction::min));
  return {parts.begin() + graph.nodes().own().begin, parts.begin() + graph.nodes().own().end};
}

std::vector<int> partition_level(const WeightedGraph& graph, const Random& random) {
  const int count = graph.ranks().size();
  const Index nodes = graph.nodes().total();
  const Index few = nodes_per_part * count;
  if (nodes <= few) return partition_coarsest(graph, random);
  Grouping coarse =
      group_nodes(graph, 2.5 * graph.total_weight() / static_cast<double>(few), random);
  if (coarse.groups.total() > nodes - nodes / 20) return partition_coarsest(graph, random);
  std::vector<int> parts =
      partition_level(graph.contracted(coarse.groups, coarse.group_of), random.stream(0));
  parts = values_at(coarse.groups, std::move(parts), std::move(coarse.group_of));
  refine(graph, parts, count, random);
  return parts;
}

}  // namespace

std::vector<int> partition_nodes(const WeightedGraph& graph) { return partition_level(graph, {}); }

}  // namespace plait::ml::lbp
