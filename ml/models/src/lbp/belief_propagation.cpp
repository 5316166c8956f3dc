#include <plait/ml/belief_propagation.hpp>

#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/progress.hpp>
#include <plait/ml/graph.hpp>

#include <algorithm>
#include <array>

#include "lbp/bethe.hpp"
#include "lbp/boundary.hpp"
#include "lbp/damping.hpp"
#include "lbp/decoding.hpp"
#include "lbp/forest.hpp"
#include "lbp/marginals.hpp"
#include "lbp/rounds.hpp"
#include "lbp/sweeps.hpp"

namespace plait::ml {
namespace lbp {
namespace {

/// Around a cycle the same evidence is counted again and again, so logarithms can grow until they
/// overflow and pass for zeros. They stop here, far below any odds that show in a marginal.
constexpr double floor_on_cycles = -1e4;

/// Such logarithms may also keep falling after all marginals have come to rest. So every so many
/// rounds the marginals are compared with those of the round before, and of the last comparison.
constexpr Index rounds_per_comparison = 16;

/// Synchronous rounds have stalled if the largest change in so many is not below half that of those
/// before.
constexpr Index rounds_per_window = 50;

/// While messages travel, the interior is computed in so many launches, with calls to MPI between.
constexpr Index interior_pieces = 4;

}  // namespace
}  // namespace lbp

template <class T>
struct BeliefPropagation<T>::State {
  State(const Exec& exec, const lbp::Layout<T>& layout,
        std::shared_ptr<const lbp::Sharing> division)
      : sharing(std::move(division)),
        boundary(exec, layout.boundary, ranks()),
        factor_batches(upload(exec, "plait::ml::lbp_factor_batches", layout.factor_batches)),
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
        boundary_variable_batches(layout.boundary_variable_batches),
        boundary_factor_batches(layout.boundary_factor_batches),
        most_states(layout.most_states),
        scratch_entries(layout.scratch_entries),
        log_scale(layout.log_scale),
        has_cycles(layout.has_cycles) {}

  const Communicator& ranks() const { return sharing->ranks(); }

  T largest_of_ranks(T own) const { return ranks().reduced(std::max(own, T{0}), Reduction::max); }

  lbp::Wiring wiring(const Exec& exec) const {
    return {download(exec, factor_batches), download(exec, ports), download(exec, links),
            download(exec, places)};
  }

  lbp::Arrays<T> arrays() const {
    return {factor_batches.data(), ports.data(),      variable_batches.data(),
            links.data(),          log_tables.data(), tables.data(),
            priors.data(),         beliefs.data(),    messages.data()};
  }

  void update_messages(const Exec& exec, const lbp::MessageRule<T>& rule, Interval batches) const {
    lbp::Arrays<T> part = arrays();
    part.factor_batches += batches.begin;
    for_each_block(
        "plait::ml::lbp_messages", exec,
        {.blocks = batches.size(),
         .scratch_bytes = static_cast<Index>(sizeof(lbp::Changes<T>) + scratch_entries * sizeof(T)),
         .flush_subnormals = true},
        lbp::UpdateMessages<T>{part, rule,
                               changes.data() + variable_batches.size() + batches.begin});
  }

  void sum_messages(const Exec& exec, const Array<T, 1>& target, Interval batches) const {
    lbp::Arrays<T> part = arrays();
    part.variable_batches += batches.begin;
    part.beliefs = target.data();
    for_each_block("plait::ml::lbp_beliefs", exec,
                   {.blocks = batches.size(), .scratch_bytes = sizeof(lbp::Changes<T>)},
                   lbp::UpdateBeliefs<T>{part, changes.data() + batches.begin});
  }

  /// Needs the messages of the boundary's factors. No other factor reads what it writes.
  void start_beliefs(const Exec& exec, const Array<T, 1>& target) {
    sum_messages(exec, target, {0, boundary_variable_batches});
    boundary.start(exec, target);
  }

