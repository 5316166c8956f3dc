#include "neuro_model.hpp"

#include <plait/neuro/defaults.hpp>

namespace plait::python {
namespace {

template <class T>
std::vector<Report> layer_reports(const Exec& exec, const std::vector<neuro::Layer<T>>& layers) {
  std::vector<Report> reports;
  reports.reserve(layers.size());
  for (const neuro::Layer<T>& layer : layers) {
    // A copy, since the layer may lie in an array of Python's.
    Report report{
        {"dictionary", numbers_of(download(exec, layer.dictionary), shape_of(layer.dictionary))},
        {"stride", Shape{layer.stride.rows, layer.stride.columns}},
        {"lam", layer.sparsity.lambda},
        {"threshold", name_of(layer.sparsity.threshold)},
        {"width", layer.sparsity.width},
        {"signed", layer.sparsity.signed_codes},
        {"weight", layer.weight},
        {"border", name_of(layer.border)}};
    reports.push_back(std::move(report));
  }
  return reports;
}

OptionList layer_options(neuro::LayerChoices& all) {
  return renamed(options_of(all), {{"lambda", "lam"}});
}

ModelReports load_neuro(const std::string& path, bool of_clips, std::optional<bool> in_double) {
  return run([&](const Call& call) {
    return with_precision(
        in_double, [&] { return neuro::stored_precision(path); },
        [&]<class T>(T) {
          return of_clips ? reports_of(call.exec, neuro::load_spm<T>(call.exec, path))
                          : reports_of(call.exec, neuro::load_model<T>(call.exec, path));
        });
  });
}

void save_neuro(const std::string& path, const ModelDicts& dicts, bool of_clips, bool in_double) {
  const ModelArgument given(dicts, of_clips, false);
  run([&](const Call& call) {
    with_precision(in_double, [&]<class T>(T) {
      of_clips ? save_spm(call.exec, path, given.spm<T>(call.exec))
               : save_model(call.exec, path, given.model<T>(call.exec));
    });
  });
}

}  // namespace

ModelArgument::ModelArgument(const ModelDicts& given, bool of_clips, bool learns) {
  require(!given.first.empty(), "the model has no layers; expected at least one");
  const bool standard = learns && !Options(given.first.front()).has("dictionary");
  Options rest(given.second);
  neuro::PreparationChoices preparation;
  rest(of_clips ? options_of(format_) : options_of(preparation))("settings", settings_);
  const bool signal = preparation.signal;
  const neuro::LayerSpec usual = of_clips ? neuro::standard_clip_layer
                                 : signal ? neuro::standard_signal_layer
                                          : neuro::standard_image_layer;
  for (const nb::dict& fields : given.first) {
    neuro::LayerChoices layer;
    std::optional<Tensor> dictionary;
    Options{fields}(layer_options(layer))("dictionary", dictionary).finish();
    network_.push_back(layer.applied_to(standard ? usual : neuro::LayerSpec(), signal));
    if (dictionary) dictionaries_.push_back(*dictionary);
  }
  require(dictionaries_.size() == network_.size() || (standard && dictionaries_.empty()),
          dictionaries_.size(), " of ", network_.size(), " layers have a dictionary; expected all",
          standard ? " or none" : "");

  has_scale_ = !standard || rest.has("scale");
  if (of_clips) {
    rest("readout", readout_)("classes", classes_)("forecast_lam", forecast_lambda_);
    has_shrink_ = rest.has("shrink");
  } else {
    preparation_ = preparation.applied_to(
        standard ? neuro::standard_preparation(network_.front(), signal) : neuro::Preparation());
    rest("channels", channels_);
  }
  rest.finish();
}

template <class T>
std::vector<neuro::Layer<T>> ModelArgument::given_layers(const Exec& exec) const {
  std::vector<neuro::Layer<T>> layers;
  for (const neuro::LayerSpec& spec : network_) {
    const auto atoms = array_of<T, 4>(exec, dictionaries_[layers.size()], "the dictionary");
    layers.push_back(neuro::Layer<T>::of(atoms, spec));
  }
  validate(network_of(layers));
  return layers;
}

template <class T>
neuro::Model<T> ModelArgument::model(const Exec& exec, int channels, std::uint64_t seed) const {
  neuro::Model<T> model;
  model.layers = dictionaries_.empty() ? neuro::random_layers<T>(exec, network_, channels, seed)
                                       : given_layers<T>(exec);
  model.preparation = preparation_;
  model.channels = channels_;
  model.settings = settings_;
  return model;
}

template <class T>
neuro::SpmModel<T> ModelArgument::spm(const Exec& exec, int channels, std::uint64_t seed) const {
  if (dictionaries_.empty())
    return neuro::random_spm<T>(exec, network_, channels, format_, {}, seed);
  neuro::SpmModel<T> model;
  model.layers = given_layers<T>(exec);
  model.format = format_;
  if (readout_) {
    require_shape("the readout", shape_of_tensor(*readout_),
                  {classes_.size(), network_.back().atoms});
    model.readout = array_of<T, 2>(exec, *readout_, "the readout");
  }
  model.classes = classes_;
  model.forecast_lambda = forecast_lambda_;
  model.settings = settings_;
  return model;
}

template <class T>
ModelReports reports_of(const Exec& exec, const neuro::Model<T>& model) {
  const neuro::Preparation& preparation = model.preparation;
  Report rest{{"grey", preparation.grey},     {"local_mean", Index{preparation.local_mean}},
              {"scale", preparation.scale},   {"standardize", preparation.standardize},
              {"signal", preparation.signal}, {"channels", model.channels},
              {"settings", model.settings}};
  return {layer_reports(exec, model.layers), std::move(rest)};
}

template <class T>
ModelReports reports_of(const Exec& exec, const neuro::SpmModel<T>& model) {
  const neuro::ClipFormat& format = model.format;
  Report rest{{"past", Index{format.past}},
              {"future", Index{format.future}},
              {"differences", format.differences},
              {"offset", format.offset},
              {"scale", format.scale},
              {"shrink", format.shrink},
              {"settings", model.settings}};
  if (model.forecast_lambda) rest["forecast_lam"] = *model.forecast_lambda;
  if (model.readout.size() > 0) {
    rest["readout"] = numbers_of(download(exec, model.readout), shape_of(model.readout));
    rest["classes"] = model.classes;
  }
  return {layer_reports(exec, model.layers), std::move(rest)};
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_SIGNATURES(T)                                                              \
  template neuro::Model<T> ModelArgument::model(const Exec&, int, std::uint64_t) const;  \
  template neuro::SpmModel<T> ModelArgument::spm(const Exec&, int, std::uint64_t) const; \
  template ModelReports reports_of(const Exec&, const neuro::Model<T>&);                 \
  template ModelReports reports_of(const Exec&, const neuro::SpmModel<T>&);
// NOLINTEND(bugprone-macro-parentheses)
PLAIT_SIGNATURES(float)
PLAIT_SIGNATURES(double)
#undef PLAIT_SIGNATURES

void bind_neuro_files(nb::module_& core) {
  core.def("dictionary_shape", [](const Shape& stored, bool signal) {
    return run([&](const Call& /*call*/) {
      return neuro::dictionary_shape(stored, signal, "the dictionary");
    });
  });
  neuro::LayerChoices layer;
  neuro::PreparationChoices preparation;
  neuro::ClipFormat format;
  offer_keywords(core, "layer", layer_options(layer));
  offer_keywords(core, "sparsity", without(layer_options(layer), {"atoms", "patch"}));
  offer_keywords(core, "preparation", options_of(preparation));
  offer_keywords(core, "clip_format", options_of(format));
  offer_keywords(core, "shrink", only(options_of(format), {"shrink"}));
  offer_keywords(core, "placing",
                 only(layer_options(layer), {"stride", "border"}) +
                     only(options_of(preparation), {"signal", "scale"}));
  core.def("atom_sheet", [](const Tensor& dictionary) {
    return run([&](const Call& call) {
      return neuro::atom_sheet<double>(
          call.exec, {array_of<double, 4>(call.exec, dictionary, "the dictionary")});
    });
  });
  core.def("energy_curve",
           [](const std::vector<double>& energies) { return neuro::energy_curve({energies}); });
  core.def("load_neuro", load_neuro).def("save_neuro", save_neuro);
}

}  // namespace plait::python
