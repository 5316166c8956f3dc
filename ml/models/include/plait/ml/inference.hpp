#pragma once

#include <plait/core/any_view.hpp>
#include <plait/core/communicator.hpp>
#include <plait/core/options.hpp>
#include <plait/ml/factor_graph.hpp>

namespace plait::ml {

/// In evidence, for a variable that was not seen.
inline constexpr int unobserved = -1;

struct InferenceOptions {
  /// The most probable assignment and max-marginals, in place of marginals and ln Z.
  bool max_product = false;
  /// Scales the time that the search for an order and each row may take, and the memory. At 0, only
  /// a graph without cycles is solved exactly.
  double effort = 1;
};
OptionList options_of(InferenceOptions& all);

/// The answers to rows of evidence. A row of probability 0 has marginals of NaN, states of −1 and a
/// logarithm of −∞.
struct Inference {
  /// Else they come from loopy belief propagation.
  bool exact = true;
  /// Whether that converged in every row.
  bool converged = true;
  /// [rows, variables, most states], with zeros past a variable's states.
  Array<double, 3> marginals{};
  /// [rows, variables]: each one's likeliest state or, with `max_product`, the likeliest together.
  Array<int, 2> states{};
  /// [rows]: ln Z, where Z sums the product of all factors over the assignments that the evidence
  /// allows. Empty with `max_product`.
  Array<double, 1> log_partitions{};
  /// [rows]: the logarithm of that product at `states`. Empty without `max_product`.
  Array<double, 1> log_scores{};
};

/// Exact inference by variable elimination if an order is found that fits the memory and the
/// effort, and else belief propagation. `evidence` is [rows, variables], with states or
/// `unobserved`. A single row of probability 0 is refused. Collective: all ranks pass the same
/// graph, and each its own rows.
Inference infer(const Exec& exec, const FactorGraph& graph, const AnyView<const int, 2>& evidence,
                const InferenceOptions& options = {}, const Communicator& ranks = {});

/// One row, with no evidence but what the graph has observed.
Inference infer(const Exec& exec, const FactorGraph& graph, const InferenceOptions& options = {});

/// [rows, variables] of states, from the same with NaN for `unobserved`.
Array<int, 2> evidence_of(const Exec& exec, const AnyView<const double, 2>& values);

/// This rank's share of the rows of a UAI evidence file, or of a table or array [rows, variables]
/// with blanks or NaN where unobserved. Collective.
Array<int, 2> read_evidence(const Exec& exec, const std::string& path, const FactorGraph& graph,
                            const Communicator& ranks = {});

/// In the MAR format of the UAI competitions; several rows follow their number, each on a line.
/// Collective.
void write_uai_marginals(const Exec& exec, const std::string& path, const FactorGraph& graph,
                         const Inference& inference, const Communicator& ranks = {});

}  // namespace plait::ml