  /// Returns the largest change of a message, on any rank.
  T finish_beliefs(const Exec& exec, const Array<T, 1>& target) {
    sum_messages(exec, target, {boundary_variable_batches, size_of(variable_batches)});
    const T own =
        patterns::reduce("plait::ml::lbp_change", exec, changes, patterns::Max{}, workspace);
    const T change = largest_of_ranks(std::max(own, boundary.finish(exec, target)));
    if (change <= simd::largest<T>) return change;
    const auto states = download(exec, best_states(exec, target));
    int first = simd::largest<int>;
    for (std::size_t variable = 0; variable < states.size(); ++variable) {
      if (states[variable] < 0) first = std::min(first, sharing->numbers()[variable]);
    }
    fail("the zeros of the factors and the evidence rule out every state of variable ",
         ranks().reduced(first, Reduction::min));
  }

  /// Renews the messages, or those to the variables of one colour, and sums them into `target`.
  T pass(const Exec& exec, const BeliefOptions& options, const Array<T, 1>& target,
         std::optional<int> colour = {}) {
    const lbp::MessageRule<T> rule{options.max_product, static_cast<T>(options.damping),
                                   has_cycles ? T{lbp::floor_on_cycles} : -simd::largest<T>,
                                   colour ? colours.data() : nullptr,
                                   static_cast<T>(colour.value_or(0))};
    const Index first = boundary_factor_batches;
    update_messages(exec, rule, {0, first});
    start_beliefs(exec, target);
    const Index pieces = boundary.empty() ? 1 : lbp::interior_pieces;
    for (Index piece = 0; piece < pieces; ++piece) {
      const Interval interior = share_of(size_of(factor_batches) - first, piece, pieces);
      update_messages(exec, rule, {first + interior.begin, first + interior.end});
      boundary.advance();
    }
    return finish_beliefs(exec, target);
  }

  void start_colours(const Exec& exec) {
    schedule = Schedule::coloured;
    if (has_colours) return;
    const auto chosen =
        upload(exec, "plait::ml::lbp_colours", lbp::colour_variables(wiring(exec), *sharing));
    require_memory("belief propagation",
                   sizeof(T) * static_cast<double>(7 * beliefs.size() + messages.size()));
    for (Array<T, 1>* plane : {&colours, &undamped, &last_steps, &shares, &marginal_sums})
      *plane = zeros<T>(exec, "plait::ml::lbp_damping", beliefs.size());
    patterns::for_each("plait::ml::lbp_colours", exec, size_of(places),
                       lbp::WriteColour<T>{places.data(), chosen.data(), colours.data()});
    exec.fence();
    has_colours = true;
  }

  /// The largest changes of a round, before damping.
  struct Changes {
    T of_messages = 0;
    T of_damped_beliefs = 0;
  };

  Changes round(const Exec& exec, const BeliefOptions& options, bool backwards) {
    if (schedule == Schedule::synchronous) return {pass(exec, options, beliefs)};
    Changes largest;
    for (int turn = 0; turn < lbp::colour_count; ++turn) {
      const int colour = backwards ? lbp::colour_count - 1 - turn : turn;
      largest.of_messages = std::max(largest.of_messages, pass(exec, options, undamped, colour));
      const lbp::DampBeliefs<T> damp{static_cast<T>(colour), colours.data(),    undamped.data(),
                                     beliefs.data(),         last_steps.data(), shares.data()};
      largest.of_damped_beliefs = std::max(
          largest.of_damped_beliefs, patterns::map_reduce("plait::ml::lbp_damping", exec, places,
                                                          damp, patterns::Max{}, workspace));
    }
    return {largest.of_messages, largest_of_ranks(largest.of_damped_beliefs)};
  }

  void forget_messages(const Exec& exec) {
    reported = beliefs;
    drift = simd::infinity<T>;
    for (const Array<T, 1>& plane : {messages, last_steps, shares}) fill(exec, plane, T{0});
    start_beliefs(exec, beliefs);
    finish_beliefs(exec, beliefs);
  }

