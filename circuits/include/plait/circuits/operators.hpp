#pragma once

#include <plait/circuits/circuit.hpp>

#include <map>
#include <vector>

/// Each result shares the tensors of its operands, so one ParameterStore serves them all. Variables
/// keep their columns; those that leave the scope are no longer read.
namespace plait::circuits {

/// Sums or integrates these variables out of a smooth, decomposable circuit.
Circuit integrate(const Circuit& circuit, const std::vector<int>& variables);
/// The same for the whole scope.
Circuit integrate(const Circuit& circuit);

/// The product of compatible circuits. Unit (k₁, k₂) has index k₁ · K₂ + k₂, and outputs pair up
/// likewise.
Circuit multiply(const Circuit& first, const Circuit& second);

Circuit conjugate(const Circuit& circuit);

/// |c|² for each output unit: never negative, whatever the signs or phases of the weights.
Circuit square(const Circuit& circuit);

/// Fixes variables at values, without renormalising.
Circuit evidence(const Circuit& circuit, const std::map<int, double>& values);

/// For each output of a circuit with polynomial inputs: its derivative of this order in each
/// variable of its scope, ascending, and then the output itself.
Circuit differentiate(const Circuit& circuit, int order = 1);

/// The outputs of all, in order.
Circuit concatenate(const std::vector<Circuit>& circuits);

}  // namespace plait::circuits
