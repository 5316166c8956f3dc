#include "files/layer_list.hpp"

#include <plait/circuits/operators.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace plait::circuits::detail {
namespace {

using Json = nlohmann::json;

constexpr int layer_list_version = 3;

const Json& member(const Json& object, std::string_view key) {
  require(object.is_object(), "found a JSON ", object.type_name(), "; expected an object");
  require(object.contains(std::string(key)), "the key '", key, "' is missing");
  return object.at(std::string(key));
}

const Json& list_at(const Json& object, std::string_view key) {
  const Json& list = member(object, key);
  require(list.is_array(), "'", key, "' is a JSON ", list.type_name(), "; expected a list");
  return list;
}

double number_of(const Json& value, const std::string& key) {
  require(value.is_number(), "'", key, "' holds a JSON ", value.type_name(), "; expected a number");
  return value.get<double>();
}

Index whole_of(const Json& value, const std::string& key, double limit = 2147483647) {
  const double number = number_of(value, key);
  require(number >= 0 && number <= limit && number == std::floor(number), "'", key, "' holds ",
          number, "; expected a whole number from 0 to ", static_cast<Index>(limit));
  return static_cast<Index>(number);
}

int integer_at(const Json& object, const std::string& key) {
  return static_cast<int>(whole_of(member(object, key), key));
}

std::vector<int> integers_at(const Json& object, const std::string& key) {
  std::vector<int> integers;
  for (const Json& value : list_at(object, key)) {
    integers.push_back(static_cast<int>(whole_of(value, key)));
  }
  return integers;
}

std::string string_at(const Json& object, const std::string& key) {
  const Json& value = member(object, key);
  require(value.is_string(), "'", key, "' is a JSON ", value.type_name(), "; expected a string");
  return value.get<std::string>();
}

/// A list of rows, or of numbers for a column.
ParameterNode matrix_of(const Json& rows, const std::string& key) {
  require(rows.is_array() && !rows.empty(), "'", key, "' is not a list of rows");
  const bool nested = rows.front().is_array();
  ParameterNode matrix{.rows = static_cast<int>(rows.size()),
                       .columns = nested ? static_cast<int>(rows.front().size()) : 1};
  for (const Json& row : rows) {
    require(row.is_array() == nested && (!nested || row.size() == rows.front().size()),
            "the rows of '", key, "' differ in length");
    if (!nested) matrix.values.push_back(number_of(row, key));
    if (!nested) continue;
    for (const Json& value : row) matrix.values.push_back(number_of(value, key));
  }
  return matrix;
}

/// The numbers of a quantity, by key. One that is not finite is left out.
template <class AnyQuantity, class Visit>
void for_each_number(AnyQuantity& quantity, const Visit& visit) {
  visit("step", quantity.step);
  visit("lowest", quantity.lowest);
  visit("highest", quantity.highest);
  visit("ceiling", quantity.ceiling);
  visit("mass", quantity.mass);
  visit("margin", quantity.margin);
  visit("knee", quantity.knee);
  visit("centre", quantity.centre);
  visit("scale", quantity.scale);
}

std::optional<double> fixed_in(const Json& entry) {
  if (!entry.contains("fixed")) return std::nullopt;
  return entry.at("fixed").is_null() ? NAN : number_of(entry.at("fixed"), "fixed");
}

std::vector<Quantity> quantities_in(const Json& entry, const std::vector<int>& scope) {
  const Json& list = list_at(entry, "quantities");
  require_shape("'quantities'", {std::ssize(list)}, {std::ssize(scope)});
  std::vector<Quantity> quantities;
  for (const Json& given : list) {
    require(given.is_object(), "'quantities' holds a JSON ", given.type_name(),
            "; expected objects");
    Quantity quantity{.variable = scope[quantities.size()],
                      .whole = given.contains("whole") && given.at("whole") == true,
                      .is_fixed = given.contains("fixed"),
                      .fixed = fixed_in(given).value_or(0)};
    for_each_number(quantity, [&](const char* key, double& number) {
      if (given.contains(key)) number = number_of(given.at(key), key);
    });
    quantities.push_back(quantity);
  }
  return quantities;
}

void write_quantities(const Layer& layer, Json& entry) {
  entry["scope"] = Json::array();
  entry["degrees"] = layer.degrees;
  for (const Quantity& quantity : layer.quantities) {
    Json numbers{{"whole", quantity.whole}};
    for_each_number(quantity, [&](const char* key, double number) {
      if (std::isfinite(number)) numbers[key] = number;
    });
    if (quantity.is_fixed) numbers["fixed"] = quantity.fixed;
    entry["scope"].push_back(quantity.variable);
    entry["quantities"].push_back(numbers);
  }
}

/// The activation that keeps what these values have: signs, or rows that sum to 1.
Activation activation_for(const Layer& layer, std::size_t position, const ParameterNode& matrix) {
  const double least = std::accumulate(matrix.values.begin(), matrix.values.end(), HUGE_VAL,
                                       [](double a, double b) { return std::min(a, b); });
  if (layer.density) {
    if (position == layer.density->parameters.size()) return Activation::none;
    const Activation usual = layer.density->parameters[position].parameterization.activation;
    if (usual != Activation::scaled_sigmoid) return usual;
    require(least > 0, "a standard deviation is ", least, "; expected one above 0");
    return Activation::exp;
  }
  if (layer.logarithmic || layer.kind == LayerKind::polynomial) return Activation::none;
  require(least >= 0 || layer.kind != LayerKind::categorical, "a probability is ", least,
          "; expected none below 0");
  if (least < 0) return Activation::none;
  for (auto row = matrix.values.begin(); row != matrix.values.end(); row += matrix.columns) {
    const bool distribution =
        std::abs(std::accumulate(row, row + matrix.columns, 0.0) - 1) < 1e-6 &&
        *std::max_element(row, row + matrix.columns) <= 1;
    if (!distribution) return Activation::exp;
  }
  return Activation::softmax;
}

class LayerListReader {
 public:
  LayerListReader(const Json& root, const std::vector<std::shared_ptr<const Density>>& densities)
      : root_(root), densities_(densities), list_{Circuit(integer_at(root, "num_variables")), {}} {}

