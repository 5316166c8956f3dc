#include <nlohmann/json.hpp>

#include "neuro/flags.hpp"

namespace plait::cli {
namespace {

struct DecodeFlags {
  DataFlags codes;
  std::vector<std::string> dictionaries;
  LayerFlags layer;
  neuro::PreparationChoices preparation;
  GridFlags ranks;
  neuro::DecodeOptions others;
  int layer_number = 1;
};

template <class T>
Report run_decode(const DecodeFlags& flags, const Invocation& invocation) {
  const neuro::Model<T> model =
      read_model<T>(flags.dictionaries, flags.layer, flags.preparation, invocation.world);
  neuro::DecodeOptions options = flags.others;
  options.distribution = flags.ranks.distribution(invocation);
  options.layer = flags.layer_number - 1;
  const neuro::BatchShape shape = neuro::decode_file(Exec(), model, flags.codes.path, options);
  return {{"images", shape.samples}, {"size", {shape.rows, shape.columns}}};
}

}  // namespace

void add_decode_command(const Command& neuro) {
  const Command command = neuro.add("decode", "Turn codes, which may be edited, back into images");
  const auto flags = std::make_shared<DecodeFlags>();
  reads_file(command.option("--codes", flags->codes.path, "[N, site rows, site columns, atoms]"))
      .required();
  reads_file(command.option("--dictionary,--model", flags->dictionaries,
                            "A model, or an array [atoms, rows, columns, channels] for each layer"))
      .required();
  reads_file(command.option("--config", flags->layer.config, "A JSON file of layers"));
  command.options(only(options_of(flags->layer.first), {"stride", "border"}) +
                  only(options_of(flags->preparation), {"signal", "scale"}) +
                  options_of(flags->others));
  command.option("--layer", flags->layer_number, "The layer of the codes").at_least(1);
  flags->ranks.add_to(command);
  add_output_flag(command, flags->others.images, Output::array, "The images").required();
  command.action([flags](const Invocation& invocation) {
    return with_precision(
        precision_of_model(invocation, flags->dictionaries.front(), neuro::stored_precision),
        [&](auto real) { return run_decode<decltype(real)>(*flags, invocation); });
  });
}

}  // namespace plait::cli