  /// Up to `count` more rounds of one schedule.
  Convergence iterate(const Exec& exec, const BeliefOptions& options, Index count,
                      bool backwards = false) {
    const double tolerance = options.tolerance.value_or(sizeof(T) == 4 ? 1e-5 : 1e-10);
    largest_change = 0;
    return until_converged({.tolerance = tolerance, .max_iterations = count}, [&] {
      Progress("belief propagation", "rounds").update(rounds);
      const Changes latest = round(exec, options, backwards);
      const T change = std::max(latest.of_messages, latest.of_damped_beliefs);
      largest_change = std::max(largest_change, change);
      const Index phase = ++rounds % lbp::rounds_per_comparison;
      if (!has_cycles || tolerance == 0) return change;
      if (phase == lbp::rounds_per_comparison - 1) drift = renew_marginals(exec);
      if (phase != 0) return change;
      const T moved = std::max({drift, renew_marginals(exec), latest.of_damped_beliefs});
      return moved <= tolerance ? std::min(moved, change) : change;
    });
  }

  /// A run that never settles circles around its answer, so the mean of its marginals is reported.
  Convergence run_in_colours(const Exec& exec, const BeliefOptions& options) {
    start_colours(exec);
    fill(exec, marginal_sums, T{0});
    const Convergence outcome = iterate(exec, options, options.max_iterations - rounds);
    if (!outcome.converged() && !maximises && has_cycles && options.tolerance != 0 &&
        outcome.iterations >= 2 * lbp::rounds_per_window) {
      reported = patterns::evaluate("plait::ml::lbp_mean_beliefs", exec,
                                    patterns::map(marginal_sums, lbp::Logarithm<T>{}));
    }
    return outcome;
  }

  /// Synchronous rounds often swing between two fixed points, and the order of the colours picks
  /// one. So this also tries the other order, and keeps the fixed point with the larger ln Z.
  void try_backwards(const Exec& exec, const BeliefOptions& options) {
    const std::string label = "plait::ml::lbp_first_fixed_point";
    const double first = log_partition(exec);
    const auto first_messages = patterns::evaluate(label, exec, messages);
    const auto first_beliefs = patterns::evaluate(label, exec, beliefs);
    forget_messages(exec);
    if (iterate(exec, options, options.max_iterations - rounds, true).converged() &&
        log_partition(exec) > first + 1e-3)
      return;
    plait::copy(exec, messages, first_messages);
    plait::copy(exec, beliefs, first_beliefs);
    exec.fence();
  }

  Convergence run_until_stalled(const Exec& exec, const BeliefOptions& options) {
    for (T earlier = simd::infinity<T>;; earlier = largest_change) {
      const Convergence outcome =
          iterate(exec, options, std::min(lbp::rounds_per_window, options.max_iterations - rounds));
      if (outcome.converged() || rounds == options.max_iterations) return outcome;
      // Starting over pays only with rounds to spare.
      if (largest_change > earlier / 2 &&
          options.max_iterations - rounds >= 2 * lbp::rounds_per_window)
        break;
    }
    forget_messages(exec);
    const Convergence outcome = run_in_colours(exec, options);
    if (outcome.converged() && !maximises && options.max_iterations - rounds > outcome.iterations)
      try_backwards(exec, options);
    return outcome;
  }

  Convergence run(const Exec& exec, const BeliefOptions& options) {
    require_same(ranks(), {{"precision", name_of(precision_of<T>)}});
    maximises = options.max_product;
    schedule = Schedule::synchronous;
    reported = beliefs;
    rounds = 0;
    fill(exec, remembered, T{0});
    Convergence outcome;
    if (options.schedule == Schedule::coloured) {
      outcome = run_in_colours(exec, options);
    } else if (options.schedule == Schedule::automatic && has_cycles && options.tolerance != 0) {
      outcome = run_until_stalled(exec, options);
    } else if (options.schedule == Schedule::automatic && options.tolerance != 0) {
      // News crosses a tree within as many rounds as it has variables.
      BeliefOptions undamped_options = options;
      undamped_options.damping = 0;
      outcome = iterate(exec, undamped_options,
                        std::max(options.max_iterations, sharing->rows().total() + 1));
    } else {
      outcome = iterate(exec, options, options.max_iterations);
    }
    outcome.iterations = rounds;
    return outcome;
  }

