#include <plait/circuits/differentiable.hpp>

#include "circuit_model.hpp"
#include "options.hpp"

namespace plait::python {
namespace {

using circuits::Differentiable;

struct AnyDifferentiable {
  std::variant<std::shared_ptr<Differentiable<float>>, std::shared_ptr<Differentiable<double>>> any;

  template <class Work>
  auto run_with(const Work& work) const {
    return run([&](const Call& call) {
      return std::visit([&](const auto& held) { return work(call.exec, *held); }, any);
    });
  }
};

AnyDifferentiable differentiable(const CircuitModel& model, const nb::dict& given) {
  circuits::DifferentiableOptions options;
  Options{given}(options_of(options)).finish();
  return model.run_with({}, [&]<class T>(const Call& /*call*/, CompiledModel<T>& held) {
    return AnyDifferentiable{held_by_python(Differentiable<T>(held.model.circuit, options))};
  });
}

/// After an operator, a model's store holds the tensors of other circuits too.
template <class T>
circuits::ParameterStore<T> own_store(const Exec& exec, const circuits::Model<T>& model) {
  if (model.store.is_of(model.circuit)) return model.store;
  circuits::ParameterStore<T> own(exec, model.circuit);
  own.copy_shared(exec, model.store);
  return own;
}

Numbers raw_numbers(const CircuitModel& self) {
  return self.run_with({}, [&]<class T>(const Call& call, CompiledModel<T>& held) {
    const auto raw =
        allocate<T>(call.exec, "plait::python::raw", held.model.circuit.parameter_count());
    own_store(call.exec, held.model).read_all_raw(call.exec, raw);
    return numbers_of(call.exec, raw);
  });
}

void set_raw_numbers(const CircuitModel& self, const Tensor& raw) {
  self.run_with({}, [&]<class T>(const Call& call, CompiledModel<T>& held) {
    const circuits::ParameterStore<T> own = own_store(call.exec, held.model);
    own.set_all_raw(call.exec, view_of<const T, 1>(raw, "the parameters"));
    if (!held.model.store.is_of(held.model.circuit)) held.model.store.copy_shared(call.exec, own);
  });
}

}  // namespace

void bind_circuit_gradients(nb::module_& core) {
  core.def("raw_numbers", raw_numbers).def("set_raw_numbers", set_raw_numbers);
  nb::class_<AnyDifferentiable>(core, "Differentiable")
      .def_static("of", differentiable)
      .def("forward",
           [](const AnyDifferentiable& self, const Tensor& raw, const Tensor& data,
              const WritableTensor& results) {
             return self.run_with([&]<class T>(const Exec& exec, Differentiable<T>& held) {
               return held.forward(exec, view_of<const T, 2>(raw, "the parameters"),
                                   view_of<const T, 2>(data, "x"),
                                   view_of<T, 2>(results, "the results"));
             });
           })
      .def("backward", [](const AnyDifferentiable& self, const Tensor& raw, const Tensor& data,
                          const Tensor& weights, Index ticket, const WritableTensor& gradients) {
        self.run_with([&]<class T>(const Exec& exec, Differentiable<T>& held) {
          held.backward(exec, view_of<const T, 2>(raw, "the parameters"),
                        view_of<const T, 2>(data, "x"), view_of<const T, 2>(weights, "the weights"),
                        view_of<T, 2>(gradients, "the gradients"), ticket);
        });
      });
}

}  // namespace plait::python
