#pragma once

#include <plait/ml/files.hpp>

#include "values.hpp"

namespace plait::python {

/// Dense rows, or the three arrays of compressed ones.
struct SamplesArgument {
  Tensor values;
  std::optional<Tensor> offsets;
  std::optional<Tensor> columns;
  Index features = 0;

  template <class T>
  ml::Samples<T> samples(const Exec& exec) const {
    if (!offsets || !columns) return array_of<T, 2>(exec, values, "X");
    return {features, array_of<Index, 1>(exec, *offsets, "X.indptr"),
            array_of<int, 1>(exec, *columns, "X.indices"), array_of<T, 1>(exec, values, "X.data")};
  }
};

/// A model of any kind and either precision.
struct MlModel {
  using Any = std::variant<ml::AnyModel<float>, ml::AnyModel<double>>;
  std::shared_ptr<Any> any;

  template <ml::FittedModel Model>
  static MlModel of(Model model) {
    return {held_by_python<Any>(ml::AnyModel<typename Model::value_type>(std::move(model)))};
  }

  template <class Visit>
  decltype(auto) visit(const Visit& visitor) {
    return std::visit([&](auto& held) -> decltype(auto) { return std::visit(visitor, held); },
                      *any);
  }

  template <class Model>
  const Model& as() const {
    return std::get<Model>(std::get<ml::AnyModel<typename Model::value_type>>(*any));
  }

  ml::ModelInfo& info() {
    return visit([](auto& model) -> ml::ModelInfo& { return model.info; });
  }
};

void bind_ml_fits(nb::module_& core);

}  // namespace plait::python