  double log_partition(const Exec& exec) {
    const auto sums = allocate<double>(exec, "plait::ml::lbp_bethe_terms", changes.size());
    for_each_block("plait::ml::lbp_bethe", exec, {.blocks = size_of(sums)},
                   lbp::BetheTerms<T>{arrays(), size_of(factor_batches), boundary_variable_batches,
                                      sums.data()});
    double own = log_scale + patterns::reduce("plait::ml::lbp_bethe_sum", exec, sums);
    if (!boundary.empty()) {
      const auto own_sums = allocate<T>(exec, "plait::ml::lbp_own_sums", beliefs.size());
      start_beliefs(exec, own_sums);
      own += boundary.finish_bethe_terms(exec);
    }
    return ranks().reduced(own);
  }

  T renew_marginals(const Exec& exec) const {
    return largest_of_ranks(patterns::map_reduce(
        "plait::ml::lbp_movement", exec, places,
        lbp::RenewMarginal<T>{beliefs.data(), remembered.data(),
                              schedule == Schedule::coloured ? marginal_sums.data() : nullptr},
        patterns::Max{}, workspace));
  }

  Array<T, 2> marginals(const Exec& exec) const {
    const std::string label = "plait::ml::lbp_marginals";
    const Index variables = size_of(places);
    require_memory("the marginals", static_cast<double>(variables * most_states) * sizeof(T));
    auto table = allocate<T>(exec, label, variables, most_states);
    patterns::for_each(
        label, exec, variables,
        lbp::WriteMarginal<T>{reported.data(), places.data(), {table.data(), most_states}});
    if (sharing->is_whole()) return table;
    const std::vector<T> held = download(exec, std::exchange(table, {}));
    return upload(exec, label, sharing->to_rows(held, most_states), sharing->rows().own().size(),
                  most_states);
  }

  Array<int, 1> predict(const Exec& exec) const {
    if (!maximises && sharing->is_whole()) return best_states(exec, reported);
    std::vector<int> states =
        maximises ? lbp::decode_jointly<T>(wiring(exec), *sharing,
                                           {download(exec, log_tables), download(exec, priors),
                                            download(exec, beliefs), download(exec, messages)})
                  : download(exec, best_states(exec, reported));
    if (!sharing->is_whole()) states = sharing->to_rows(states, 1);
    return upload(exec, "plait::ml::lbp_states", states);
  }

  Array<int, 1> best_states(const Exec& exec, const Array<T, 1>& of) const {
    return patterns::evaluate("plait::ml::lbp_states", exec,
                              patterns::map(places, lbp::BestState<T>{of.data()}));
  }

  std::shared_ptr<const lbp::Sharing> sharing;
  lbp::Boundary<T> boundary;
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
  /// Of the coloured schedule, and empty before it; see `DampBeliefs`.
  Array<T, 1> colours, undamped, last_steps, shares, marginal_sums;
  /// What marginals and states are read from: the beliefs, or their mean over an unsettled run.
  Array<T, 1> reported = beliefs;
  Index boundary_variable_batches;
  Index boundary_factor_batches;
  Index most_states;
  Index scratch_entries;
  double log_scale;
  bool has_cycles;
  bool has_colours = false;
  /// Whether the messages are those of max-product.
  bool maximises = false;
  Schedule schedule = Schedule::synchronous;
  /// Of the present run, and of its last call to `iterate`.
  Index rounds = 0;
  T drift = 0;
  T largest_change = 0;
  patterns::Workspace workspace;
};

/// A forest is laid out for rounds only if they are asked for.
template <class T>
struct BeliefPropagation<T>::Solvers {
  Communicator ranks;
  std::shared_ptr<const lbp::Sharing> sharing;
  std::optional<lbp::Forest> forest{};
  std::optional<State> state{};
  /// Of the last run, if it swept the forest.
  std::optional<lbp::ForestBeliefs> swept{};
  bool maximises = false;