  LayerList read() {
    if (root_.contains("plait_layer_list")) {
      const int version = integer_at(root_, "plait_layer_list");
      require(version <= layer_list_version, "the layer list has version ", version,
              "; this Plait reads up to ", layer_list_version);
    }
    if (root_.contains("parameters")) {
      for (const Json& entry : list_at(root_, "parameters")) {
        within("parameter", table_.size(), [&] { table_.push_back(read_parameter(entry)); });
      }
    }
    Circuit& circuit = list_.circuit;
    for (const Json& entry : list_at(root_, "layers")) {
      Layer layer;
      within("layer", circuit.size(), [&] { layer = read_layer(entry); });
      const int index = circuit.add(std::move(layer));
      within("layer", index, [&] { check_stated_sizes(entry, circuit[index]); });
    }
    for (const int output : root_.contains("outputs") ? integers_at(root_, "outputs")
                                                      : std::vector{integer_at(root_, "output")}) {
      circuit.add_output(output);
    }
    circuit.output_units();
    if (root_.contains("image")) read_image();
    if (root_.contains("class_counts")) read_class_counts();
    if (root_.contains("square") && root_.at("square") == true) circuit = square(circuit);
    return std::move(list_);
  }

 private:
  static void within(const char* what, std::size_t index, const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      fail(what, " ", index, ": ", error.what());
    }
  }

  const Parameter& earlier_parameter(int index) const {
    require(index < std::ssize(table_), "parameter ", index, " is not among the ", table_.size(),
            " before it");
    return table_[index];
  }

