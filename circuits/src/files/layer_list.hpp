#pragma once

#include <plait/circuits/circuit.hpp>

#include <functional>
#include <map>
#include <string>
#include <vector>

/// The JSON that is a layer list on its own, and the structure inside an HDF5 model.
namespace plait::circuits::detail {

struct LayerList {
  Circuit circuit;
  /// Where each tensor's raw numbers start, if they are not in the JSON.
  std::map<Parameter, Index> offsets;
  /// The labelled rows that training has seen, by output unit; or empty.
  std::vector<double> class_counts{};
};

LayerList read_layer_list(const std::string& json,
                          const std::vector<std::shared_ptr<const Density>>& densities);

/// Gives a tensor's activated values, row by row.
using TensorValues = std::function<std::vector<double>(const Parameter&)>;

/// What a layer list holds of a store.
struct StoreNotes {
  std::function<bool(const Layer&)> awaits_data;
  std::vector<double> class_counts;
  TensorValues values{};
};

/// A square is written as its root. Without `values`, the tensors of what is written get
/// consecutive offsets in the order of `Circuit::tensors`.
std::string write_layer_list(const Circuit& circuit, const StoreNotes& store);

/// The keys of a layer's parameters, in order.
std::vector<std::string> parameter_names(const Layer& layer);

}  // namespace plait::circuits::detail
