#include "lbp/ranks/weighted_graph.hpp"

#include <numeric>
#include <utility>

namespace plait::ml::lbp {

WeightedGraph::WeightedGraph(const Blocks& nodes, std::vector<double> weights, Mail<Arc> arcs)
    : nodes_(nodes),
      weights_(std::move(weights)),
      total_weight_(ranks().reduced(std::accumulate(weights_.begin(), weights_.end(), 0.0))),
      starts_(weights_.size() + 1) {
  arcs = ranks().all_to_all(arcs);
  const Index first = nodes.own().begin;
  for (const auto& list : arcs) {
    for (const Arc& arc : list) ++starts_[arc.from - first];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  links_.resize(starts_.back());
  for (auto& list : arcs) {
    for (const Arc& arc : std::exchange(list, {}))
      links_[--starts_[arc.from - first]] = {arc.to, arc.strength};
  }
  merge_parallel_links();
  std::vector<int> slots(links_.size());
  std::ranges::transform(links_, slots.begin(), &Link::slot);
  lookup_ = std::make_shared<Lookup>(nodes, slots);
  for (std::size_t i = 0; i < slots.size(); ++i) links_[i].slot = slots[i];
}

void WeightedGraph::merge_parallel_links() {
  Index kept = 0;
  for (int node = 0; node < size(); ++node) {
    const std::span<Link> row(links_.data() + starts_[node], links_.data() + starts_[node + 1]);
    std::ranges::sort(row, {}, &Link::slot);
    starts_[node] = kept;
    for (const Link link : row) {
      if (kept > starts_[node] && links_[kept - 1].slot == link.slot) {
        links_[kept - 1].strength += link.strength;
      } else {
        links_[kept++] = link;
      }
    }
  }
  starts_.back() = kept;
  links_.resize(kept);
  links_.shrink_to_fit();
}

WeightedGraph WeightedGraph::contracted(const Blocks& coarse,
                                        const std::vector<int>& groups) const {
  std::vector<int> slots = groups;
  const Lookup to_groups(coarse, slots);
  std::vector<double> weights(to_groups.slots());
  const std::vector<int> group_at = lookup().fetch(groups);
  Mail<Arc> arcs(ranks().size());
  for (int node = 0; node < size(); ++node) {
    weights[slots[node]] += weights_[node];
    auto& list = arcs[coarse.owner(groups[node])];
    for (const Link link : links(node)) {
      if (group_at[link.slot] != groups[node])
        list.push_back({groups[node], group_at[link.slot], link.strength});
    }
  }
  return {coarse, to_groups.sum(weights), std::move(arcs)};
}

WeightedGraph WeightedGraph::replicated(int most_links) const {
  std::vector<Arc> arcs;
  for (int node = 0; node < size(); ++node) {
    std::vector<Link> row(links(node).begin(), links(node).end());
    std::ranges::stable_sort(row, std::greater<>(), &Link::strength);
    row.resize(std::min<std::size_t>(row.size(), most_links));
    for (const Link link : row)
      arcs.push_back({lookup().number(node), lookup().number(link.slot), link.strength});
  }
  std::vector<double> weights = ranks().all_gather<double>(weights_);
  return {Blocks({}, nodes_.total()), std::move(weights), Mail<Arc>{ranks().all_gather<Arc>(arcs)}};
}

}  // namespace plait::ml::lbp
