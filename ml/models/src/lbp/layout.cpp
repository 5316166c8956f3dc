#include "lbp/layout.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/error.hpp>
#include <plait/core/machine.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/simd.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <tuple>

#include "lbp/sweeps.hpp"

namespace plait::ml::lbp {
namespace {

/// A table with fewer users is copied for each, so that their batches stay full.
constexpr int least_sharers = 16;

/// Unless one factor alone needs more, which is at most 10 MB. Kokkos grants a block 20 MB.
constexpr Index most_scratch_bytes = Index{8} << 20;

/// An odd number of cache lines, so that the rows of a large plane fall into different cache sets.
Index plane_stride(Index columns) { return columns < 64 ? columns : (columns + 15) / 32 * 32 + 16; }

/// Fewer of what is large, so that blocks take about equally long.
int batch_size_for(Index work_each) {
  return static_cast<int>(std::clamp<Index>(16384 / work_each / 16 * 16, 16, most_in_batch));
}

/// Two ranks list the variables that they share in the order of their numbers.
BoundaryLayout lay_out_boundary(const std::vector<VariablePlace>& places, const Sharing& sharing) {
  std::vector<int> shared;
  std::vector<Index> ends(sharing.ranks().size());
  for (int variable = 0; variable < std::ssize(places); ++variable) {
    if (sharing.is_shared(variable)) shared.push_back(variable);
    for (const Holder other : sharing.others(variable)) ends[other.rank] += places[variable].states;
  }
  std::ranges::stable_sort(shared, {}, [&](int variable) { return sharing.numbers()[variable]; });
  BoundaryLayout boundary;
  for (int rank = 0; rank < std::ssize(ends); ++rank) {
    if (ends[rank] > 0) boundary.neighbours.push_back({rank, ends[rank]});
  }
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), Index{0});
  for (const int variable : shared) {
    const VariablePlace& place = places[variable];
    SharedVariable entry{place.beliefs, place.states, 0, 0, std::ssize(boundary.slots)};
    for (const Holder other : sharing.others(variable)) {
      ++entry.other_ranks;
      entry.lower_ranks += other.rank < sharing.ranks().rank() ? 1 : 0;
      boundary.slots.push_back(ends[other.rank]);
      ends[other.rank] += place.states;
    }
    boundary.variables.push_back(entry);
  }
  return boundary;
}

template <class T>
class Planner {
 public:
  Planner(const FactorGraph& graph, const Sharing& sharing) : graph_(graph), sharing_(sharing) {}

  Layout<T> plan() {
    require(sharing_.rows().total() > 0, "the factor graph has no variables");
    count_uses();
    place_variables();
    scale_tables();
    add_priors();
    for (auto& [group, factors] : group_factors()) {
      add_factors(factors, group.table >= 0);
      if (!group.interior) layout_.boundary_factor_batches = std::ssize(layout_.factor_batches);
    }
    sharing_.sum_over_holders(degrees_);
    for (std::size_t v = 0; v < degrees_.size(); ++v) layout_.places[v].degree = degrees_[v];
    layout_.boundary = lay_out_boundary(layout_.places, sharing_);
    layout_.most_states = sharing_.ranks().reduced(layout_.most_states, Reduction::max);
    layout_.has_cycles = has_cycles(layout_, sharing_);
    return std::move(layout_);
  }

 private:
  /// The variables with one number of states.
  struct StateClass {
    Index variables = 0;
    Index slots = 0;
    Plane beliefs{};
    Plane messages{};
    int next_column = 0;
    int next_slot = 0;
  };

  /// Where a variable's next message is to be listed.
  struct LinkCursor {
    Index next;
    int step;
  };

