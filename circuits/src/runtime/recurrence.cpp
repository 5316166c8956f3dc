#include "runtime/recurrence.hpp"

#include <plait/circuits/properties.hpp>
#include <plait/core/block.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>

namespace plait::circuits::detail {
namespace {

constexpr const char* chain_label = "plait::circuits::chain";

const Parameter& transition_of(const Circuit& chain) { return chain.specimen()[1].parameters[0]; }
const Parameter& top_of(const Circuit& chain) {
  return chain.specimen().layers().back().parameters[0];
}
int padded_states(const Circuit& chain) {
  return round_up(transition_of(chain)->rows, simd::width<simd::Lane<double>>);
}

Circuit one_input_of(const Circuit& chain) {
  Circuit circuit(1);
  circuit.add_output(circuit.add(chain.specimen()[2]));
  return circuit;
}

ProgramOptions for_positions(const Circuit& chain, const ProgramOptions& options) {
  // A backward pass repeats the forward one unless all positions fit.
  const Index entries =
      work_sizes<>.buffer_entries / (options.retention == Retention::nothing ? 32 : 1);
  const Index most =
      std::max<Index>(1024, std::min<Index>(entries, 1 << 18) / transition_of(chain)->rows);
  return {.batch = static_cast<int>(std::min(most, Index{options.batch} * chain.variables())),
          .retention = options.retention};
}

template <class T>
struct GatherSequences {
  const T* table;
  const Index* list;
  int steps;
  T* target;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const T* const source = table + list[block.index()] * steps;
    block.template for_each_slice<T>(
        steps, [&](auto at) { at.store(target + block.index() * steps, at.load(source)); });
  }
};

}  // namespace

template <class T>
bool may_recur(const Exec& exec, const Circuit& chain, const ParameterStore<T>& store) {
  // Beyond that the weights leave the cache, and one thread would fetch them at every step.
  constexpr int most_states = 256;
  if (store.state().division.is_split() || store.state().layout.packed_size > 0 ||
      transition_of(chain)->rows > most_states || why_not_monotonic(chain.specimen()))
    return false;
  const auto is_in_range = [&](const Parameter& weights) {
    return weights->operation == Operation::tensor &&
           std::ranges::all_of(store.values(exec, weights),
                               [](double w) { return w > 1e-90 && w < 1e9; });
  };
  return is_in_range(transition_of(chain)) && is_in_range(top_of(chain));
}

int recurrent_batch(const Circuit& chain, int wanted) {
  return static_cast<int>(
      std::clamp<Index>((Index{1} << 23) / chain.variables() / padded_states(chain), 1, wanted));
}

template <class T>
Recurrence<T>::Recurrence(const Exec& exec, const Circuit& chain, const ParameterStore<T>& store,
                          const ProgramOptions& options)
    : chain_(chain), inputs_(exec, one_input_of(chain), store, for_positions(chain, options)) {
  const StoreState<T>& state = store.state();
  const auto in = [&](const Array<T, 1>& array, const Parameter& tensor) {
    return array.size() == 0 ? nullptr : state.part(array, state.layout.index_of(tensor)).data();
  };
  const int states = transition_of(chain)->rows;
  const int padded = padded_states(chain);
  const int outputs = chain.output_units();
  const Index positions = Index{options.batch} * chain.variables();
  const Index roots = Index{options.batch} * outputs;
  require_memory("a chain's workspace", 8.0 * static_cast<double>(positions) * (3 * padded + 3));
  logs_ = allocate<T>(exec, chain_label, positions * states + roots);
  weights_ = zeros<double>(exec, chain_label, 2 * states * padded);
  workspace_ = allocate<double>(exec, chain_label, positions * (padded + states + 2) + roots);
  double* const scaled = workspace_.data() + positions * padded;
  double* const largest = scaled + positions * states;
  sweep_ = ChainSweep<T>{.sequences = 0,
                         .steps = chain.variables(),
                         .states = states,
                         .outputs = outputs,
                         .padded = padded,
                         .transition = in(state.values, transition_of(chain)),
                         .top = in(state.values, top_of(chain)),
                         .transition_gradient = in(state.gradient, transition_of(chain)),
                         .top_gradient = in(state.gradient, top_of(chain)),
                         .weights = weights_.data(),
                         .inputs = logs_.data(),
                         .scaled = scaled,
                         .futures = workspace_.data(),
                         .largest = largest,
                         .totals = largest + positions,
                         .roots = largest + 2 * positions,
                         .results = logs_.data() + positions * states,
                         .keeps_futures = options.retention != Retention::nothing};
}

template <class T>
BatchRows<T> Recurrence<T>::positions_from(Index first) const {
  return {.table = values_,
          .first = first,
          .count = static_cast<int>(std::min<Index>(inputs_.batch(), sweep_.positions() - first))};
}

template <class T>
void Recurrence<T>::forward(const Exec& exec, const BatchRows<T>& rows) {
  sweep_.sequences = rows.count;
  if (rows.count == 0) return;
  values_ = rows.table == nullptr ? nullptr : rows.table + rows.first * sweep_.steps;
  if (rows.list != nullptr) {
    if (size_of(gathered_) < sweep_.positions())
      gathered_ = allocate<T>(exec, chain_label, sweep_.positions());
    for_each_block(
        chain_label, exec, {.blocks = rows.count},
        GatherSequences<T>{rows.table, rows.list + rows.first, sweep_.steps, gathered_.data()});
    values_ = gathered_.data();
  }
  for (Index first = 0; first < sweep_.positions(); first += inputs_.batch()) {
    inputs_.forward(exec, positions_from(first));
    inputs_.read_outputs(exec, sweep_.inputs + first * sweep_.states, nullptr,
                         ResultForm::log_magnitude);
  }
  sweep_forward(exec, sweep_);
}

template <class T>
void Recurrence<T>::backward(const Exec& exec, const T* weights) {
  if (sweep_.sequences == 0) return;
  sweep_backward(exec, sweep_, weights);
  for (Index first = 0; first < sweep_.positions(); first += inputs_.batch()) {
    if (sweep_.positions() > inputs_.batch()) inputs_.forward(exec, positions_from(first));
    inputs_.backward(exec, sweep_.inputs + first * sweep_.states);
  }
  inputs_.finish_gradient(exec);
}

PLAIT_INSTANTIATE(may_recur);
PLAIT_INSTANTIATE_CLASS(Recurrence);

}  // namespace plait::circuits::detail
