#pragma once

#include <plait/circuits/files.hpp>
#include <plait/circuits/plan.hpp>

#include <tuple>

#include "values.hpp"

namespace plait::python {

/// A model with what was compiled for its latest calls, since compiling can take longer than a
/// batch.
template <class T>
struct CompiledModel {
  circuits::Model<T> model;
  std::map<std::tuple<circuits::Semiring, int, Multiply, bool, bool>, circuits::Plan<T>> plans{};
  std::map<std::tuple<int, std::optional<int>, Multiply, bool, bool>, circuits::Queries<T>>
      queries{};
};

/// A circuit with its parameters, of either precision.
struct CircuitModel {
  std::variant<std::shared_ptr<CompiledModel<float>>, std::shared_ptr<CompiledModel<double>>> any;

  template <class T>
  static CircuitModel of(circuits::Model<T> model) {
    return {held_by_python(CompiledModel<T>{std::move(model)})};
  }

  template <class Visit>
  decltype(auto) visit(const Visit& visitor) const {
    return std::visit([&](const auto& held) -> decltype(auto) { return visitor(*held); }, any);
  }

  /// Runs `work(call, compiled model)` as a call.
  template <class Work>
  auto run_with(Ranks ranks, const Work& work) const {
    return run(ranks, [&](const Call& call) {
      return visit([&](auto& held) { return work(call, held); });
    });
  }

  const circuits::Circuit& circuit() const {
    return visit([](auto& held) -> const circuits::Circuit& { return held.model.circuit; });
  }
};

using CircuitClass = nb::class_<CircuitModel>;

void bind_circuit_queries(nb::module_& core, CircuitClass& type);
void bind_circuit_training(nb::module_& core, CircuitClass& type);
void bind_circuit_gradients(nb::module_& core);

}  // namespace plait::python