  void count_uses() {
    degrees_.resize(graph_.variable_count());
    sharers_.resize(graph_.table_count());
    for (int factor = 0; factor < graph_.factor_count(); ++factor) {
      if (graph_.scope(factor).size() < 2) continue;
      ++sharers_[graph_.table_of(factor)];
      for (const int variable : graph_.scope(factor)) ++degrees_[variable];
    }
    for (int variable = 0; variable < graph_.variable_count(); ++variable) {
      StateClass& own = classes_[graph_.states(variable)];
      ++own.variables;
      own.slots += degrees_[variable];
    }
    Index belief_entries = 0;
    for (auto& [states, own] : classes_) {
      require(own.slots <= std::numeric_limits<int>::max(), "the factor graph has ", own.slots,
              " messages; expected fewer than 2^31");
      own.beliefs = {belief_entries, plane_stride(own.variables)};
      own.messages = {layout_.message_entries, plane_stride(own.slots)};
      belief_entries += states * own.beliefs.stride;
      layout_.message_entries += states * own.messages.stride;
      layout_.most_states = states;
    }
    double entries =
        3.0 * static_cast<double>(belief_entries) + static_cast<double>(layout_.message_entries);
    for (int table = 0; table < graph_.table_count(); ++table) {
      const int copies = sharers_[table] < least_sharers ? sharers_[table] : 1;
      entries += 4.0 * copies * static_cast<double>(graph_.table(table).size());
    }
    require_memory("belief propagation", entries * sizeof(T));
    layout_.priors.resize(belief_entries);
  }

