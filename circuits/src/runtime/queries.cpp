#include <plait/circuits/properties.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/progress.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/patterns/patterns.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>

#include "kernels/outputs.hpp"
#include "runtime/engine.hpp"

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

template <class T, class... Extents>
auto allocate_answer(const Exec& exec, Extents... extents) {
  require_memory("the result of a query", (1.0 * ... * static_cast<double>(extents)) * sizeof(T));
  return allocate<T>(exec, "plait::circuits::answer", extents...);
}

}  // namespace

template <class T>
struct Queries<T>::State {
  using Engine = detail::Engine<T>;

  Circuit circuit;
  ParameterStore<T> store;
  QueryOptions options;
  int outputs;
  std::set<Query> supported{};
  std::optional<Engine> evaluating{};
  /// Of the circuit's square root.
  std::optional<Engine> rooted{};
  std::optional<Engine> summing{};
  std::optional<Engine> maximizing{};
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
  Array<int, 1> input_starts{};
  Array<int, 1> input_ops{};
  int most_input_rows = 0;

  const Communicator& ranks() const { return store.state().division.world; }

  Engine& engine_for(const Exec& exec, Query query) {
    if (!supported.contains(query)) {
      if (query != Query::marginal) store.state().require_whole(text("'", name_of(query), "'"));
      require_supported(circuit, query);
    }
    supported.insert(query);
    const bool maximizes = query == Query::complete;
    std::optional<Engine>& engine = query == Query::marginal ? evaluating
                                    : maximizes              ? maximizing
                                                             : summing;
    if (engine && engine->suits_store(exec)) return *engine;
    if (&engine == &summing) input_starts = {};
    engine.emplace(
        exec, circuit, store,
        detail::ProgramOptions{
            {maximizes ? Semiring::max_product : Semiring::lse_sum, options.fold, options.optimize},
            options.batch,
            query == Query::marginal ? detail::Retention::nothing : detail::Retention::query,
            Products::automatic,
            query == Query::marginal ? options.multiply : Multiply::full});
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
    Engine& engine = takes_root ? *rooted : engine_for(exec, Query::marginal);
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
    const auto nothing = allocate<T>(exec, "plait::circuits::nothing", 1, circuit.variables());
    fill(exec, nothing, simd::not_a_number<T>);
    partition = log_values(exec, nothing, 0);
    partitioned_at = store.state().clock;
    return partition;
  }

  void subtract(const Exec& exec, const Array<T, 2>& target, const Array<T, 2>& amounts) const {
    patterns::for_each("plait::circuits::normalize", exec, size_of(target),
                       SubtractRepeated<T>{target.data(), amounts.data(), size_of(amounts)});
    exec.fence();
  }

  void index_inputs(const Exec& exec, const detail::Program& program) {
    std::vector<std::vector<int>> lists(circuit.variables());
    for (int i = 0; i < std::ssize(program.ops); ++i) {
      const detail::Op& op = program.ops[i];
      for (const int variable : program.variables_of(op)) {
        lists[variable].push_back(i);
        most_input_rows = std::max(most_input_rows, op.out.rows);
      }
    }
    std::vector<int> starts{0};
    std::vector<int> ops;
    for (const std::vector<int>& list : lists) {
      ops.insert(ops.end(), list.begin(), list.end());
      starts.push_back(static_cast<int>(ops.size()));
    }
    input_starts = upload(exec, "plait::circuits::input_starts", starts);
    input_ops = upload(exec, "plait::circuits::input_ops", ops);
  }

  /// Posteriors or, with no states, means.
  void summarize(const Exec& exec, Engine& engine, const Data& data, int states, T* results) {
    if (input_starts.size() == 0) index_inputs(exec, engine.program());
    const Index per_row = Index{circuit.variables()} * std::max(states, 1);
    for_batches(exec, engine, data, [&](Index first, int count) {
      share(exec, count);
      engine.backward(exec, shares.data());
      if (states == 0) engine.run_densities(exec, detail::DensityTask::weigh_means);
      detail::summarize_inputs(exec, engine.tables(), engine.workspace(),
                               {input_starts.data(), input_ops.data(), circuit.variables()},
                               shares.data(), outputs, states, most_input_rows,
                               results + first * per_row);
      if (states == 0) {
        engine.run_densities(exec, detail::DensityTask::add_means,
                             {results + first * per_row, circuit.variables(), first, {}});
      }
    });
  }

