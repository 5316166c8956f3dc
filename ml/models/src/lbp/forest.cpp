#include "lbp/forest.hpp"

#include <plait/core/error.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/simd.hpp>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cmath>
#include <limits>

namespace plait::ml::lbp {
namespace {

struct PlainNumbers {
  static constexpr double zero = 0;
  static constexpr double one = 1;

  static double of(double value) { return value; }
  static double value_of(double x) { return x; }
  static double log_of(double x) { return std::log(x); }
  static double plus(double a, double b) { return a + b; }
  static double times(double a, double b) { return a * b; }
  static double over(double a, double b) { return a / b; }
  static bool is_moderate(double x) { return x > 1e-30 && x < 1e30; }
};

struct Logarithms {
  static constexpr double zero = -std::numeric_limits<double>::infinity();
  static constexpr double one = 0;

  static double of(double value) { return std::log(value); }
  static double value_of(double x) { return std::exp(x); }
  static double log_of(double x) { return x; }
  static double plus(double a, double b) {
    return a == zero ? b : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
  }
  static double times(double a, double b) { return a + b; }
  static double over(double a, double b) { return a - b; }
  static bool is_moderate(double x) { return x == one; }
};

template <class N, bool Maximises>
class TwoSweeps {
 public:
  TwoSweeps(const FactorGraph& graph, std::span<const Forest::Link> links, int most_states)
      : graph_(graph), links_(links), width_(most_states) {}

  /// Returns a variable that has no possible state, or −1.
  int run(ForestBeliefs& result) {
    beliefs_.assign(graph_.variable_count() * width_, N::zero);
    messages_.assign(links_.size() * width_, N::zero);
    states_.assign(graph_.variable_count(), root);
    for (int v = 0; v < graph_.variable_count(); ++v)
      std::fill_n(belief(v), graph_.states(v), +N::one);
    take_unary_factors();
    for (std::size_t i = 0; i < links_.size() && impossible_ < 0; ++i)
      send_up(links_[i], &messages_[i * width_]);
    if (impossible_ >= 0) return impossible_;
    for (int v = 0; v < graph_.variable_count(); ++v) {
      if (states_[v] != root) continue;
      log_partition_ += N::log_of(normalise(v));
      states_[v] = best_state(v);
    }
    for (std::size_t i = links_.size(); i-- > 0;) send_down(links_[i], &messages_[i * width_]);
    for (int v = 0; v < graph_.variable_count(); ++v) finish(v);
    result = {std::move(beliefs_), std::move(states_), log_partition_};
    return -1;
  }

 private:
  static constexpr int root = -1;

  static double add(double a, double b) { return Maximises ? std::max(a, b) : N::plus(a, b); }
  double* belief(int variable) { return &beliefs_[variable * width_]; }
  int best_state(int v) {
    return static_cast<int>(std::max_element(belief(v), belief(v) + width_) - belief(v));
  }

  /// Returns the total.
  double normalise(int variable) {
    double* const own = belief(variable);
    double total = N::zero;
    for (int s = 0; s < graph_.states(variable); ++s) total = add(total, own[s]);
    for (int s = 0; s < graph_.states(variable); ++s) own[s] = N::over(own[s], total);
    return total;
  }

  template <class Factor>
  void absorb(int variable, const Factor& factor) {
    double* const own = belief(variable);
    double top = N::zero;
    for (int s = 0; s < graph_.states(variable); ++s)
      top = std::max(top, own[s] = N::times(own[s], factor(s)));
    if (top == N::zero) {
      impossible_ = impossible_ < 0 ? variable : impossible_;
    } else if (!N::is_moderate(top)) {
      log_partition_ += N::log_of(normalise(variable));
    }
  }

  void take_unary_factors() {
    for (int factor = 0; factor < graph_.factor_count(); ++factor) {
      const std::span<const int> scope = graph_.scope(factor);
      if (scope.size() > 1) continue;
      const std::span<const double> table = graph_.table(graph_.table_of(factor));
      if (scope.empty()) log_partition_ += std::log(table[0]);
      if (!scope.empty()) absorb(scope[0], [&](int s) { return N::of(table[s]); });
    }
  }

  /// A factor of two variables, whose table goes by lanes.
  struct Pair {
    const double* table;
    int rows, columns;
    int child;
    bool parent_first;
  };

  static bool goes_by_lanes(std::span<const int> scope) {
    return std::is_same_v<N, PlainNumbers> && scope.size() == 2;
  }

