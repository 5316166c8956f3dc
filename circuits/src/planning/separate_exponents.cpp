#include "planning/separate_exponents.hpp"

#include <algorithm>
#include <unordered_map>

namespace plait::circuits::detail {
namespace {

/// Whether a matrix may hold zeros.
class Sparsity {
 public:
  Sparsity(const TensorLayout& layout, std::span<const int> of_tensors)
      : layout_(layout), of_tensors_(of_tensors) {}

  bool operator()(const Parameter& matrix) {
    if (matrix->operation == Operation::tensor)
      return !of_tensors_.empty() && of_tensors_[layout_.index_of(matrix)] != 0;
    if (const auto known = derived_.find(matrix.get()); known != derived_.end())
      return known->second;
    const bool sparse = of_derived(*matrix);
    return derived_[matrix.get()] = sparse;
  }

 private:
  bool of_derived(const ParameterNode& matrix) {
    const auto is_diagonal = [](const Parameter& p) { return p->operation == Operation::diagonal; };
    const std::vector<Parameter>& operands = matrix.operands;
    if (matrix.operation == Operation::diagonal) return true;
    if (matrix.operation == Operation::constant)
      return std::count(matrix.values.begin(), matrix.values.end(), 0.0) > 0;
    // A full factor fills in the zeros beside a diagonal.
    const bool fills = matrix.operation == Operation::matmul &&
                       !std::all_of(operands.begin(), operands.end(), is_diagonal);
    return std::any_of(operands.begin(), operands.end(), [&](const Parameter& operand) {
      return (*this)(fills && is_diagonal(operand) ? operand->operands[0] : operand);
    });
  }

  const TensorLayout& layout_;
  std::span<const int> of_tensors_;
  std::unordered_map<const ParameterNode*, bool> derived_;
};

}  // namespace

std::vector<bool> separate_exponents(const Circuit& circuit, const TensorLayout& layout,
                                     std::span<const int> sparse_tensors) {
  Sparsity is_sparse(layout, sparse_tensors);
  const int count = circuit.size();
  // Whether a layer may pass over the largest of its inputs' units.
  std::vector<bool> selects(count);
  // Whether some reader needs a layer's small units, and whether the layer so needs its inputs'.
  std::vector<bool> needed(count);
  std::vector<bool> needs(count);
  std::vector<bool> feeds_contraction(count);
  for (const int output : circuit.outputs()) needed[output] = circuit[output].units > 1;
  for (int i = count - 1; i >= 0; --i) {
    const Layer& layer = circuit[i];
    const LayerTraits traits = traits_of(layer.kind);
    const bool contracts = layer.kind == LayerKind::contraction;
    selects[i] = layer.kind == LayerKind::selection ||
                 (traits.is_weighted && is_sparse(layer.parameters[0]));
    // Contractions come in pairs, of which only the second reaches across the first one's groups.
    const bool keeps_units_apart = layer.kind == LayerKind::mixing ||
                                   layer.kind == LayerKind::kronecker ||
                                   (contracts && feeds_contraction[i]);
    needs[i] = selects[i] || (keeps_units_apart && needed[i]);
    for (const int input : layer.inputs) {
      if (needs[i] || traits.is_elementwise) needed[input] = true;
      if (contracts) feeds_contraction[input] = true;
    }
  }

  // Whether a layer's units may lie further apart than one exponent can span.
  std::vector<bool> spread(count);
  std::vector<bool> separate(count);
  for (int i = 0; i < count; ++i) {
    const Layer& layer = circuit[i];
    const bool reads_spread =
        traits_of(layer.kind).multiplies ||
        std::any_of(layer.inputs.begin(), layer.inputs.end(), [&](int j) { return spread[j]; });
    const bool hadamard = layer.kind == LayerKind::hadamard;
    separate[i] = hadamard ? needed[i] : needs[i] && reads_spread;
    spread[i] = separate[i] || hadamard || layer.density != nullptr || layer.logarithmic;
  }
  return separate;
}

}  // namespace plait::circuits::detail
