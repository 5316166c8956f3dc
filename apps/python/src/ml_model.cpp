#include "ml_model.hpp"

namespace plait::python {
namespace {

/// Is offered all of a model's fields, and takes a copy of one. One that it lacks is an empty
/// array.
class Lookup : public Fields {
 public:
  Lookup(const Exec& exec, std::string wanted)
      : Fields(exec, Direction::write), wanted_(std::move(wanted)) {}

  const Entry& found() const { return found_; }
  std::string location() const override { return "the model"; }
  Shape shape(const std::string& /*name*/) const override { return {}; }

 private:
  bool is_stored(const std::string& /*name*/) const override { return false; }
  bool is_wanted(const std::string& name) const override { return name == wanted_; }

  void transfer_value(const std::string& name, Value held) const override {
    if (!is_wanted(name)) return;
    const io::Setting value = std::visit([](auto* own) { return io::Setting(*own); }, held);
    std::visit([&](const auto& own) { found_ = own; }, value);
  }

  void write_entries(const std::string& name, Written values, const Shape& shape,
                     const OwnPart* /*part*/) const override {
    if (!is_wanted(name)) return;
    std::visit([&](auto all) { found_ = numbers_of(std::vector(all.begin(), all.end()), shape); },
               values);
  }

  void read_entries(const std::string& /*name*/, Read /*values*/, const Shape& /*shape*/,
                    const OwnPart* /*part*/) const override {}

  std::string wanted_;
  mutable Entry found_ = numbers_of(std::vector<double>());
};

template <class Model>
Entry parameter_of(const Exec& exec, Model model, const std::string& name) {
  if constexpr (requires { model.discriminants(exec); }) {
    if (name == "directions") return numbers_of(exec, model.discriminants(exec).directions);
    if (name == "shares") return numbers_of(model.discriminants(exec).shares);
  }
  const Lookup lookup(exec, name);
  list_fields(model, lookup);
  return lookup.found();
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
  if constexpr (requires { model.project(exec, x); }) {
    if (method == "project") return numbers_of(exec, model.project(exec, x));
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

MlModel load_ml(const DataArgument& stored, std::optional<bool> in_double) {
  return run([&](const Call& call) {
    const io::Source source = source_of("pickle", stored);
    return with_precision(
        in_double, [&] { return ml::stored_precision(source); },
        [&]<class T>(T) {
          return MlModel{held_by_python<MlModel::Any>(ml::load_any<T>(call.exec, source))};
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
           [](MlModel& self, const std::optional<std::string>& path) {
             return run([&](const Call& call) {
               return saved(path, [&](const io::Sink& sink) {
                 self.visit([&](const auto& model) { io::save(call.exec, sink, model); });
               });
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
