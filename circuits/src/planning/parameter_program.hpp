#pragma once

#include <plait/circuits/detail/layout.hpp>

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "planning/components.hpp"
#include "planning/tensor_layout.hpp"

namespace plait::circuits::detail {

/// One index of a contraction, with its stride in each operand.
struct Axis {
  int extent = 1;
  Index target = 0;
  Index left = 0;
  Index right = 0;
};

enum class StepKind {
  /// target += factor · Σ left · right. Axis 0 runs along lanes, the axes below `parallel` are the
  /// target's, and the rest are summed. An absent right operand is 1.
  contract,
  /// target = operation(left), on a matrix of axes[0] × axes[1].
  apply,
  /// target += the gradient of `apply`, from its input `left` and its result's gradient `right`.
  apply_gradient,
  row_maxima,
  /// target = left, which is packed.
  unpack,
};

struct ParameterStep {
  static constexpr int most_axes = 8;
  StepKind kind = StepKind::contract;
  Operation operation = Operation::add;
  Location target{};
  Location left{};
  Location right{};
  double factor = 1;
  Axis axes[most_axes]{};
  int parallel = 0;
  int axis_count = 0;
};

/// Sequences of steps that share nothing they write, so that each can run on its own block.
struct StepLists {
  std::vector<ParameterStep> steps;
  std::vector<int> starts{0};
  /// The lists at which a later launch begins.
  std::vector<int> breaks{};
};

/// For a GPU: a list with much of the work runs a step in each launch, cut into many blocks.
StepLists spread_over_blocks(const StepLists& lists);

/// Computes the derived parameters from the store's values, and carries their gradients back.
struct ParameterProgram {
  StepLists forward;
  StepLists backward;
  std::vector<double> constants;
  Index derived_size = 0;
  Index partial_size = 0;
};

/// A real matrix in one of the pools.
struct Matrix {
  Location location{};
  int rows = 0;
  int columns = 0;
  /// The entries of its gradient.
  Index extent = 0;
  int id = -1;

  bool exists() const { return id >= 0; }
};

/// Expands parameter expressions, complex ones too, into steps on real matrices.
class ParameterPlanner {
 public:
  ParameterPlanner(const TensorLayout& layout, bool differentiable)
      : layout_(layout), differentiable_(differentiable) {}

  Matrix real(const Parameter& parameter) { return value_of(parameter).real; }
  /// Nothing unless it is a tensor that the store holds packed.
  std::optional<Matrix> packed(const Parameter& parameter) const;
  /// The real part's rows above the imaginary part's.
  Matrix stacked(const Parameter& parameter);
  /// The real matrix that acts on stacked vectors as the parameter does on complex ones.
  Matrix as_real_map(const Parameter& parameter);
  Matrix row_maxima(const Matrix& matrix);

  /// Where one user adds its gradient, in `copies` matrices one after another. No two users get
  /// the same place, so none has to wait for another.
  Location gradient_for(const Matrix& matrix, int copies);

  ParameterProgram finish();

 private:
  struct Value {
    Matrix real;
    Matrix imaginary;
  };
  /// target[at] += factor · left[at] · right[at], with `offsets` in the same order.
  struct Term {
    std::vector<Axis> axes;
    double factor = 1;
    Axis offsets{};
  };
  struct OwnedStep {
    int owner;
    ParameterStep step;
  };

  Value value_of(const Parameter& parameter);
  Value derive_value(const ParameterNode& node);
  Value multilinear(const ParameterNode& node, const Value& a, const Value& b);
  Matrix applied(Operation operation, const Matrix& operand, double exponent = 1);
  Matrix new_matrix(Index rows, Index columns);
  void add_term(const Matrix& target, const Matrix& left, const Matrix& right, const Term& term);
  void depend(const Matrix& target, const Matrix& operand);
  StepLists grouped(const std::vector<OwnedStep>& steps);

  const TensorLayout& layout_;
  bool differentiable_;
  ParameterProgram program_;
  std::unordered_map<Parameter, Value> values_;
  std::map<std::pair<Parameter, bool>, Matrix> realified_;
  std::unordered_map<int, int> users_;
  Components components_;
  std::vector<OwnedStep> forward_;
  std::vector<OwnedStep> backward_;
  std::vector<OwnedStep> gathering_;
};

}  // namespace plait::circuits::detail
