#include <plait/core/io/output.hpp>
#include <plait/core/io/writer.hpp>
#include <plait/ml/inference.hpp>

#include "ml/shared.hpp"

#include <numeric>

namespace plait::cli {
namespace {

struct InferFlags {
  std::string model;
  std::string evidence;
  ml::InferenceOptions options;
  std::string output;
  std::string states_output;
  std::string scores_output;
};

/// Without a file, one of the ranks gets a row in which nothing is observed.
Array<int, 2> evidence_rows(const Exec& exec, const InferFlags& flags, const ml::FactorGraph& graph,
                            const Communicator& world) {
  if (!flags.evidence.empty()) return ml::read_evidence(exec, flags.evidence, graph, world);
  auto rows =
      allocate<int>(exec, "plait::evidence", world.share_of(1).size(), graph.variable_count());
  fill(exec, rows, ml::unobserved);
  return rows;
}

Report infer(const InferFlags& flags, const Invocation& invocation) {
  const Exec exec;
  const Communicator& world = invocation.world;
  const bool as_mar = io::extension_of(flags.output) == "mar";
  if (!flags.output.empty() && !as_mar && world.is_root()) io::require_array_output(flags.output);
  const ml::FactorGraph graph = ml::read_uai(flags.model);
  const Array<int, 2> evidence = evidence_rows(exec, flags, graph, world);
  const Index rows = world.reduced(extent(evidence, 0));
  Report report{
      {"variables", graph.variable_count()}, {"factors", graph.factor_count()}, {"rows", rows}};
  const ml::Inference found = timed_on(flags.model, invocation, report, [&] {
    return ml::infer(exec, graph, evidence, flags.options, world);
  });
  report["exact"] = found.exact;
  if (!found.exact) report["converged"] = found.converged;
  const bool maximises = flags.options.max_product;
  const auto logarithms = download(exec, maximises ? found.log_scores : found.log_partitions);
  report[maximises ? "log_score" : "log_partition"] =
      world.reduced(std::accumulate(logarithms.begin(), logarithms.end(), 0.0)) /
      static_cast<double>(rows);

  // One row of evidence gives the shapes that `lbp` does.
  const auto write = [&](const std::string& path, const auto& array, const char* name) {
    Shape shape = shape_of(array);
    if (rows == 1) {
      shape[1] *= shape[0];
      shape.erase(shape.begin());
    }
    if (!path.empty()) io::write_array(path, array, shape, {.name = name}, world);
  };
  if (as_mar) {
    ml::write_uai_marginals(exec, flags.output, graph, found, world);
  } else {
    write(flags.output, found.marginals, "marginals");
  }
  write(flags.states_output, found.states, "states");
  if (!flags.scores_output.empty())
    io::write_array(flags.scores_output, logarithms, {std::ssize(logarithms)}, {.name = "scores"},
                    world);
  return report;
}

}  // namespace

void add_infer_command(const Command& ml) {
  const Command command =
      ml.add("infer", "Marginals of a factor graph, exact where that is affordable");
  const auto flags = std::make_shared<InferFlags>();
  reads_file(command.option("--model", flags->model, "A MARKOV or BAYES network in the UAI format"))
      .required();
  reads_file(command.option(
      "--evidence", flags->evidence,
      "A UAI evidence file, or a table [rows, variables] with blanks where unobserved"));
  command.options(options_of(flags->options));
  add_output_flag(
      command, flags->output, Output::any,
      "The marginals: an array [rows, variables, most states], or the competition's .MAR");
  add_output_flag(command, flags->states_output, Output::array, "Each row's most likely states",
                  "--states-output");
  add_output_flag(command, flags->scores_output, Output::array,
                  "Each row's ln Z, or with --max-product its log score", "--scores-output");
  command.action([flags](const Invocation& invocation) {
    return invocation.world.fail_together([&] { return infer(*flags, invocation); });
  });
}

}  // namespace plait::cli
