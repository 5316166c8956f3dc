#include "neuro_model.hpp"

namespace plait::python {
namespace {

OptionList encode_options(neuro::EncodeOptions& all) {
  return options_of(all) +
         OptionList{
             Option("layer", all.layer, "The one whose codes are returned, from 0").at_least(0)};
}

OptionList learn_options(neuro::TrainingOptions& all) {
  return options_of(all) + checkpoint_options(all.checkpoint);
}

/// The shrinking is the model's.
OptionList clip_options(neuro::ClipFile& all) { return without(options_of(all), {"shrink"}); }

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
  std::optional<DataArgument> mask;
  std::optional<DataArgument> start;
  std::optional<DataArgument> lambdas;
  bool reconstructs = false;
  Options{given}(encode_options(chosen))("mask", mask)("start", start)("lambdas", lambdas)(
      "sparse", chosen.lists_units)("reconstruct", reconstructs)
      .finish();
  return run(ranks, [&](const Call& call) {
    neuro::EncodeOptions job = in_call(chosen, call);
    job.mask = source_of("mask", mask);
    job.start = source_of("start", start);
    job.lambdas = source_of("lam", lambdas);
    if (!job.lists_units) job.codes = io::Sink::in_memory("codes");
    if (reconstructs) job.reconstruction = io::Sink::in_memory("reconstruction");
    const neuro::EncodeResult result = with_precision(in_double, [&]<class T>(T) {
      return encode_file(call.exec, model.model<T>(call.exec), {source_of("images", images)}, job);
    });
    Report report = report_of(result.settled, result.seconds);
    report["squared_error"] = result.settled.squared_error;
    if (job.lists_units) {
      report["codes"] = numbers_of(call.ranks.all_gather<double>(result.units.values));
      report["places"] = numbers_of(call.ranks.all_gather<Index>(result.units.places));
      report["shape"] = result.units.shape;
    } else {
      report["codes"] = numbers_of(job.codes);
    }
    if (reconstructs) report["reconstruction"] = numbers_of(job.reconstruction);
    return report;
  });
}

OptionList decode_options(neuro::DecodeOptions& all) {
  return options_of(all) +
         OptionList{Option("layer", all.layer, "That of the codes, from 0").at_least(0)};
}

Numbers decode_codes(const DataArgument& codes, const ModelDicts& dicts, const nb::dict& given,
                     bool in_double, Ranks ranks) {
  const ModelArgument model(dicts, false, false);
  neuro::DecodeOptions chosen;
  Options{given}(decode_options(chosen)).finish();
  return run(ranks, [&](const Call& call) {
    neuro::DecodeOptions job = chosen;
    job.distribution.ranks = call.ranks;
    job.images = io::Sink::in_memory("images");
    with_precision(in_double, [&]<class T>(T) {
      decode_file(call.exec, model.model<T>(call.exec), source_of("codes", codes), job);
    });
    return numbers_of(job.images);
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
  Options{given}(learn_options(chosen)).finish();
  return run(ranks, [&](const Call& call) {
    neuro::DataFile data{source_of("images", images)};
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

ModelReports train_forecaster(const DataArgument& clips, const ModelDicts& dicts,
                              const nb::dict& given, bool in_double, Ranks ranks) {
  const ModelArgument start(dicts, true, true);
  neuro::TrainingOptions chosen;
  chosen.fit_scale = !start.has_scale();
  neuro::ClipFile file;
  neuro::Coupling coupling;
  io::Labels labels;
  Options{given}(learn_options(chosen) + clip_options(file) + options_of(coupling))("labels",
                                                                                    labels)
      .finish();
  return run(ranks, [&](const Call& call) {
    file.data.source = source_of("clips", clips);
    file.shrink = start.shrink();
    if (labels.size() > 0) file.data.options.labels = {"labels", {.labels = labels}};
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
  bool draws = false;
  Options{given}(options_of(chosen) + clip_options(file))("picture", draws).finish();
  return run(ranks, [&](const Call& call) {
    const io::Sink labels = io::Sink::in_memory("labels");
    file.data.source = source_of("clips", clips);
    neuro::PredictOptions job = in_call(chosen, call);
    job.draws = draws;
    job.forecasts = io::Sink::in_memory("frames");
    const neuro::PredictResult result = with_precision(in_double, [&]<class T>(T) {
      const neuro::SpmModel<T> spm = model.spm<T>(call.exec);
      if (spm.readout.size() > 0) job.labels = labels;
      return predict_file(call.exec, spm, file, job);
    });
    Report report = report_of(result.settled, result.seconds);
    report["frames"] = numbers_of(job.forecasts);
    report["labels"] = labels.held()->labels;
    if (draws) report["picture"] = result.picture;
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
  neuro::EncodeOptions encoding;
  neuro::TrainingOptions training;
  neuro::PredictOptions predicting;
  neuro::ClipFile file;
  neuro::Coupling coupling;
  offer_keywords(core, "encode", encode_options(encoding));
  neuro::DecodeOptions decoding;
  offer_keywords(core, "decode", decode_options(decoding));
  offer_keywords(core, "learn", learn_options(training));
  offer_keywords(core, "train_spm",
                 learn_options(training) + clip_options(file) + options_of(coupling));
  offer_keywords(core, "forecast", options_of(predicting) + clip_options(file));
  core.def("encode", encode_images)
      .def("decode", decode_codes)
      .def("learn", learn_dictionaries)
      .def("train_spm", train_forecaster)
      .def("forecast", forecast_clips);
}

}  // namespace plait::python
