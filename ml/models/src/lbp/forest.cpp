#include "lbp/forest.hpp"

#include <plait/core/array.hpp>
#include <plait/core/error.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/simd.hpp>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <limits>

namespace plait::ml::lbp {
namespace {

struct PlainNumbers {
  static constexpr double zero = 0;
  static constexpr double one = 1;

  static auto of(auto value) { return value; }
  static auto value_of(auto x) { return x; }
  static double log_of(double x) { return std::log(x); }
  static auto plus(auto a, auto b) { return a + b; }
  static auto times(auto a, auto b) { return a * b; }
  static auto over(auto a, auto b) { return a / b; }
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

/// Beliefs and messages are rows of whole lanes, which end in zeros: a masked store would hold up
/// the loads that follow it. A lane that is narrower than the widest holds all states.
template <class N, bool Maximises, class L>
class TwoSweeps {
 public:
  explicit TwoSweeps(const Forest& forest)
      : graph_(forest.graph()),
        links_(forest.links()),
        most_states_(forest.most_states()),
        rows_(allocate_rows()),
        states_(graph_.variable_count(), root) {}

  /// Returns a variable that has no possible state, or −1.
  [[gnu::flatten]] int run(ForestBeliefs& result) {
    for (int v = 0; v < graph_.variable_count(); ++v) {
      for_slices(graph_.states(v), [&](At at) {
        store(at, belief(v), at.inside_or(simd::broadcast<L>(N::one), N::zero));
      });
    }
    take_unary_factors();
    for (std::size_t i = 0; i < links_.size() && impossible_ < 0; ++i)
      send_up(links_[i], message_of(i));
    if (impossible_ >= 0) return impossible_;
    for (int v = 0; v < graph_.variable_count(); ++v) {
      if (states_[v] != root) continue;
      log_partition_ += N::log_of(normalise(v));
      states_[v] = best_state(v);
    }
    for (std::size_t i = links_.size(); i-- > 0;) send_down(links_[i], message_of(i));
    result.marginals.resize(Index{graph_.variable_count()} * most_states_);
    for (int v = 0; v < graph_.variable_count(); ++v)
      finish(v, &result.marginals[Index{v} * most_states_]);
    result.states = std::move(states_);
    result.log_partition = log_partition_;
    return -1;
  }

 private:
  using At = simd::Slice<L>;
  static constexpr int root = -1;
  static constexpr int lane = simd::width<L>;
  static constexpr bool is_narrow = lane > 1 && lane < simd::width<simd::Lane<double>>;

  static void for_slices(int states, const auto& body) {
    is_narrow ? body(At{0, states}) : simd::for_each_slice<L>(states, body);
  }
  static L load(At at, const double* row) { return simd::load<L>(row + at.first); }
  static void store(At at, double* row, L values) { simd::store(row + at.first, values); }
  static constexpr auto add = [](auto a, auto b) {
    return Maximises ? simd::max(a, b) : N::plus(a, b);
  };

  Index width() const { return is_narrow ? lane : round_up(most_states_, lane); }
  HostArray<double, 1> allocate_rows() const {
    require_host_memory("belief propagation", 24.0 * graph_.variable_count() * width());
    return allocate<double>(Kokkos::DefaultHostExecutionSpace(), "plait::ml::lbp_forest",
                            (graph_.variable_count() + std::ssize(links_)) * width());
  }
  double* belief(int variable) { return rows_.data() + variable * width(); }
  double* message_of(std::size_t link) { return belief(graph_.variable_count()) + link * width(); }
  int best_state(int v) {
    return static_cast<int>(std::max_element(belief(v), belief(v) + graph_.states(v)) - belief(v));
  }

  /// Returns the total.
  double normalise(int variable) {
    double* const own = belief(variable);
    double total = N::zero;
    for (int s = 0; s < graph_.states(variable); ++s) total = add(total, own[s]);
    for (int s = 0; s < graph_.states(variable); ++s) own[s] = N::over(own[s], total);
    return total;
  }

  void absorb(int variable, const auto& factor) {
    double* const own = belief(variable);
    L tops = simd::broadcast<L>(N::zero);
    for_slices(graph_.states(variable), [&](At at) {
      const L product = N::times(load(at, own), factor(at));
      store(at, own, product);
      tops = simd::max(tops, product);
    });
    if (const double top = simd::max_of(tops); top == N::zero) {
      impossible_ = impossible_ < 0 ? variable : impossible_;
    } else if (!N::is_moderate(top)) {
      log_partition_ += N::log_of(normalise(variable));
    }
  }

