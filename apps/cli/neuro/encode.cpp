#include <nlohmann/json.hpp>

#include <cmath>

#include "neuro/flags.hpp"

namespace plait::cli {
namespace {

struct EncodeFlags {
  DataFlags data;
  std::string dictionary;
  std::vector<std::string> dictionaries;
  LayerFlags layer;
  neuro::PreparationChoices preparation;
  GridFlags ranks;
  neuro::EncodeOptions others;
  TrainingFlags progress;
  int layer_number = 1;
  double peak = 255;
};

template <class T>
Report run_encode(const EncodeFlags& flags, const Invocation& invocation) {
  require(flags.dictionary.empty() != flags.dictionaries.empty(),
          "expected either --dictionary or --dictionaries");
  const neuro::Model<T> model =
      read_model<T>(flags.dictionary.empty() ? flags.dictionaries : std::vector{flags.dictionary},
                    flags.layer, flags.preparation, invocation.world);
  neuro::EncodeOptions options = flags.others;
  options.distribution = flags.ranks.distribution(invocation);
  options.progress = flags.progress.progress(invocation);
  options.layer = flags.layer_number - 1;
  const auto result =
      neuro::encode_file(Exec(), model, {flags.data.path, flags.data.options}, options);

  Report report = settled_report(result.settled, result.grid, result.seconds);
  report["images"] = result.shape.samples;
  report["squared_error"] = result.settled.squared_error;
  const auto decibels = [&](double error) {
    return 10 * std::log10(flags.peak * flags.peak / error);
  };
  if (result.input_error) report["input_psnr"] = decibels(*result.input_error);
  if (result.reconstruction_error) report["psnr"] = decibels(*result.reconstruction_error);
  return report;
}

}  // namespace

void add_encode_command(const Command& neuro) {
  const Command command =
      neuro.add("encode", "Find the sparse codes of images or signals; denoise or inpaint them");
  const auto flags = std::make_shared<EncodeFlags>();
  neuro::EncodeOptions& options = flags->others;
  add_data_flags(command, flags->data).required();
  reads_file(
      command.option("--dictionary,--model", flags->dictionary,
                     "A model from `neuro learn`, or an array [atoms, rows, columns, channels]"));
  reads_file(
      command.option("--dictionaries", flags->dictionaries, "One array per layer of --config"));
  flags->layer.add_to(command, false);
  command.options(options_of(flags->preparation) + options_of(options));
  flags->ranks.add_to(command);
  reads_file(command.option("--mask", options.mask,
                            "An array or image that is zero where pixels are missing"));
  reads_file(command.option("--start", options.start, "Codes to start from"), InputRole::updated);
  reads_file(command.option("--lambdas", options.lambdas,
                            "A lambda for each atom, or in the shape of the codes for each unit"));
  command.option("--layer", flags->layer_number, "The layer of --output and --start").at_least(1);
  reads_file(
      command.option("--reference", options.reference, "The clean images, to report PSNR against"));
  command.option("--peak", flags->peak, "The value of white, for PSNR").above(0);
  add_output_flag(command, options.codes, Output::array,
                  "The codes [N, site rows, site columns, atoms]");
  add_output_flag(command, options.labels, Output::array,
                  "The subfolder of each image, as its label", "--output-labels");
  command.flag("--dense-pvp", options.dense_pvp, "Write .pvp codes as dense activity, not sparse");
  add_output_flag(command, options.reconstruction, Output::array,
                  "The images as their codes give them", "--reconstruction");
  command.flag("--quiet", flags->progress.quiet, "Print no progress");
  command.action([flags](const Invocation& invocation) {
    return with_precision(
        precision_of_job(
            invocation, flags->data,
            precision_of_model(invocation, flags->dictionary, neuro::stored_precision)),
        [&](auto real) { return run_encode<decltype(real)>(*flags, invocation); });
  });
}

}  // namespace plait::cli
