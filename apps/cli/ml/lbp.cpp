#include <plait/core/io/output.hpp>
#include <plait/core/io/writer.hpp>
#include <plait/ml/belief_propagation.hpp>

#include "ml/shared.hpp"

#include <cmath>

namespace plait::cli {
namespace {

struct LbpFlags {
  std::string model;
  std::string evidence;
  ml::BeliefOptions options;
  std::string output;
  std::string states_output;
};

template <class T>
Report propagate_beliefs(const LbpFlags& flags, const Invocation& invocation) {
  const Exec exec;
  const Communicator& world = invocation.world;
  const bool as_mar = io::extension_of(flags.output) == "mar";
  if (!flags.output.empty() && !as_mar && world.is_root()) io::require_array_output(flags.output);
  const ml::BeliefOptions& options = flags.options;
  const Stopwatch reading;
  ml::DividedFactorGraph graph = ml::read_uai(flags.model, world);
  if (!flags.evidence.empty()) ml::read_uai_evidence(flags.evidence, graph);
  Report report{{"variables", graph.variable_count()},
                {"factors", graph.factor_count()},
                {"shared_variables", graph.shared_variable_count()},
                {"read_seconds", reading.seconds()}};
  auto beliefs = timed_on(flags.model, invocation, report,
                          [&] { return ml::BeliefPropagation<T>(exec, graph); });
  report["layout_seconds"] = report["seconds"];
  const ml::Convergence outcome =
      timed_on(flags.model, invocation, report, [&] { return beliefs.run(exec, options); });
  report.update({{"converged", outcome.converged()},
                 {"iterations", outcome.iterations},
                 {"change", outcome.change},
                 {"schedule", name_of(beliefs.schedule())}});
  if (!options.max_product) report["log_partition"] = beliefs.log_partition(exec);

  if (as_mar) {
    ml::write_uai_marginals<T>(flags.output, graph, download(exec, beliefs.marginals(exec)));
  } else if (!flags.output.empty()) {
    const auto marginals = beliefs.marginals(exec);
    io::write_array(flags.output, marginals, shape_of(marginals), {.name = "marginals"}, world);
  }
  const std::vector<int> states = download(exec, beliefs.predict(exec));
  if (!flags.states_output.empty())
    io::write_array(flags.states_output, states, {std::ssize(states)}, {.name = "states"}, world);
  if (flags.options.max_product) {
    const double score = graph.log_score(states);
    report["log_score"] = score;
    if (std::isinf(score)) io::warn("the states that max-product found have probability 0");
  }
  if (!outcome.converged()) {
    io::warn(
        text("belief propagation stopped at --max-iter ", outcome.iterations,
             " before it converged; raise it",
             beliefs.schedule() == ml::Schedule::coloured ? "" : ", or try --schedule coloured"));
  }
  return report;
}

}  // namespace

void add_lbp_command(const Command& ml) {
  const Command command = ml.add("lbp", "Marginals of a factor graph, by loopy belief propagation");
  const auto flags = std::make_shared<LbpFlags>();
  reads_file(command.option("--model", flags->model, "A MARKOV or BAYES network in the UAI format"))
      .required();
  reads_file(command.option("--evidence", flags->evidence, "A UAI evidence file"));
  command.options(options_of(flags->options));
  add_output_flag(command, flags->output, Output::any,
                  "The marginals: an array [variables, most states], or the competition's .MAR");
  add_output_flag(command, flags->states_output, Output::array, "Each variable's most likely state",
                  "--states-output");
  command.action([flags](const Invocation& invocation) {
    return invocation.world.fail_together([&] {
      return with_precision(invocation.precision.value_or(Precision::float32), [&](auto zero) {
        return propagate_beliefs<decltype(zero)>(*flags, invocation);
      });
    });
  });
}

}  // namespace plait::cli
