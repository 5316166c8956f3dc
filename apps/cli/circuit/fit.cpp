#include <nlohmann/json.hpp>

#include "circuit/shared.hpp"

namespace plait::cli::circuit {
namespace {

struct CircuitFitFlags {
  DataFlags data;
  ValidationFlags validation;
  std::vector<int> shape;
  AxesFlag order;
  circuits::FitOptions options;
  TrainingFlags training;
  std::string output;
};

Report report_of(const circuits::Candidate& candidate) {
  Report report{{"region_graph", name_of(candidate.structure)},
                {"units", candidate.units},
                {"optimizer", name_of(candidate.optimizer)}};
  if (candidate.optimizer == circuits::Optimizer::em) report["pseudocount"] = candidate.pseudocount;
  if (candidate.inputs != circuits::NumericInputs::separate)
    report["numeric_inputs"] = name_of(candidate.inputs);
  report["continued"] = candidate.continued;
  report["steps"] = candidate.steps;
  report["validation_log_likelihood"] = candidate.log_likelihood;
  return report;
}

/// How many variables have each kind of input.
Report inputs_of(const circuits::Circuit& circuit) {
  Report counts = Report::object();
  for (const circuits::Layer& layer : circuit.layers()) {
    if (layer.is_input()) counts[layer.type()] = counts.value(layer.type(), 0) + 1;
  }
  return counts;
}

template <class T>
Report run_fit(const CircuitFitFlags& flags, const Invocation& invocation) {
  const Communicator& world = invocation.world;
  circuits::TrainingRows<T> rows;
  io::Data<T> validation;
  world.fail_together([&] {
    rows = circuits::read_training_rows<T>(flags.data.path, flags.data.options,
                                           {flags.shape.begin(), flags.shape.end()},
                                           flags.order.axes(), false, world);
    if (flags.validation.path.empty()) return;
    validation =
        read_rows_like(rows, flags.validation.path, flags.validation.options(flags.data.options),
                       flags.order.axes(), world);
  });
  circuits::FitOptions options = flags.options;
  options.progress = flags.training.progress(invocation);
  const Stopwatch watch;
  const circuits::Fit<T> fit = circuits::fit(Exec(), rows, options, validation, world);
  const double seconds = world.reduced(watch.seconds(), Reduction::max);

  const circuits::Candidate& best = fit.best;
  if (!flags.output.empty()) save_model(Exec(), flags.output, fit.model, {}, world);
  Report report = report_of(best);
  report["validation_bits_per_dimension"] =
      circuits::bits_per_dimension(best.log_likelihood, fit.model.circuit.variables());
  report["inputs"] = inputs_of(fit.model.circuit);
  const io::Columns& columns = fit.model.columns;
  for (Index v = 0; v < std::ssize(columns.kinds); ++v) {
    const std::string name = columns.names.empty() ? text(v) : columns.names[v];
    if (columns.kind(v) == io::ColumnKind::left_out) report["left_out"].push_back(name);
    if (invocation.json) report["column_kinds"][name] = name_of(columns.kind(v));
  }
  report["parameters"] = fit.model.circuit.parameter_count();
  report["unseen"] = fit.unseen;
  // People have seen them as progress.
  if (invocation.json) {
    for (const circuits::Candidate& candidate : fit.candidates)
      report["candidates"].emplace_back(report_of(candidate))["weight"] = candidate.weight;
  }
  report["seconds"] = seconds;
  return report;
}

}  // namespace

void add_fit_command(const Command& group) {
  const auto flags = std::make_shared<CircuitFitFlags>();
  const Command command =
      group.add("fit", "Choose, build and train a circuit for a table or images");
  add_data_flags(command, flags->data).required();
  flags->validation.add_to(command);
  command.options(options_of(flags->options));
  command.option("--shape", flags->shape, "C,H,W or H,W, if flat rows are images");
  flags->order.add_to(command);
  command.flag("--quiet", flags->training.quiet, "Print no progress");
  add_model_output_flag(command, flags->output);
  command.action([flags](const Invocation& invocation) {
    require_model_extension(flags->output);
    return with_precision(precision_of_job(invocation, flags->data),
                          [&]<class T>(T) { return run_fit<T>(*flags, invocation); });
  });
}

}  // namespace plait::cli::circuit
