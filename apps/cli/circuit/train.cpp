#include <plait/circuits/classes.hpp>

#include <plait/circuits/queries.hpp>
#include <plait/circuits/training.hpp>

#include <nlohmann/json.hpp>

#include "circuit/shared.hpp"
#include "multiply_flag.hpp"

namespace plait::cli::circuit {
namespace {

struct TrainFlags {
  std::string model;
  DataFlags data;
  AxesFlag order;
  ValidationFlags validation;
  UnseenFlag unseen;
  SplitFlags split;
  double data_memory = 0;
  std::string output;
  std::string optimizer = "adam";
  std::string loss = "generative";
  bool no_shuffle = false;
  circuits::TrainOptions options;
  TrainingFlags training;
};

Report report_of(const circuits::TrainResult& result, const circuits::TrainOptions& options,
                 bool validates, int variables) {
  Report report{
      {"bits_per_dimension", circuits::bits_per_dimension(result.log_likelihood, variables)},
      {"mean_log_likelihood", result.log_likelihood},
      {"epochs", result.epochs.size()},
      {"steps", result.steps}};
  if (!result.epochs.empty()) report["last_epoch_loss"] = result.epochs.back().training;

  if (validates) report["validation_loss"] = result.validation_loss;
  if (validates && options.loss == circuits::Loss::generative) {
    report["validation_log_likelihood"] = -result.validation_loss;
    report["validation_bits_per_dimension"] =
        circuits::bits_per_dimension(-result.validation_loss, variables);
  }
  report["seconds"] = result.seconds;
  return report;
}

/// This rank's shares of --data and then of --validation-data.
template <class T>
struct TrainingFiles {
  std::vector<circuits::RowReader<T>> readers;
  /// Each row's output unit, if the model has several.
  std::vector<int> labels;

  void add(circuits::Model<T>& model, const std::string& path, const io::ReadOptions& options,
           const TrainFlags& flags, const Communicator& world) {
    readers.emplace_back(model, path,
                         circuits::RowOptions{options, flags.order.axes(), flags.unseen.value()},
                         world);
    const io::Data<T>& share = readers.back().share();
    const int units = model.circuit.output_units();
    if (units == 1) return;
    require((share.classes.size() > 0) == (readers.front().share().classes.size() > 0), path,
            ": either both or neither of it and --data must have labels; see --validation-labels");
    if (share.classes.size() == 0) return;
    about_file(path, world, [&] {
      if (model.classes.size() == 0) model.classes = circuits::classes_for(share.classes, units);
      const auto own = circuits::label_units(share.labels, model.classes, units, share.rows.begin);
      labels.insert(labels.end(), own.begin(), own.end());
    });
  }
};

template <class T>
Report run_training(const TrainFlags& flags, const Invocation& invocation) {
  const Exec exec;
  const Communicator& world = invocation.world;
  auto model = circuits::load_model<T>(exec, flags.model, world,
                                       flags.split.options(flags.options.batch, true));
  TrainingFiles<T> files;
  files.add(model, flags.data.path, flags.data.options, flags, world);
  const io::Data<T>& data = files.readers.front().share();
  if (model.columns.names.empty() && model.columns.categories.empty()) model.columns = data.columns;
  const bool validates = !flags.validation.path.empty();
  if (validates)
    files.add(model, flags.validation.path, flags.validation.options(flags.data.options), flags,
              world);
  circuits::RowSource<T> rows = rows_of(files.readers);
  rows.memory = flags.data_memory * (1 << 20);

  circuits::TrainOptions options = flags.options;
  options.optimizer = named<circuits::Optimizer>(flags.optimizer, "--optimizer");
  options.loss = named<circuits::Loss>(flags.loss, "--loss");
  options.restores = false;
  options.shuffle = !flags.no_shuffle;
  options.seed = invocation.seed;
  options.checkpoint = flags.training.checkpoint;
  options.fingerprint = data.fingerprint;
  options.validation_rows = rows.rows - data.rows.size();
  options.progress = flags.training.progress(invocation);
  const auto result =
      circuits::train(exec, model.circuit, model.store, rows, options, files.labels, world);

  Index unseen = warn_of_unseen(model, files.readers.front(), flags.data.path, world);
  if (validates)
    unseen += warn_of_unseen(model, files.readers.back(), flags.validation.path, world);

  if (!flags.output.empty()) {
    io::Settings settings{
        {"optimizer", flags.optimizer}, {"loss", flags.loss},
        {"steps", result.steps},        {"batch", options.batch},
        {"data", data.fingerprint},     {"seed", static_cast<Index>(options.seed)}};
    if (options.multiply != Multiply::full) settings["multiply"] = name_of(options.multiply);
    save_model(exec, flags.output, model, settings, world);
  }
  Report report =
      report_of(result, options, validates || options.validation > 0, model.circuit.variables());
  report["unseen"] = unseen;
  flags.split.add_to(report, model.store.parts());
  report["streamed"] = result.streamed;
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
  add_multiply_flag(command, flags->options.multiply);
  flags->split.add_to(command);
  command
      .option("--data-memory", flags->data_memory,
              "The most MiB of rows that a rank holds; by default half of what is free. Others are "
              "read again")
      .at_least(0);
  add_training_flags(command, flags->training);
  add_model_output_flag(command, flags->output);
  command.action([flags](const Invocation& invocation) {
    require_model_extension(flags->output);
    return with_precision(precision_with(invocation, flags->model, flags->data),
                          [&]<class T>(T) { return run_training<T>(*flags, invocation); });
  });
}

}  // namespace plait::cli::circuit