  Parameter read_parameter(const Json& entry) {
    const auto operation = named<Operation>(string_at(entry, "operation"), "its operation");
    if (operation > Operation::constant) {
      std::vector<Parameter> operands;
      for (const int index : integers_at(entry, "operands")) {
        operands.push_back(earlier_parameter(index));
      }
      OperationSettings settings;
      if (entry.contains("exponent"))
        settings.exponent = number_of(entry.at("exponent"), "exponent");
      if (entry.contains("blocks")) {
        const std::vector<int> blocks = integers_at(entry, "blocks");
        require_shape("'blocks'", {std::ssize(blocks)}, {2});
        settings.blocks = {blocks[0], blocks[1]};
      }
      return derive(operation, operands, settings);
    }
    const auto activation =
        operation == Operation::tensor
            ? named<Activation>(string_at(entry, "activation"), "its activation")
            : Activation::none;
    if (operation == Operation::tensor && !entry.contains("values")) {
      Parameter stored = tensor(integer_at(entry, "rows"), integer_at(entry, "columns"),
                                {.activation = activation});
      list_.offsets[stored] = whole_of(member(entry, "offset"), "offset", 0x1p52);
      return stored;
    }
    ParameterNode matrix = matrix_of(member(entry, "values"), "values");
    return operation == Operation::constant
               ? constant(matrix.rows, matrix.columns, std::move(matrix.values))
               : tensor_from(matrix.rows, matrix.columns, std::move(matrix.values), activation);
  }

  void read_type(const Json& entry, Layer& layer) const {
    const std::string type = string_at(entry, "type");
    if (type == "gaussian") layer.density = gaussian_density();
    if (type == "binomial") layer.density = binomial_density(integer_at(entry, "total_count"));
    if (type == "count") layer.density = count_density();
    if (type == "integer") layer.density = integer_density();
    if (type == "student") layer.density = student_density();
    Names known{"gaussian", "binomial", "count", "integer", "student"};
    for (const auto& density : densities_) {
      if (density->name == type) layer.density = density;
      known.push_back(density->name);
    }
    for (const std::string& name : names_of(LayerKind{})) {
      const auto kind = named<LayerKind>(name, "its type");
      if (kind != LayerKind::density && !traits_of(kind).is_compiled) known.push_back(name);
    }
    position_of_name(known, type, "its type");
    layer.kind = layer.density ? LayerKind::density : named<LayerKind>(type, "its type");
  }

  std::vector<int> read_inputs(const Json& entry) const {
    std::vector<int> inputs = integers_at(entry, "inputs");
    const Index count = std::ssize(root_.at("layers"));
    for (const int input : inputs) {
      require(input < count, "its input ", input, " is dangling: there are only ", count,
              " layers");
      require(input < list_.circuit.size(), "its input ", input,
              " is not an earlier layer: the list is cyclic or out of order");
    }
    return inputs;
  }

  Layer read_layer(const Json& entry) const {
    Layer layer;
    read_type(entry, layer);
    if (entry.contains("id")) {
      require(integer_at(entry, "id") == list_.circuit.size(), "its id is ",
              integer_at(entry, "id"), "; expected its position in the list");
    }
    if (!layer.is_input() || entry.contains("inputs")) layer.inputs = read_inputs(entry);
    if (layer.is_input()) {
      const std::vector<int> scope = integers_at(entry, "scope");
      const bool is_joint = layer.density && layer.density->name == "student" && !scope.empty();
      require(scope.size() == 1 || is_joint, "its scope has ", scope.size(),
              " variables; expected 1");
      layer.variable = scope[0];
      layer.starts_from_data =
          entry.contains("starts_from_data") && entry.at("starts_from_data") == true;
      layer.fixed = fixed_in(entry);
      if (is_joint) {
        layer.quantities = quantities_in(entry, scope);
        layer.degrees = integer_at(entry, "degrees");
      }
    }
    if (layer.kind == LayerKind::selection) layer.order = integers_at(entry, "order");
    if (layer.is_input() || traits_of(layer.kind).is_weighted) read_parameters(entry, layer);
    return layer;
  }