  void descend(const Exec& exec, const Engine& engine, T* rows, Index first_row) const {
    const Random random = Random{options.seed}.stream(1);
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
void Queries<T>::reseed(std::uint64_t seed) {
  state_->options.seed = seed;
}

template <class T>
std::vector<T> Queries<T>::log_partition(const Exec& exec) {
  return state_->ranks().fail_together([&] { return download(exec, state_->log_partition(exec)); });
}

template <class T>
Array<T, 2> Queries<T>::log_marginal(const Exec& exec, const AnyData& data, Index first_row) {
  return state_->ranks().fail_together([&] {
    auto results = state_->log_values(exec, data.packed(exec), first_row);
    state_->subtract(exec, results, state_->log_partition(exec));
    return results;
  });
}

template <class T>
Array<T, 2> Queries<T>::log_conditional(const Exec& exec, const AnyData& rows,
                                        const std::vector<int>& given, Index first_row) {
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
  const Data data = rows.packed(exec);
  auto& engine = state_->engine_for(exec, Query::expectation);
  engine.check(exec, data, first_row);
  auto results = allocate_answer<T>(exec, extent(data, 0), extent(data, 1));
  state_->summarize(exec, engine, data, 0, results.data());
  return results;
}

template <class T>
Array<T, 2> Queries<T>::sample(const Exec& exec, const AnyData& data, Index first_row) {
  return state_->filled_in(exec, Query::sample, data.packed(exec), first_row);
}

template <class T>
Array<T, 2> Queries<T>::complete(const Exec& exec, const AnyData& data, Index first_row) {
  return state_->filled_in(exec, Query::complete, data.packed(exec), first_row);
}

template <class T>
Array<T, 2> Queries<T>::sample(const Exec& exec, Index count, Index first_row) {
  require(count >= 0, "the number of samples is ", count, "; expected at least 0");
  auto& engine = state_->engine_for(exec, Query::sample);
  const Index variables = engine.variables();
  auto results = allocate_answer<T>(exec, count, variables);
  fill(exec, results, simd::not_a_number<T>);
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

template <class T>
std::vector<T> log_joint(std::span<const T> log_likelihoods, std::span<const double> class_shares) {
  std::vector<T> priors;
  for (const double share : class_shares) priors.push_back(static_cast<T>(std::log(share)));
  std::vector<T> logs(log_likelihoods.begin(), log_likelihoods.end());
  for (std::size_t i = 0; i < logs.size(); ++i) logs[i] += priors[i % priors.size()];
  return logs;
}

template <class T>
Score score_of(std::span<const T> log_likelihoods, std::span<const double> class_shares,
               std::span<const int> labels) {
  const Index classes = std::ssize(class_shares);
  Score score{.rows = std::ssize(log_likelihoods) / classes};
  if (!labels.empty()) require_shape("the labels", {std::ssize(labels)}, {score.rows});
  const std::vector<T> joints = log_joint(log_likelihoods, class_shares);
  for (Index i = 0; i < score.rows; ++i) {
    const std::span<const T> row = log_likelihoods.subspan(i * classes, classes);
    const std::span<const T> joint = std::span(joints).subspan(i * classes, classes);
    const auto best = std::max_element(joint.begin(), joint.end());
    double shares = 0;
    for (const double value : joint) shares += value == *best ? 1 : std::exp(value - *best);
    score.mixture_log_likelihood += *best + std::log(shares);
    if (!labels.empty()) {
      require(labels[i] >= 0 && labels[i] < classes, "the label of row ", i + 1,
              " is not one of the model's ", classes, " classes");
      score.correct += best - joint.begin() == labels[i] ? 1 : 0;
    }
    score.log_likelihood +=
        labels.empty() ? std::accumulate(row.begin(), row.end(), 0.0) / static_cast<double>(classes)
                       : row[labels[i]];
  }
  return score;
}

double bits_per_dimension(double mean_log_likelihood, Index variables) {
  return -mean_log_likelihood / (static_cast<double>(variables) * std::numbers::ln2);
}

PLAIT_INSTANTIATE_CLASS(Queries);
PLAIT_INSTANTIATE(log_joint);
PLAIT_INSTANTIATE_AS(score_of,
                     Score(std::span<const T>, std::span<const double>, std::span<const int>));

}  // namespace plait::circuits
