#include <plait/ml/inference.hpp>

#include <plait/core/agreement.hpp>
#include <plait/core/io/warning.hpp>
#include <plait/core/memory.hpp>
#include <plait/ml/belief_propagation.hpp>
#include <plait/patterns/patterns.hpp>

#include "inference/passes.hpp"
#include "inference/search.hpp"
#include "lbp/forest.hpp"
#include "row_sets.hpp"

namespace plait::ml {
namespace exact {
namespace {

/// Of the tables at an effort of 1.
constexpr double most_bytes = 7 * 0x1p30;
/// From so many rows on, lanes run across them.
constexpr Index least_grouped_rows = 4;

Index hash_of_graph(const FactorGraph& graph) {
  std::vector<Index> parts(graph.variable_count());
  for (int v = 0; v < graph.variable_count(); ++v) parts[v] = graph.states(v);
  for (int t = 0; t < graph.table_count(); ++t) parts.push_back(hash_of(graph.table(t)));
  for (int f = 0; f < graph.factor_count(); ++f)
    parts.insert(parts.end(), {hash_of(graph.scope(f)), graph.table_of(f)});
  return hash_of<Index>(parts);
}

Inference blank_result(const Exec& exec, const FactorGraph& graph, Index rows, bool max_product) {
  const int variables = graph.variable_count();
  int states = 0;
  for (int v = 0; v < variables; ++v) states = std::max(states, graph.states(v));
  require_memory("the marginals", (8.0 * states + 4) * variables * static_cast<double>(rows));
  Inference result{
      .marginals = zeros<double>(exec, "plait::ml::marginals", rows, variables, states),
      .states = allocate<int>(exec, "plait::ml::states", rows, variables)};
  (max_product ? result.log_scores : result.log_partitions) =
      allocate<double>(exec, "plait::ml::logarithms", rows);
  return result;
}

template <class View>
Array<typename View::value_type, 1> entries_of_row(const View& array, Index row) {
  const Index size = size_of(array) / extent(array, 0);
  return Array<typename View::value_type, 1>(array.data() + row * size, size);
}

void mark_impossible(const Exec& exec, const Inference& result, Index row) {
  fill(exec, entries_of_row(result.marginals, row), simd::not_a_number<double>);
  fill(exec, entries_of_row(result.states, row), -1);
  fill(exec, entries_of_row(logarithms_of(result), row), -simd::infinity<double>);
}

void propagate(const Exec& exec, const FactorGraph& graph, const Array<const int, 2>& evidence,
               bool max_product, Inference& result) {
  for (Index row = 0; row < extent(evidence, 0); ++row) {
    const auto own = entries_of_row(evidence, row);
    // Propagation would refuse just those rows in which pruning finds a contradiction.
    if (!Domains(exec, graph, reshape(own, 1, size_of(own)), 0, {}).prune(graph)) {
      mark_impossible(exec, result, row);
      continue;
    }
    FactorGraph observed = graph;
    const std::vector<int> seen = download(exec, own);
    for (int v = 0; v < graph.variable_count(); ++v) {
      if (seen[v] != unobserved) observed.observe(v, seen[v]);
    }
    BeliefPropagation<double> beliefs(exec, observed);
    result.converged &=
        beliefs.run(exec, {.max_product = max_product, .tolerance = 1e-6}).converged();
    result.exact &= beliefs.schedule() == Schedule::tree;
    const auto states = beliefs.predict(exec);
    plait::copy(exec, entries_of_row(result.marginals, row), beliefs.marginals(exec));
    plait::copy(exec, entries_of_row(result.states, row), states);
    fill(exec, entries_of_row(logarithms_of(result), row),
         max_product ? graph.log_score(download(exec, states)) : beliefs.log_partition(exec));
    exec.fence();
  }
}

/// False if no order is found. All ranks find the same.
bool eliminate(const Exec& exec, const FactorGraph& graph, const Domains& domains,
               const Array<const int, 2>& evidence, Index all_rows, const InferenceOptions& options,
               const Communicator& ranks, const Inference& result) {
  const double most_entries =
      std::min(most_bytes * options.effort, 0.8 * ranks.memory_per_rank()) / sizeof(double);
  const bool may_group = all_rows >= least_grouped_rows;
  const Network network = network_of(graph, domains);
  const auto tree =
      search_tree(network, {.product_cost = may_group || options.max_product ? 1.0 / 4 : 1.0 / 16,
                            .passes = std::max(1.0, static_cast<double>(all_rows) / 4),
                            .most_entries = most_entries,
                            .effort = options.effort});
  if (!tree) return false;
  if (extent(evidence, 0) == 0) return true;
  const bool groups =
      may_group && tree->stored_entries() * group_width(all_rows) <=
                       std::min<double>(most_entries / 2, work_sizes<>.workspace_entries);
  const auto run = [&](Arithmetic arithmetic) {
    const ProgramOptions how{.in_tiles = !groups, .arithmetic = arithmetic};
    return run_program(exec, graph, Program(graph, domains, network, *tree, how), evidence, how,
                       most_entries, result);
  };
  if (options.max_product) return run(Arithmetic::max_product);
  return run(Arithmetic::scaled) || run(Arithmetic::log_sum);
}

struct IsImpossible {
  KOKKOS_FUNCTION Index operator()(int first_state) const { return first_state < 0 ? 1 : 0; }
};

void tell_shortcomings(const Exec& exec, const Inference& result, Index all_rows,
                       const Communicator& ranks) {
  const Index impossible = ranks.reduced(
      patterns::map_reduce("plait::ml::count_impossible", exec,
                           Kokkos::subview(result.states, Kokkos::ALL, 0), IsImpossible()));
  require(impossible == 0 || all_rows > 1, "the model and the evidence allow no assignment");
  if (impossible > 0)
    io::warn(text(impossible, " of the ", all_rows, " rows of evidence have probability 0"));
  if (result.exact) return;
  io::warn(text("no elimination order fits the memory and ", spelled("effort"),
                ", so the answers are those of belief propagation",
                result.converged ? "" : ", which did not converge"));
}

/// Gives the position of a value that is no state.
struct StoreState {
  const double* values;
  int* states;

