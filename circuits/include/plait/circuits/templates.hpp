#pragma once

#include <plait/circuits/region_graph.hpp>
#include <plait/core/options.hpp>

#include <vector>

namespace plait::circuits {

/// What a partition with children x_0, x_1, ... becomes.
enum class SumProduct {
  cp,             ///< (W_0 x_0) ⊙ (W_1 x_1) ⊙ ...
  cp_transposed,  ///< W (x_0 ⊙ x_1 ⊙ ...)
  tucker,         ///< W (x_0 ⊗ x_1 ⊗ ...)
};
Names names_of(SumProduct);

struct CircuitOptions {
  SumProduct layer = SumProduct::cp;
  int units = 16;
  /// 0: as many as `units`.
  int input_units = 0;
  int classes = 1;
  /// One for all variables, or one for each: a table's columns may be of mixed types.
  std::vector<Input> inputs{Input{}};
  Parameterization weights{};
  /// Joins the partitions of a region unit by unit; else by a dense sum.
  bool mixing = true;
};
/// Of the weights of sums.
OptionList options_of(Parameterization& all);
OptionList options_of(CircuitOptions& all);

/// With the default options, every output unit is a distribution.
Circuit build_circuit(const RegionGraph& graph, const CircuitOptions& options = {});

enum class ImageGraph { quad_graph, quad_tree_2, quad_tree_4, poon_domingos, random_binary_tree };
Names names_of(ImageGraph);

Circuit image_circuit(ImageShape shape, ImageGraph graph, const CircuitOptions& options = {});

/// A random binary tree over the columns of a table, which `options.inputs` lists one by one.
Circuit tabular_circuit(const CircuitOptions& options, const RandomTreeOptions& tree = {});

/// `options.units` hidden states. With `homogeneous`, all steps share their parameters.
Circuit hidden_markov_model(int steps, const CircuitOptions& options, bool homogeneous = false);

/// `options.units` components, in each of which the variables are independent.
Circuit mixture_model(int variables, const CircuitOptions& options);

/// A chain of matrices of `options.units` rows and columns, of which each variable picks one. The
/// inputs hold their entries, and so have units² units, but for the two vectors at the ends.
Circuit tensor_train(int variables, const CircuitOptions& options);

enum class Factorization {
  cp,            ///< Σ_r Π_v A_v[r, x_v]
  tucker,        ///< Σ G[r₀, r₁, ...] Π_v A_v[r_v, x_v]
  tensor_train,  ///< A_0[x_0] · A_1[x_1] ⋯
};
Names names_of(Factorization);

/// A tensor of this shape, whose entry at the indices x is the circuit's value. The factors have
/// entries of either sign by default, drawn so that the tensor's have a variance of 1.
Circuit factorized_tensor(Factorization kind, const std::vector<int>& shape, int rank,
                          const Parameterization& entries = {.activation = Activation::none});

}  // namespace plait::circuits
