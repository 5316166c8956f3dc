#pragma once

#include <plait/circuits/circuit.hpp>

#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace plait::circuits::detail {

/// A tensor's place in the arrays of a store.
struct TensorPlace {
  Index offset;
  int rows;
  int columns;
  /// A column vector, or a student layer's locations, is followed by room for its units' flows.
  Index extent;
  Parameterization parameterization;
  /// What training measures the raw numbers in.
  double unit = 1;
  /// Its place in the optimiser's arrays.
  Index state_offset = 0;
  /// Whether `offset` counts in the store's array of bf16.
  bool packed = false;
  /// The entries of the tensors before it, without their padding.
  Index flat_offset = 0;
};

/// Starts every matrix on a cache line.
inline Index padded_size(Index entries) { return (entries + 15) / 16 * 16; }

/// The part of a circuit that each tensor belongs to, and the part that this rank holds.
struct Ownership {
  /// In the order of `Circuit::tensors`. Empty with one part.
  std::vector<int> owners{};
  int parts = 1;
  int part = 0;

  int owner_of(int tensor) const { return owners.empty() ? 0 : owners[tensor]; }
};

/// It lists every tensor, so that their numbers are the same on all ranks. Those of other parts
/// have places without rows, on which kernels do nothing.
class TensorLayout {
 public:
  explicit TensorLayout(const Circuit& circuit, Ownership divided = {})
      : tensors(circuit.tensors()), ownership(std::move(divided)) {
    std::unordered_set<const ParameterNode*> locations;
    for (const Layer& layer : circuit.specimen().layers()) {
      if (!layer.quantities.empty()) locations.insert(layer.parameters[0].get());
    }
    for (const Parameter& tensor : tensors) {
      const auto index = static_cast<int>(places.size());
      const bool has_flows = tensor->columns == 1 || locations.contains(tensor.get());
      const Index extent = tensor->size() + (has_flows ? tensor->rows : 0);
      indices_[tensor.get()] = index;
      places.push_back(is_local(index) ? TensorPlace{size, tensor->rows, tensor->columns, extent,
                                                     tensor->parameterization}
                                       : TensorPlace{size, 0, 0, 0, {Activation::none}});
      places.back().flat_offset = flat_size;
      flat_size += tensor->size();
      size += padded_size(places.back().extent);
      whole_offsets.push_back(whole_offsets.back() + padded_size(extent));
    }
    packable_.resize(tensors.size());
    for (const Layer& layer : circuit.specimen().layers()) {
      if (is_packable(layer)) packable_[index_of(layer.parameters[0])] = true;
    }
  }

  /// Moves the weights of products and the tables of values to an array of their own.
  void pack() {
    size = 0;
    for (std::size_t i = 0; i < places.size(); ++i) {
      places[i].packed = packable_[i];
      Index& end = packable_[i] ? packed_size : size;
      places[i].offset = end;
      end += padded_size(places[i].extent);
    }
  }

  /// Gives each row of every tensor so many copies, one after another.
  void spread(int copies) {
    for (TensorPlace& place : places) {
      place.rows *= copies;
      for (Index* count : {&place.offset, &place.extent, &place.flat_offset}) *count *= copies;
    }
    size *= copies;
    flat_size *= copies;
  }

  bool is_local(int tensor) const { return ownership.owner_of(tensor) == ownership.part; }
  bool holds(const Parameter& tensor) const { return indices_.contains(tensor.get()); }

  int index_of(const Parameter& tensor) const {
    require(holds(tensor), "a tensor is not in the parameter store; expected a store made for ",
            "its circuit, or for one that shares its tensors");
    return indices_.at(tensor.get());
  }

  std::vector<Parameter> tensors;
  Ownership ownership;
  std::vector<TensorPlace> places;
  Index size = 0;
  Index packed_size = 0;
  Index flat_size = 0;
  /// The places in a layout of one part, and then its size.
  std::vector<Index> whole_offsets{0};

 private:
  static bool is_packable(const Layer& layer) {
    const LayerKind kind = layer.kind;
    const bool table = kind == LayerKind::categorical || kind == LayerKind::embedding;
    const bool product = kind == LayerKind::sum || kind == LayerKind::contraction ||
                         kind == LayerKind::tucker || kind == LayerKind::cp_transposed;
    return (product || (table && !layer.logarithmic)) &&
           layer.parameters[0]->operation == Operation::tensor;
  }

  std::vector<bool> packable_;
  std::unordered_map<const ParameterNode*, int> indices_;
};

}  // namespace plait::circuits::detail
