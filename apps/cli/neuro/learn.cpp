#include <plait/core/io/writer.hpp>

#include <nlohmann/json.hpp>

#include "neuro/flags.hpp"

namespace plait::cli {
namespace {

struct LearnFlags {
  DataFlags data;
  LayerFlags layer;
  neuro::PreparationChoices preparation;
  LearningFlags learning;
  std::string init, output;
};

template <class T>
Report run_learn(const LearnFlags& flags, const Invocation& invocation) {
  const Communicator& ranks = invocation.world;
  const bool continues = !flags.init.empty();
  const bool signal = flags.preparation.signal;
  const neuro::Network network = flags.layer.network(
      ranks, signal ? neuro::standard_signal_layer : neuro::standard_image_layer, signal);
  const neuro::Preparation usual = neuro::standard_preparation(network.front(), signal);
  neuro::Model<T> start{{}, flags.preparation.applied_to(usual)};
  if (continues) start = read_model<T>({flags.init}, flags.layer, flags.preparation, ranks);
  const bool as_model = is_model_path(flags.output);
  require(as_model || (continues ? start.layers.size() : network.size()) == 1, flags.output,
          ": an array holds one dictionary; for several layers expected the extension .h5");

  neuro::TrainingOptions options = flags.learning.options(invocation);
  options.fit_scale = !continues && !flags.preparation.scale;
  const auto initial = [&](int channels) {
    if (!continues)
      start.layers = neuro::random_layers<T>(Exec(), network, channels, invocation.seed);
    return start;
  };
  neuro::DataFile data{flags.data.path, flags.data.options, start.preparation.signal};
  if (data.signal) data.options.match = start.channels;
  const auto trained =
      neuro::learn_from_file<T>(Exec(), data, start.preparation.grey, initial, options);
  if (as_model) {
    neuro::save_model(Exec(), flags.output, trained.model, {}, ranks);
  } else {
    neuro::write_dictionary(Exec(), flags.output, trained.model.layers.front(), ranks);
  }
  return flags.learning.report(invocation, trained.model.layers.front(), trained.record);
}

}  // namespace

void add_learn_command(const Command& neuro) {
  const Command command = neuro.add("learn", "Learn dictionaries from images or signals");
  const auto flags = std::make_shared<LearnFlags>();
  add_data_flags(command, flags->data).required();
  flags->layer.add_to(command, true);
  reads_file(command.option("--init", flags->init,
                            "A model or dictionary to go on from, read as `encode` reads it"),
             InputRole::updated);
  command.options(options_of(flags->preparation));
  add_learning_flags(command, flags->learning);
  add_output_flag(command, flags->output, Output::any,
                  "The model (.h5), or its dictionary alone (.npy, .pvp)")
      .required();
  command.action([flags](const Invocation& invocation) {
    if (!is_model_path(flags->output)) io::require_array_output(flags->output);
    return with_precision(
        precision_of_job(invocation, flags->data,
                         precision_of_model(invocation, flags->init, neuro::stored_precision)),
        [&](auto real) { return run_learn<decltype(real)>(*flags, invocation); });
  });
}

}  // namespace plait::cli
