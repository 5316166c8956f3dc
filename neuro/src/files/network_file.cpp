#include <plait/core/error.hpp>
#include <plait/core/io/reader.hpp>
#include <plait/neuro/network.hpp>

#include <nlohmann/json.hpp>

#include <cmath>
#include <set>

namespace plait::neuro {
namespace {

using Json = nlohmann::ordered_json;

std::string excerpt_of(const Json& value) { return value.dump(-1, ' ', true).substr(0, 40); }

double number_in(const Json& value, const std::string& name) {
  require(value.is_number(), name, " is ", excerpt_of(value), "; expected a number");
  return value.get<double>();
}

int count_in(const Json& value, const std::string& name) {
  const double number = number_in(value, name);
  require(number == std::floor(number) && std::abs(number) <= 1e9, name, " is ", excerpt_of(value),
          "; expected a whole number of at most nine digits");
  return static_cast<int>(number);
}

Plane plane_in(const Json& value, const std::string& name) {
  if (!value.is_array()) return {count_in(value, name), count_in(value, name)};
  require(value.size() == 2, name, " is ", excerpt_of(value),
          "; expected one number or [rows, columns]");
  return {count_in(value[0], name), count_in(value[1], name)};
}

void set_layer_key(LayerSpec& layer, const std::string& key, const Json& value,
                   const std::string& name) {
  if (key == "atoms") {
    layer.atoms = count_in(value, name);
  } else if (key == "patch" || key == "stride") {
    (key == "patch" ? layer.patch : layer.stride) = plane_in(value, name);
  } else if (key == "lambda" || key == "width") {
    (key == "lambda" ? layer.sparsity.lambda : layer.sparsity.width) = number_in(value, name);
  } else if (key == "weight") {
    layer.weight = number_in(value, name);
  } else if (key == "threshold") {
    layer.sparsity.threshold = named<Threshold>(
        value.is_string() ? value.get<std::string>() : excerpt_of(value), "the threshold");
  } else if (key == "border") {
    layer.border = named<Border>(value.is_string() ? value.get<std::string>() : excerpt_of(value),
                                 "the border");
  } else if (key == "signed") {
    require(value.is_boolean(), name, " is ", excerpt_of(value), "; expected true or false");
    layer.sparsity.signed_codes = value.get<bool>();
  } else {
    fail(name,
         " is unknown; expected atoms, patch, stride, lambda, threshold, width, signed, weight or "
         "border");
  }
}

/// The parser would keep the last of two equal keys, and recurse without limit when printing.
Json parse_shallow_json(std::string_view json) {
  std::vector<std::set<std::string>> keys;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& value) {
    require(depth <= 8, "the network is nested more than 8 deep");
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second) {
      fail("the key ", excerpt_of(value), " appears twice");
    }
    return true;
  };
  try {
    return Json::parse(json, watch, true, true);
  } catch (const Json::exception& error) {
    const std::string message = error.what();
    fail("the network is not valid JSON:", message.substr(message.find(']') + 1, 160));
  }
}

}  // namespace

Network parse_network(std::string_view json) {
  const Json document = parse_shallow_json(json);
  require(document.is_object() && document.size() == 1 && document.contains("layers") &&
              document["layers"].is_array(),
          "the network is ", excerpt_of(document),
          "; expected {\"layers\": [...]} and no other key");
  Network network;
  for (const Json& entry : document["layers"]) {
    LayerSpec& layer = network.emplace_back();
    require(entry.is_object(), "layer ", network.size(), " is ", excerpt_of(entry),
            "; expected {...}");
    for (const auto& item : entry.items()) {
      set_layer_key(layer, item.key(), item.value(),
                    text(excerpt_of(item.key()), " of layer ", network.size()));
    }
  }
  validate(network);
  return network;
}

Network read_network(const std::string& path) {
  const std::string json = io::read_text(path, 1 << 20);
  try {
    return parse_network(json);
  } catch (const Error& error) {
    fail(path, ": ", error.what());
  }
}

std::string network_json(const Network& network) {
  Json layers = Json::array();
  for (const LayerSpec& layer : network) {
    layers.push_back({{"atoms", layer.atoms},
                      {"patch", {layer.patch.rows, layer.patch.columns}},
                      {"stride", {layer.stride.rows, layer.stride.columns}},
                      {"lambda", layer.sparsity.lambda},
                      {"threshold", name_of(layer.sparsity.threshold)},
                      {"width", layer.sparsity.width},
                      {"signed", layer.sparsity.signed_codes},
                      {"weight", layer.weight}});
    // A checkpoint is matched by this very text.
    if (layer.border != Border::zero) layers.back()["border"] = name_of(layer.border);
  }
  return Json{{"layers", layers}}.dump();
}

}  // namespace plait::neuro
