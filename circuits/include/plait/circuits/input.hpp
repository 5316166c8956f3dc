#pragma once

#include <plait/circuits/parameter.hpp>
#include <plait/circuits/quantity.hpp>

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
  bool has_log_mass = false;
  std::shared_ptr<const detail::DensityKernels> kernels{};
  /// The values are whole numbers within the bounds, too many to list as `states`.
  bool whole = false;
};

inline constexpr int most_density_parameters = 4;
inline constexpr int most_states = 1 << 20;
/// The largest magnitude of a count or an integer: float holds all up to it.
inline constexpr int largest_integer = 1 << 24;

enum class LayerKind {
  categorical,  ///< P[k, x], from probabilities or, if `logarithmic`, from free logits
  embedding,    ///< E[k, x], of any sign or complex
  polynomial,   ///< Σ A[k, n] xⁿ
  density,      ///< Z[k] · p(x; θ[k]): Gaussian, binomial, a count, Student or your own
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

/// What holds for every layer of a kind. Code asks these, or switches over all kinds with no
/// default, so the compiler names each place that a new kind must be added to.
struct LayerTraits {
  const char* name = nullptr;
  /// It reads a variable, and no other layer.
  bool is_input = false;
  /// An input whose parameter has one column for each value of the variable.
  bool is_table = false;
  /// An inner layer with one matrix of weights.
  bool is_weighted = false;
  /// It multiplies its inputs, whose scopes must then be disjoint.
  bool multiplies = false;
  /// It multiplies them unit by unit.
  bool is_elementwise = false;
  /// Only the compiler makes it, so it is neither saved nor multiplied.
  bool is_compiled = false;
};

constexpr LayerTraits traits_of(LayerKind kind) {
  switch (kind) {
    case LayerKind::categorical:
      return {.name = "categorical", .is_input = true, .is_table = true};
    case LayerKind::embedding:
      return {.name = "embedding", .is_input = true, .is_table = true};
    case LayerKind::polynomial:
      return {.name = "polynomial", .is_input = true};
    case LayerKind::density:
      return {.name = "density", .is_input = true};
    case LayerKind::hadamard:
      return {.name = "hadamard", .multiplies = true, .is_elementwise = true};
    case LayerKind::kronecker:
      return {.name = "kronecker", .multiplies = true};
    case LayerKind::selection:
      return {.name = "selection"};
    case LayerKind::sum:
      return {.name = "sum", .is_weighted = true};
    case LayerKind::mixing:
      return {.name = "mixing", .is_weighted = true};
    case LayerKind::tucker:
      return {.name = "tucker", .is_weighted = true, .multiplies = true, .is_compiled = true};
    case LayerKind::cp_transposed:
      return {.name = "cp-t",
              .is_weighted = true,
              .multiplies = true,
              .is_elementwise = true,
              .is_compiled = true};
    case LayerKind::contraction:
      return {.name = "contraction", .is_weighted = true, .is_compiled = true};
  }
  return {};
}

/// How one variable enters a circuit.
struct Input {
  LayerKind kind = LayerKind::categorical;
  /// Categories, or a polynomial's coefficients.
  int columns = 256;
  bool logarithmic = false;
  std::shared_ptr<const Density> density{};
  /// One per parameter.
  std::vector<Parameterization> parameterizations{Parameterization{}};
  /// See `Layer::starts_from_data`.
  bool starts_from_data = false;
  /// Of a `student` input.
  std::vector<Quantity> quantities{};
  int degrees = 0;

  /// The number of values of a discrete variable, else 0.
  int states() const;
};

Input categorical(int categories, const Parameterization& probabilities = {});
Input categorical_logits(int categories);
Input embedding(int states, const Parameterization& entries = {.activation = Activation::none});
Input polynomial(int degree,
                 const Parameterization& coefficients = {.activation = Activation::none});
Input binomial(int total_count);
/// Starts from the mean and standard deviation of the data that it is first trained on.
Input gaussian();
/// Starts from data with this mean and standard deviation.
Input gaussian(double mean, double stddev);
/// Ordered whole numbers: a logistic distribution, rounded. It starts as a Gaussian does. For
/// counts, all that would fall below 0 goes to 0.
Input count();
Input count(double mean, double stddev);
Input integer();
Input integer(double mean, double stddev);
/// One input over up to 32 variables: a Student t distribution with a full covariance, over the
/// coordinates of their values. Any of them may be missing. Add it as the input of the first.
Input student(std::vector<Quantity> quantities, int degrees = 15);
Input input_of(const std::shared_ptr<const Density>& density);

std::shared_ptr<const Density> gaussian_density();
std::shared_ptr<const Density> binomial_density(int total_count);
std::shared_ptr<const Density> count_density();
std::shared_ptr<const Density> integer_density();
std::shared_ptr<const Density> student_density();

}  // namespace plait::circuits
