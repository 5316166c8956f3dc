#pragma once

#include <plait/circuits/parameter.hpp>

#include <limits>
#include <memory>
#include <string>
#include <vector>

namespace plait::circuits {
namespace detail {
class DensityKernels;
}

struct DensityParameter {
  std::string name;
  Parameterization parameterization{.activation = Activation::none};
};

/// A family of normalised distributions over one variable, with a few numbers per unit.
/// `make_density` in custom_density.hpp makes one from your own formulas.
struct Density {
  /// Identifies the family, in files too.
  std::string name;
  std::vector<DensityParameter> parameters;
  /// Above 0, the values are the whole numbers below this.
  int states = 0;
  /// Data outside these bounds are refused.
  double lowest = -std::numeric_limits<double>::infinity();
  double highest = std::numeric_limits<double>::infinity();

  /// Set by `make_density`.
  bool has_sample = false;
  bool has_mean = false;
  bool has_mode = false;
  bool has_maximize = false;
  std::shared_ptr<const detail::DensityKernels> kernels{};
};

inline constexpr int most_density_parameters = 4;
inline constexpr int most_states = 1 << 20;

enum class LayerKind {
  categorical,  ///< P[k, x], from probabilities or, if `logarithmic`, from free logits
  embedding,    ///< E[k, x], of any sign or complex
  polynomial,   ///< Σ A[k, n] xⁿ
  density,      ///< Z[k] · p(x; θ[k]): Gaussian, binomial or your own
  hadamard,     ///< Π x_h[k]
  kronecker,    ///< x_0 ⊗ x_1 ⊗ ..., the first input slowest
  selection,    ///< x[order[k]]
  sum,          ///< W times the concatenated inputs
  mixing,       ///< Σ M[k, h] x_h[k]
  // Only the compiler makes the following.
  tucker,         ///< W (x_0 ⊗ x_1 ⊗ ...)
  cp_transposed,  ///< W (x_0 ⊙ x_1 ⊙ ...)
  contraction,    ///< y[q, o] = Σ W[o, j] x[j, q]
};
Names names_of(LayerKind);

/// How one variable enters a circuit.
struct Input {
  LayerKind kind = LayerKind::categorical;
  /// Categories, or a polynomial's coefficients.
  int columns = 256;
  bool logarithmic = false;
  std::shared_ptr<const Density> density{};
  /// One per parameter.
  std::vector<Parameterization> parameterizations{Parameterization{}};
};

Input categorical(int categories, const Parameterization& probabilities = {});
Input categorical_logits(int categories);
Input embedding(int states, const Parameterization& entries = {.activation = Activation::none});
Input polynomial(int degree,
                 const Parameterization& coefficients = {.activation = Activation::none});
Input binomial(int total_count);
/// Standard normal means, and standard deviations below 1.
Input gaussian();
/// Starts from data with this mean and standard deviation, and has no upper bound on the latter.
Input gaussian(double mean, double stddev);
Input input_of(const std::shared_ptr<const Density>& density);

std::shared_ptr<const Density> gaussian_density();
std::shared_ptr<const Density> binomial_density(int total_count);

}  // namespace plait::circuits
