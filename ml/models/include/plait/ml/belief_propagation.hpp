#pragma once

#include <plait/core/array.hpp>
#include <plait/core/options.hpp>
#include <plait/ml/convergence.hpp>
#include <plait/ml/divided_factor_graph.hpp>

#include <memory>
#include <optional>
#include <span>

namespace plait::ml {

class Graph;

/// The order of the updates in a round.
enum class Schedule {
  /// `tree` where that can be. Else synchronous while that makes progress. If it stalls on a graph
  /// with cycles, the run starts
  /// over in colours, forwards and then backwards, and keeps the fixed point with the larger ln Z.
  /// With a tolerance of 0 it stays synchronous.
  automatic,
  /// Every message from those of the round before.
  synchronous,
  /// The variables of one colour after those of another, each from the newest messages. A variable
  /// whose belief oscillates damps it more and more, which moves no fixed point.
  coloured,
  /// One exact round, to the roots and back, for a graph without cycles on one rank.
  tree,
};
Names names_of(Schedule);

struct BeliefOptions {
  /// Max-marginals in place of marginals.
  bool max_product = false;
  /// The share of the old log-message that stays, from 0 to below 1.
  double damping = 0;
  /// On the largest change of a log-message before damping or, on a graph with cycles, of a
  /// marginal over 16 rounds. By default 1e-5 in float and 1e-10 in double.
  std::optional<double> tolerance{};
  Index max_iterations = 1000;
  Schedule schedule = Schedule::automatic;
};
OptionList options_of(BeliefOptions& all);

/// Loopy belief propagation in the log domain. It is exact on trees.
template <class T>
class BeliefPropagation {
 public:
  /// Starts with uniform messages.
  BeliefPropagation(const Exec& exec, const FactorGraph& graph);
  /// Each rank works on its part of the graph, as that is divided. This and all that takes `exec`
  /// are then collective, and marginals and states are those of the graph's `rows`.
  BeliefPropagation(const Exec& exec, const DividedFactorGraph& graph);

  /// Goes on from the present messages. Refuses a model whose zeros turn out to rule out every
  /// state of some variable.
  [[nodiscard]] Convergence run(const Exec& exec, const BeliefOptions& options = {});
  void reset(const Exec& exec);
  /// That of the last round: any but automatic.
  Schedule schedule() const;

  /// [variables, most states]. A row sums to 1, and has zeros past its variable's states. After 100
  /// or more coloured rounds that did not converge, it is the mean over them.
  Array<T, 2> marginals(const Exec& exec) const;
  /// Each variable's state of highest belief; ties go to the lowest. After max-product the states
  /// are chosen together, on the host: on a tree they are a most likely assignment.
  Array<int, 1> predict(const Exec& exec) const;
  /// The Bethe estimate of ln Z, where Z sums the product of all factors over the assignments that
  /// the evidence allows. It is exact on a tree after convergence. Refused after max-product.
  double log_partition(const Exec& exec) const;

 private:
  struct State;
  struct Solvers;
  std::shared_ptr<Solvers> solvers_;
};

/// The pairwise model on a graph: `unary` is [vertices, states], and all edges share `table`, which
/// is [states of `from`, states of `to`].
FactorGraph pairwise_model(const Graph& graph, int states, std::span<const double> unary,
                           std::span<const double> table);

}  // namespace plait::ml
