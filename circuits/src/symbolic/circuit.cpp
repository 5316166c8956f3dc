#include <plait/circuits/circuit.hpp>

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace plait::circuits {
namespace {

void require_parameter_count(const Layer& layer, std::size_t expected) {
  require(layer.parameters.size() == expected, "it has ", layer.parameters.size(),
          " parameters; expected ", expected);
  for (const Parameter& parameter : layer.parameters) {
    require(parameter != nullptr, "a parameter is null");
  }
}

void check_quantity(const Quantity& quantity) {
  require_non_negative("a step", quantity.step);
  require_positive("a knee", quantity.knee);
  require_positive("a scale", quantity.scale);
  require(std::isfinite(quantity.centre), "a centre is ", quantity.centre, "; expected a number");
  require(quantity.lowest < quantity.highest && quantity.lowest <= quantity.ceiling,
          "the bounds are ", quantity.lowest, " and ", std::min(quantity.highest, quantity.ceiling),
          "; expected the lower one first");
  const bool has_mass = !std::isnan(quantity.mass);
  if (has_mass || std::isfinite(quantity.lowest) || std::isfinite(quantity.highest))
    require_positive("the margin of a bound or mass", quantity.margin);
  require(!has_mass || (std::isfinite(quantity.mass) && quantity.mass >= quantity.lowest &&
                        quantity.mass <= quantity.highest),
          "a mass is at ", quantity.mass, "; expected it within the bounds");
  const double value = quantity.is_fixed ? quantity.fixed : NAN;
  require(
      std::isnan(value) || (std::isfinite(value) && value >= quantity.lowest - quantity.margin &&
                            value <= quantity.highest + quantity.margin),
      "variable ", quantity.variable, " is fixed at ", value,
      "; expected a finite value in the support");
}

/// The columns of each parameter.
std::vector<Index> student_columns(Index variables) {
  return {variables, variables * (variables + 1) / 2, variables};
}

void check_student_layer(const Circuit& circuit, const Layer& layer) {
  const Index count = std::ssize(layer.quantities);
  require(count >= 1 && count <= most_joint_variables, "it has ", count,
          " variables; expected 1 to ", most_joint_variables);
  require(layer.degrees >= 3 && layer.degrees <= 1000, "it has ", layer.degrees,
          " degrees of freedom; expected 3 to 1000");
  require(layer.variable == layer.quantities[0].variable && !layer.fixed && !layer.starts_from_data,
          "its variable is not the first of its quantities, or is fixed or moved as a whole");
  std::unordered_set<int> seen;
  for (const Quantity& quantity : layer.quantities) {
    require(quantity.variable >= 0 && quantity.variable < circuit.variables() &&
                seen.insert(quantity.variable).second,
            "it has the variable ", quantity.variable, "; expected distinct ones from 0 to ",
            circuit.variables() - 1);
    check_quantity(quantity);
  }
  require_parameter_count(layer, 3);
  for (std::size_t i = 0; i < 3; ++i) {
    const ParameterNode& parameter = *layer.parameters[i];
    require(!parameter.complex, "a parameter is complex; expected real ones");
    require_shape("a parameter", {parameter.rows, parameter.columns},
                  {layer.parameters[0]->rows, student_columns(count)[i]});
  }
}

/// Independent coordinates of deviation 1, at random places.
std::vector<Parameter> student_parameters(int units, const Input& input) {
  const Index count = std::ssize(input.quantities);
  const std::vector<Index> columns = student_columns(count);
  std::vector<double> whitening(std::max(units, 0) * columns[1]);
  for (Index unit = 0; unit < units; ++unit) {
    for (Index i = 0; i < count; ++i) whitening[unit * columns[1] + i * (i + 3) / 2] = 1;
  }
  return {tensor(units, count, input.parameterizations[0]),
          tensor_from(units, columns[1], std::move(whitening)),
          tensor(units, count, input.parameterizations[2])};
}

void check_density_layer(const Layer& layer) {
  require(layer.density && layer.density->kernels, "it has no density from make_density");
  require_parameter_count(layer,
                          layer.density->parameters.size() + (layer.log_partition() ? 1 : 0));
  for (const Parameter& parameter : layer.parameters) {
    require(!parameter->complex, "a parameter is complex; expected real ones");
    require_shape("a parameter", {parameter->rows, parameter->columns},
                  {layer.parameters[0]->rows, 1});
  }
}

void check_fixed_value(const Layer& layer) {
  const double value = *layer.fixed;
  if (std::isnan(value)) {
    return require(layer.kind != LayerKind::polynomial, "a polynomial has no integral");
  }
  const int states = layer.states();
  require(states == 0 || (value >= 0 && value < states && value == std::floor(value)), "variable ",
          layer.variable, " is fixed at ", value, "; expected a whole number from 0 to ",
          states - 1);
  const bool inside =
      !layer.density || (value >= layer.density->lowest && value <= layer.density->highest &&
                         (!layer.density->whole || value == std::floor(value)));
  require(std::isfinite(value) && inside, "variable ", layer.variable, " is fixed at ", value,
          "; expected a finite value in the support");
}

Index units_of_input(const Circuit& circuit, const Layer& layer) {
  require(layer.inputs.empty(), "it has ", layer.inputs.size(), " inputs; expected none");
  require(layer.variable >= 0 && layer.variable < circuit.variables(), "its variable is ",
          layer.variable, "; expected 0 to ", circuit.variables() - 1);
  require(!layer.logarithmic || layer.kind == LayerKind::categorical,
          "only a categorical layer takes logits");
  const bool is_student = layer.density && layer.density->name == "student";
  require(is_student || layer.quantities.empty(), "only a student layer takes quantities");
  if (layer.kind == LayerKind::density) {
    is_student ? check_student_layer(circuit, layer) : check_density_layer(layer);
  } else {
    require_parameter_count(layer, 1);
    require(!layer.density, "only a density layer takes a density");
    require(layer.parameters[0]->columns <= most_states, "it has ", layer.parameters[0]->columns,
            " categories or coefficients; expected at most ", most_states);
    require(layer.kind != LayerKind::categorical || !layer.parameters[0]->complex,
            "its parameter is complex; expected a real one, or an embedding");
  }
  if (layer.fixed) check_fixed_value(layer);
  return layer.parameters[0]->rows;
}

Index common_units(const Circuit& circuit, const Layer& layer) {
  const int units = circuit[layer.inputs[0]].units;
  for (const int input : layer.inputs) {
    require(circuit[input].units == units, "its input ", input, " has ", circuit[input].units,
            " units; expected ", units, " as its input ", layer.inputs[0]);
  }
  return units;
}

Index kronecker_units(const Circuit& circuit, const Layer& layer) {
  Index units = 1;
  for (const int input : layer.inputs) {
    units *= circuit[input].units;
    require(units <= most_units, "the Kronecker product of its ", layer.inputs.size(),
            " inputs has at least ", units, " units; expected at most ", most_units);
  }
  return units;
}

Index selected_units(const Circuit& circuit, const Layer& layer) {
  require(layer.inputs.size() == 1, "it has ", layer.inputs.size(), " inputs; expected 1");
  std::vector<bool> taken(circuit[layer.inputs[0]].units);
  for (const int unit : layer.order) {
    require(unit >= 0 && unit < std::ssize(taken) && !taken[unit], "it selects unit ", unit,
            "; expected distinct units from 0 to ", taken.size() - 1);
    taken[unit] = true;
  }
  return std::ssize(layer.order);
}

/// The rows of the layer's weights, which must have these columns.
Index weighted_units(const Layer& layer, Index columns) {
  const ParameterNode& weights = *layer.parameters[0];
  require_shape("its weight", {weights.rows, weights.columns}, {weights.rows, columns});
  return weights.rows;
}

Index mixed_units(const Circuit& circuit, const Layer& layer) {
  const ParameterNode& shares = *layer.parameters[0];
  require_shape("its weight", {shares.rows, shares.columns},
                {common_units(circuit, layer), std::ssize(layer.inputs)});
  return shares.rows;
}

Index contracted_units(const Circuit& circuit, const Layer& layer) {
  const ParameterNode& weights = *layer.parameters[0];
  const int units = circuit[layer.inputs[0]].units;
  require(layer.inputs.size() == 1 && units % weights.columns == 0,
          "its weights do not divide its one input");
  return Index{units / weights.columns} * weights.rows;
}

Index checked_units(const Circuit& circuit, const Layer& layer) {
  if (!layer.is_input()) {
    require(!layer.inputs.empty(), "it has no inputs");
    for (const int input : layer.inputs) {
      require(input >= 0 && input < circuit.size(), "its input ", input,
              " is not an earlier layer");
    }
    require_parameter_count(layer, traits_of(layer.kind).is_weighted ? 1 : 0);
  }
  switch (layer.kind) {
    case LayerKind::categorical:
    case LayerKind::embedding:
    case LayerKind::polynomial:
    case LayerKind::density:
      return units_of_input(circuit, layer);
    case LayerKind::hadamard:
      return common_units(circuit, layer);
    case LayerKind::kronecker:
      return kronecker_units(circuit, layer);
    case LayerKind::selection:
      return selected_units(circuit, layer);
    case LayerKind::sum:
      return weighted_units(layer, common_units(circuit, layer) * std::ssize(layer.inputs));
    case LayerKind::mixing:
      return mixed_units(circuit, layer);
    case LayerKind::tucker:
      return weighted_units(layer, kronecker_units(circuit, layer));
    case LayerKind::cp_transposed:
      return weighted_units(layer, common_units(circuit, layer));
    case LayerKind::contraction:
      return contracted_units(circuit, layer);
  }
  fail("its kind is ", static_cast<int>(layer.kind), "; expected a LayerKind");
}

/// The units of the first input, or 1 where `add` is about to refuse the list.
Index first_units(const Circuit& circuit, const std::vector<int>& inputs) {
  const bool valid = !inputs.empty() && inputs[0] >= 0 && inputs[0] < circuit.size();
  return valid ? circuit[inputs[0]].units : 1;
}

void collect_tensors(const Parameter& parameter, std::unordered_set<const ParameterNode*>& seen,
                     std::vector<Parameter>& tensors) {
  if (!seen.insert(parameter.get()).second) return;
  if (parameter->operation == Operation::tensor) tensors.push_back(parameter);
  for (const Parameter& operand : parameter->operands) collect_tensors(operand, seen, tensors);
}

}  // namespace

std::vector<int> Layer::free_variables() const {
  std::vector<int> all;
  for (const Quantity& quantity : quantities) {
    if (!quantity.is_fixed) all.push_back(quantity.variable);
  }
  if (is_input() && quantities.empty() && !fixed) all.push_back(variable);
  return all;
}

int Layer::states() const {
  if (kind == LayerKind::density) return density->states;
  return traits_of(kind).is_table ? parameters[0]->columns : 0;
}

Parameter Layer::log_partition() const {
  return density && parameters.size() > density->parameters.size() ? parameters.back() : nullptr;
}

std::vector<Parameter> Layer::tensors() const {
  std::unordered_set<const ParameterNode*> seen;
  std::vector<Parameter> found;
  for (const Parameter& parameter : parameters) collect_tensors(parameter, seen, found);
  return found;
}

std::string Layer::type() const { return density ? density->name : name_of(kind); }

Circuit::Circuit(Index variables) : variables_(static_cast<int>(variables)) {
  require(variables >= 1 && variables <= most_variables, "a circuit has ", variables,
          " variables; expected 1 to ", most_variables);
}

int Circuit::add(Layer layer) {
  forget_chain();
  require(size() < most_layers, "a circuit has more than ", most_layers, " layers, the limit");
  try {
    const Index units = checked_units(*this, layer);
    require(units >= 1 && units <= most_units, "it has ", units, " units; expected 1 to ",
            most_units);
    layer.units = static_cast<int>(units);
  } catch (const Error& error) {
    fail("layer ", size(), " (", layer.type(), "): ", error.what());
  }
  layers_.push_back(std::move(layer));
  return size() - 1;
}

int Circuit::add_input(int variable, int units, const Input& input) {
  Layer layer{.kind = input.kind,
              .variable = variable,
              .logarithmic = input.logarithmic,
              .density = input.density,
              .starts_from_data = input.starts_from_data,
              .quantities = input.quantities,
              .degrees = input.degrees};
  if (!input.quantities.empty()) {
    layer.parameters = student_parameters(units, input);
    return add(std::move(layer));
  }
  for (const Parameterization& parameterization : input.parameterizations) {
    layer.parameters.push_back(tensor(units, input.columns, parameterization));
  }
  return add(std::move(layer));
}

int Circuit::add_hadamard(std::vector<int> inputs) {
  return add({.kind = LayerKind::hadamard, .inputs = std::move(inputs)});
}

int Circuit::add_kronecker(std::vector<int> inputs) {
  return add({.kind = LayerKind::kronecker, .inputs = std::move(inputs)});
}

int Circuit::add_sum(std::vector<int> inputs, int units, const Parameterization& weights) {
  const Index columns = first_units(*this, inputs) * std::max<Index>(1, std::ssize(inputs));
  return add({.inputs = std::move(inputs), .parameters = {tensor(units, columns, weights)}});
}

int Circuit::add_mixing(std::vector<int> inputs, const Parameterization& weights) {
  const Parameter shares =
      tensor(first_units(*this, inputs), std::max<Index>(1, std::ssize(inputs)), weights);
  return add({.kind = LayerKind::mixing, .inputs = std::move(inputs), .parameters = {shares}});
}

void Circuit::add_output(int layer) {
  forget_chain();
  require(layer >= 0 && layer < size(), "the output is layer ", layer, "; expected one of the ",
          size(), " layers");
  outputs_.push_back(layer);
}

int Circuit::output_units() const {
  Index units = 0;
  for (const int output : specimen().outputs_) units += specimen()[output].units;
  require(units >= 1 && units <= most_units, "a circuit has ", units,
          " output units; expected 1 to ", most_units);
  return static_cast<int>(units);
}

std::vector<Parameter> Circuit::tensors() const {
  std::unordered_set<const ParameterNode*> seen;
  std::vector<Parameter> found;
  for (const Layer& layer : specimen().layers_) {
    for (const Parameter& parameter : layer.parameters) collect_tensors(parameter, seen, found);
  }
  return found;
}

Index Circuit::parameter_count() const {
  Index count = 0;
  for (const Parameter& parameter : tensors()) count += parameter->size();
  return count;
}

std::string Circuit::label(int layer) const {
  return text("layer ", layer, " (", (*this)[layer].type(), ")");
}

Circuit pruned(const Circuit& circuit) {
  std::vector<bool> needed(circuit.size());
  for (const int output : circuit.outputs()) needed[output] = true;
  for (int i = circuit.size() - 1; i >= 0; --i) {
    if (!needed[i]) continue;
    for (const int input : circuit[i].inputs) needed[input] = true;
  }
  Circuit result(circuit.variables());
  result.image = circuit.image;
  std::vector<int> moved(circuit.size());
  for (int i = 0; i < circuit.size(); ++i) {
    if (!needed[i]) continue;
    Layer layer = circuit[i];
    for (int& input : layer.inputs) input = moved[input];
    moved[i] = result.add(std::move(layer));
  }
  for (const int output : circuit.outputs()) result.add_output(moved[output]);
  return result;
}

}  // namespace plait::circuits