  void place_variables() {
    std::vector<int> order(graph_.variable_count());
    std::iota(order.begin(), order.end(), 0);
    const auto kind = [&](int variable) {
      return std::tuple(!sharing_.is_shared(variable), graph_.states(variable), degrees_[variable]);
    };
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return kind(a) < kind(b); });
    layout_.places.resize(order.size());
    columns_.resize(order.size());
    cursors_.resize(order.size());
    for (auto first = order.begin(); first != order.end();) {
      const auto [interior, states, degree] = kind(*first);
      const int most = batch_size_for(Index{states} * (degree + 1));
      int count = 0;
      while (count < most && first + count != order.end() && kind(first[count]) == kind(*first))
        ++count;
      StateClass& own = classes_[states];
      const Index links = std::ssize(layout_.links);
      layout_.variable_batches.push_back(
          {count,
           states,
           degree,
           {own.beliefs.offset + own.next_column, own.beliefs.stride},
           own.messages,
           links});
      if (!interior) ++layout_.boundary_variable_batches;
      layout_.links.resize(links + Index{degree} * count);
      for (int i = 0; i < count; ++i, ++first) {
        layout_.places[*first] = {
            states, {own.beliefs.offset + own.next_column, own.beliefs.stride}, degree};
        columns_[*first] = own.next_column++;
        cursors_[*first] = {links + i, count};
      }
    }
  }

  void scale_tables() {
    for (int table = 0; table < graph_.table_count(); ++table) {
      const auto entries = graph_.table(table);
      log_tops_.push_back(std::log(*std::max_element(entries.begin(), entries.end())));
    }
    for (int factor = 0; factor < graph_.factor_count(); ++factor)
      layout_.log_scale += log_tops_[graph_.table_of(factor)];
  }

  /// Calls `use(entry, logarithm)`, with the table scaled to a largest entry of 1.
  template <class Use>
  void for_each_logarithm(int factor, const Use& use) const {
    const auto table = graph_.table(graph_.table_of(factor));
    const double top = log_tops_[graph_.table_of(factor)];
    for (Index e = 0; e < std::ssize(table); ++e) use(e, static_cast<T>(std::log(table[e]) - top));
  }

  void add_priors() {
    for (int factor = 0; factor < graph_.factor_count(); ++factor) {
      if (graph_.scope(factor).size() != 1) continue;
      const Plane place = layout_.places[graph_.scope(factor)[0]].beliefs;
      for_each_logarithm(factor, [&](Index state, T value) {
        layout_.priors[place.offset + state * place.stride] += value;
      });
    }
  }

  /// Factors that may be in one batch.
  struct Group {
    bool interior = true;
    /// If it is shared; else −1.
    int table = -1;
    std::vector<int> shape;

    bool operator<(const Group& other) const {
      return std::tie(interior, table, shape) < std::tie(other.interior, other.table, other.shape);
    }
  };

  std::map<Group, std::vector<int>> group_factors() const {
    std::map<Group, std::vector<int>> groups;
    Group key;
    for (int factor = 0; factor < graph_.factor_count(); ++factor) {
      if (graph_.scope(factor).size() < 2) continue;
      const int table = graph_.table_of(factor);
      key.table = sharers_[table] >= least_sharers ? table : -1;
      key.interior = std::ranges::none_of(
          graph_.scope(factor), [&](int variable) { return sharing_.is_shared(variable); });
      key.shape.clear();
      for (const int variable : graph_.scope(factor)) key.shape.push_back(graph_.states(variable));
      groups[key].push_back(factor);
    }
    return groups;
  }

  /// Puts factors that join variables equally far apart, such as a grid's rows, next to each other.
  void sort_into_runs(std::vector<int>& factors) const {
    std::vector<std::tuple<int, int, int>> keys;
    keys.reserve(factors.size());
    for (const int factor : factors) {
      const auto scope = graph_.scope(factor);
      keys.emplace_back(sharing_.numbers()[scope[1]] - sharing_.numbers()[scope[0]], scope[0],
                        factor);
    }
    std::sort(keys.begin(), keys.end());
    for (std::size_t i = 0; i < keys.size(); ++i) factors[i] = std::get<2>(keys[i]);
  }

  void add_factors(std::vector<int>& factors, bool shared) {
    sort_into_runs(factors);
    const auto scope = graph_.scope(factors[0]);
    const Index table_size = graph_.table_size(scope);
    Index scratch = 0;
    Index others = 0;
    int most_states = 0;
    for (const int variable : scope) {
      scratch += 2 * graph_.states(variable);
      most_states = std::max(most_states, graph_.states(variable));
      others = std::max(others, table_size / graph_.states(variable));
    }
    scratch += others + most_states;
    // One SIMD lane after another uses the same scratch; each thread of a team needs its own.
    constexpr int lane = team_form ? 1 : simd::width<simd::Lane<T>>;
    const Index fitting = std::max<Index>(1, most_scratch_bytes / (scratch * Index{sizeof(T)}));
    const bool scalar = lane == 1 || fitting < lane;
    const int most = static_cast<int>(
        std::min<Index>(batch_size_for(table_size), scalar ? fitting : most_in_batch));
    layout_.scratch_entries =
        std::max(layout_.scratch_entries,
                 scratch * (scalar ? std::min<Index>(most, std::ssize(factors)) : lane));

    const Index first_batch = std::ssize(layout_.factor_batches);
    const auto arity = static_cast<int>(scope.size());
    for (std::size_t first = 0; first < factors.size(); first += most) {
      const auto batch =
          std::span(factors).subspan(first, std::min<std::size_t>(most, factors.size() - first));
      const Index table = shared && first > 0 ? layout_.factor_batches.back().table
                                              : add_tables(shared ? batch.first(1) : batch);
      layout_.factor_batches.push_back({static_cast<int>(batch.size()), arity,
                                        std::ssize(layout_.ports), static_cast<int>(table_size),
                                        shared, table, scalar});
      layout_.ports.resize(layout_.ports.size() + arity);
    }
    for (int position = 0; position < arity; ++position) {
      const int* next = factors.data();
      for (Index b = first_batch; b < std::ssize(layout_.factor_batches); ++b) {
        const FactorBatch& batch = layout_.factor_batches[b];
        layout_.ports[batch.first_port + position] =
            connect(std::span(next, batch.count), position);
        next += batch.count;
      }
    }
  }

  Index add_tables(std::span<const int> factors) {
    const Index first = std::ssize(layout_.log_tables);
    const Index count = std::ssize(factors);
    layout_.log_tables.resize(first + count * graph_.table(graph_.table_of(factors[0])).size());
    for (Index i = 0; i < count; ++i) {
      for_each_logarithm(
          factors[i], [&](Index e, T value) { layout_.log_tables[first + e * count + i] = value; });
    }
    return first;
  }

  Port connect(std::span<const int> factors, int position) {
    const int states = graph_.states(graph_.scope(factors[0])[position]);
    StateClass& own = classes_[states];
    const Port port{states,
                    {own.messages.offset + own.next_slot, own.messages.stride},
                    own.beliefs,
                    std::ssize(layout_.links)};
    for (const int factor : factors) {
      const int variable = graph_.scope(factor)[position];
      layout_.links.push_back(columns_[variable]);
      layout_.links[cursors_[variable].next] = own.next_slot++;
      cursors_[variable].next += cursors_[variable].step;
    }
    return port;
  }

  const FactorGraph& graph_;
  const Sharing& sharing_;
  Layout<T> layout_;
  std::map<int, StateClass> classes_;
  std::vector<int> degrees_;
  std::vector<int> sharers_;
  std::vector<double> log_tops_;
  std::vector<int> columns_;
  std::vector<LinkCursor> cursors_;
};

}  // namespace

template <class T>
Layout<T> lay_out(const FactorGraph& graph, const Sharing& sharing) {
  return Planner<T>(graph, sharing).plan();
}

PLAIT_INSTANTIATE(lay_out);

}  // namespace plait::ml::lbp
