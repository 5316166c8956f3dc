#include <plait/circuits/templates.hpp>

#include <cmath>

#include "symbolic/algebra.hpp"

namespace plait::circuits {
namespace {

/// The row vector v times the matrices that an input holds row by row.
int add_vector_times_matrix(Circuit& circuit, int vector, int matrices) {
  const int rank = circuit[vector].units;
  const Parameter identity = algebra::identity(circuit[matrices].units / rank);
  const auto weigh = [&](int input, const Parameter& a, const Parameter& b) {
    return circuit.add({.inputs = {input}, .parameters = {derive(Operation::kronecker, {a, b})}});
  };
  const int repeated = weigh(vector, identity, algebra::filled(rank, 1, 1));
  return weigh(circuit.add_hadamard({repeated, matrices}), algebra::filled(1, rank, 1), identity);
}

}  // namespace

Names names_of(Factorization /*any*/) { return {"cp", "tucker", "tensor-train"}; }

Circuit tensor_train(int variables, const CircuitOptions& options) {
  Circuit circuit(variables);
  const int rank = options.units;
  require(rank >= 1 && Index{rank} * rank <= most_units, "a tensor train has the rank ", rank,
          "; expected 1 to 4096");
  require(options.inputs.size() == 1 || std::ssize(options.inputs) == variables,
          "a tensor train has ", options.inputs.size(),
          " inputs; expected 1, or one for each of its ", variables, " variables");
  const auto add_core = [&](int variable, int units) {
    return circuit.add_input(variable, units, options.inputs[variable % options.inputs.size()]);
  };
  int vector = add_core(0, rank);
  for (int variable = 1; variable + 1 < variables; ++variable)
    vector = add_vector_times_matrix(circuit, vector, add_core(variable, rank * rank));
  if (variables > 1) vector = circuit.add_hadamard({vector, add_core(variables - 1, rank)});
  circuit.add_output(
      options.classes == 1
          ? circuit.add({.inputs = {vector}, .parameters = {algebra::filled(1, rank, 1)}})
          : circuit.add_sum({vector}, options.classes, options.weights));
  return circuit;
}

Circuit factorized_tensor(Factorization kind, const std::vector<int>& shape, int rank,
                          const Parameterization& entries) {
  Circuit circuit(std::ssize(shape));
  require(rank >= 1, "the rank is ", rank, "; expected at least 1");
  // An entry is a sum of rank^sums products, each of so many factors.
  const auto modes = static_cast<double>(shape.size());
  const double sums = kind == Factorization::cp       ? 1
                      : kind == Factorization::tucker ? modes
                                                      : modes - 1;
  const double factors = modes + (kind == Factorization::tucker ? 1 : 0);
  Parameterization scaled = entries;
  if (entries.activation == Activation::none) scaled.scale *= std::pow(rank, -sums / factors / 2);
  CircuitOptions options{.units = rank, .inputs = {}};
  for (const int length : shape) options.inputs.push_back(embedding(length, scaled));
  if (kind == Factorization::tensor_train) return tensor_train(circuit.variables(), options);

  std::vector<int> matrices(shape.size());
  for (int v = 0; v < circuit.variables(); ++v)
    matrices[v] = circuit.add_input(v, rank, options.inputs[v]);
  circuit.add_output(kind == Factorization::tucker
                         ? circuit.add_sum({circuit.add_kronecker(matrices)}, 1, scaled)
                         : circuit.add({.inputs = {circuit.add_hadamard(matrices)},
                                        .parameters = {algebra::filled(1, rank, 1)}}));
  return circuit;
}

}  // namespace plait::circuits
