#include <plait/ml/belief_propagation.hpp>

#include <plait/core/memory.hpp>
#include <plait/ml/graph.hpp>

#include <algorithm>
#include <array>

#include "lbp/decoding.hpp"
#include "lbp/rounds.hpp"

namespace plait::ml {
namespace lbp {
namespace {

/// Around a cycle the same evidence is counted again and again, so logarithms can grow until they
/// overflow and pass for zeros. They stop here, far below any odds that show in a marginal.
constexpr double floor_on_cycles = -1e4;

/// Such logarithms may also keep falling after all marginals have come to rest. So every so many
/// rounds the marginals are compared with those of the round before, and of the last comparison.
constexpr Index rounds_per_comparison = 16;

template <class T>
struct Exponential {
  KOKKOS_FUNCTION T operator()(T value) const { return simd::exp(value); }
};

template <class T>
struct WriteMarginal {
  const T* beliefs;
  const VariablePlace* places;
  StoreRows<T> marginals;

  KOKKOS_FUNCTION void operator()(Index variable) const {
    const VariablePlace place = places[variable];
    T* const row = marginals.data + variable * marginals.stride;
    double total = 0;
    for (int s = 0; s < place.states; ++s) {
      total += row[s] = simd::exp(beliefs[place.beliefs.offset + s * place.beliefs.stride]);
    }
    for (int s = 0; s < marginals.stride; ++s)
      row[s] = s < place.states ? static_cast<T>(row[s] / total) : T{0};
  }
};

/// Replaces a variable's remembered marginal, and returns how far it has moved.
template <class T>
struct RenewMarginal {
  const T* beliefs;
  T* remembered;

  KOKKOS_FUNCTION T operator()(const VariablePlace& place) const {
    const auto at = [&](int s) { return place.beliefs.offset + s * place.beliefs.stride; };
    T total = 0;
    for (int s = 0; s < place.states; ++s) total += simd::exp(beliefs[at(s)]);
    T moved = 0;
    for (int s = 0; s < place.states; ++s) {
      const T marginal = simd::exp(beliefs[at(s)]) / total;
      moved = simd::max(moved, simd::abs(marginal - remembered[at(s)]));
      remembered[at(s)] = marginal;
    }
    return moved;
  }
};

/// −1 if no state is possible.
template <class T>
struct BestState {
  const T* beliefs;

  KOKKOS_FUNCTION int operator()(const VariablePlace& place) const {
    Largest<T> best;
    for (int s = 0; s < place.states; ++s)
      best.consider({beliefs[place.beliefs.offset + s * place.beliefs.stride], s});
    return best.column;
  }
};

}  // namespace
}  // namespace lbp

template <class T>
struct BeliefPropagation<T>::State {
  State(const Exec& exec, const lbp::Layout<T>& layout)
      : factor_batches(upload(exec, "plait::ml::lbp_factor_batches", layout.factor_batches)),
        ports(upload(exec, "plait::ml::lbp_ports", layout.ports)),
        variable_batches(upload(exec, "plait::ml::lbp_variable_batches", layout.variable_batches)),
        links(upload(exec, "plait::ml::lbp_links", layout.links)),
        places(upload(exec, "plait::ml::lbp_places", layout.places)),
        log_tables(upload(exec, "plait::ml::lbp_log_tables", layout.log_tables)),
        tables(patterns::evaluate("plait::ml::lbp_tables", exec,
                                  patterns::map(log_tables, lbp::Exponential<T>{}))),
        priors(upload(exec, "plait::ml::lbp_priors", layout.priors)),
        beliefs(allocate<T>(exec, "plait::ml::lbp_beliefs", priors.size())),
        messages(allocate<T>(exec, "plait::ml::lbp_messages", layout.message_entries)),
        changes(zeros<T>(exec, "plait::ml::lbp_changes",
                         variable_batches.size() + factor_batches.size())),
        remembered(
            zeros<T>(exec, "plait::ml::lbp_remembered", layout.has_cycles ? priors.size() : 0)),
        most_states(layout.most_states),
        scratch_entries(layout.scratch_entries),
        has_cycles(layout.has_cycles) {}

  lbp::Arrays<T> arrays() const {
    return {factor_batches.data(), ports.data(),      variable_batches.data(),
            links.data(),          log_tables.data(), tables.data(),
            priors.data(),         beliefs.data(),    messages.data()};
  }

  void update_messages(const Exec& exec, const BeliefOptions& options) const {
    const lbp::MessageRule<T> rule{options.max_product, static_cast<T>(options.damping),
                                   has_cycles ? T{lbp::floor_on_cycles} : -simd::largest<T>};
    for_each_block(
        "plait::ml::lbp_messages", exec,
        {.blocks = size_of(factor_batches),
         .scratch_bytes = static_cast<Index>(sizeof(lbp::Changes<T>) + scratch_entries * sizeof(T)),
         .flush_subnormals = true},
        lbp::UpdateMessages<T>{arrays(), rule, changes.data() + variable_batches.size()});
  }