  Pair pair_of(Forest::Link link, std::span<const int> scope) const {
    const bool parent_first = scope[0] == link.parent;
    return {graph_.table(graph_.table_of(link.factor)).data(), graph_.states(scope[0]),
            graph_.states(scope[1]), scope[parent_first ? 1 : 0], parent_first};
  }

  /// Weighs the table by one variable's `given`, and sums that variable out.
  static void send(const Pair& pair, bool to_first, const double* given, double* out) {
    using L = simd::Lane<double>;
    const auto join = [](auto a, auto b) { return Maximises ? simd::max(a, b) : a + b; };
    // A masked store would hold up the loads that follow it.
    if (pair.columns < simd::width<L>) {
      const Index outer = to_first ? pair.columns : 1;
      const Index inner = to_first ? 1 : pair.columns;
      for (Index i = 0; i < (to_first ? pair.rows : pair.columns); ++i) {
        double sum = 0;
        for (Index k = 0; k < (to_first ? pair.columns : pair.rows); ++k)
          sum = join(sum, given[k] * pair.table[i * outer + k * inner]);
        out[i] = sum;
      }
      return;
    }
    if (!to_first) {
      return simd::for_each_slice<L>(pair.columns, [&](auto at) PLAIT_INLINE {
        L even{};
        L odd{};
        for (Index a = 0; a < pair.rows; ++a)
          even = join(std::exchange(odd, even), given[a] * at.load(pair.table + a * pair.columns));
        at.store(out, join(even, odd));
      });
    }
    for (Index a = 0; a < pair.rows; ++a) {
      L sum{};
      simd::for_each_slice<L>(pair.columns, [&](auto at) PLAIT_INLINE {
        sum = join(sum, at.load(given) * at.load(pair.table + a * pair.columns));
      });
      out[a] = simd::fold(sum, join);
    }
  }

  void send_down_pair(const Pair& pair, int chosen, const double* ratios) {
    double* const child = belief(pair.child);
    const int states = graph_.states(pair.child);
    if (Maximises) {
      const double* const line =
          pair.table + Index{chosen} * (pair.parent_first ? pair.columns : 1);
      const Index step = pair.parent_first ? 1 : pair.columns;
      double best = 0;
      int state = 0;
      for (int s = 0; s < states; ++s) {
        state = line[s * step] * child[s] > best ? s : state;
        best = std::max(best, line[s * step] * child[s]);
      }
      states_[pair.child] = state;
    }
    sums_.resize(width_);
    send(pair, !pair.parent_first, ratios, sums_.data());
    for (int s = 0; s < states; ++s) child[s] *= sums_[s];
  }

  /// visit(the parent's state, the states of the whole scope, the entry times the children's
  /// beliefs).
  template <class Visit>
  void for_entries(Forest::Link link, std::span<const int> scope, const Visit& visit) {
    const double* entry = graph_.table(graph_.table_of(link.factor)).data();
    std::array<int, FactorGraph::most_scope> states{};
    const auto place = std::ranges::find(scope, link.parent) - scope.begin();
    for (Index carry = 0; carry >= 0; ++entry) {
      double weight = N::of(*entry);
      for (Index p = 0; p < std::ssize(scope); ++p)
        weight = p == place ? weight : N::times(weight, belief(scope[p])[states[p]]);
      visit(states[place], std::span<const int>(states.data(), scope.size()), weight);
      for (carry = std::ssize(scope) - 1;
           carry >= 0 && ++states[carry] == graph_.states(scope[carry]);)
        states[carry--] = 0;
    }
  }

  void send_up(Forest::Link link, double* message) {
    const std::span<const int> scope = graph_.scope(link.factor);
    if (goes_by_lanes(scope)) {
      const Pair pair = pair_of(link, scope);
      send(pair, pair.parent_first, belief(pair.child), message);
    } else {
      for_entries(link, scope, [&](int state, auto /*states*/, double weight) {
        message[state] = add(message[state], weight);
      });
    }
    for (const int variable : scope)
      states_[variable] = variable == link.parent ? states_[variable] : 0;
    absorb(link.parent, [&](int s) { return message[s]; });
  }