  void read_parameters(const Json& entry, Layer& layer) const {
    const Json& given = member(entry, "params");
    layer.logarithmic = layer.kind == LayerKind::categorical && given.contains("logits");
    for (const std::string& name : parameter_names(layer)) {
      if (name == "log_partition" && !given.contains(name)) continue;
      const Json& value = member(given, name);
      if (value.is_object()) {
        layer.parameters.push_back(earlier_parameter(integer_at(value, "parameter")));
        continue;
      }
      ParameterNode matrix = matrix_of(value, name);
      const Activation activation = activation_for(layer, layer.parameters.size(), matrix);
      layer.parameters.push_back(
          tensor_from(matrix.rows, matrix.columns, std::move(matrix.values), activation));
    }
  }

  static void check_stated_sizes(const Json& entry, const Layer& layer) {
    for (const auto& [key, actual] : {std::pair{"num_output_units", layer.units},
                                      std::pair{"num_categories", layer.states()}}) {
      if (!entry.contains(key)) continue;
      require(integer_at(entry, key) == actual, "its ", key, " is ", integer_at(entry, key),
              ", but its parameters and inputs give ", actual);
    }
  }

  void read_class_counts() {
    std::vector<double>& counts = list_.class_counts;
    for (const Json& count : list_at(root_, "class_counts")) {
      counts.push_back(number_of(count, "class_counts"));
      require_non_negative("a count of 'class_counts'", counts.back());
    }
    require_shape("'class_counts'", {std::ssize(counts)}, {list_.circuit.output_units()});
    require_positive("the sum of 'class_counts'",
                     std::accumulate(counts.begin(), counts.end(), 0.0));
  }

  void read_image() {
    const std::vector<int> shape = integers_at(root_, "image");
    require(shape.size() == 3 && 1.0 * shape[0] * shape[1] * shape[2] == list_.circuit.variables(),
            "'image' is not a [channels, height, width] of ", list_.circuit.variables(),
            " variables");
    list_.circuit.image = ImageShape{shape[0], shape[1], shape[2]};
  }

  const Json& root_;
  const std::vector<std::shared_ptr<const Density>>& densities_;
  LayerList list_;
  std::vector<Parameter> table_;
};

class LayerListWriter {
 public:
  LayerListWriter(const Circuit& circuit, const StoreNotes& store)
      : circuit_(circuit), store_(store), values_(store.values) {
    Index offset = 0;
    for (const Parameter& tensor : circuit.tensors()) {
      offsets_[tensor] = offset;
      offset += tensor->size();
    }
    for (const Layer& layer : circuit.layers()) {
      for (const Parameter& parameter : layer.parameters) count_use(parameter);
    }
  }

  Json write() {
    Json root{{"plait_layer_list", layer_list_version}, {"num_variables", circuit_.variables()}};
    for (int i = 0; i < circuit_.size(); ++i) root["layers"].push_back(layer_entry(i));
    if (circuit_.outputs().size() == 1) root["output"] = circuit_.outputs()[0];
    if (circuit_.outputs().size() != 1) root["outputs"] = circuit_.outputs();
    if (const auto& image = circuit_.image) {
      root["image"] = {image->channels, image->height, image->width};
    }
    if (std::ssize(store_.class_counts) == circuit_.output_units())
      root["class_counts"] = store_.class_counts;
    if (!table_.empty()) root["parameters"] = std::move(table_);
    return root;
  }

 private:
  void count_use(const Parameter& parameter) {
    if (uses_[parameter]++ > 0) return;
    for (const Parameter& operand : parameter->operands) count_use(operand);
  }

  static Json rows_of(const std::vector<double>& values, int columns, bool flat) {
    if (flat) return values;
    Json rows = Json::array();
    for (auto row = values.begin(); row != values.end(); row += columns) {
      rows.push_back(std::vector<double>(row, row + columns));
    }
    return rows;
  }

