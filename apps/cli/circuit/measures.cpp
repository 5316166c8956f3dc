// The commands that measure sets of rows: boxes, and the models of a formula.
#include <plait/core/io/writer.hpp>
#include <plait/core/stopwatch.hpp>

#include <nlohmann/json.hpp>

#include <numeric>

#include "circuit/shared.hpp"
#include "circuit/state_weights.hpp"

namespace plait::cli::circuit {
namespace {

struct MeasureFlags {
  std::string model;
  DataFlags lower;
  std::string upper;
  std::string weights;
  std::string output;
};

/// `measure(queries)` gives this rank's share of [rows, classes] logarithms.
template <class T, class Measure>
Report measured(const circuits::Model<T>& model, const MeasureFlags& flags, const std::string& name,
                Index rows, const Communicator& world, const Measure& measure) {
  circuits::Queries<T> queries(model.circuit, model.store);
  const Stopwatch watch;
  const std::vector<T> logs = world.fail_together([&] { return measure(queries); });
  const double seconds = world.reduced(watch.seconds(), Reduction::max);
  const Index units = model.circuit.output_units();
  if (!flags.output.empty()) {
    io::ArrayWriter<T> file(flags.output, {rows, units}, {.name = name}, world);
    world.fail_together([&] { file.write_rows(world.share_of(rows).begin, logs); });
    file.commit();
  }
  const double sum = world.reduced(std::accumulate(logs.begin(), logs.end(), 0.0));
  return {{"rows", rows},
          {"mean_" + name, sum / static_cast<double>(rows * units)},
          {"seconds", seconds}};
}

template <class T>
circuits::Model<T> whole_model(const MeasureFlags& flags, const Communicator& world) {
  return circuits::load_frozen_model<T>(Exec(), flags.model, Multiply::full, world,
                                        {.split = circuits::Split::rows, .training = false});
}

template <class T>
Report probability(const MeasureFlags& flags, const Communicator& world) {
  const auto model = whole_model<T>(flags, world);
  const auto lower = read_rows_for(model, flags.lower.path, flags.lower.options, world);
  const auto upper = read_rows_for(model, flags.upper, flags.lower.options, world);
  const Index rows = lower.shape.front();
  require(upper.shape.front() == rows, flags.upper, " has ", upper.shape.front(),
          " rows; expected ", rows, ", as ", flags.lower.path, " has");
  return measured(model, flags, "log_probability", rows, world, [&](auto& queries) {
    return download(Exec(), queries.log_probability(Exec(), lower.values, upper.values));
  });
}

template <class T>
Report count(const MeasureFlags& flags, const Communicator& world) {
  const auto model = whole_model<T>(flags, world);
  if (flags.weights.empty()) {
    return measured(model, flags, "log_count", 1, world, [&](auto& queries) {
      return world.share_of(1).size() > 0 ? queries.log_partition(Exec()) : std::vector<T>();
    });
  }
  StateWeights<T> file(flags.weights, model.circuit, world);
  const Interval own = world.share_of(file.rows());
  const auto weights = world.fail_together([&] { return file.read(own); });
  return measured(model, flags, "log_count", file.rows(), world, [&](auto& queries) {
    return download(Exec(), queries.log_weighted_count(Exec(), weights, own.begin));
  });
}

}  // namespace

void add_measure_commands(const Command& group) {
  const auto flags = std::make_shared<MeasureFlags>();
  const Command of_boxes = group.add("probability", "ln p(lower <= x <= upper), for each row");
  add_model_flag(of_boxes, flags->model);
  reads_file(of_boxes.option("--lower", flags->lower.path, "Rows of ends; an empty cell is none"))
      .required();
  reads_file(of_boxes.option("--upper", flags->upper, "Likewise")).required();
  of_boxes.options(options_of(flags->lower.options.text));
  add_output_flag(of_boxes, flags->output, Output::array, "[rows, classes] log-probabilities");
  of_boxes.action([flags](const Invocation& invocation) {
    return with_precision(precision_with(invocation, flags->model),
                          [&]<class T>(T) { return probability<T>(*flags, invocation.world); });
  });

  const Command of_models = group.add("count", "ln of the weighted model count of a logic circuit");
  add_model_flag(of_models, flags->model);
  reads_file(of_models.option("--weights", flags->weights,
                              "[rows, variables, states]; by default every weight is 1"));
  add_output_flag(of_models, flags->output, Output::array, "[rows, classes] logarithms");
  of_models.action([flags](const Invocation& invocation) {
    return with_precision(precision_with(invocation, flags->model),
                          [&]<class T>(T) { return count<T>(*flags, invocation.world); });
  });
}

}  // namespace plait::cli::circuit
