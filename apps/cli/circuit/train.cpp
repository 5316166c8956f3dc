#include <plait/circuits/classes.hpp>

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
  circuits::Unseen unseen = circuits::Unseen::refuse;
  circuits::SplitOptions split;
  double data_memory = 0;
  std::string output;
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
                         circuits::RowOptions{options, flags.order.axes(), flags.unseen}, world);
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
                                       {flags.split.split, flags.split.parts, flags.options.batch});
  TrainingFiles<T> files;
  files.add(model, flags.data.path, flags.data.options, flags, world);
  const io::Data<T>& data = files.readers.front().share();
  model = for_sequences_of(data.columns.count, std::move(model));
  if (model.columns.names.empty() && model.columns.categories.empty()) model.columns = data.columns;
  const bool validates = !flags.validation.path.empty();
  if (validates)
    files.add(model, flags.validation.path, flags.validation.options(flags.data.options), flags,
              world);
  const Index width = files.readers.back().share().columns.count;
  require(width == data.columns.count, flags.validation.path, " has ", width, " columns; expected ",
          data.columns.count, ", as ", flags.data.path, " has");
  circuits::RowSource<T> rows = rows_of(files.readers);
  rows.memory = flags.data_memory * (1 << 20);

  circuits::TrainOptions options = flags.options;
  options.restores = false;
  options.checkpoint = flags.training.checkpoint;
  options.fingerprint = data.fingerprint;
  options.validation_rows = rows.rows - data.rows.size();
  options.progress = flags.training.progress(invocation);
  const auto result =
      circuits::train(exec, model.circuit, model.store, rows, options, files.labels, world);

  Index unseen = warn_of_unseen(model, files.readers.front(), flags.data.path, world);
  if (validates)
    unseen += warn_of_unseen(model, files.readers.back(), flags.validation.path, world);

  // The output may be a group of the data's own file.
  files.readers.clear();
  rows = {};
  model.settings = result.settings;
  if (!flags.output.empty()) save_model(exec, flags.output, model, {}, world);
  Report report =
      report_of(result, options, validates || options.validation > 0, model.circuit.variables());
  report["unseen"] = unseen;
  report_split(report, flags.split, model.store.parts());
  report["streamed"] = result.streamed;
  return report;
}

}  // namespace

void add_train_command(const Command& group) {
  const auto flags = std::make_shared<TrainFlags>();
  const Command command = group.add("train", "Fit a circuit's parameters to data");
  add_model_flag(command, flags->model, InputRole::updated);
  add_data_flags(command, flags->data).required();
  add_label_flags(command, flags->data);
  flags->order.add_to(command);
  flags->validation.add_to(command);
  reads_file(command.option("--validation-labels", flags->validation.labels,
                            "The labels of --validation-data"));
  command.options(without(options_of(flags->options), {"score"}) + options_of(flags->split));
  command.options({unseen_option(flags->unseen)});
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
