#pragma once

#include <plait/circuits/circuit.hpp>

#include <unordered_map>
#include <vector>

namespace plait::circuits::detail {

/// A tensor's place in the arrays of a store.
struct TensorPlace {
  Index offset;
  int rows;
  int columns;
  /// A column vector is followed by room for its units' flows.
  Index extent;
  Parameterization parameterization;
  /// What training measures the raw numbers in.
  double unit = 1;
};

/// Starts every matrix on a cache line.
inline Index padded_size(Index entries) { return (entries + 15) / 16 * 16; }

class TensorLayout {
 public:
  explicit TensorLayout(const Circuit& circuit) : tensors(circuit.tensors()) {
    for (const Parameter& tensor : tensors) {
      const Index extent = tensor->columns == 1 ? 2 * tensor->size() : tensor->size();
      indices_[tensor.get()] = static_cast<int>(places.size());
      places.push_back({size, tensor->rows, tensor->columns, extent, tensor->parameterization});
      size += padded_size(extent);
    }
  }

  bool holds(const Parameter& tensor) const { return indices_.contains(tensor.get()); }

  int index_of(const Parameter& tensor) const {
    require(holds(tensor), "a tensor is not in the parameter store; expected a store made for ",
            "its circuit, or for one that shares its tensors");
    return indices_.at(tensor.get());
  }

  std::vector<Parameter> tensors;
  std::vector<TensorPlace> places;
  Index size = 0;

 private:
  std::unordered_map<const ParameterNode*, int> indices_;
};

}  // namespace plait::circuits::detail
