#include "lbp/ranks/coarsening.hpp"

#include <unordered_map>

namespace plait::ml::lbp {
namespace {

/// Every node picks a favourite neighbour. Two that pick each other found a group, which those who
/// picked either may join. Of the rest, those with one favourite form groups, as a star's leaves
/// must. A group is known by the number of its *leader*.
class Grouper {
 public:
  Grouper(const WeightedGraph& graph, double heaviest, const Random& random)
      : graph_(graph),
        lookup_(graph.lookup()),
        heaviest_(heaviest),
        random_(random),
        loads_(lookup_.fetch(graph.weights())),
        favourites_(graph.size(), none),
        leaders_(graph.size(), none) {}

  Grouping group() {
    for (int node = 0; node < graph_.size(); ++node) pick_favourite(node);
    found_pairs();
    join_pairs();
    gather_the_rest();
    return number_groups();
  }

 private:
  static constexpr int none = -1;

  /// From 0 to 1, and the same from both ends.
  double lot(int node, int slot, int draw = 0) const {
    const std::uint64_t a = lookup_.number(node);
    const std::uint64_t b = lookup_.number(slot);
    return static_cast<double>(random_.at_step(draw).bits(std::min(a, b) << 32U | std::max(a, b))) *
           0x1p-64;
  }

  bool fit(int node, int slot) const { return loads_[node] + loads_[slot] <= heaviest_; }

  /// Light neighbours come first, so that groups grow evenly.
  void pick_favourite(int node) {
    std::pair best(false, 0.0);
    for (const auto [slot, strength] : graph_.links(node)) {
      const std::pair rating(fit(node, slot), strength * (4 + lot(node, slot)) / loads_[slot]);
      if (rating <= best) continue;
      best = rating;
      favourites_[node] = slot;
    }
  }

  void found_pairs() {
    std::vector<int> picks(graph_.size(), none);
    for (int node = 0; node < graph_.size(); ++node) {
      const int slot = favourites_[node];
      if (slot != none && fit(node, slot)) picks[node] = lookup_.number(slot);
    }
    picks = lookup_.fetch(std::move(picks));
    for (int node = 0; node < graph_.size(); ++node) {
      const int own = lookup_.number(node);
      const int slot = favourites_[node];
      if (slot == none || picks[slot] != own) continue;
      // Always the lower number would pile the coarse nodes on the first ranks.
      leaders_[node] = (own < picks[node]) == (lot(node, slot, 1) < 0.5) ? own : picks[node];
      if (leaders_[node] == own) loads_[node] += loads_[slot];
    }
  }

  void join_pairs() {
    struct Request {
      int leader;
      float weight;
    };
    const std::vector<int> leader_at = lookup_.fetch(leaders_);
    const int ranks = graph_.ranks().size();
    Mail<Request> requests(ranks);
    Mail<int> askers(ranks);
    for (int node = 0; node < graph_.size(); ++node) {
      if (leaders_[node] != none || favourites_[node] == none) continue;
      const int leader = leader_at[favourites_[node]];
      if (leader == none) continue;
      const int owner = graph_.nodes().owner(leader);
      requests[owner].push_back({leader, static_cast<float>(loads_[node])});
      askers[owner].push_back(node);
    }
    requests = graph_.ranks().all_to_all(requests);
    Mail<int> answers(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      for (const auto [leader, weight] : requests[rank]) {
        double& load = loads_[leader - graph_.nodes().own().begin];
        const bool fits = load + weight <= heaviest_;
        if (fits) load += weight;
        answers[rank].push_back(fits ? leader : none);
      }
    }
    answers = graph_.ranks().all_to_all(answers);
    for (int rank = 0; rank < ranks; ++rank) {
      for (std::size_t i = 0; i < askers[rank].size(); ++i)
        leaders_[askers[rank][i]] = answers[rank][i];
    }
  }

  void gather_the_rest() {
    std::unordered_map<int, int> open_groups;
    for (int node = 0; node < graph_.size(); ++node) {
      if (leaders_[node] != none) continue;
      int& open = open_groups.try_emplace(favourites_[node], node).first->second;
      const bool joins = open != node && fit(node, open);
      leaders_[node] = lookup_.number(joins ? open : node);
      if (joins) {
        loads_[open] += loads_[node];
      } else if (loads_[node] < loads_[open]) {
        open = node;
      }
    }
  }

  Grouping number_groups() {
    std::vector<int> numbers(graph_.size());
    int count = 0;
    for (int node = 0; node < graph_.size(); ++node) {
      if (leaders_[node] == lookup_.number(node)) numbers[node] = count++;
    }
    const Blocks groups(graph_.ranks(), count);
    for (int& number : numbers) number += static_cast<int>(groups.own().begin);
    return {groups, values_at(graph_.nodes(), std::move(numbers), std::move(leaders_))};
  }

  const WeightedGraph& graph_;
  const Lookup& lookup_;
  double heaviest_;
  Random random_;
  /// By slot: a node's weight, and later that of the group that it leads.
  std::vector<double> loads_;
  /// Slots.
  std::vector<int> favourites_;
  std::vector<int> leaders_;
};

}  // namespace

Grouping group_nodes(const WeightedGraph& graph, double heaviest, const Random& random) {
  return Grouper(graph, heaviest, random).group();
}

}  // namespace plait::ml::lbp