  void take(const Exec& exec, const FactorGraph& graph) {
    if (!sharing || sharing->is_whole()) forest = lbp::Forest::of(graph);
    if (!forest) lay_out(exec, graph);
  }

  void lay_out(const Exec& exec, const FactorGraph& graph) {
    if (!sharing) sharing = std::make_shared<const lbp::Sharing>(graph);
    state.emplace(exec, lbp::lay_out<T>(graph, *sharing), sharing).forget_messages(exec);
  }

  State& rounds(const Exec& exec) {
    if (!state && forest) lay_out(exec, forest->graph());
    return state.value();
  }

  Convergence run(const Exec& exec, const BeliefOptions& options) {
    agreed_settings(ranks, options);
    require(forest || options.schedule != Schedule::tree, spelled("schedule"),
            " is tree; expected that only for a graph without cycles, on one rank");
    swept.reset();
    maximises = options.max_product;
    const bool may_sweep = options.schedule == Schedule::automatic && options.tolerance != 0;
    if (!forest || !(may_sweep || options.schedule == Schedule::tree))
      return rounds(exec).run(exec, options);
    swept = forest->sweep(maximises);
    return until_converged({.tolerance = 0}, [] { return 0.0; });
  }
};

template <class T>
BeliefPropagation<T>::BeliefPropagation(const Exec& exec, const FactorGraph& graph)
    : solvers_(new Solvers{{}, {}}) {
  solvers_->take(exec, graph);
}

template <class T>
BeliefPropagation<T>::BeliefPropagation(const Exec& exec, const DividedFactorGraph& graph)
    : solvers_(new Solvers{graph.ranks(), graph.sharing()}) {
  graph.ranks().fail_together([&] { solvers_->take(exec, graph.own()); });
}

template <class T>
void BeliefPropagation<T>::reset(const Exec& exec) {
  solvers_->swept.reset();
  solvers_->maximises = false;
  if (!solvers_->state) return;
  solvers_->state->maximises = false;
  solvers_->ranks.fail_together([&] { solvers_->rounds(exec).forget_messages(exec); });
}

template <class T>
Schedule BeliefPropagation<T>::schedule() const {
  if (solvers_->swept) return Schedule::tree;
  return solvers_->state ? solvers_->state->schedule : Schedule::synchronous;
}

template <class T>
Convergence BeliefPropagation<T>::run(const Exec& exec, const BeliefOptions& options) {
  const ProfileRegion region("plait::ml::lbp");
  return solvers_->ranks.fail_together([&] { return solvers_->run(exec, options); });
}

template <class T>
double BeliefPropagation<T>::log_partition(const Exec& exec) const {
  require(!solvers_->maximises, "the last run was max-product; ln Z needs sum-product");
  if (solvers_->swept) return solvers_->swept->log_partition;
  return solvers_->ranks.fail_together([&] { return solvers_->rounds(exec).log_partition(exec); });
}

template <class T>
Array<T, 2> BeliefPropagation<T>::marginals(const Exec& exec) const {
  if (const auto& swept = solvers_->swept; swept && solvers_->forest) {
    return upload_as<T>(exec, "plait::ml::lbp_marginals", swept->marginals, swept->states.size(),
                        solvers_->forest->most_states());
  }
  return solvers_->ranks.fail_together([&] { return solvers_->rounds(exec).marginals(exec); });
}

template <class T>
Array<int, 1> BeliefPropagation<T>::predict(const Exec& exec) const {
  if (solvers_->swept) return upload(exec, "plait::ml::lbp_states", solvers_->swept->states);
  return solvers_->ranks.fail_together([&] { return solvers_->rounds(exec).predict(exec); });
}

PLAIT_INSTANTIATE_CLASS(BeliefPropagation);

Names names_of(Schedule /*any*/) { return {"automatic", "synchronous", "coloured", "tree"}; }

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
