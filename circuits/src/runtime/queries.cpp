#include <plait/circuits/properties.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/progress.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/patterns/patterns.hpp>

#include <algorithm>
#include <cmath>
#include <set>

#include "kernels/outputs.hpp"
#include "runtime/recurrence.hpp"
#include "runtime/sampler_in_turn.hpp"

namespace plait::circuits {
namespace {

/// Subtracts an array that repeats along the target.
template <class T>
struct SubtractRepeated {
  T* target;
  const T* amounts;
  Index period;
  KOKKOS_FUNCTION void operator()(Index i) const { target[i] -= amounts[i % period]; }
};

template <class T>
struct KeepGiven {
  const T* data;
  const int* given;
  Index variables;
  T* target;
  KOKKOS_FUNCTION void operator()(Index i) const {
    target[i] = given[i % variables] != 0 ? data[i] : simd::not_a_number<T>;
  }
};

/// The position of the first weight that counts and is negative or not finite, else `none`.
template <class T>
struct RefusedWeight {
  const T* data;
  detail::PartialEvidence<T> evidence;
  const int* states;
  Index none;
  KOKKOS_FUNCTION Index operator()(Index cell) const {
    const int count = detail::is_missing(data[cell]) ? states[cell % evidence.variables] : 0;
    for (Index i = cell * evidence.states, end = i + count; i < end; ++i) {
      if (!(evidence.weights[i] >= 0 && evidence.weights[i] <= simd::largest<T>)) return i;
    }
    return none;
  }
};

template <class T, class... Extents>
auto allocate_answer(const Exec& exec, Extents... extents) {
  require_memory("the result of a query", (1.0 * ... * static_cast<double>(extents)) * sizeof(T));
  return allocate<T>(exec, "plait::circuits::answer", extents...);
}

}  // namespace

template <class T>
struct Queries<T>::State {
  using Engine = detail::Engine<T>;

  /// A chain has the steps of the latest sequences.
  Circuit circuit;
  ParameterStore<T> store;
  QueryOptions options;
  int outputs;
  std::optional<Circuit> given_chain =
      circuit.takes_any_length() ? std::optional(circuit) : std::nullopt;
  bool draws_in_turn = circuit.square_root && why_not_monotonic(circuit);
  std::set<Query> supported{};
  std::optional<Engine> evaluating{};
  /// Of a chain, for a few sequences.
  std::optional<Engine> recurring{};
  /// Of the circuit's square root.
  std::optional<Engine> rooted{};
  std::optional<Engine> summing{};
  std::optional<Engine> maximizing{};
  /// For soft evidence and intervals, with the states of each variable.
  std::optional<Engine> weighing{};
  Array<int, 1> variable_states{};
  /// For a square with weights of either sign.
  std::optional<Engine> drawing{};
  std::optional<detail::SamplerInTurn<T>> sampler{};
  Array<T, 1> shares{};
  /// ln of each output unit's weight in their sum, or empty if all have 1; and the store's clock
  /// then.
  Array<T, 1> class_weights{};
  Index weighed_at = 0;
  /// The store's clock when `summing` last evaluated a batch with nothing observed, else 0.
  Index prior_at = 0;
  /// ln Z of each output unit, and the store's clock then.
  Array<T, 2> partition{};
  Index partitioned_at = 0;
  detail::VariableLists inputs{};
  int most_input_rows = 0;

  const Communicator& ranks() const { return store.state().division.world; }

  std::optional<Engine>& slot_for(Query query) {
    if (query == Query::marginal) return evaluating;
    if (query == Query::complete) return maximizing;
    return query == Query::sample && draws_in_turn ? drawing : summing;
  }

