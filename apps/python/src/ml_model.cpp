#include "ml_model.hpp"

namespace plait::python {
namespace {

template <class T>
Report parameters_of(const Exec& exec, const ml::KMeans<T>& model) {
  return {{"centres", numbers_of(exec, model.centres)}};
}

template <class T>
Report parameters_of(const Exec& exec, const ml::Gda<T>& model) {
  return {{"priors", numbers_of(exec, model.priors)},
          {"means", numbers_of(exec, model.means)},
          {"covariance", numbers_of(exec, model.covariance)},
          {"weights", numbers_of(exec, model.weights)},
          {"biases", numbers_of(exec, model.biases)},
          {"origin", numbers_of(exec, model.origin)}};
}

template <class T>
Report parameters_of(const Exec& exec, const ml::NaiveBayes<T>& model) {
  return {{"likelihood", name_of(model.likelihood)},
          {"log_priors", numbers_of(exec, model.log_priors)},
          {"log_probabilities", numbers_of(exec, model.log_probabilities)},
          {"means", numbers_of(exec, model.means)},
          {"variances", numbers_of(exec, model.variances)}};
}

template <class T>
Report parameters_of(const Exec& exec, const ml::Svm<T>& model) {
  const ml::Samples<T> support = prepare(exec, model.support);
  return {{"kernel", name_of(model.kernel.kind)},
          {"gamma", model.kernel.gamma},
          {"degree", Index{model.kernel.degree}},
          {"coef0", model.kernel.coef0},
          {"origin", numbers_of(exec, model.origin)},
          {"support", numbers_of(exec, support.dense)},
          {"support_offsets", numbers_of(exec, Array<const Index, 1>(support.offsets))},
          {"support_columns", numbers_of(exec, Array<const int, 1>(support.columns))},
          {"support_values", numbers_of(exec, Array<const T, 1>(support.values))},
          {"class_offsets", model.class_offsets},
          {"coefficients", numbers_of(exec, model.coefficients)},
          {"intercepts", numbers_of(exec, model.intercepts)},
          {"sigmoids", numbers_of(exec, model.sigmoids)}};
}

template <class T>
Report parameters_of(const Exec& exec, const ml::Linear<T>& model) {
  return {{"loss", name_of(model.loss)},
          {"weights", numbers_of(exec, model.weights)},
          {"intercepts", numbers_of(exec, model.intercepts)},
          {"sigmoids", numbers_of(exec, model.sigmoids)}};
}

template <class T>
Report parameters_of(const Exec& exec, const ml::Rbm<T>& model) {
  return {{"weights", numbers_of(exec, model.weights)},
          {"visible_bias", numbers_of(exec, model.visible_bias)},
          {"hidden_bias", numbers_of(exec, model.hidden_bias)}};
}

/// `method` is the name of a member that takes samples.
template <class Model>
Entry apply(const Exec& exec, const Model& model, const std::string& method,
            const SamplesArgument& given) {
  const auto x = given.samples<typename Model::value_type>(exec);
  if (method == "predict") return numbers_of(exec, model.predict(exec, x));
  if constexpr (requires { model.probabilities(exec, x); }) {
    if (method == "probabilities") return numbers_of(exec, model.probabilities(exec, x));
  }
  if constexpr (requires { model.decision_values(exec, x); }) {
    if (method == "decision_values") return numbers_of(exec, model.decision_values(exec, x));
  }
  if constexpr (requires { model.free_energy(exec, x); }) {
    if (method == "free_energy") return numbers_of(exec, model.free_energy(exec, x));
    if (method == "reconstruct") return numbers_of(exec, model.reconstruct(exec, x));
  }
  if constexpr (requires { model.assign(exec, x); }) {
    if (method == "inertia") return model.assign(exec, x).inertia;
  }
  fail("a model of the kind ", Model::kind().name, " has no ", method);
}

MlModel load_ml(const std::string& path, bool in_double) {
  return run([&](const Call& call) {
    return with_precision(in_double,
                          [&]<class T>(T) { return MlModel{ml::load_any<T>(call.exec, path)}; });
  });
}

}  // namespace

void bind_ml(nb::module_& module) {
  nb::class_<SamplesArgument>(module, "Samples")
      .def(nb::init<Tensor>())
      .def(nb::init<Tensor, Tensor, Tensor, Index>());
  nb::class_<MlModel>(module, "MlModel")
      .def_static("load", load_ml)
      .def("save",
           [](MlModel& self, const std::string& path) {
             run([&](const Call& call) {
               self.visit([&](const auto& model) { model.save(call.exec, path); });
             });
           })
      .def("apply",
           [](MlModel& self, const std::string& method, const SamplesArgument& samples) {
             return run([&](const Call& call) {
               return self.visit(
                   [&](const auto& model) { return apply(call.exec, model, method, samples); });
             });
           })
      .def(
          "parameters",
          [](MlModel& self) {
            return run([&](const Call& call) {
              return self.visit([&](const auto& model) { return parameters_of(call.exec, model); });
            });
          })
      .def("preparation",
           [](MlModel& self) {
             const ml::Preparation preparation = self.info().preparation();
             return Report{{"divide_by", preparation.divide_by},
                           {"means", numbers_of(preparation.standardization.means)},
                           {"deviations", numbers_of(preparation.standardization.deviations)}};
           })
      .def_prop_ro("is_double", [](MlModel& self) { return self.any.index() == 1; })
      .def_prop_ro("settings", [](MlModel& self) { return self.info().settings; })
      .def_prop_ro("classes", [](MlModel& self) { return self.info().classes; })
      .def_prop_ro("columns", [](MlModel& self) -> io::Columns& { return self.info().columns; });
  bind_ml_fits(module);
}

}  // namespace plait::python
