#pragma once

#include <plait/core/names.hpp>

#include <array>
#include <memory>
#include <vector>

namespace plait::circuits {

// So that `name_of(value)` needs no namespace.
using plait::name_of;

/// What turns a tensor's raw, learned numbers into its values. `softmax` runs along each row,
/// `scaled_sigmoid` is 1e-5 + (1 − 1e-5)·sigmoid, and `clamp` raises values to 1e-18.
enum class Activation { none, softmax, sigmoid, scaled_sigmoid, softplus, clamp, exp };
Names names_of(Activation);

/// `normal` and `uniform` draw raw numbers. `dirichlet` draws each row of values from the simplex.
/// `bumps` gives each row a peak over neighbouring columns, which suits ordered categories.
enum class Initializer { normal, uniform, dirichlet, bumps };
Names names_of(Initializer);

struct Parameterization {
  Activation activation = Activation::softmax;
  Initializer initializer = Initializer::normal;
  /// A normal or uniform draw z becomes location + scale · z.
  double location = 0;
  double scale = 1;
  /// Two tensors, for the real and the imaginary part.
  bool complex = false;
};

/// With a and b the operands, and row (i, j) standing for i · rows(b) + j:
enum class Operation {
  tensor,       ///< learned; its numbers live in a ParameterStore
  constant,     ///< fixed values
  complex,      ///< a + ib
  conjugate,    ///< the complex conjugate
  add,          ///< a + b; an extent of 1 is repeated
  multiply,     ///< a ⊙ b; an extent of 1 is repeated
  matmul,       ///< a · b
  kronecker,    ///< a ⊗ b, with columns in the order (block of a, block of b, within a, within b)
  diagonal,     ///< mixing weights as a dense sum's: [diag a[:, 0], diag a[:, 1], ...]
  pair_rows,    ///< row (i, j) is a[i] ⊙ b[j]
  convolve,     ///< row (i, j) is the convolution of a[i] and b[j]
  row_sums,     ///< one column
  pair_sums,    ///< row_sums of pair_rows, without forming them
  log,          ///< this and the following take real operands
  exp,          ///< of each entry
  power,        ///< of each entry
  softmax,      ///< along each row
  log_softmax,  ///< along each row
};
Names names_of(Operation);

struct OperationSettings {
  /// Of `power`.
  double exponent = 1;
  /// Of `kronecker`: the number of equal column blocks in each operand, a sum layer's arity.
  std::array<int, 2> blocks{1, 1};
};

struct ParameterNode;

/// A matrix with one row per unit: a tensor, or an expression in tensors. Layers and circuits that
/// hold the same Parameter share it.
using Parameter = std::shared_ptr<const ParameterNode>;

struct ParameterNode {
  Operation operation = Operation::tensor;
  int rows = 0;
  int columns = 0;
  std::vector<Parameter> operands{};
  OperationSettings settings{};
  Parameterization parameterization{};
  /// Row-major: a constant's values, or those that a tensor starts from, if given.
  std::vector<double> values{};

  /// What holds whatever is learned. The rows of a normalised matrix are distributions.
  bool complex = false;
  bool non_negative = false;
  bool normalized = false;
  int nesting = 0;

  Index size() const { return Index{rows} * columns; }
};

inline constexpr Index most_matrix_entries = Index{1} << 30;
inline constexpr int most_nesting = 256;

Parameter tensor(Index rows, Index columns, const Parameterization& parameterization = {});

/// A tensor that starts from these row-major values, which the activation must be able to give.
Parameter tensor_from(Index rows, Index columns, std::vector<double> values,
                      Activation activation = Activation::none);

Parameter constant(Index rows, Index columns, std::vector<double> values);

Parameter derive(Operation operation, std::vector<Parameter> operands,
                 OperationSettings settings = {});

}  // namespace plait::circuits