  Engine& engine_for(const Exec& exec, Query query, bool takes_evidence = false) {
    if (takes_evidence) store.state().require_whole("soft evidence or an interval");
    if (!supported.contains(query)) {
      if (query != Query::marginal) store.state().require_whole(text("'", name_of(query), "'"));
      require_supported(circuit, query);
    }
    supported.insert(query);
    std::optional<Engine>& engine = takes_evidence ? weighing : slot_for(query);
    if (engine && engine->suits_store(exec)) return *engine;
    if (&engine == &summing) inputs = detail::VariableLists{};
    if (&engine == &drawing) sampler.reset();
    const bool scores = query == Query::marginal || takes_evidence;
    engine.emplace(
        exec, circuit, store,
        detail::ProgramOptions{
            .compile = {&engine == &maximizing ? Semiring::max_product : Semiring::lse_sum,
                        options.fold, options.optimize},
            .batch = options.batch,
            .retention = scores ? detail::Retention::nothing : detail::Retention::query,
            .multiply = &engine == &evaluating ? options.multiply : Multiply::full,
            .takes_evidence = takes_evidence,
            .reruns = &engine == &drawing});
    if (shares.size() == 0)
      shares = allocate<T>(exec, "plait::circuits::shares", Index{options.batch} * outputs);
    prior_at = 0;
    return *engine;
  }

  /// Evaluates each batch and calls `then(first, count)`, with ln |output| in `shares`.
  template <class Then>
  void for_batches(const Exec& exec, Engine& engine, const Data& data, const Then& then) {
    prior_at = 0;
    for (Index first = 0; first < extent(data, 0); first += options.batch) {
      Progress("query", "rows").update(first);
      const auto count = static_cast<int>(std::min<Index>(options.batch, extent(data, 0) - first));
      engine.forward(exec, {.table = data.data(), .first = first, .count = count});
      engine.read_outputs(exec, shares.data(), nullptr, detail::ResultForm::log_magnitude);
      then(first, count);
    }
  }

  void share(const Exec& exec, int count) {
    const detail::StoreState<T>& state = store.state();
    if (weighed_at != state.clock && std::ssize(state.class_counts) == outputs && !options.output) {
      std::vector<T> weights = download(exec, log_partition(exec));
      const std::vector<double> priors = store.class_shares(circuit);
      for (int c = 0; c < outputs; ++c)
        weights[c] = static_cast<T>(std::log(priors[c])) - weights[c];
      class_weights = upload(exec, "plait::circuits::class_weights", weights);
      weighed_at = state.clock;
    }
    detail::share_outputs<T>(exec, shares.data(), count, outputs, options.output.value_or(-1),
                             class_weights.data());
  }

  Array<T, 2> log_values(const Exec& exec, const Data& data, Index first_row) {
    const bool takes_root = circuit.square_root && !store.state().division.is_split() &&
                            !ml::any(ml::isnan(ml::Matrix<const T>(exec, data)));
    if (takes_root && !(rooted && rooted->suits_store(exec))) {
      rooted.emplace(
          exec, *circuit.square_root, store,
          detail::ProgramOptions{.compile = {Semiring::lse_sum, options.fold, options.optimize},
                                 .batch = options.batch,
                                 .multiply = options.multiply});
    }
    const bool is_few =
        circuit.is_chain() && ranks().size() == 1 && extent(data, 0) <= detail::most_recurrent_rows;
    if (is_few && !(recurring && recurring->suits_store(exec))) {
      require_supported(circuit, Query::marginal);
      recurring.emplace(
          exec, circuit, store,
          detail::ProgramOptions{.compile = {Semiring::lse_sum, options.fold, options.optimize},
                                 .batch = std::min(options.batch, detail::most_recurrent_rows),
                                 .multiply = options.multiply,
                                 .may_recur = true});
    }
    Engine& engine = takes_root ? *rooted : is_few ? *recurring : engine_for(exec, Query::marginal);
    engine.check(exec, data, first_row);
    auto results = allocate_answer<T>(exec, extent(data, 0), outputs);
    engine.evaluate(exec, data, results.data(), nullptr, detail::ResultForm::log_magnitude);
    if (takes_root) ml::Matrix<T>(exec, results) *= 2;
    return results;
  }

