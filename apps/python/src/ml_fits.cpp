#include <plait/ml/jobs.hpp>

#include "ml_model.hpp"
#include "options.hpp"

namespace plait::python {
namespace {

using Fitted = std::pair<MlModel, Report>;

/// Class indices with their classes, or real responses without any.
struct TargetsArgument {
  Tensor values;
  io::Labels classes;
  std::optional<Tensor> weights;
  bool balanced = false;
  /// Empty, or one for each class.
  std::vector<double> class_weights;
};

/// As `ml::fit_model` asks for them.
struct LabelsOnDevice {
  const Exec& exec;
  const TargetsArgument* given;

  const TargetsArgument& y() const {
    if (given == nullptr) fail("the model needs labels");
    return *given;
  }

  Array<const double, 1> weights() const {
    const std::optional<Tensor>& all = y().weights;
    return all ? array_of<double, 1>(exec, *all, "sample_weight") : Array<const double, 1>();
  }

  ml::Targets targets() const {
    ml::Targets all;
    all.indices = array_of<int, 1>(exec, y().values, "y");
    all.classes = y().classes;
    all.weights = weights();
    all.class_weights.balanced = y().balanced;
    for (Index c = 0; c < std::ssize(y().class_weights); ++c)
      all.class_weights.of_labels[all.classes.text_of(c)] = y().class_weights[c];
    return all;
  }

  ml::Responses responses() const {
    ml::Responses all;
    all.values = array_of<double, 1>(exec, y().values, "y");
    all.weights = weights();
    return all;
  }
};

template <class Fit>
Report report_of_fit(const Exec& exec, const Fit& fit) {
  const ml::Outcome outcome = outcome_of(fit);
  Report report{{"shortcomings", outcome.shortcomings}};
  for (const auto& figure : outcome.figures)
    std::visit([&](const auto& value) { report[figure.first] = value; }, figure.second);
  if constexpr (requires { fit.labels; }) report["labels"] = numbers_of(exec, fit.labels);
  if constexpr (requires { fit.support_rows; }) report["support"] = numbers_of(fit.support_rows);
  return report;
}

template <class Model>
Model updated(const Model& model, const ml::Samples<typename Model::value_type>& samples,
              const LabelsOnDevice& labels, const typename Model::Options& options,
              const Communicator& ranks) {
  if constexpr (ml::Supervised<Model>) {
    return model.updated(labels.exec, samples, labels.targets(), options, ranks);
  } else {
    return model.updated(labels.exec, samples, options, ranks);
  }
}

template <class Model>
Fitted fit_as(const SamplesArgument& x, const TargetsArgument* y, const nb::dict& given,
              const Renaming& names, Ranks ranks) {
  using T = typename Model::value_type;
  typename Model::Options options;
  std::optional<Tensor> centres;
  std::optional<Tensor> weights;
  [[maybe_unused]] bool is_partial = false;
  [[maybe_unused]] const MlModel* earlier = nullptr;
  Options reader(given);
  reader(renamed(options_of(options), names));
  if constexpr (requires { options.checkpoint; }) reader(checkpoint_options(options.checkpoint));
  if constexpr (requires { options.initial_centres; })
    reader("centres", centres)("weights", weights);
  if constexpr (requires { options.start; }) reader("start", options.start);
  if constexpr (requires { &Model::updated; }) reader("partial", is_partial)("earlier", earlier);
  reader.finish();
  return run(ranks, [&](const Call& call) -> Fitted {
    // Views belong to the call's turn.
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): some models change it.
    typename Model::Options all = options;
    if constexpr (requires { all.progress; }) all.progress = call.progress;
    if constexpr (requires { all.initial_centres; }) {
      if (centres) all.initial_centres = array_of<T, 2>(call.exec, *centres, "init");
      if (weights) all.weights = array_of<double, 1>(call.exec, *weights, "sample_weight");
    }
    if constexpr (requires { &Model::updated; }) {
      if (is_partial) {
        const Model before = earlier == nullptr ? Model() : earlier->as<Model>();
        const Model after =
            updated(before, x.samples<T>(call.exec), LabelsOnDevice{call.exec, y}, all, call.ranks);
        return {MlModel::of(after), report_of_fit(call.exec, after)};
      }
    }
    const auto fit = ml::fit_model<Model>(call.exec, x.samples<T>(call.exec),
                                          LabelsOnDevice{call.exec, y}, all, call.ranks);
    return {MlModel::of(ml::detail::model_of(fit)), report_of_fit(call.exec, fit)};
  });
}

/// Any model of `ml::AnyModel`, in the precision of the samples.
Fitted fit_ml(const std::string& kind, const SamplesArgument& x,
              const std::optional<TargetsArgument>& y, const nb::dict& given, const Renaming& names,
              Ranks ranks) {
  std::optional<Fitted> fitted;
  ml::for_each_kind([&]<std::size_t I>(std::integral_constant<std::size_t, I>) {
    if (ml::ModelAt<I, float>::kind().name != kind) return;
    fitted = with_precision(is_double(x.values), [&]<class T>(T) {
      return fit_as<ml::ModelAt<I, T>>(x, y ? &*y : nullptr, given, names, ranks);
    });
  });
  if (!fitted) fail("there is no model of the kind ", kind);
  return std::move(*fitted);
}

}  // namespace

void bind_ml_fits(nb::module_& core) {
  nb::class_<TargetsArgument>(core, "Targets")
      .def(nb::init<Tensor, io::Labels, std::optional<Tensor>, bool, std::vector<double>>());
  core.def("fit_ml", fit_ml);
  CheckpointOptions checkpoint;
  offer_keywords(core, "checkpoint", checkpoint_options(checkpoint));
}

}  // namespace plait::python
