#include "planning/parameter_program.hpp"

#include <algorithm>

namespace plait::circuits::detail {
namespace {

Location shifted(Location location, Index by) {
  return location.offset < 0 ? location : Location{location.offset + by, location.pool};
}

Location gradient_of(const Matrix& matrix) {
  if (!matrix.exists() || matrix.location.pool == Pool::constants) return {};
  const bool stored = matrix.location.pool == Pool::values;
  return {matrix.location.offset, stored ? Pool::gradient : Pool::derived_gradient};
}

ParameterStep contraction(Location target, Location left, Location right, double factor,
                          std::vector<Axis> axes) {
  std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
  const auto rank = [](const Axis& axis) { return axis.target == 1 ? 0 : axis.target > 0 ? 1 : 2; };
  std::stable_sort(axes.begin(), axes.end(),
                   [&](const Axis& a, const Axis& b) { return rank(a) < rank(b); });
  if (axes.empty() || axes.front().target != 1) axes.insert(axes.begin(), Axis{.target = 1});
  if (axes.back().target != 0) axes.emplace_back();
  ParameterStep step{.target = target, .left = left, .right = right, .factor = factor};
  for (const Axis& axis : axes) {
    step.axes[step.axis_count++] = axis;
    if (axis.target != 0) ++step.parallel;
  }
  return step;
}

/// The axes of a product of a and b, for a result of r × c.
std::vector<Axis> product_axes(const ParameterNode& node) {
  const ParameterNode& a = *node.operands.front();
  const ParameterNode& b = *node.operands.back();
  const Index r = node.rows;
  const Axis first_rows{a.rows, b.rows, 1, 0};
  const Axis second_rows{b.rows, 1, 0, 1};
  switch (node.operation) {
    case Operation::matmul:
      return {{a.rows, 1, 1, 0}, {b.columns, r, 0, b.rows}, {a.columns, 0, a.rows, 1}};
    case Operation::kronecker: {
      const auto [blocks_a, blocks_b] = node.settings.blocks;
      const int within_a = a.columns / blocks_a;
      const int within_b = b.columns / blocks_b;
      const Index block = r * within_a * within_b;
      return {first_rows,
              second_rows,
              {blocks_a, block * blocks_b, Index{within_a} * a.rows, 0},
              {blocks_b, block, 0, Index{within_b} * b.rows},
              {within_a, r * within_b, a.rows, 0},
              {within_b, r, 0, b.rows}};
    }
    case Operation::pair_rows:
      return {first_rows, second_rows, {a.columns, r, a.rows, b.rows}};
    case Operation::pair_sums:
      return {first_rows, second_rows, {a.columns, 0, a.rows, b.rows}};
    case Operation::convolve:
      return {first_rows, second_rows, {a.columns, r, a.rows, 0}};
    case Operation::diagonal:
      return {{a.rows, r + 1, 1, 0}, {a.columns, r * r, a.rows, 0}};
    case Operation::row_sums:
      return {{a.rows, 1, 1, 0}, {a.columns, 0, a.rows, 0}};
    default:
      return {{node.rows, 1, a.rows > 1 ? 1 : 0, b.rows > 1 ? 1 : 0},
              {node.columns, r, a.columns > 1 ? a.rows : 0, b.columns > 1 ? b.rows : 0}};
  }
}

/// Copies a matrix into part of one with `target_rows` rows; an extent of 1 is repeated.
std::vector<Axis> copy_axes(const Matrix& source, int rows, int columns, Index target_rows) {
  return {{rows, 1, source.rows > 1 ? 1 : 0, 0},
          {columns, target_rows, source.columns > 1 ? source.rows : 0, 0}};
}

}  // namespace

Matrix ParameterPlanner::new_matrix(Index rows, Index columns) {
  require(rows * columns <= most_matrix_entries, "a derived parameter has ", rows * columns,
          " entries; expected at most ", most_matrix_entries);
  const Matrix matrix{{program_.derived_size, Pool::derived},
                      static_cast<int>(rows),
                      static_cast<int>(columns),
                      rows * columns,
                      components_.add()};
  program_.derived_size += padded_size(matrix.extent);
  return matrix;
}

void ParameterPlanner::depend(const Matrix& target, const Matrix& operand) {
  if (gradient_of(operand).offset >= 0) components_.join(target.id, operand.id);
}

void ParameterPlanner::add_term(const Matrix& target, const Matrix& left, const Matrix& right,
                                const Term& term) {
  if (!left.exists()) return;
  depend(target, left);
  depend(target, right);
  const Location left_at = shifted(left.location, term.offsets.left);
  const Location right_at = shifted(right.location, term.offsets.right);
  forward_.push_back({target.id, contraction(shifted(target.location, term.offsets.target), left_at,
                                             right_at, term.factor, term.axes)});
  for (const bool of_left : {true, false}) {
    const Location gradient = of_left ? shifted(gradient_of(left), term.offsets.left)
                                      : shifted(gradient_of(right), term.offsets.right);
    if (!differentiable_ || gradient.offset < 0) continue;
    std::vector<Axis> axes = term.axes;
    for (Axis& axis : axes) {
      axis = of_left ? Axis{axis.extent, axis.left, axis.target, axis.right}
                     : Axis{axis.extent, axis.right, axis.target, axis.left};
    }
    backward_.push_back(
        {target.id, contraction(gradient, shifted(gradient_of(target), term.offsets.target),
                                of_left ? right_at : left_at, term.factor, axes)});
  }
}

Matrix ParameterPlanner::applied(Operation operation, const Matrix& operand, double exponent) {
  const Matrix result = new_matrix(operand.rows, operand.columns);
  depend(result, operand);
  ParameterStep step{.kind = StepKind::apply,
                     .operation = operation,
                     .target = result.location,
                     .left = operand.location,
                     .factor = exponent,
                     .axes = {{operand.rows}, {operand.columns}}};
  forward_.push_back({result.id, step});
  step.kind = StepKind::apply_gradient;
  step.target = gradient_of(operand);
  step.right = gradient_of(result);
  if (differentiable_ && step.target.offset >= 0) backward_.push_back({result.id, step});
  return result;
}

ParameterPlanner::Value ParameterPlanner::multilinear(const ParameterNode& node, const Value& a,
                                                      const Value& b) {
  const Value result{new_matrix(node.rows, node.columns),
                     node.complex ? new_matrix(node.rows, node.columns) : Matrix{}};
  if (node.operation == Operation::add) {
    for (const Value& operand : {a, b}) {
      const Term term{copy_axes(operand.real, node.rows, node.columns, node.rows)};
      add_term(result.real, operand.real, {}, term);
      add_term(result.imaginary, operand.imaginary, {}, term);
    }
    return result;
  }
  // The columns of a convolution overlap, so the second operand's take turns.
  const int turns = node.operation == Operation::convolve ? b.real.columns : 1;
  for (Index turn = 0; turn < turns; ++turn) {
    Term term{product_axes(node), 1, {.target = turn * node.rows, .right = turn * b.real.rows}};
    add_term(result.real, a.real, b.real, term);
    add_term(result.imaginary, a.imaginary, b.real, term);
    if (!b.imaginary.exists()) continue;
    add_term(result.imaginary, a.real, b.imaginary, term);
    term.factor = -1;
    add_term(result.real, a.imaginary, b.imaginary, term);
  }
  return result;
}

ParameterPlanner::Value ParameterPlanner::derive_value(const ParameterNode& node) {
  const Value a = value_of(node.operands.front());
  const Value b = node.operands.size() > 1 ? value_of(node.operands.back()) : Value{};
  if (node.operation == Operation::complex) return {a.real, b.real};
  if (node.operation == Operation::softmax) {
    return {applied(Operation::exp, applied(Operation::log_softmax, a.real)), {}};
  }
  if (node.operation >= Operation::log) {
    return {applied(node.operation, a.real, node.settings.exponent), {}};
  }
  if (node.operation != Operation::conjugate) return multilinear(node, a, b);
  if (!node.complex) return a;
  const Matrix negated = new_matrix(node.rows, node.columns);
  add_term(negated, a.imaginary, {}, {copy_axes(a.real, node.rows, node.columns, node.rows), -1});
  return {a.real, negated};
}

ParameterPlanner::Value ParameterPlanner::value_of(const Parameter& parameter) {
  if (const auto found = values_.find(parameter); found != values_.end()) return found->second;
  const ParameterNode& node = *parameter;
  if (node.operation > Operation::constant) {
    const Value value = derive_value(node);
    return values_[parameter] = value;
  }
  if (const std::optional<Matrix> stored = packed(parameter)) {
    const Matrix widened = new_matrix(node.rows, node.columns);
    forward_.push_back({widened.id,
                        {.kind = StepKind::unpack,
                         .target = widened.location,
                         .left = stored->location,
                         .axes = {{node.rows}, {node.columns}}}});
    return values_[parameter] = {widened, {}};
  }
  Matrix matrix{{}, node.rows, node.columns, node.size(), components_.add()};
  if (node.operation == Operation::tensor) {
    const TensorPlace& place = layout_.places[layout_.index_of(parameter)];
    matrix.location = {place.offset, Pool::values};
    matrix.extent = place.extent;
  } else {
    std::vector<double>& constants = program_.constants;
    matrix.location = {std::ssize(constants), Pool::constants};
    constants.resize(constants.size() + padded_size(node.size()));
    for (Index i = 0; i < node.size(); ++i) {
      constants[matrix.location.offset + i] =
          node.values[i % node.rows * node.columns + i / node.rows];
    }
  }
  return values_[parameter] = {matrix, {}};
}

std::optional<Matrix> ParameterPlanner::packed(const Parameter& parameter) const {
  if (parameter->operation != Operation::tensor) return {};
  const TensorPlace& place = layout_.places[layout_.index_of(parameter)];
  if (!place.packed) return {};
  return Matrix{{place.offset, Pool::packed}, place.rows, place.columns};
}

Matrix ParameterPlanner::stacked(const Parameter& parameter) {
  Matrix& result = realified_[{parameter, false}];
  if (result.exists()) return result;
  const Value value = value_of(parameter);
  const int rows = parameter->rows;
  result = new_matrix(2 * rows, parameter->columns);
  const auto axes = copy_axes(value.real, rows, parameter->columns, result.rows);
  add_term(result, value.real, {}, {axes});
  add_term(result, value.imaginary, {}, {axes, 1, {.target = rows}});
  return result;
}

Matrix ParameterPlanner::as_real_map(const Parameter& parameter) {
  Matrix& result = realified_[{parameter, true}];
  if (result.exists()) return result;
  const Value value = value_of(parameter);
  const int rows = parameter->rows;
  result = new_matrix(2 * rows, 2 * Index{parameter->columns});
  const auto axes = copy_axes(value.real, rows, parameter->columns, result.rows);
  const Index right_half = Index{result.rows} * parameter->columns;
  add_term(result, value.real, {}, {axes});
  add_term(result, value.imaginary, {}, {axes, 1, {.target = rows}});
  add_term(result, value.imaginary, {}, {axes, -1, {.target = right_half}});
  add_term(result, value.real, {}, {axes, 1, {.target = right_half + rows}});
  return result;
}

Matrix ParameterPlanner::row_maxima(const Matrix& matrix) {
  const Matrix result = new_matrix(matrix.rows, 1);
  depend(result, matrix);
  forward_.push_back({result.id,
                      {.kind = StepKind::row_maxima,
                       .target = result.location,
                       .left = matrix.location,
                       .axes = {{matrix.rows}, {matrix.columns}}}});
  return result;
}

Location ParameterPlanner::gradient_for(const Matrix& matrix, int copies) {
  const Location total = gradient_of(matrix);
  if (!differentiable_ || total.offset < 0) return {};
  if (copies == 1 && users_[matrix.id]++ == 0) return total;
  const Location partial{program_.partial_size, Pool::partial_gradient};
  // Operations step through copies by the matrix's size; only a density, alone, uses the extent.
  const Index size = copies == 1 ? matrix.extent : Index{matrix.rows} * matrix.columns;
  program_.partial_size += padded_size(copies * size);
  gathering_.push_back(
      {matrix.id, contraction(total, partial, {}, 1,
                              {{static_cast<int>(size), 1, 1, 0}, {copies, 0, size, 0}})});
  return partial;
}

StepLists ParameterPlanner::grouped(const std::vector<OwnedStep>& steps) {
  std::map<int, std::vector<const ParameterStep*>> groups;
  for (const OwnedStep& owned : steps) groups[components_.find(owned.owner)].push_back(&owned.step);
  StepLists lists;
  for (const auto& group : groups) {
    for (const ParameterStep* step : group.second) lists.steps.push_back(*step);
    lists.starts.push_back(static_cast<int>(lists.steps.size()));
  }
  return lists;
}

ParameterProgram ParameterPlanner::finish() {
  gathering_.insert(gathering_.end(), backward_.rbegin(), backward_.rend());
  program_.forward = grouped(forward_);
  program_.backward = grouped(gathering_);
  return std::move(program_);
}

}  // namespace plait::circuits::detail