  Array<T, 2> log_partition(const Exec& exec) {
    // The clock of a split store knows only this rank's part.
    if (partitioned_at == store.state().clock && !store.state().division.is_split())
      return partition;
    partition = circuit.is_chain() && !why_not_normalized(circuit.specimen())
                    ? zeros<T>(exec, "plait::circuits::answer", 1, outputs)
                    : log_values(exec, all_missing(exec, 1), 0);
    partitioned_at = store.state().clock;
    return partition;
  }

  Array<T, 2> all_missing(const Exec& exec, Index rows) const {
    auto nothing = allocate_answer<T>(exec, rows, circuit.variables());
    fill(exec, nothing, simd::not_a_number<T>);
    return nothing;
  }

  Array<T, 2> log_values(const Exec& exec, Engine& engine, const Data& data,
                         const detail::PartialEvidence<T>& evidence) const {
    auto results = allocate_answer<T>(exec, extent(data, 0), outputs);
    engine.evaluate(exec, data, results.data(), nullptr, detail::ResultForm::log_magnitude,
                    evidence);
    // The evidence may be a packed copy, which is about to go.
    exec.fence();
    return results;
  }

  Array<T, 2> log_weighed(const Exec& exec, const Data& data, const AnyView<const T, 3>& soft,
                          Index first_row) {
    Engine& engine = engine_for(exec, Query::marginal, true);
    engine.check(exec, data, first_row);
    const int states = most_states_of(circuit);
    const int variables = circuit.variables();
    require(states > 0, "no variable is discrete; expected some for the weights to apply to");
    require_shape("the weights", soft.shape(), {extent(data, 0), variables, states});
    if (variable_states.size() == 0) {
      std::vector<int> counts(variables);
      for (const Layer& layer : circuit.layers()) {
        for (const int v : layer.free_variables()) counts[v] = std::max(counts[v], layer.states());
      }
      variable_states = upload(exec, "plait::circuits::variable_states", counts);
    }
    const Array<const T, 3> weights = soft.packed(exec);
    const detail::PartialEvidence<T> evidence{
        .weights = weights.data(), .states = states, .variables = variables};
    const Index refused = patterns::reduce(
        "plait::circuits::check_weights", exec,
        patterns::generate(
            size_of(data),
            RefusedWeight<T>{data.data(), evidence, variable_states.data(), size_of(weights)}),
        patterns::Min{});
    require(refused >= size_of(weights), "row ", first_row + refused / states / variables + 1,
            ", column ", refused / states % variables + 1, " has a weight for the state ",
            refused % states, " that is negative or not finite; expected a number from 0");
    return log_values(exec, engine, data, evidence);
  }

  void subtract(const Exec& exec, const Array<T, 2>& target, const Array<T, 2>& amounts) const {
    patterns::for_each("plait::circuits::normalize", exec, size_of(target),
                       SubtractRepeated<T>{target.data(), amounts.data(), size_of(amounts)});
    exec.fence();
  }

  /// Posteriors or, with no states, means.
  void summarize(const Exec& exec, Engine& engine, const Data& data, int states, T* results) {
    if (inputs.starts.size() == 0) {
      inputs = detail::VariableLists::of(exec, detail::inputs_by_variable(engine.program()));
      most_input_rows = detail::most_input_rows(engine.program());
    }
    const Index per_row = Index{circuit.variables()} * std::max(states, 1);
    for_batches(exec, engine, data, [&](Index first, int count) {
      share(exec, count);
      engine.backward(exec, shares.data());
      if (states == 0) engine.run_densities(exec, detail::DensityTask::weigh_means);
      detail::summarize_inputs(exec, engine.tables(), engine.workspace(),
                               {inputs.starts.data(), inputs.entries.data(), circuit.variables()},
                               shares.data(), outputs, states, most_input_rows,
                               results + first * per_row);
      if (states == 0) {
        engine.run_densities(exec, detail::DensityTask::add_means,
                             {results + first * per_row, circuit.variables(), first, {}});
      }
    });
  }

