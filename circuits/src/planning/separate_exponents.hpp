#pragma once

#include <plait/circuits/circuit.hpp>

#include <span>

#include "planning/tensor_layout.hpp"

namespace plait::circuits::detail {

/// For each layer of a compiled circuit, whether its units must keep an exponent each.
///
/// Under one exponent, units far below the largest underflow. A sum with no zero weight does not
/// miss them, since each of its results has a share of the largest. Any other reader may: a product
/// whose other factor is large just there, or a sum that gives the largest no weight.
std::vector<bool> separate_exponents(const Circuit& circuit, const TensorLayout& layout,
                                     std::span<const int> sparse_tensors);

}  // namespace plait::circuits::detail
