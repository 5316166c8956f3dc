#include <plait/core/io/output.hpp>
#include <plait/neuro/defaults.hpp>

#include <nlohmann/json.hpp>

#include "neuro/flags.hpp"

namespace plait::cli {
namespace {

struct LearnFlags {
  DataFlags data;
  LayerFlags layer;
  PreparationFlags preparation;
  LearningFlags learning;
  std::string init, output;
};

template <class T>
Report run_learn(const LearnFlags& flags, const Invocation& invocation) {
  const Communicator& ranks = invocation.world;
  const bool continues = !flags.init.empty();
  LayerFlags layer = flags.layer;
  layer.signal = flags.preparation.signal;
  const neuro::Network network = layer.network(
      ranks, layer.signal ? neuro::standard_signal_layer : neuro::standard_image_layer);
  const neuro::Preparation usual = neuro::standard_preparation(network.front(), layer.signal);
  neuro::Model<T> start{{}, flags.preparation.applied_to(usual)};
  if (continues) start = read_model<T>({flags.init}, layer, flags.preparation, ranks);
  const std::string extension = io::extension_of(flags.output);
  const bool as_model = extension == "h5" || extension == "hdf5";
  require(as_model || (continues ? start.layers.size() : network.size()) == 1, flags.output,
          ": an array holds one dictionary; for several layers expected the extension .h5");

  neuro::TrainingOptions options = flags.learning.options(invocation);
  options.fit_scale = !continues && !flags.preparation.scale;
  if (start.preparation.signal && flags.learning.crop.empty())
    options.crop = neuro::standard_signal_crop;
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
    neuro::save_model(Exec(), flags.output, trained.model, trained.record.settings, ranks);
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
  add_layer_flags(command, flags->layer, neuro::standard_image_layer, true);
  reads_file(command.option("--init", flags->init,
                            "A model or dictionary to go on from, read as `encode` reads it"),
             InputRole::updated);
  flags->preparation.add_switches(command);
  command
      .option("--local-mean", flags->preparation.local_mean,
              text("Take away the mean within this radius (default ", neuro::standard_local_mean,
                   "; for a signal, twice the patch)"))
      .at_least(0);
  command
      .option("--scale", flags->preparation.scale,
              "Then multiply by this (default: to a unit mean square)")
      .above(0);
  add_learning_flags(command, flags->learning);
  add_output_flag(command, flags->output, Output::array,
                  "The model (.h5), or its dictionary alone (.npy, .pvp)")
      .required();
  command.action([flags](const Invocation& invocation) {
    return with_precision(
        precision_of_job(invocation, flags->data,
                         precision_of_model(invocation, flags->init, neuro::stored_precision)),
        [&](auto real) { return run_learn<decltype(real)>(*flags, invocation); });
  });
}

}  // namespace plait::cli