  void descend(const Exec& exec, const Engine& engine, T* rows, Index first_row) {
    const Random random = Random{options.seed}.stream(1);
    if (engine.program().options.reruns) {
      if (!sampler) sampler.emplace(exec, engine);
      prior_at = 0;
      return sampler->sample(
          exec, engine, {rows, circuit.variables(), first_row, random}, shares.data(), [&] {
            engine.read_outputs(exec, shares.data(), nullptr, detail::ResultForm::log_magnitude);
            share(exec, engine.workspace().batch);
          });
    }
    engine.clear_choices(exec);
    detail::choose_outputs(exec, engine.tables(), engine.workspace(), engine.program().first_output,
                           shares.data(), outputs, random, first_row);
    engine.top_down(exec, {rows, circuit.variables(), first_row, random});
  }

  Array<T, 2> filled_in(const Exec& exec, Query query, const Data& data, Index first_row) {
    Engine& engine = engine_for(exec, query);
    engine.check(exec, data, first_row);
    auto results = allocate_answer<T>(exec, extent(data, 0), circuit.variables());
    plait::copy(exec, results, data);
    for_batches(exec, engine, data, [&](Index first, int count) {
      share(exec, count);
      descend(exec, engine, results.data() + first * circuit.variables(), first_row + first);
    });
    return results;
  }
};

template <class T>
Queries<T>::Queries(const Circuit& circuit, const ParameterStore<T>& store,
                    const QueryOptions& options)
    : state_(new State{circuit, store, options, circuit.output_units()}) {
  const int asked = options.output.value_or(0);
  require(asked >= 0 && asked < state_->outputs, "the class is ", asked, "; expected 0 to ",
          state_->outputs - 1);
}

template <class T>
Queries<T>::Queries(Queries&&) noexcept = default;
template <class T>
Queries<T>& Queries<T>::operator=(Queries&&) noexcept = default;
template <class T>
Queries<T>::~Queries() = default;

template <class T>
void Queries<T>::take_steps(std::optional<Index> steps) {
  const std::optional<Circuit>& chain = state_->given_chain;
  if (!chain || steps.value_or(chain->variables()) == state_->circuit.variables()) return;
  state_.reset(new State{chain->with_steps(steps.value_or(chain->variables())), state_->store,
                         state_->options, state_->outputs, chain});
}

template <class T>
void Queries<T>::reseed(std::uint64_t seed) {
  state_->options.seed = seed;
}

template <class T>
std::vector<T> Queries<T>::log_partition(const Exec& exec) {
  take_steps({});
  return state_->ranks().fail_together([&] { return download(exec, state_->log_partition(exec)); });
}

template <class T>
Array<T, 2> Queries<T>::log_marginal(const Exec& exec, const AnyData& data, Index first_row) {
  take_steps(data.extent(1));
  return state_->ranks().fail_together([&] {
    auto results = state_->log_values(exec, data.packed(exec), first_row);
    state_->subtract(exec, results, state_->log_partition(exec));
    return results;
  });
}

template <class T>
Array<T, 2> Queries<T>::log_marginal(const Exec& exec, const AnyData& data,
                                     const AnyView<const T, 3>& soft, Index first_row) {
  take_steps(data.extent(1));
  auto results = state_->log_weighed(exec, data.packed(exec), soft, first_row);
  state_->subtract(exec, results, state_->log_partition(exec));
  return results;
}

template <class T>
Array<T, 2> Queries<T>::log_weighted_count(const Exec& exec, const AnyView<const T, 3>& weights,
                                           Index first_row) {
  take_steps(weights.extent(1));
  return state_->log_weighed(exec, state_->all_missing(exec, weights.extent(0)), weights,
                             first_row);
}

template <class T>
Array<T, 2> Queries<T>::log_probability(const Exec& exec, const AnyData& lower,
                                        const AnyData& upper) {
  take_steps(lower.extent(1));
  auto& engine = state_->engine_for(exec, Query::interval, true);
  const Shape shape{lower.extent(0), engine.variables()};
  require_shape("the lower ends", lower.shape(), shape);
  require_shape("the upper ends", upper.shape(), shape);
  const Data low = lower.packed(exec);
  const Data high = upper.packed(exec);
  auto results = state_->log_values(
      exec, engine, state_->all_missing(exec, shape[0]),
      {.lower = low.data(), .upper = high.data(), .variables = engine.variables()});
  state_->subtract(exec, results, state_->log_partition(exec));
  return results;
}

template <class T>
Array<T, 2> Queries<T>::log_conditional(const Exec& exec, const AnyData& rows,
                                        const std::vector<int>& given, Index first_row) {
  take_steps(rows.extent(1));
  return state_->ranks().fail_together([&] {
    const Data data = rows.packed(exec);
    const int variables = state_->circuit.variables();
    std::vector<int> marks(variables);
    for (const int variable : given) {
      require(variable >= 0 && variable < variables, "a given variable is ", variable,
              "; expected 0 to ", variables - 1);
      marks[variable] = 1;
    }
    auto results = state_->log_values(exec, data, first_row);
    const auto mask = upload(exec, "plait::circuits::given", marks);
    const auto condition = allocate_answer<T>(exec, extent(data, 0), variables);
    patterns::for_each("plait::circuits::keep_given", exec, size_of(data),
                       KeepGiven<T>{data.data(), mask.data(), variables, condition.data()});
    state_->subtract(exec, results, state_->log_values(exec, condition, first_row));
    return results;
  });
}

template <class T>
Array<T, 3> Queries<T>::posterior(const Exec& exec, const AnyData& rows, Index first_row) {
  take_steps(rows.extent(1));
  const Data data = rows.packed(exec);
  auto& engine = state_->engine_for(exec, Query::posterior);
  engine.check(exec, data, first_row);
  const int states = most_states_of(state_->circuit);
  auto results = allocate_answer<T>(exec, extent(data, 0), extent(data, 1), states);
  state_->summarize(exec, engine, data, states, results.data());
  return results;
}

template <class T>
Array<T, 2> Queries<T>::expectation(const Exec& exec, const AnyData& rows, Index first_row) {
  take_steps(rows.extent(1));
  const Data data = rows.packed(exec);
  auto& engine = state_->engine_for(exec, Query::expectation);
  engine.check(exec, data, first_row);
  auto results = allocate_answer<T>(exec, extent(data, 0), extent(data, 1));
  state_->summarize(exec, engine, data, 0, results.data());
  return results;
}

template <class T>
Array<T, 2> Queries<T>::sample(const Exec& exec, const AnyData& data, Index first_row) {
  take_steps(data.extent(1));
  return state_->filled_in(exec, Query::sample, data.packed(exec), first_row);
}

template <class T>
Array<T, 2> Queries<T>::complete(const Exec& exec, const AnyData& data, Index first_row) {
  take_steps(data.extent(1));
  return state_->filled_in(exec, Query::complete, data.packed(exec), first_row);
}

template <class T>
Array<T, 2> Queries<T>::sample(const Exec& exec, Index count, Index first_row) {
  take_steps({});
  require(count >= 0, "the number of samples is ", count, "; expected at least 0");
  auto& engine = state_->engine_for(exec, Query::sample);
  const Index variables = engine.variables();
  auto results = state_->all_missing(exec, count);
  // With nothing observed every batch has the same values, so one evaluation serves them all.
  for (Index first = 0; first < count; first += engine.batch()) {
    Progress("sample", "rows").update(first);
    const auto rows = static_cast<int>(std::min<Index>(engine.batch(), count - first));
    const Index clock = state_->store.state().clock;
    if (state_->prior_at != clock || engine.workspace().batch != rows) {
      engine.forward(exec, {.count = rows});
      engine.read_outputs(exec, state_->shares.data(), nullptr, detail::ResultForm::log_magnitude);
      state_->share(exec, rows);
      state_->prior_at = clock;
    }
    state_->descend(exec, engine, results.data() + first * variables, first_row + first);
  }
  return results;
}

PLAIT_INSTANTIATE_CLASS(Queries);

}  // namespace plait::circuits