  void take_unary_factors() {
    for (int factor = 0; factor < graph_.factor_count(); ++factor) {
      const std::span<const int> scope = graph_.scope(factor);
      if (scope.size() > 1) continue;
      const double* const table = graph_.table(graph_.table_of(factor)).data();
      if (scope.empty()) log_partition_ += std::log(table[0]);
      if (!scope.empty()) absorb(scope[0], [&](At at) { return N::of(at.load(table)); });
    }
  }

  /// A factor of two variables, whose table goes by lanes.
  struct Pair {
    const double* table;
    int rows, columns;
    int child;
    bool parent_first;

    const double* row(Index a) const { return table + a * columns; }
  };

  static bool goes_by_lanes(std::span<const int> scope) {
    return std::is_same_v<N, PlainNumbers> && scope.size() == 2;
  }

  Pair pair_of(Forest::Link link, std::span<const int> scope) const {
    const bool parent_first = scope[0] == link.parent;
    return {graph_.table(graph_.table_of(link.factor)).data(), graph_.states(scope[0]),
            graph_.states(scope[1]), scope[parent_first ? 1 : 0], parent_first};
  }

  /// Weighs the table by one variable's `given`, sums that variable out, and calls
  /// `take(at, sums)` along the other.
  static void send(const Pair& pair, bool to_first, const double* given, const auto& take) {
    if (!to_first) {
      return for_slices(pair.columns, [&](At at) {
        L even{};
        L odd{};
        for (int a = 0; a < pair.rows; ++a)
          even = add(std::exchange(odd, even), given[a] * at.load(pair.row(a)));
        take(at, add(even, odd));
      });
    }
    for_slices(pair.rows, [&](At rows) {
      take(rows, simd::generate<L>([&](int i) {
             if (i >= rows.count) return 0.0;
             L sum{};
             for_slices(pair.columns, [&](At at) {
               sum = add(sum, load(at, given) * at.load(pair.row(rows.first + i)));
             });
             return simd::fold(sum, add);
           }));
    });
  }

  void send_down_pair(const Pair& pair, int chosen, const double* ratios) {
    double* const child = belief(pair.child);
    if (Maximises) {
      const double* const line = pair.parent_first ? pair.row(chosen) : pair.table + chosen;
      const Index step = pair.parent_first ? 1 : pair.columns;
      double best = 0;
      int state = 0;
      for (int s = 0; s < graph_.states(pair.child); ++s) {
        state = line[s * step] * child[s] > best ? s : state;
        best = std::max(best, line[s * step] * child[s]);
      }
      states_[pair.child] = state;
    }
    send(pair, !pair.parent_first, ratios,
         [&](At at, L sums) { store(at, child, load(at, child) * sums); });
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
      send(pair, pair.parent_first, belief(pair.child),
           [&](At at, L sums) { store(at, message, sums); });
    } else {
      std::fill_n(message, width(), +N::zero);
      for_entries(link, scope, [&](int state, auto /*states*/, double weight) {
        message[state] = add(message[state], weight);
      });
    }
    for (const int variable : scope)
      states_[variable] = variable == link.parent ? states_[variable] : 0;
    absorb(link.parent, [&](At at) { return load(at, message); });
  }

  /// The parent's belief is whole, and the children's become so. Under max-product they also take
  /// the states that go best with the parent's.
  void send_down(Forest::Link link, double* message) {
    const std::span<const int> scope = graph_.scope(link.factor);
    const double* const parent = belief(link.parent);
    for_slices(graph_.states(link.parent), [&](At at) {
      const L sent = load(at, message);
      store(at, message, sent == N::zero ? sent : N::over(load(at, parent), sent));
    });
    const int chosen = states_[link.parent];
    if (goes_by_lanes(scope)) return send_down_pair(pair_of(link, scope), chosen, message);
    sums_.assign(scope.size() * width(), N::zero);
    double best = N::zero;
    for_entries(link, scope, [&](int state, auto states, double weight) {
      const double share = N::times(weight, message[state]);
      for (std::size_t p = 0; p < states.size(); ++p) {
        double& sum = sums_[p * width() + states[p]];
        if (scope[p] != link.parent) sum = add(sum, share);
      }
      if (!Maximises || state != chosen || !(weight > best)) return;
      best = weight;
      for (std::size_t p = 0; p < states.size(); ++p) states_[scope[p]] = states[p];
    });
    for (std::size_t p = 0; p < scope.size(); ++p) {
      if (scope[p] != link.parent) std::copy_n(&sums_[p * width()], width(), belief(scope[p]));
    }
  }

