#include "inference/domains.hpp"

#include <plait/patterns/patterns.hpp>

#include <algorithm>
#include <array>
#include <deque>

namespace plait::ml::exact {
namespace {

/// Flags the state of an entry of the evidence, or gives its position if there is no such state.
struct FlagState {
  const int* evidence;
  const Index* starts;
  int* flags;
  Index variables;

  KOKKOS_FUNCTION Index operator()(Index i) const {
    const Index* const start = starts + i % variables;
    const Index flag = start[0] + 1 + evidence[i];
    if (flag < start[0] || flag >= start[1]) return i;
    if (flags[flag] == 0) Kokkos::atomic_exchange(flags + flag, 1);
    return simd::largest<Index>;
  }
};

}  // namespace

Domains::Domains(const Exec& exec, const FactorGraph& graph, const Array<const int, 2>& evidence,
                 Index first_row, const Communicator& ranks) {
  const int variables = graph.variable_count();
  for (int v = 0; v < variables; ++v) starts_.push_back(starts_.back() + graph.states(v) + 1);
  const auto starts = upload(exec, "plait::ml::state_starts", starts_);
  const auto flags = zeros<int>(exec, "plait::ml::state_flags", starts_.back());
  const Index wrong = patterns::map_reduce(
      "plait::ml::flag_states", exec, patterns::indices(size_of(evidence)),
      FlagState{evidence.data(), starts.data(), flags.data(), variables}, patterns::Min());
  if (wrong < size_of(evidence)) {
    const auto variable = static_cast<int>(wrong % variables);
    fail("row ", first_row + wrong / variables + 1, " of the evidence puts variable ", variable,
         " in state ", download(exec, Array<const int, 1>(evidence.data() + wrong, 1))[0],
         "; expected 0 to ", graph.states(variable) - 1);
  }
  flags_ = download(exec, flags);
  ranks.all_reduce(std::span(flags_), Reduction::max);
  for (int v = 0; v < variables; ++v) {
    if (!is_always_observed(v)) std::ranges::fill(possible(v), 1);
  }
}

std::vector<int> Domains::states(int variable) const {
  std::vector<int> states;
  const Index first = starts_[variable] + 1;
  for (int state = 0; first + state < starts_[variable + 1]; ++state) {
    if (flags_[first + state] != 0) states.push_back(state);
  }
  return states;
}

void Domains::prune_by(const FactorGraph& graph, int factor, std::vector<int>& narrowed) {
  constexpr int supported = 2;
  const std::span<const int> scope = graph.scope(factor);
  std::array<int, FactorGraph::most_scope> at{};
  for (const double value : graph.table(graph.table_of(factor))) {
    bool supports = value > 0;
    for (std::size_t i = 0; supports && i < scope.size(); ++i)
      supports = possible(scope[i])[at[i]] != 0;
    for (std::size_t i = 0; supports && i < scope.size(); ++i)
      possible(scope[i])[at[i]] = supported;
    for (Index i = std::ssize(scope) - 1; i >= 0 && ++at[i] == graph.states(scope[i]); --i)
      at[i] = 0;
  }
  for (const int variable : scope) {
    if (std::ranges::count(possible(variable), 1) > 0) narrowed.push_back(variable);
    for (int& flag : possible(variable)) flag /= supported;
  }
}

bool Domains::prune(const FactorGraph& graph) {
  std::vector<char> has_zeros(graph.table_count());
  for (int t = 0; t < graph.table_count(); ++t)
    has_zeros[t] = std::ranges::count(graph.table(t), 0.0) > 0 ? 1 : 0;
  std::vector<std::vector<int>> factors_of(graph.variable_count());
  std::vector<char> is_waiting(graph.factor_count());
  std::deque<int> waiting;
  const auto add = [&](int factor) {
    if (std::exchange(is_waiting[factor], 1) == 0) waiting.push_back(factor);
  };
  for (int f = 0; f < graph.factor_count(); ++f) {
    if (has_zeros[graph.table_of(f)] == 0) continue;
    for (const int variable : graph.scope(f)) factors_of[variable].push_back(f);
    add(f);
  }
  for (std::vector<int> narrowed; !waiting.empty(); narrowed.clear()) {
    prune_by(graph, waiting.front(), narrowed);
    for (const int variable : narrowed) {
      if (std::ranges::count(possible(variable), 1) == 0) return false;
      std::ranges::for_each(factors_of[variable], add);
    }
    is_waiting[waiting.front()] = 0;
    waiting.pop_front();
  }
  return true;
}

}  // namespace plait::ml::exact
