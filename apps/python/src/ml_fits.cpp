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

  Array<const double, 1> row_weights(const Exec& exec) const {
    return weights ? array_of<double, 1>(exec, *weights, "sample_weight")
                   : Array<const double, 1>();
  }

  ml::Targets targets(const Exec& exec) const {
    ml::Targets all;
    all.indices = array_of<int, 1>(exec, values, "y");
    all.classes = classes;
    all.weights = row_weights(exec);
    all.class_weights.balanced = balanced;
    for (Index c = 0; c < std::ssize(class_weights); ++c)
      all.class_weights.of_labels[classes.text_of(c)] = class_weights[c];
    return all;
  }
};

/// Runs `fit(call, samples)` in the precision of the samples.
template <class Fit>
Fitted fit_to(const SamplesArgument& x, Ranks ranks, const Fit& fit) {
  return run(ranks, [&](const Call& call) {
    return with_precision(is_double(x.values),
                          [&]<class T>(T) -> Fitted { return fit(call, x.samples<T>(call.exec)); });
  });
}

template <class T>
Fitted fit_kmeans_in(const SamplesArgument& x, const nb::dict& given, Ranks ranks) {
  ml::KMeansOptions<T> options;
  std::optional<Tensor> start;
  Options{given}("n_clusters", options.clusters)("init", start)("max_iter", options.max_iterations)(
      "tol", options.relative_tolerance)("seed", options.seed)("n_init", options.restarts)(
      "hierarchical", options.hierarchical)("multiply", options.multiply)
      .finish();
  return run(ranks, [&](const Call& call) -> Fitted {
    ml::KMeansOptions<T> all = options;
    if (start) all.initial_centres = array_of<T, 2>(call.exec, *start, "init");
    const auto fit = ml::KMeans<T>::fit(call.exec, x.samples<T>(call.exec), all, call.ranks);
    Report report{{"labels", numbers_of(call.exec, fit.labels)},
                  {"inertia", fit.inertia},
                  {"iterations", Index{fit.iterations}},
                  {"converged", fit.converged || options.hierarchical},
                  {"empty_clusters", Index{fit.empty_clusters}}};
    return {MlModel::of(fit.model), std::move(report)};
  });
}

Fitted fit_kmeans(const SamplesArgument& x, const nb::dict& given, Ranks ranks) {
  return with_precision(is_double(x.values),
                        [&]<class T>(T) { return fit_kmeans_in<T>(x, given, ranks); });
}

Fitted fit_svm(const SamplesArgument& x, const TargetsArgument& y, const nb::dict& given,
               Ranks ranks) {
  ml::SvmOptions options;
  Options{given}("kernel", options.kernel)("C", options.c)("gamma", options.gamma)(
      "degree", options.degree)("coef0", options.coef0)("tol", options.tolerance)(
      "max_iter", options.max_iterations)("cache_size", options.cache_megabytes)(
      "shrinking", options.shrinking)("probability", options.probability)("seed", options.seed)
      .finish();
  return fit_to(x, ranks, [&]<class T>(const Call& call, const ml::Samples<T>& samples) {
    const auto fit = ml::Svm<T>::fit(call.exec, samples, y.targets(call.exec), options, call.ranks);
    Report report{{"iterations", fit.iterations},
                  {"converged", fit.converged},
                  {"support", numbers_of(fit.support_rows)}};
    return Fitted(MlModel::of(fit.model), std::move(report));
  });
}

Fitted fit_linear(const SamplesArgument& x, const TargetsArgument& y, const nb::dict& given,
                  Ranks ranks) {
  ml::LinearOptions options;
  Options{given}("loss", options.loss)("C", options.c)("tol", options.tolerance)(
      "max_iter", options.max_iterations)("epsilon", options.epsilon)("liblinear",
                                                                      options.liblinear)
      .finish();
  return fit_to(x, ranks, [&]<class T>(const Call& call, const ml::Samples<T>& samples) {
    const Exec& exec = call.exec;
    ml::LinearFit<T> fit;
    if (y.classes.size() > 0) {
      fit = ml::Linear<T>::fit(exec, samples, y.targets(exec), options, call.ranks);
    } else {
      ml::Responses responses;
      responses.values = array_of<double, 1>(exec, y.values, "y");
      responses.weights = y.row_weights(exec);
      fit = ml::Linear<T>::regress(exec, samples, responses, options, call.ranks);
    }
    Report report{
        {"iterations", fit.iterations}, {"converged", fit.converged}, {"objective", fit.objective}};
    return Fitted(MlModel::of(fit.model), std::move(report));
  });
}

Fitted fit_gda(const SamplesArgument& x, const TargetsArgument& y, const nb::dict& given,
               Ranks ranks) {
  ml::GdaOptions options;
  Options{given}("shrinkage", options.shrinkage)("tol", options.singular_tolerance).finish();
  return fit_to(x, ranks, [&]<class T>(const Call& call, const ml::Samples<T>& samples) {
    const auto model =
        ml::Gda<T>::fit(call.exec, samples, y.targets(call.exec), options, call.ranks);
    return Fitted(MlModel::of(model), Report());
  });
}

Fitted fit_naive_bayes(const SamplesArgument& x, const TargetsArgument& y, const nb::dict& given,
                       Ranks ranks) {
  ml::NaiveBayesOptions options{.smooth_by_largest = true};
  std::vector<double> log_priors;
  Options{given}("likelihood", options.likelihood)("alpha", options.alpha)(
      "var_smoothing", options.variance_smoothing)("log_priors", log_priors)
      .finish();
  return fit_to(x, ranks, [&]<class T>(const Call& call, const ml::Samples<T>& samples) {
    auto model =
        ml::NaiveBayes<T>::fit(call.exec, samples, y.targets(call.exec), options, call.ranks);
    if (!log_priors.empty()) {
      require_shape("the priors", {std::ssize(log_priors)}, shape_of(model.log_priors));
      model.log_priors = upload(call.exec, "plait::python::log_priors", log_priors);
    }
    return Fitted(MlModel::of(model), Report());
  });
}

Fitted fit_rbm(const SamplesArgument& x, const nb::dict& given, Ranks ranks) {
  ml::RbmOptions options;
  Options{given}("n_components", options.hidden)("batch_size", options.batch)(
      "n_iter", options.epochs)("learning_rate", options.learning_rate)(
      "gibbs_steps", options.gibbs_steps)("persistent", options.persistent)(
      "weight_decay", options.weight_decay)("momentum", options.momentum)(
      "momentum", options.final_momentum)("initial_scale", options.initial_scale)(
      "shuffle", options.shuffle)("seed", options.seed)("multiply", options.multiply)
      .finish();
  return fit_to(x, ranks, [&]<class T>(const Call& call, const ml::Samples<T>& samples) {
    options.progress = call.progress;
    return Fitted(MlModel::of(ml::Rbm<T>::fit(call.exec, samples, options, call.ranks)), Report());
  });
}

}  // namespace

void bind_ml_fits(nb::module_& core) {
  nb::class_<TargetsArgument>(core, "Targets")
      .def(nb::init<Tensor, io::Labels, std::optional<Tensor>, bool, std::vector<double>>());
  core.def("fit_kmeans", fit_kmeans);
  core.def("fit_svm", fit_svm);
  core.def("fit_linear", fit_linear);
  core.def("fit_gda", fit_gda);
  core.def("fit_naive_bayes", fit_naive_bayes);
  core.def("fit_rbm", fit_rbm);
}

}  // namespace plait::python