  int table_index(const Parameter& parameter) {
    if (const auto found = indices_.find(parameter); found != indices_.end()) return found->second;
    const Operation operation = parameter->operation;
    Json entry{{"operation", name_of(operation)},
               {"rows", parameter->rows},
               {"columns", parameter->columns}};
    for (const Parameter& operand : parameter->operands) {
      const int index = table_index(operand);
      entry["operands"].push_back(index);
    }
    if (operation == Operation::power) entry["exponent"] = parameter->settings.exponent;
    if (operation == Operation::kronecker) entry["blocks"] = parameter->settings.blocks;
    if (operation == Operation::constant) {
      entry["values"] = rows_of(parameter->values, parameter->columns, false);
    } else if (operation == Operation::tensor) {
      entry["activation"] = name_of(parameter->parameterization.activation);
      if (values_) entry["values"] = rows_of(values_(parameter), parameter->columns, false);
      if (!values_) entry["offset"] = offsets_[parameter];
    }
    table_.push_back(std::move(entry));
    return indices_[parameter] = static_cast<int>(table_.size()) - 1;
  }

  Json layer_entry(int index) {
    const Layer& layer = circuit_[index];
    Json entry{{"id", index},
               {"type", layer.type()},
               {"inputs", layer.inputs},
               {"num_input_units", layer.is_input() ? 0 : circuit_[layer.inputs[0]].units},
               {"num_output_units", layer.units},
               {"params", Json::object()}};
    if (layer.is_input()) entry["scope"] = Json::array({layer.variable});
    if (!layer.quantities.empty()) write_quantities(layer, entry);
    if (store_.awaits_data(layer)) entry["starts_from_data"] = true;
    if (layer.fixed) entry["fixed"] = *layer.fixed;
    if (layer.kind == LayerKind::categorical) entry["num_categories"] = layer.states();
    if (layer.type() == "binomial") entry["total_count"] = layer.states() - 1;
    if (layer.kind == LayerKind::selection) entry["order"] = layer.order;
    const std::vector<std::string> names = parameter_names(layer);
    for (std::size_t i = 0; i < layer.parameters.size(); ++i) {
      const Parameter& parameter = layer.parameters[i];
      const bool in_place =
          values_ && parameter->operation == Operation::tensor && uses_[parameter] == 1;
      entry["params"][names[i]] = in_place ? rows_of(values_(parameter), parameter->columns,
                                                     layer.density && parameter->columns == 1)
                                           : Json{{"parameter", table_index(parameter)}};
    }
    return entry;
  }

  const Circuit& circuit_;
  const StoreNotes& store_;
  const TensorValues& values_;
  std::map<Parameter, Index> offsets_;
  std::map<Parameter, int> uses_;
  std::map<Parameter, int> indices_;
  Json table_ = Json::array();
};

}  // namespace

std::vector<std::string> parameter_names(const Layer& layer) {
  if (layer.kind == LayerKind::categorical) return {layer.logarithmic ? "logits" : "probs"};
  if (layer.kind == LayerKind::polynomial) return {"coeff"};
  if (!layer.density) return {"weight"};
  std::vector<std::string> names;
  for (const DensityParameter& parameter : layer.density->parameters)
    names.push_back(parameter.name);
  names.emplace_back("log_partition");
  return names;
}

LayerList read_layer_list(const std::string& json,
                          const std::vector<std::shared_ptr<const Density>>& densities) {
  Json root;
  try {
    root = Json::parse(json, nullptr, true, true);
  } catch (const Json::exception& error) {
    // Its message ends with the text that it read last, which may be long or binary.
    const std::string message = error.what();
    const std::size_t start = message.find("] ") + 2;
    fail("it is neither HDF5 nor valid JSON: ",
         message.substr(start, std::min<std::size_t>(160, message.find("; last read") - start)));
  }
  return LayerListReader(root, densities).read();
}

std::string write_layer_list(const Circuit& circuit, const StoreNotes& store) {
  for (int i = 0; i < circuit.size(); ++i) {
    if (traits_of(circuit[i].kind).is_compiled) fail("cannot save the compiled ", circuit.label(i));
  }
  Json root = LayerListWriter(circuit.square_root ? *circuit.square_root : circuit, store).write();
  if (circuit.square_root) root["square"] = true;
  return root.dump() + '\n';
}

}  // namespace plait::circuits::detail
