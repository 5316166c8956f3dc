#include "circuit_model.hpp"

#include <plait/circuits/operators.hpp>
#include <plait/circuits/properties.hpp>

namespace plait::python {
namespace {

using circuits::Circuit;

template <class T>
CircuitModel with_store(const Circuit& circuit, const circuits::ParameterStore<T>& store,
                        const io::Columns& columns = {}) {
  circuits::Model<T> model{circuit, store};
  model.columns = columns;
  return CircuitModel::of(std::move(model));
}

CircuitModel initialized(const Circuit& circuit, std::uint64_t seed,
                         std::optional<bool> in_double) {
  return run([&](const Call& call) {
    return with_precision(
        in_double, [&] { return precision_for(circuit); },
        [&]<class T>(T) {
          return with_store(circuit, circuits::ParameterStore<T>(call.exec, circuit, seed));
        });
  });
}

CircuitModel load_circuit(const DataArgument& stored, std::optional<bool> in_double,
                          const std::optional<std::string>& frozen) {
  return run([&](const Call& call) {
    const io::Source source = source_of("pickle", stored);
    return with_precision(
        in_double, [&] { return circuits::stored_precision(source); },
        [&]<class T>(T) {
          return CircuitModel::of(
              frozen ? circuits::load_frozen_model<T>(call.exec, source.name(),
                                                      named<Multiply>(*frozen, "frozen"))
                     : io::load<circuits::Model<T>>(call.exec, source));
        });
  });
}

/// What an operator made of one circuit, on the very same parameters.
CircuitModel sharing(const CircuitModel& operand, const Circuit& result) {
  return operand.run_with({}, [&](const Call& /*call*/, auto& held) {
    return with_store(result, held.model.store, held.model.columns);
  });
}

/// What an operator made of several, on a copy of their parameters.
CircuitModel copying(const std::vector<CircuitModel>& operands, const Circuit& result) {
  require(!operands.empty(), "there are no circuits; expected at least one");
  return operands.front().run_with({}, [&]<class T>(const Call& call, CompiledModel<T>& first) {
    const circuits::ParameterStore<T> store(call.exec, result);
    for (const CircuitModel& operand : operands) {
      const auto* const same = std::get_if<std::shared_ptr<CompiledModel<T>>>(&operand.any);
      if (same == nullptr) fail("the circuits are of float32 and float64; expected one dtype");
      store.copy_shared(call.exec, (*same)->model.store);
    }
    return with_store(result, store, first.model.columns);
  });
}

/// A tensor's values after activation.
Numbers values_of(const CircuitModel& self, std::size_t index) {
  return self.run_with({}, [&](const Call& call, auto& held) {
    const circuits::Parameter tensor = held.model.circuit.tensors().at(index);
    return numbers_of(held.model.store.values(call.exec, tensor), {tensor->rows, tensor->columns});
  });
}

void bind_operators(nb::class_<Circuit> type) {
  using Variables = std::optional<std::vector<int>>;
  type.def("integrate",
           [](const Circuit& circuit, const Variables& variables) {
             return variables ? integrate(circuit, *variables) : integrate(circuit);
           })
      .def("multiply", circuits::multiply)
      .def("conjugate", circuits::conjugate)
      .def("square", circuits::square)
      .def("evidence", circuits::evidence)
      .def_static(
          "read_sdd",
          [](const std::string& path, int variables) {
            return run([&](const Call& /*call*/) { return circuits::read_sdd(path, variables); });
          })
      .def("graphviz", circuits::graphviz)
      .def("describe",
           [](const Circuit& circuit, int batch, bool in_double) {
             return run([&](const Call& /*call*/) {
               return describe(circuit, batch, precision_if(in_double));
             });
           })
      .def("differentiate", circuits::differentiate)
      .def_static("concatenate", circuits::concatenate);
}

}  // namespace

void bind_circuits(nb::module_& core) {
  bind_operators(nb::borrow<nb::class_<Circuit>>(core.attr("Structure")));
  CircuitClass type(core, "CircuitModel");
  type.def_static("initialized", initialized)
      .def_static("load", load_circuit)
      .def_static("copying", copying)
      .def("sharing", sharing)
      .def("values", values_of)
      .def("class_shares",
           [](const CircuitModel& self) {
             return self.run_with({}, [](const Call& /*call*/, auto& held) {
               return numbers_of(held.model.store.class_shares(held.model.circuit));
             });
           })
      .def("save",
           [](const CircuitModel& self, const std::optional<std::string>& path) {
             return self.run_with({}, [&](const Call& call, auto& held) {
               return saved(path,
                            [&](const io::Sink& sink) { io::save(call.exec, sink, held.model); });
             });
           })
      .def_prop_ro("structure", &CircuitModel::circuit)
      .def_prop_ro("is_double", [](const CircuitModel& self) { return self.any.index() == 1; })
      .def_prop_ro(
          "columns",
          [](const CircuitModel& self) -> io::Columns& {
            return self.visit([](auto& held) -> io::Columns& { return held.model.columns; });
          })
      .def_prop_ro("classes", [](const CircuitModel& self) {
        return self.visit([](auto& held) { return held.model.classes; });
      });
  bind_circuit_queries(core, type);
  bind_circuit_training(core, type);
  bind_circuit_gradients(core);
}

}  // namespace plait::python
