#include <plait/neuro/moving_scene.hpp>

#include <nlohmann/json.hpp>

#include "neuro/flags.hpp"

namespace plait::cli {
namespace {

struct ClipFlags {
  DataFlags data;
  neuro::ClipFile others;

  neuro::ClipFile file() const {
    return {{data.path, data.options}, others.first, others.grey, others.shrink};
  }
};

void add_clip_flags(const Command& command, ClipFlags& flags) {
  add_data_flags(command, flags.data).required();
  add_label_flags(command, flags.data);
  command.options(options_of(flags.others));
}

struct SpmTrainFlags {
  ClipFlags clips;
  LayerFlags layer;
  LearningFlags learning;
  neuro::ClipFormat format;
  neuro::Coupling coupling;
  bool raw_frames = false;
  bool oracle_only = false;
  std::optional<double> scale;
  std::string init, output;
};

template <class T>
Report run_spm_train(const SpmTrainFlags& flags, const Invocation& invocation) {
  const Communicator& ranks = invocation.world;
  const auto initial = [&](int channels) {
    if (!flags.init.empty()) {
      auto model = neuro::load_spm<T>(Exec(), flags.init, ranks);
      flags.layer.apply(model.layers, false);
      return model;
    }
    neuro::ClipFormat format = flags.format;
    format.differences = !flags.raw_frames;
    format.scale = flags.scale.value_or(1);
    return neuro::random_spm<T>(Exec(),
                                flags.layer.network(ranks, neuro::standard_clip_layer, false),
                                channels, format, {}, invocation.seed);
  };
  neuro::TrainingOptions options = flags.learning.options(invocation);
  options.fit_scale = flags.init.empty() && !flags.scale;
  neuro::Coupling coupling = flags.coupling;
  if (flags.oracle_only) coupling.muggle_weight = 0;
  const auto trained =
      neuro::train_spm_from_file<T>(Exec(), flags.clips.file(), initial, coupling, options);
  neuro::save_spm(Exec(), flags.output, trained.model, {}, ranks);
  Report report = flags.learning.report(invocation, trained.model.layers.front(), trained.record);
  report["shrink"] = trained.model.format.shrink;
  if (trained.model.forecast_lambda) report["forecast_lambda"] = *trained.model.forecast_lambda;
  if (trained.record.code_distance) report["code_distance"] = *trained.record.code_distance;
  return report;
}

void add_spm_train_command(const Command& spm) {
  const Command command = spm.add("train", "Train on a video, a folder of frames or an array");
  const auto flags = std::make_shared<SpmTrainFlags>();
  add_clip_flags(command, flags->clips);
  flags->layer.add_to(command, true);
  reads_file(command.option("--init", flags->init,
                            "A model to go on from; it keeps its layers and format"),
             InputRole::updated);
  command.options(only(options_of(flags->format), {"past", "future"}) +
                  options_of(flags->coupling));
  command.flag("--raw-frames", flags->raw_frames, "Code the frames, not their differences");
  command
      .option("--scale", flags->scale,
              "Multiply what is coded by this (default: to a unit mean square)")
      .above(0);
  command.flag("--oracle-only", flags->oracle_only, "Learn without the Muggle");
  add_learning_flags(command, flags->learning);
  add_output_flag(command, flags->output, Output::model, "The model").required();
  command.action([flags](const Invocation& invocation) {
    return with_precision(
        precision_of_job(invocation, flags->clips.data,
                         precision_of_model(invocation, flags->init, neuro::stored_precision)),
        [&](auto real) { return run_spm_train<decltype(real)>(*flags, invocation); });
  });
}

struct SpmPredictFlags {
  ClipFlags clips;
  std::string model;
  LayerFlags layer;
  GridFlags ranks;
  TrainingFlags progress;
  neuro::PredictOptions others;
};

template <class T>
Report run_spm_predict(const SpmPredictFlags& flags, const Invocation& invocation) {
  auto model = neuro::load_spm<T>(Exec(), flags.model, invocation.world);
  flags.layer.apply(model.layers, false);
  if (flags.layer.first.lambda) model.forecast_lambda.reset();
  neuro::PredictOptions options = flags.others;
  options.distribution = flags.ranks.distribution(invocation);
  options.progress = flags.progress.progress(invocation);
  const auto result = neuro::predict_file(Exec(), model, flags.clips.file(), options);

  Report report = settled_report(result.settled, result.grid, result.seconds);
  report["clips"] = result.clips;
  const auto add = [&](const std::string& part, const std::optional<neuro::ForecastScore>& score) {
    if (!score) return;
    report[part + "forecast_error"] = score->forecast;
    report[part + "repeat_error"] = score->repeat;
    report[part + "error_ratio"] = score->forecast / score->repeat;
  };
  add("", result.score);
  add("object_", result.object);
  add("background_", result.background);
  if (result.accuracy) report["accuracy"] = *result.accuracy;
  return report;
}

void add_spm_predict_command(const Command& spm) {
  const Command command =
      spm.add("predict", "Forecast frames, and score them where the truth is there");
  const auto flags = std::make_shared<SpmPredictFlags>();
  neuro::PredictOptions& options = flags->others;
  reads_file(command.option("--model", flags->model, "A model from `spm train`")).required();
  add_clip_flags(command, flags->clips);
  command.options(without(options_of(flags->layer.first), {"atoms", "patch", "stride"}) +
                  options_of(options));
  flags->ranks.add_to(command);
  reads_file(command.option("--regions", options.regions,
                            "Per frame or clip, an image that is not zero on the object"));
  add_output_flag(command, options.forecasts, Output::array,
                  "The forecasts [clips x future, H, W, C]");
  add_output_flag(command, options.labels, Output::array, "The predicted labels",
                  "--output-labels");
  add_output_flag(command, options.picture, Output::picture,
                  "Rows of past, forecast, truth, error, foreground and background", "--picture");
  command.flag("--quiet", flags->progress.quiet, "Print no progress");
  command.action([flags](const Invocation& invocation) {
    return with_precision(
        precision_of_job(invocation, flags->clips.data,
                         precision_of_model(invocation, flags->model, neuro::stored_precision)),
        [&](auto real) { return run_spm_predict<decltype(real)>(*flags, invocation); });
  });
}

struct SceneFlags {
  Index count = 1000;
  neuro::SceneOptions scene;
  neuro::SceneFiles files;
};

void add_spm_scenes_command(const Command& spm) {
  const Command command =
      spm.add("scenes", "Make clips of a disc moving over a panning background");
  const auto flags = std::make_shared<SceneFlags>();
  command.option("--count", flags->count, "Clips").at_least(1);
  command.option("--side", flags->scene.side, "The side of a frame");
  command.option("--frames", flags->scene.frames, "Frames per clip");
  add_output_flag(command, flags->files.clips, Output::array, "The clips [N, T, H, W, 1]")
      .required();
  add_output_flag(command, flags->files.regions, Output::array, "Where the disc is at the end",
                  "--output-regions");
  add_output_flag(command, flags->files.labels, Output::array, "The disc's directions",
                  "--output-labels");
  command.action([flags](const Invocation& invocation) {
    flags->scene.seed = invocation.seed;
    neuro::write_moving_scenes(flags->files, flags->count, flags->scene, invocation.world);
    return Report{{"clips", flags->count}};
  });
}

}  // namespace

void add_spm_commands(const Command& neuro) {
  const Command spm = neuro.add("spm", "The Sparse Prediction Machine: forecast frames of video");
  add_spm_train_command(spm);
  add_spm_predict_command(spm);
  add_spm_scenes_command(spm);
}

}  // namespace plait::cli
