#include <plait/circuits/classes.hpp>
#include <plait/circuits/plan.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/circuits/training.hpp>

#include <nlohmann/json.hpp>

#include "circuit/shared.hpp"

namespace plait::cli::circuit {
namespace {

struct TrainFlags {
  std::string model;
  DataFlags data;
  AxesFlag order;
  ValidationFlags validation;
  UnseenFlag unseen;
  std::string output;
  std::string optimizer = "adam";
  std::string loss = "generative";
  bool no_shuffle = false;
  circuits::TrainOptions options;
  TrainingFlags training;
};

Report report_of(const circuits::TrainResult& result, const circuits::TrainOptions& options,
                 int variables) {
  Report report{
      {"bits_per_dimension", circuits::bits_per_dimension(result.log_likelihood, variables)},
      {"mean_log_likelihood", result.log_likelihood},
      {"epochs", result.epochs.size()},
      {"steps", result.steps}};
  if (!result.epochs.empty()) report["last_epoch_loss"] = result.epochs.back().training;
  const bool validates = options.validation > 0 || options.validation_rows > 0;
  if (validates) report["validation_loss"] = result.validation_loss;
  if (validates && options.loss == circuits::Loss::generative) {
    report["validation_log_likelihood"] = -result.validation_loss;
    report["validation_bits_per_dimension"] =
        circuits::bits_per_dimension(-result.validation_loss, variables);
  }
  report["seconds"] = result.seconds;
  return report;
}

/// The rows of one file, checked, and each one's output unit if the model has several.
template <class T>
struct LabelledRows {
  io::Data<T> data;
  std::vector<int> labels;
  Index unseen = 0;

  /// Every rank holds all rows, so that the batches do not depend on the number of ranks.
  LabelledRows(circuits::Model<T>& model, const std::string& path, const io::ReadOptions& options,
               const TrainFlags& flags)
      : data(read_rows_for(model, path, options, {}, flags.order.axes())),
        unseen(std::ssize(flags.unseen.hide(model, data, path, {}).positions)) {
    const int units = model.circuit.output_units();
    about_file(path, {}, [&] {
      circuits::check_data<T>(Exec(), model.circuit, data.values);
      if (data.labels.size() == 0 || units == 1) return;
      if (model.classes.size() == 0) model.classes = circuits::classes_for(data.classes, units);
      labels = circuits::label_units(data.labels, model.classes, units);
    });
  }

  void append(const LabelledRows& more, const std::string& path) {
    require(labels.empty() == more.labels.empty(), path,
            ": either both or neither of it and --data must have labels; see --validation-labels");
    const auto all = allocate<T>(HostExec(), "plait::cli::rows",
                                 data.rows.size() + more.data.rows.size(), data.columns.count);
    std::copy_n(more.data.values.data(), more.data.values.size(),
                std::copy_n(data.values.data(), data.values.size(), all.data()));
    data.values = all;
    labels.insert(labels.end(), more.labels.begin(), more.labels.end());
    unseen += more.unseen;
  }
};

template <class T>
Report run_training(const TrainFlags& flags, const Invocation& invocation) {
  const Exec exec;
  const Communicator& world = invocation.world;
  auto model = open_model<T>(invocation, flags.model, false);
  Index validation_rows = 0;
  const LabelledRows<T> all = world.fail_together([&] {
    LabelledRows<T> training(model, flags.data.path, flags.data.options, flags);
    if (model.columns.names.empty() && model.columns.categories.empty())
      model.columns = training.data.columns;
    if (flags.validation.path.empty()) return training;
    const LabelledRows<T> held_out(model, flags.validation.path,
                                   flags.validation.options(flags.data.options), flags);
    validation_rows = held_out.data.rows.size();
    training.append(held_out, flags.validation.path);
    return training;
  });
  const io::Data<T>& data = all.data;

  circuits::TrainOptions options = flags.options;
  options.optimizer = circuits::named<circuits::Optimizer>(flags.optimizer, "--optimizer");
  options.loss = circuits::named<circuits::Loss>(flags.loss, "--loss");
  options.shuffle = !flags.no_shuffle;
  options.seed = invocation.seed;
  options.checkpoint = flags.training.checkpoint;
  options.fingerprint = data.fingerprint;
  options.validation_rows = validation_rows;
  options.progress = flags.training.progress(invocation);
  const auto result =
      circuits::train(exec, model.circuit, model.store, data.values, options, all.labels, world);

  if (result.last_loss > result.first_loss)
    warn_of_worsening("loss", result.first_loss, result.last_loss);

  if (!flags.output.empty()) {
    const io::Settings settings{
        {"optimizer", flags.optimizer}, {"loss", flags.loss},
        {"steps", result.steps},        {"batch", options.batch},
        {"data", data.fingerprint},     {"seed", static_cast<Index>(options.seed)}};
    save_model(exec, flags.output, model, settings, world);
  }
  Report report = report_of(result, options, model.circuit.variables());
  report["unseen"] = all.unseen;
  return report;
}

void add_optimizer_flags(const Command& command, TrainFlags& flags) {
  circuits::TrainOptions& options = flags.options;
  command.option("--optimizer", flags.optimizer, "How the parameters move")
      .one_of(names_of(circuits::Optimizer{}));
  command.option("--loss", flags.loss, "discriminative needs labels")
      .one_of(names_of(circuits::Loss{}));
  command.option("--epochs", options.epochs, "Passes over the data").at_least(0);
  command.option("--steps", options.steps, "The most updates").at_least(0);
  command.option("--batch", options.batch, "Rows per update, over all ranks; 0 for all")
      .at_least(0);
  command
      .option("--learning-rate", options.learning_rate,
              "0.01 for adam, 0.1 for sgd, 0.2 for em and 1 for em on all rows")
      .above(0);
  command
      .option("--final-learning-rate", options.final_learning_rate, "Reached along half a cosine")
      .above(0);
  command.option("--momentum", options.momentum, "Of sgd");
  command.option("--pseudocount", options.pseudocount, "Of em: prior rows per unit").at_least(0);
  command.option("--validation", options.validation,
                 "The share of rows held out for early stopping");
  command.option("--patience", options.patience, "Epochs without a better validation loss")
      .at_least(1);
  command.flag("--no-shuffle", flags.no_shuffle, "Take the rows in their order");
}

}  // namespace

void add_train_command(const Command& group) {
  const auto flags = std::make_shared<TrainFlags>();
  const Command command = group.add("train", "Fit a circuit's parameters to data");
  add_model_flag(command, flags->model, InputRole::updated);
  add_data_flags(command, flags->data).required();
  add_label_flags(command, flags->data);
  flags->order.add_to(command);
  flags->unseen.add_to(command);
  flags->validation.add_to(command);
  reads_file(command.option("--validation-labels", flags->validation.labels,
                            "The labels of --validation-data"));
  add_optimizer_flags(command, *flags);
  add_training_flags(command, flags->training);
  add_model_output_flag(command, flags->output);
  command.action([flags](const Invocation& invocation) {
    require_model_extension(flags->output);
    return invocation.with_precision(
        [&]<class T>(T) { return run_training<T>(*flags, invocation); });
  });
}

}  // namespace plait::cli::circuit