  /// The parent's belief is whole, and the children's become so. Under max-product they also take
  /// the states that go best with the parent's.
  void send_down(Forest::Link link, double* message) {
    const std::span<const int> scope = graph_.scope(link.factor);
    const double* const parent = belief(link.parent);
    for (int s = 0; s < graph_.states(link.parent); ++s)
      message[s] = message[s] == N::zero ? N::zero : N::over(parent[s], message[s]);
    const int chosen = states_[link.parent];
    if (goes_by_lanes(scope)) return send_down_pair(pair_of(link, scope), chosen, message);
    sums_.assign(scope.size() * width_, N::zero);
    double best = N::zero;
    for_entries(link, scope, [&](int state, auto states, double weight) {
      const double share = N::times(weight, message[state]);
      for (std::size_t p = 0; p < states.size(); ++p) {
        double& sum = sums_[p * width_ + states[p]];
        if (scope[p] != link.parent) sum = add(sum, share);
      }
      if (!Maximises || state != chosen || !(weight > best)) return;
      best = weight;
      for (std::size_t p = 0; p < states.size(); ++p) states_[scope[p]] = states[p];
    });
    for (std::size_t p = 0; p < scope.size(); ++p) {
      if (scope[p] != link.parent) std::copy_n(&sums_[p * width_], width_, belief(scope[p]));
    }
  }

  void finish(int variable) {
    double* const own = belief(variable);
    if (!Maximises) states_[variable] = best_state(variable);
    double total = 0;
    for (Index s = 0; s < width_; ++s) total += own[s] = N::value_of(own[s]);
    const double inverse = 1 / total;
    for (Index s = 0; s < width_; ++s) own[s] *= inverse;
  }

  const FactorGraph& graph_;
  std::span<const Forest::Link> links_;
  Index width_;
  /// On the way up, of a variable's subtree alone.
  std::vector<double> beliefs_;
  std::vector<double> messages_;
  std::vector<double> sums_;
  std::vector<int> states_;
  double log_partition_ = 0;
  int impossible_ = -1;
};

/// Logarithms cost ten times as much, so they wait until plain numbers have left their range.
template <bool Maximises>
ForestBeliefs sweep_twice(const FactorGraph& graph, std::span<const Forest::Link> links,
                          int most_states) {
  ForestBeliefs result;
  std::feclearexcept(FE_UNDERFLOW | FE_OVERFLOW);
  int impossible = TwoSweeps<PlainNumbers, Maximises>(graph, links, most_states).run(result);
  if (std::fetestexcept(FE_UNDERFLOW | FE_OVERFLOW) != 0 || impossible >= 0)
    impossible = TwoSweeps<Logarithms, Maximises>(graph, links, most_states).run(result);
  require(impossible < 0,
          "the zeros of the factors and the evidence rule out every state of variable ",
          impossible);
  return result;
}

}  // namespace

// Leaves are peeled off, the highest first, so that each tree's root is its lowest variable. A node
// keeps the exclusive or of its neighbours, which is the neighbour once only one is left.
std::optional<Forest> Forest::of(const FactorGraph& graph) {
  struct Node {
    int degree = 0;
    int neighbours = 0;
  };
  std::vector<Node> variables(graph.variable_count());
  std::vector<Node> factors(graph.factor_count());
  Index joined = 0;
  std::size_t link_count = 0;
  for (int f = 0; f < graph.factor_count(); ++f) {
    const std::span<const int> scope = graph.scope(f);
    if (scope.size() < 2) continue;
    if ((joined += std::ssize(scope) - 1) >= graph.variable_count()) return {};
    ++link_count;
    for (const int v : scope) {
      variables[v] = {variables[v].degree + 1, variables[v].neighbours ^ f};
      factors[f] = {factors[f].degree + 1, factors[f].neighbours ^ v};
    }
  }
  Forest forest;
  forest.links_.reserve(link_count);
  for (int next = graph.variable_count() - 1; next >= 0; --next) {
    forest.most_states_ = std::max(forest.most_states_, graph.states(next));
    for (int leaf = next; leaf >= next && variables[leaf].degree == 1;) {
      const int f = std::exchange(variables[leaf], {}).neighbours;
      factors[f] = {factors[f].degree - 1, factors[f].neighbours ^ leaf};
      if (factors[f].degree > 1) break;
      leaf = factors[f].neighbours;
      forest.links_.push_back({f, leaf});
      variables[leaf] = {variables[leaf].degree - 1, variables[leaf].neighbours ^ f};
    }
  }
  if (forest.links_.size() < link_count) return {};
  forest.graph_ = graph;
  return forest;
}

ForestBeliefs Forest::sweep(bool max_product) const {
  require_host_memory("belief propagation", 24.0 * graph_.variable_count() * most_states_);
  return (max_product ? sweep_twice<true> : sweep_twice<false>)(graph_, links_, most_states_);
}

}  // namespace plait::ml::lbp
