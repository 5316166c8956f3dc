#include "inference/min_fill.hpp"

#include <algorithm>
#include <limits>
#include <queue>
#include <random>
#include <tuple>
#include <utility>

namespace plait::ml::exact {
namespace {

class MinFill {
 public:
  MinFill(const Network& network, FillLimits limits)
      : states_(network.states), limits_(limits), variables_(states_.size()) {
    for (const Scope& scope : network.scopes) {
      for (const int a : scope) {
        variables_[a].is_left = true;
        std::ranges::copy_if(scope, std::back_inserter(variables_[a].neighbours),
                             [&](int b) { return b != a; });
      }
    }
    std::mt19937_64 generator;
    for (Variable& variable : variables_) {
      Scope& around = variable.neighbours;
      std::ranges::sort(around);
      around.erase(std::unique(around.begin(), around.end()), around.end());
      variable.lot = generator();
    }
  }

  std::optional<std::vector<int>> run() && {
    Index left = 0;
    for (int v = 0; v < std::ssize(variables_) && tests_ <= limits_.tests; ++v) {
      if (!variables_[v].is_left) continue;
      ++left;
      count_fill(v);
    }
    std::vector<int> order;
    while (!queue_.empty() && tests_ <= limits_.tests) {
      const auto [fill, lot, v] = queue_.top();
      queue_.pop();
      if (!variables_[v].is_left || variables_[v].fill != fill) continue;
      order.push_back(v);
      eliminate(v);
    }
    if (std::ssize(order) < left || tests_ > limits_.tests) return {};
    return order;
  }

 private:
  static constexpr int too_wide = std::numeric_limits<int>::max();

  struct Variable {
    /// Sorted.
    Scope neighbours;
    int fill = too_wide;
    /// Breaks ties.
    std::uint64_t lot = 0;
    bool is_left = false;
  };
  using Candidate = std::tuple<int, std::uint64_t, int>;

  bool are_neighbours(int a, int b) {
    ++tests_;
    return std::ranges::binary_search(variables_[a].neighbours, b);
  }

  template <class Visit>
  void for_each_missing_edge(const Scope& around, const Visit& visit) {
    for (auto a = around.begin(); a != around.end(); ++a) {
      for (auto b = around.begin(); b != a; ++b) {
        if (!are_neighbours(*a, *b)) visit(*a, *b);
      }
    }
  }

  /// Older entries stay in the queue, and are told by their fill.
  void set_fill(int v, int fill) {
    if (std::exchange(variables_[v].fill, fill) != fill && fill != too_wide)
      queue_.emplace(fill, variables_[v].lot, v);
  }

  void count_fill(int v) {
    double entries = 1;
    for (const int neighbour : variables_[v].neighbours) {
      if ((entries *= states_[neighbour]) > limits_.entries) return set_fill(v, too_wide);
    }
    int fill = 0;
    for_each_missing_edge(variables_[v].neighbours, [&](int /*a*/, int /*b*/) { ++fill; });
    set_fill(v, fill);
  }

  void add_edge(int a, int b) {
    if (variables_[a].neighbours.size() > variables_[b].neighbours.size()) std::swap(a, b);
    for (const int common : variables_[a].neighbours) {
      if (variables_[common].fill != too_wide && are_neighbours(b, common))
        set_fill(common, variables_[common].fill - 1);
    }
    for (const auto& [from, to] : {std::pair{a, b}, {b, a}}) {
      Scope& around = variables_[from].neighbours;
      around.insert(std::ranges::lower_bound(around, to), to);
    }
  }

  void eliminate(int v) {
    variables_[v].is_left = false;
    const Scope around = std::move(variables_[v].neighbours);
    for (const int neighbour : around) {
      Scope& theirs = variables_[neighbour].neighbours;
      theirs.erase(std::ranges::lower_bound(theirs, v));
      variables_[neighbour].fill = too_wide;
    }
    for_each_missing_edge(around, [&](int a, int b) { add_edge(a, b); });
    for (const int neighbour : around) count_fill(neighbour);
  }

  const std::vector<int>& states_;
  FillLimits limits_;
  std::vector<Variable> variables_;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue_;
  double tests_ = 0;
};

}  // namespace

std::optional<std::vector<int>> min_fill_order(const Network& network, FillLimits limits) {
  return MinFill(network, limits).run();
}

}  // namespace plait::ml::exact