  KOKKOS_FUNCTION Index operator()(Index i) const {
    const double value = values[i];
    const bool fits = value >= unobserved && value < FactorGraph::most_states;
    states[i] = fits ? static_cast<int>(value) : unobserved;
    return value != value || value == states[i] ? simd::largest<Index> : i;
  }
};

}  // namespace
}  // namespace exact

Array<int, 2> evidence_of(const Exec& exec, const AnyView<const double, 2>& values) {
  const Array<const double, 2> packed = values.packed(exec);
  auto states = allocate<int>(exec, "plait::ml::evidence", values.extent(0), values.extent(1));
  const Index wrong =
      patterns::map_reduce("plait::ml::store_states", exec, patterns::indices(values.size()),
                           exact::StoreState{packed.data(), states.data()}, patterns::Min());
  if (wrong >= values.size()) return states;
  fail("the evidence puts variable ", wrong % values.extent(1), " in state ",
       download(exec, Array<const double, 1>(packed.data() + wrong, 1))[0],
       "; expected a whole number from 0, or NaN if it is unobserved");
}

Inference infer(const Exec& exec, const FactorGraph& graph, const AnyView<const int, 2>& evidence,
                const InferenceOptions& options, const Communicator& ranks) {
  return ranks.fail_together([&] {
    agreed_settings(ranks, options);
    require(ranks.size() == 1 || is_same(ranks, exact::hash_of_graph(graph)),
            "the ranks have different graphs; expected the same on all");
    require(graph.variable_count() > 0, "the graph has no variables; expected at least 1");
    const Index rows = evidence.extent(0);
    require_shape("the evidence", evidence.shape(), {rows, graph.variable_count()});
    const RowSplit split = split_of(rows, ranks);
    const Array<const int, 2> seen = evidence.packed(exec);
    exact::Domains domains(exec, graph, seen, split.first, ranks);
    Inference result = exact::blank_result(exec, graph, rows, options.max_product);
    if (split.total == 0) return result;
    // Two sweeps over a forest need no plan, which would take longer than they do.
    const bool sweeps = split.total == 1 && lbp::Forest::of(graph);
    if (!domains.prune(graph)) {
      for (Index row = 0; row < rows; ++row) exact::mark_impossible(exec, result, row);
    } else if (sweeps ||
               !exact::eliminate(exec, graph, domains, seen, split.total, options, ranks, result)) {
      exact::propagate(exec, graph, seen, options.max_product, result);
      result.exact = ranks.reduced(result.exact ? 0 : 1) == 0;
      result.converged = ranks.reduced(result.converged ? 0 : 1) == 0;
    }
    exact::tell_shortcomings(exec, result, split.total, ranks);
    return result;
  });
}

Inference infer(const Exec& exec, const FactorGraph& graph, const InferenceOptions& options) {
  const auto nothing = allocate<int>(exec, "plait::ml::evidence", 1, graph.variable_count());
  fill(exec, nothing, unobserved);
  return infer(exec, graph, nothing, options);
}

}  // namespace plait::ml