  /// Returns the largest change of the round.
  T update_beliefs(const Exec& exec) const {
    for_each_block("plait::ml::lbp_beliefs", exec,
                   {.blocks = size_of(variable_batches), .scratch_bytes = sizeof(lbp::Changes<T>)},
                   lbp::UpdateBeliefs<T>{arrays(), changes.data()});
    const T change =
        patterns::reduce("plait::ml::lbp_change", exec, changes, patterns::Max{}, workspace);
    if (change <= simd::largest<T>) return change;
    const auto states = download(exec, best_states(exec));
    fail("the zeros of the factors and the evidence rule out every state of variable ",
         std::find(states.begin(), states.end(), -1) - states.begin());
  }

  T renew_marginals(const Exec& exec) const {
    return patterns::map_reduce("plait::ml::lbp_movement", exec, places,
                                lbp::RenewMarginal<T>{beliefs.data(), remembered.data()},
                                patterns::Max{}, workspace);
  }

  Array<int, 1> joint_states(const Exec& exec) const {
    const lbp::Layout<T> layout{.factor_batches = download(exec, factor_batches),
                                .ports = download(exec, ports),
                                .links = download(exec, links),
                                .places = download(exec, places),
                                .log_tables = download(exec, log_tables),
                                .priors = download(exec, priors)};
    return upload(exec, "plait::ml::lbp_states",
                  lbp::decode_jointly(layout, download(exec, beliefs), download(exec, messages)));
  }

  Array<int, 1> best_states(const Exec& exec) const {
    return patterns::evaluate("plait::ml::lbp_states", exec,
                              patterns::map(places, lbp::BestState<T>{beliefs.data()}));
  }

  Array<lbp::FactorBatch, 1> factor_batches;
  Array<lbp::Port, 1> ports;
  Array<lbp::VariableBatch, 1> variable_batches;
  Array<int, 1> links;
  Array<lbp::VariablePlace, 1> places;
  Array<T, 1> log_tables;
  Array<T, 1> tables;
  Array<T, 1> priors;
  Array<T, 1> beliefs;
  Array<T, 1> messages;
  Array<T, 1> changes;
  /// Marginals of an earlier round, laid out as the beliefs.
  Array<T, 1> remembered;
  Index most_states;
  Index scratch_entries;
  bool has_cycles;
  /// Whether the messages are those of max-product.
  bool maximises = false;
  patterns::Workspace workspace;
};

template <class T>
BeliefPropagation<T>::BeliefPropagation(const Exec& exec, const FactorGraph& graph)
    : state_(std::make_shared<State>(exec, lbp::lay_out<T>(graph))) {
  reset(exec);
}

template <class T>
void BeliefPropagation<T>::reset(const Exec& exec) {
  fill(exec, state_->messages, T{0});
  state_->maximises = false;
  state_->update_beliefs(exec);
}

template <class T>
Convergence BeliefPropagation<T>::run(const Exec& exec, const BeliefOptions& options) {
  const ProfileRegion region("plait::ml::lbp");
  require(options.damping >= 0 && options.damping < 1, "damping is ", options.damping,
          "; expected at least 0 and below 1");
  const double tolerance = options.tolerance.value_or(sizeof(T) == 4 ? 1e-5 : 1e-10);
  state_->maximises = options.max_product;
  fill(exec, state_->remembered, T{0});
  Index round = 0;
  T drift = 0;
  return until_converged({.tolerance = tolerance, .max_iterations = options.max_iterations}, [&] {
    state_->update_messages(exec, options);
    const T change = state_->update_beliefs(exec);
    if (!state_->has_cycles || tolerance == 0) return change;
    const Index phase = ++round % lbp::rounds_per_comparison;
    if (phase == lbp::rounds_per_comparison - 1) drift = state_->renew_marginals(exec);
    if (phase != 0) return change;
    const T moved = std::max(drift, state_->renew_marginals(exec));
    return moved <= tolerance ? std::min(moved, change) : change;
  });
}

template <class T>
Array<T, 2> BeliefPropagation<T>::marginals(const Exec& exec) const {
  const Index variables = size_of(state_->places);
  require_memory("the marginals", static_cast<double>(variables * state_->most_states) * sizeof(T));
  auto table = allocate<T>(exec, "plait::ml::lbp_marginals", variables, state_->most_states);
  patterns::for_each(
      "plait::ml::lbp_marginals", exec, variables,
      lbp::WriteMarginal<T>{
          state_->beliefs.data(), state_->places.data(), {table.data(), state_->most_states}});
  return table;
}

template <class T>
Array<int, 1> BeliefPropagation<T>::predict(const Exec& exec) const {
  return state_->maximises ? state_->joint_states(exec) : state_->best_states(exec);
}

template class BeliefPropagation<float>;
template class BeliefPropagation<double>;

FactorGraph pairwise_model(const Graph& graph, int states, std::span<const double> unary,
                           std::span<const double> table) {
  require_shape("the unary potentials", {std::ssize(unary)}, {graph.vertex_count() * states});
  FactorGraph model;
  for (Index vertex = 0; vertex < graph.vertex_count(); ++vertex) {
    const std::array scope{model.add_variable(states)};
    model.add_factor(scope, unary.subspan(vertex * states, states));
  }
  const int shared = model.add_table(table);
  for (const Graph::Edge& edge : download(graph.exec(), graph.edges())) {
    model.add_factor(std::array{static_cast<int>(edge.from), static_cast<int>(edge.to)}, shared);
  }
  return model;
}

}  // namespace plait::ml
