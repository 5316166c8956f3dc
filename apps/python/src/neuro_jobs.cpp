#include <plait/neuro/defaults.hpp>

#include "neuro_model.hpp"

namespace plait::python {
namespace {

void read_solver(Options& options, neuro::SolverOptions& solver) {
  std::optional<int> steps;
  std::optional<double> tolerance;
  bool adaptive = false;
  options("solver", solver.solver)("steps", steps)("tol", tolerance)("tau", solver.tau)(
      "momentum", solver.momentum)("self_interaction", solver.self_interaction)(
      "adaptive", adaptive)("initial_potential", solver.initial_potential)(
      "warm_start", solver.warm_start)("working_set", solver.working_set);
  neuro::choose_stop(solver, steps, tolerance);
  if (adaptive) solver.adaptive.emplace();
}

void read_training(Options& options, neuro::TrainingOptions& training) {
  neuro::LearningOptions& learning = training.learning;
  read_solver(options, training.solver);
  read_plane(options, "crop", training.crop);
  options("updates", training.updates)("batch", training.batch)("learning_rate", learning.rate)(
      "rate_half_life", learning.rate_half_life)("learning_momentum", learning.momentum)(
      "weight_decay", learning.decay)("update_scale", learning.scale)(
      "renew_after", learning.renew_after)("lagged_residual", learning.lagged_residual)(
      "seed", learning.seed)(training.checkpoint);
}

/// The ranks belong to the call, and must not outlive its turn.
template <class JobOptions>
JobOptions in_call(JobOptions options, const Call& call) {
  options.distribution.ranks = call.ranks;
  options.progress = call.progress;
  return options;
}

Report report_of(const neuro::Settled& settled, double seconds) {
  return {{"energy", settled.energy},
          {"active_fraction", settled.active_fraction()},
          {"steps", Index{settled.steps}},
          {"converged", settled.converged},
          {"seconds", seconds}};
}

Report encode_images(const DataArgument& images, const ModelDicts& dicts, const nb::dict& given,
                     bool in_double, Ranks ranks) {
  const ModelArgument model(dicts, false, false);
  neuro::EncodeOptions chosen;
  neuro::Pooling pooling;
  std::optional<DataArgument> mask;
  std::optional<DataArgument> start;
  bool reconstructs = false;
  Options options(given);
  read_solver(options, chosen.solver);
  read_plane(options, "pool_grid", pooling.grid);
  options("batch", chosen.batch)("layer", chosen.layer)("pool", pooling.kind)("mask", mask)(
      "start", start)("reconstruct", reconstructs)
      .finish();
  if (model.preparation().signal) pooling.grid.rows = 1;
  if (options.has("pool")) chosen.pooling = pooling;

  return run(ranks, [&](const Call& call) {
    const DataPath image_file("images", images);
    const DataPath mask_file("mask", mask);
    const DataPath start_file("start", start);
    io::MemoryFile codes("codes");
    io::MemoryFile reconstruction("reconstruction");
    neuro::EncodeOptions job = in_call(chosen, call);
    job.mask = mask_file.path();
    job.start = start_file.path();
    job.codes = codes.path;
    if (reconstructs) job.reconstruction = reconstruction.path;
    const neuro::EncodeResult result = with_precision(in_double, [&]<class T>(T) {
      return encode_file(call.exec, model.model<T>(call.exec), {image_file.path()}, job);
    });
    Report report = report_of(result.settled, result.seconds);
    report["squared_error"] = result.settled.squared_error;
    report["codes"] = numbers_of(codes);
    if (reconstructs) report["reconstruction"] = numbers_of(reconstruction);
    return report;
  });
}

template <class Model>
ModelReports learned_reports(const Exec& exec, const neuro::Trained<Model>& trained) {
  ModelReports reports = reports_of(exec, trained.model);
  reports.second["energies"] = numbers_of(trained.record.energies);
  return reports;
}

ModelReports learn_dictionaries(const DataArgument& images, const ModelDicts& dicts,
                                const nb::dict& given, bool in_double, Ranks ranks) {
  const ModelArgument start(dicts, false, true);
  neuro::TrainingOptions chosen;
  chosen.fit_scale = !start.has_scale();
  if (start.preparation().signal) chosen.crop = neuro::standard_signal_crop;
  Options options(given);
  read_training(options, chosen);
  options.finish();
  return run(ranks, [&](const Call& call) {
    const DataPath file("images", images);
    neuro::DataFile data{file.path()};
    data.signal = start.preparation().signal;
    if (data.signal) data.options.match = start.channels();
    return with_precision(in_double, [&]<class T>(T) {
      const auto initial = [&](int channels) {
        return start.model<T>(call.exec, channels, chosen.learning.seed);
      };
      return learned_reports(
          call.exec, neuro::learn_from_file<T>(call.exec, data, start.preparation().grey, initial,
                                               in_call(chosen, call)));
    });
  });
}

void read_clip_file(Options& options, neuro::ClipFile& file) {
  options("first", file.first)("grey", file.grey);
}

ModelReports train_forecaster(const DataArgument& clips, const ModelDicts& dicts,
                              const nb::dict& given, bool in_double, Ranks ranks) {
  const ModelArgument start(dicts, true, true);
  neuro::TrainingOptions chosen;
  chosen.fit_scale = !start.has_scale();
  neuro::ClipFile file;
  neuro::Coupling coupling;
  io::Labels labels;
  Options options(given);
  read_training(options, chosen);
  read_clip_file(options, file);
  options("labels", labels)("muggle_weight", coupling.muggle_weight)("coupling", coupling.strength)(
      "contrast", coupling.contrast)("label_weight", coupling.label_weight)("readout_rate",
                                                                            coupling.readout_rate)
      .finish();
  return run(ranks, [&](const Call& call) {
    const DataPath data("clips", clips);
    io::MemoryFile label_file("labels");
    label_file.labels = labels;
    file.data.path = data.path();
    if (labels.size() > 0) file.data.options.labels = label_file.path;
    return with_precision(in_double, [&]<class T>(T) {
      const auto initial = [&](int channels) {
        return start.spm<T>(call.exec, channels, chosen.learning.seed);
      };
      return learned_reports(
          call.exec,
          neuro::train_spm_from_file<T>(call.exec, file, initial, coupling, in_call(chosen, call)));
    });
  });
}

/// Only the root gets the labels.
Report forecast_clips(const DataArgument& clips, const ModelDicts& dicts, const nb::dict& given,
                      bool in_double, Ranks ranks) {
  const ModelArgument model(dicts, true, false);
  neuro::PredictOptions chosen;
  neuro::ClipFile file;
  Options options(given);
  read_solver(options, chosen.solver);
  read_clip_file(options, file);
  options("batch", chosen.batch)("every", chosen.every).finish();
  return run(ranks, [&](const Call& call) {
    const DataPath data("clips", clips);
    io::MemoryFile frames("frames");
    io::MemoryFile labels("labels");
    file.data.path = data.path();
    neuro::PredictOptions job = in_call(chosen, call);
    job.forecasts = frames.path;
    const neuro::PredictResult result = with_precision(in_double, [&]<class T>(T) {
      const neuro::SpmModel<T> spm = model.spm<T>(call.exec);
      if (spm.readout.size() > 0) job.labels = labels.path;
      return predict_file(call.exec, spm, file, job);
    });
    Report report = report_of(result.settled, result.seconds);
    report["frames"] = numbers_of(frames);
    report["labels"] = labels.labels;
    if (result.score) {
      report["forecast_error"] = result.score->forecast;
      report["repeat_error"] = result.score->repeat;
    }
    return report;
  });
}

}  // namespace

void bind_neuro(nb::module_& core) {
  bind_neuro_files(core);
  core.def("encode", encode_images)
      .def("learn", learn_dictionaries)
      .def("train_spm", train_forecaster)
      .def("forecast", forecast_clips);
}

}  // namespace plait::python
