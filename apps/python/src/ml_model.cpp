#include "ml_model.hpp"

namespace plait::python {
namespace {

/// Is offered all of a model's parameters and fetches one, since on a device that is a copy.
struct Lookup {
  Exec exec;
  std::string_view wanted;
  std::optional<Entry> found;

  template <class Value>
  Lookup& operator()(std::string_view name, const Value& value) {
    if (name != wanted) return *this;
    if constexpr (Kokkos::is_view<Value>::value) {
      found = numbers_of(exec, value);
    } else {
      found = value;
    }
    return *this;
  }
};

template <class T>
void offer(const ml::KMeans<T>& model, Lookup& lookup) {
  lookup("centres", model.centres);
}

template <class T>
void offer(const ml::Gda<T>& model, Lookup& lookup) {
  lookup("priors", model.priors)("means", model.means)("covariance", model.covariance);
  lookup("weights", model.weights)("biases", model.biases)("origin", model.origin);
}

template <class T>
void offer(const ml::NaiveBayes<T>& model, Lookup& lookup) {
  lookup("likelihood", name_of(model.likelihood))("log_priors", model.log_priors);
  lookup("log_probabilities", model.log_probabilities);
  lookup("means", model.means)("variances", model.variances);
}

template <class T>
void offer(const ml::Svm<T>& model, Lookup& lookup) {
  lookup("kernel", name_of(model.kernel.kind))("gamma", model.kernel.gamma);
  lookup("degree", Index{model.kernel.degree})("coef0", model.kernel.coef0);
  lookup("origin", model.origin)("class_offsets", model.class_offsets);
  lookup("coefficients", model.coefficients)("intercepts", model.intercepts);
  lookup("sigmoids", model.sigmoids);
  if (lookup.found) return;
  const ml::Samples<T> support = prepare(lookup.exec, model.support);
  lookup("support", support.dense)("support_offsets", Array<const Index, 1>(support.offsets));
  lookup("support_columns", Array<const int, 1>(support.columns));
  lookup("support_values", Array<const T, 1>(support.values));
}

template <class T>
void offer(const ml::Linear<T>& model, Lookup& lookup) {
  lookup("loss", name_of(model.loss))("weights", model.weights)("multinomial", model.multinomial);
  lookup("intercepts", model.intercepts)("sigmoids", model.sigmoids);
}

template <class T>
void offer(const ml::Rbm<T>& model, Lookup& lookup) {
  lookup("weights", model.weights);
  lookup("visible_bias", model.visible_bias)("hidden_bias", model.hidden_bias);
}

template <class Model>
Entry parameter_of(const Exec& exec, const Model& model, const std::string& name) {
  Lookup lookup{exec, name};
  offer(model, lookup);
  if (!lookup.found) fail("a model of the kind ", Model::kind().name, " has no ", name);
  return *lookup.found;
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
  if constexpr (requires { model.log_posteriors(exec, x); }) {
    if (method == "log_posteriors") return numbers_of(exec, model.log_posteriors(exec, x));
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
    if (method == "distances") return numbers_of(exec, model.distances(exec, x));
  }
  fail("a model of the kind ", Model::kind().name, " has no ", method);
}

MlModel load_ml(const std::string& path, std::optional<bool> in_double) {
  return run([&](const Call& call) {
    return with_precision(
        in_double, [&] { return ml::stored_precision(path); },
        [&]<class T>(T) {
          return MlModel{held_by_python<MlModel::Any>(ml::load_any<T>(call.exec, path))};
        });
  });
}

}  // namespace

void bind_ml(nb::module_& core) {
  nb::class_<SamplesArgument>(core, "Samples")
      .def(nb::init<Tensor>())
      .def(nb::init<Tensor, Tensor, Tensor, Index>());
  nb::class_<MlModel>(core, "MlModel")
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
      .def("parameter",
           [](MlModel& self, const std::string& name) {
             return run([&](const Call& call) {
               return self.visit(
                   [&](const auto& model) { return parameter_of(call.exec, model, name); });
             });
           })
      .def("preparation",
           [](MlModel& self) {
             const ml::Preparation preparation = self.info().preparation();
             return Report{{"divide_by", preparation.divide_by},
                           {"means", numbers_of(preparation.standardization.means)},
                           {"deviations", numbers_of(preparation.standardization.deviations)}};
           })
      .def_prop_ro("is_double", [](MlModel& self) { return self.any->index() == 1; })
      .def_prop_ro("settings", [](MlModel& self) { return self.info().settings; })
      .def_prop_ro("classes", [](MlModel& self) { return self.info().classes; })
      .def_prop_ro("columns", [](MlModel& self) -> io::Columns& { return self.info().columns; });
  bind_ml_fits(core);
}

}  // namespace plait::python
