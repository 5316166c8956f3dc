#include <plait/circuits/operators.hpp>
#include <plait/circuits/properties.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <unordered_map>

#include "symbolic/algebra.hpp"

namespace plait::circuits {
namespace {

/// Appends every layer and output of `source`, each layer after `change`.
void append_changed(Circuit& target, const Circuit& source,
                    const std::function<void(Layer&)>& change) {
  const int first = target.size();
  for (Layer layer : source.layers()) {
    for (int& input : layer.inputs) input += first;
    change(layer);
    target.add(std::move(layer));
  }
  for (const int output : source.outputs()) target.add_output(first + output);
}

Circuit changed(const Circuit& circuit, const std::function<void(Layer&)>& change) {
  Circuit result(circuit.variables());
  result.image = circuit.image;
  append_changed(result, circuit, change);
  return result;
}

Circuit with_fixed_values(const Circuit& circuit, const std::map<int, double>& values) {
  std::map<int, double> unused = values;
  Circuit result = changed(circuit, [&](Layer& layer) {
    for (const int variable : layer.free_variables()) {
      if (!values.contains(variable)) continue;
      unused.erase(variable);
      if (layer.quantities.empty()) layer.fixed = values.at(variable);
      for (Quantity& quantity : layer.quantities) {
        if (quantity.variable != variable) continue;
        quantity.is_fixed = true;
        quantity.fixed = values.at(variable);
      }
    }
  });
  if (!unused.empty()) fail("variable ", unused.begin()->first, " is not in the circuit's scope");
  return result;
}

Parameter differentiated(const Parameter& coefficients, int order) {
  const int before = coefficients->columns;
  const int after = std::max(1, before - order);
  require(Index{before} * after <= most_matrix_entries, "a polynomial of degree ", before - 1,
          " is too long to differentiate; expected at most 32767");
  std::vector<double> shift(Index{before} * after);
  for (int n = order; n < before; ++n) {
    double factor = 1;
    for (int k = 0; k < order; ++k) factor *= n - k;
    shift[Index{n} * after + n - order] = factor;
  }
  return derive(Operation::matmul, {coefficients, constant(before, after, std::move(shift))});
}

}  // namespace

Circuit integrate(const Circuit& circuit, const std::vector<int>& variables) {
  for (const auto check : {why_not_smooth, why_not_decomposable}) {
    if (const Obstacle obstacle = check(circuit)) fail("cannot integrate: ", *obstacle);
  }
  std::map<int, double> missing;
  for (const int variable : variables) missing[variable] = std::numeric_limits<double>::quiet_NaN();
  return with_fixed_values(circuit, missing);
}

Circuit integrate(const Circuit& circuit) {
  std::vector<int> scope;
  for (const Layer& layer : circuit.layers()) {
    for (const int variable : layer.free_variables()) scope.push_back(variable);
  }
  return integrate(circuit, scope);
}

Circuit conjugate(const Circuit& circuit) {
  // Conjugates move below Kronecker products, so that the compiler can still split those.
  std::unordered_map<const ParameterNode*, Parameter> done;
  const std::function<Parameter(const Parameter&)> conjugated = [&](const Parameter& parameter) {
    if (!parameter->complex) return parameter;
    if (done.contains(parameter.get())) return done[parameter.get()];
    const auto& operands = parameter->operands;
    return done[parameter.get()] =
               parameter->operation == Operation::kronecker
                   ? derive(Operation::kronecker,
                            {conjugated(operands[0]), conjugated(operands[1])}, parameter->settings)
                   : derive(Operation::conjugate, {parameter});
  };
  return changed(circuit, [&](Layer& layer) {
    for (Parameter& parameter : layer.parameters) parameter = conjugated(parameter);
  });
}

Circuit evidence(const Circuit& circuit, const std::map<int, double>& values) {
  for (const auto& [variable, value] : values) {
    require(!std::isnan(value), "the evidence on variable ", variable, " is NaN; expected a value");
  }
  return with_fixed_values(circuit, values);
}

Circuit differentiate(const Circuit& circuit, int order) {
  require(order >= 1, "the order of a derivative is ", order, "; expected at least 1");
  require_supported(circuit, Query::differentiate);
  Circuit result(circuit.variables());
  for (const Layer& layer : circuit.layers()) result.add(layer);

  // Per layer and variable in its scope: the layer that is its derivative.
  std::vector<std::map<int, int>> derivatives(circuit.size());
  for (int i = 0; i < circuit.size(); ++i) {
    const Layer& layer = circuit[i];
    if (layer.is_input() && !layer.fixed) {
      Layer derivative = layer;
      derivative.parameters = {differentiated(layer.parameters[0], order)};
      derivatives[i][layer.variable] = result.add(std::move(derivative));
    }
    // All inputs of a sum depend on a variable, and just one of a product.
    std::map<int, Layer> variants;
    for (std::size_t h = 0; h < layer.inputs.size(); ++h) {
      for (const auto& [variable, derivative] : derivatives[layer.inputs[h]]) {
        variants.try_emplace(variable, layer).first->second.inputs[h] = derivative;
      }
    }
    for (auto& [variable, variant] : variants) {
      derivatives[i][variable] = result.add(std::move(variant));
    }
  }
  for (const int output : circuit.outputs()) {
    for (const auto& entry : derivatives[output]) result.add_output(entry.second);
    result.add_output(output);
  }
  return pruned(result);
}

Circuit concatenate(const std::vector<Circuit>& circuits) {
  require(!circuits.empty(), "there are no circuits to concatenate; expected at least 1");
  int variables = 0;
  for (const Circuit& circuit : circuits) variables = std::max(variables, circuit.variables());
  Circuit result(variables);
  for (const Circuit& circuit : circuits) append_changed(result, circuit, [](Layer& /*kept*/) {});
  return result;
}

}  // namespace plait::circuits