  void finish(int variable, double* marginal) {
    double* const own = belief(variable);
    if (!Maximises) states_[variable] = best_state(variable);
    L totals{};
    for_slices(graph_.states(variable), [&](At at) {
      store(at, own, N::value_of(load(at, own)));
      totals += load(at, own);
    });
    const double inverse = 1 / simd::sum_of(totals);
    for_slices(graph_.states(variable),
               [&](At at) { at.store(marginal, load(at, own) * inverse); });
  }

  const FactorGraph& graph_;
  std::span<const Forest::Link> links_;
  int most_states_;
  /// The beliefs, which on the way up are of a variable's subtree alone; then the messages.
  HostArray<double, 1> rows_;
  std::vector<double> sums_;
  std::vector<int> states_;
  double log_partition_ = 0;
  int impossible_ = -1;
};

template <bool Maximises, class L = simd::Lane<double>>
int sweep_plainly(const Forest& forest, ForestBeliefs& result) {
  if constexpr (simd::width < L >> 2) {
    if (2 * forest.most_states() <= simd::width<L>)
      return sweep_plainly<Maximises, simd::Half<L>>(forest, result);
  }
  return TwoSweeps<PlainNumbers, Maximises, L>(forest).run(result);
}

/// Logarithms cost ten times as much, so they wait until plain numbers have left their range.
template <bool Maximises>
ForestBeliefs sweep_twice(const Forest& forest) {
  ForestBeliefs result;
  std::feclearexcept(FE_UNDERFLOW | FE_OVERFLOW);
  int impossible = sweep_plainly<Maximises>(forest, result);
  if (std::fetestexcept(FE_UNDERFLOW | FE_OVERFLOW) != 0 || impossible >= 0)
    impossible = TwoSweeps<Logarithms, Maximises, double>(forest).run(result);
  require(impossible < 0,
          "the zeros of the factors and the evidence rule out every state of variable ",
          impossible);
  return result;
}

/// Their count, and in the upper half of the word the sum of their numbers, which names the last.
class Neighbours {
 public:
  void add(int node) { word_ += term(node); }
  /// Returns how many are left.
  int remove(int node) {
    word_ -= term(node);
    return count();
  }
  int count() const { return static_cast<int>(word_); }
  int last() const { return static_cast<int>(word_ >> 32U); }

 private:
  static std::uint64_t term(int node) { return (static_cast<std::uint64_t>(node) << 32U) + 1; }

  std::uint64_t word_ = 0;
};

}  // namespace

// Leaves are peeled off in the order in which they arise, so that successive messages seldom wait
// for each other.
std::optional<Forest> Forest::of(const FactorGraph& graph) {
  std::vector<Neighbours> variables(graph.variable_count());
  std::vector<Neighbours> factors(graph.factor_count());
  Index joined = 0;
  std::size_t link_count = 0;
  for (int f = 0; f < graph.factor_count(); ++f) {
    const std::span<const int> scope = graph.scope(f);
    if (scope.size() < 2) continue;
    if ((joined += std::ssize(scope) - 1) >= graph.variable_count()) return {};
    ++link_count;
    for (const int v : scope) {
      variables[v].add(f);
      factors[f].add(v);
    }
  }
  Forest forest;
  forest.links_.reserve(link_count);
  std::vector<int> leaves;
  leaves.reserve(variables.size());
  for (int v = graph.variable_count() - 1; v >= 0; --v) {
    if (graph.states(v) > forest.most_states_) forest.most_states_ = graph.states(v);
    if (variables[v].count() == 1) leaves.push_back(v);
  }
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    const int leaf = leaves[i];
    if (variables[leaf].count() == 0) continue;
    const int f = variables[leaf].last();
    if (factors[f].remove(leaf) > 1) continue;
    const int parent = factors[f].last();
    forest.links_.push_back({f, parent});
    if (variables[parent].remove(f) == 1) leaves.push_back(parent);
  }
  if (forest.links_.size() < link_count) return {};
  forest.graph_ = graph;
  return forest;
}

ForestBeliefs Forest::sweep(bool max_product) const {
  return max_product ? sweep_twice<true>(*this) : sweep_twice<false>(*this);
}

}  // namespace plait::ml::lbp
