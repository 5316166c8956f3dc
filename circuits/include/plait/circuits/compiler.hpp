#pragma once

#include <plait/circuits/circuit.hpp>

#include <vector>

namespace plait::circuits {

/// Every semiring computes on mantissas and binary exponents, so none underflows on the way.
enum class Semiring {
  sum_product,      ///< results are real values
  lse_sum,          ///< results are logarithms; NaN for a negative value
  complex_lse_sum,  ///< results are complex logarithms: ln |value| and a phase
  max_product,      ///< as lse_sum, with sums and missing values replaced by maxima
};
Names names_of(Semiring);

/// What computes the products of sum and Tucker layers.
enum class Products {
  automatic,  ///< on a GPU, cuBLAS for large layers at full precision; else `fused`
  fused,      ///< Plait's own product
  blas,       ///< the BLAS, wherever a layer is a plain product
};

struct CompileOptions {
  Semiring semiring = Semiring::lse_sum;
  /// Evaluates like layers of one depth together.
  bool fold = true;
  /// Applies the rewrite rules.
  bool optimize = true;
};

enum class Rule {
  log_softmax,      ///< log ∘ softmax → log-softmax
  sum_of_pairs,     ///< a sum over an outer product → one contraction
  split_kronecker,  ///< a sum with W = A ⊗ B → two small contractions
  merge_sums,       ///< sum ∘ sum → one sum
  tucker,           ///< sum ∘ Kronecker → Tucker
  cp_transposed,    ///< sum ∘ Hadamard → CP-T
};
Names names_of(Rule);

/// One pass of these rules, from the outputs down. The result has the same values and tensors.
Circuit rewrite(const Circuit& circuit, const std::vector<Rule>& rules);

struct CompiledCircuit {
  /// Without `optimize`, the very layers of the symbolic circuit.
  Circuit circuit;
  /// The layers that run together, in order. Without `fold`, each is alone.
  std::vector<std::vector<int>> folds;
};

CompiledCircuit compile(const Circuit& circuit, const CompileOptions& options = {});

}  // namespace plait::circuits
