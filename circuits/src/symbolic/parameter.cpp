#include <plait/circuits/parameter.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace plait::circuits {
namespace {

ParameterNode node_of_shape(Operation operation, Index rows, Index columns) {
  require(rows >= 1 && columns >= 1 && rows <= most_matrix_entries / columns,
          "a parameter has shape [", rows, ", ", columns, "]; expected 1 to ", most_matrix_entries,
          " entries");
  return {
      .operation = operation, .rows = static_cast<int>(rows), .columns = static_cast<int>(columns)};
}

void require_values(const ParameterNode& node) {
  require(static_cast<Index>(node.values.size()) == node.size(), "a parameter of shape [",
          node.rows, ", ", node.columns, "] has ", node.values.size(), " values; expected ",
          node.size());
  for (const double value : node.values) {
    require(std::isfinite(value), "a parameter has the value ", value, "; expected a finite one");
  }
}

bool rows_sum_to_one(const ParameterNode& node, double tolerance) {
  for (auto row = node.values.begin(); row != node.values.end(); row += node.columns) {
    if (std::abs(std::accumulate(row, row + node.columns, 0.0) - 1) > tolerance) return false;
  }
  return true;
}

void require_in_range(const ParameterNode& node, Activation activation) {
  if (activation == Activation::none) return;
  const bool bounded = activation == Activation::sigmoid || activation == Activation::softmax ||
                       activation == Activation::scaled_sigmoid;
  for (const double value : node.values) {
    require(value >= 0 && (!bounded || value <= 1), "a parameter has the value ", value,
            bounded ? "; expected one from 0 to 1" : "; expected none below 0");
  }
  require(activation != Activation::softmax || rows_sum_to_one(node, 1e-5),
          "a row of a softmax parameter does not sum to 1");
}

bool takes_two(Operation operation) {
  using enum Operation;
  return operation == complex || operation == add || operation == multiply || operation == matmul ||
         operation == kronecker || operation == pair_rows || operation == convolve ||
         operation == pair_sums;
}

/// The rows and columns of the result, or zeros if the operands do not fit.
std::array<Index, 2> derived_shape(Operation operation, const ParameterNode& a,
                                   const ParameterNode& b, const OperationSettings& settings) {
  const auto repeated = [](Index m, Index n) {
    return m == n || m == 1 || n == 1 ? std::max(m, n) : 0;
  };
  const auto divides = [](int blocks, int columns) { return blocks >= 1 && columns % blocks == 0; };
  const Index pairs = Index{a.rows} * b.rows;
  switch (operation) {
    case Operation::complex:
      return {a.rows == b.rows ? a.rows : 0, a.columns == b.columns ? a.columns : 0};
    case Operation::add:
    case Operation::multiply:
      return {repeated(a.rows, b.rows), repeated(a.columns, b.columns)};
    case Operation::matmul:
      return {a.columns == b.rows ? a.rows : 0, b.columns};
    case Operation::kronecker:
      if (!divides(settings.blocks[0], a.columns) || !divides(settings.blocks[1], b.columns)) break;
      return {pairs, Index{a.columns} * b.columns};
    case Operation::diagonal:
      return {a.rows, a.size()};
    case Operation::pair_rows:
      return {pairs, a.columns == b.columns ? a.columns : 0};
    case Operation::convolve:
      return {pairs, Index{a.columns} + b.columns - 1};
    case Operation::row_sums:
      return {a.rows, 1};
    case Operation::pair_sums:
      return {pairs, a.columns == b.columns ? 1 : 0};
    default:
      return {a.rows, a.columns};
  }
  return {0, 0};
}

void infer_properties(ParameterNode& node) {
  using enum Operation;
  const ParameterNode& a = *node.operands.front();
  const ParameterNode& b = *node.operands.back();
  const Operation operation = node.operation;
  if ((operation == complex || operation >= log) && (a.complex || b.complex)) {
    fail("the operand of ", name_of(operation), " is complex; expected a real one");
  }
  node.complex = a.complex || b.complex || operation == complex;
  const bool keeps_signs = operation != complex && operation != log && operation != log_softmax;
  node.non_negative =
      operation == exp || operation == softmax || (keeps_signs && a.non_negative && b.non_negative);
  const bool keeps_sums = operation == matmul || operation == kronecker || operation == diagonal ||
                          operation == conjugate;
  node.normalized = operation == softmax || (keeps_sums && a.normalized && b.normalized);
  node.nesting = 1 + std::max(a.nesting, b.nesting);
  require(node.nesting <= most_nesting, "a parameter expression is nested ", node.nesting,
          " deep; expected at most ", most_nesting);
}

ParameterNode tensor_node(Index rows, Index columns, const Parameterization& parameterization) {
  ParameterNode node = node_of_shape(Operation::tensor, rows, columns);
  node.parameterization = parameterization;
  node.non_negative = parameterization.activation != Activation::none;
  node.normalized = parameterization.activation == Activation::softmax;
  return node;
}

}  // namespace

Parameter tensor(Index rows, Index columns, const Parameterization& parameterization) {
  require(std::isfinite(parameterization.location), "an initialiser's location is ",
          parameterization.location, "; expected a finite number");
  require_non_negative("an initialiser's scale", parameterization.scale);
  if (parameterization.complex) {
    Parameterization part = parameterization;
    part.complex = false;
    return derive(Operation::complex, {tensor(rows, columns, part), tensor(rows, columns, part)});
  }
  return std::make_shared<ParameterNode>(tensor_node(rows, columns, parameterization));
}

Parameter tensor_from(Index rows, Index columns, std::vector<double> values,
                      Activation activation) {
  ParameterNode node = tensor_node(rows, columns, {.activation = activation});
  node.values = std::move(values);
  require_values(node);
  require_in_range(node, activation);
  return std::make_shared<ParameterNode>(std::move(node));
}

Parameter constant(Index rows, Index columns, std::vector<double> values) {
  ParameterNode node = node_of_shape(Operation::constant, rows, columns);
  node.values = std::move(values);
  require_values(node);
  node.non_negative = *std::min_element(node.values.begin(), node.values.end()) >= 0;
  node.normalized = node.non_negative && rows_sum_to_one(node, 1e-14);
  return std::make_shared<ParameterNode>(std::move(node));
}

Parameter derive(Operation operation, std::vector<Parameter> operands, OperationSettings settings) {
  if (operation <= Operation::constant) fail("a ", name_of(operation), " cannot be derived");
  const std::size_t expected = takes_two(operation) ? 2 : 1;
  if (operands.size() != expected || !operands.front() || !operands.back()) {
    fail(name_of(operation), " has ", operands.size(), " operands; expected ", expected,
         ", none of them null");
  }
  require(std::isfinite(settings.exponent), "an exponent is ", settings.exponent,
          "; expected a finite number");
  const ParameterNode& a = *operands.front();
  const ParameterNode& b = *operands.back();
  const auto [rows, columns] = derived_shape(operation, a, b, settings);
  if (rows == 0 || columns == 0) {
    fail("the operands of ", name_of(operation), " have shapes [", a.rows, ", ", a.columns,
         "] and [", b.rows, ", ", b.columns, "], which do not fit together");
  }
  ParameterNode node = node_of_shape(operation, rows, columns);
  node.operands = std::move(operands);
  node.settings = settings;
  infer_properties(node);
  return std::make_shared<ParameterNode>(std::move(node));
}

}  // namespace plait::circuits
