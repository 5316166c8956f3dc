#pragma once

#include <plait/circuits/plan.hpp>
#include <plait/circuits/templates.hpp>

#include <complex>
#include <functional>
#include <map>
#include <numbers>

#include "support/support.hpp"

namespace plait::circuits {

using Complex = std::complex<double>;
using Row = std::vector<double>;
using Table = std::vector<Row>;
inline constexpr double missing = std::numeric_limits<double>::quiet_NaN();

/// The definition of a circuit that was built by hand or by a template, on complete rows: plain
/// loops on linear values in double. Operators and the compiler have no part in it.
class Reference {
 public:
  template <class T>
  Reference(const Circuit& circuit, const ParameterStore<T>& store, bool maximize = false)
      : circuit_(circuit), maximize_(maximize) {
    for (const Parameter& tensor : circuit.tensors()) {
      const std::vector<T> values = store.values(Exec(), tensor);
      tensors_[tensor].assign(values.begin(), values.end());
    }
  }

  std::vector<std::vector<Complex>> layers(const Row& x) const {
    std::vector<std::vector<Complex>> values;
    for (const Layer& layer : circuit_.layers()) {
      std::vector<Complex> units(layer.units);
      for (int k = 0; k < layer.units; ++k) {
        units[k] = layer.is_input() ? input(layer, k, x[layer.variable]) : inner(layer, k, values);
      }
      values.push_back(units);
    }
    return values;
  }

  std::vector<Complex> operator()(const Row& x) const { return layers(x)[circuit_.outputs()[0]]; }

 private:
  Complex entry(const Parameter& matrix, int row, int column) const {
    if (matrix->operation == Operation::constant)
      return matrix->values[row * matrix->columns + column];
    if (matrix->operation == Operation::kronecker) {
      const Parameter& fast = matrix->operands[1];
      return entry(matrix->operands[0], row / fast->rows, column / fast->columns) *
             entry(fast, row % fast->rows, column % fast->columns);
    }
    if (matrix->operation != Operation::complex) {
      return tensors_.at(matrix)[row * matrix->columns + column];
    }
    return entry(matrix->operands[0], row, column) +
           Complex(0, 1) * entry(matrix->operands[1], row, column);
  }

  Complex input(const Layer& layer, int k, double x) const {
    const auto theta = [&](int i) { return entry(layer.parameters[i], k, 0).real(); };
    if (layer.type() == "gaussian") {
      return std::exp(-0.5 * std::pow((x - theta(0)) / theta(1), 2)) /
             (theta(1) * std::sqrt(2 * std::numbers::pi));
    }
    if (layer.type() == "binomial") {
      const double n = layer.states() - 1;
      return std::tgamma(n + 1) / std::tgamma(x + 1) / std::tgamma(n - x + 1) *
             std::pow(theta(0), x) * std::pow(1 - theta(0), n - x);
    }
    if (layer.kind != LayerKind::polynomial) {
      const Complex value = entry(layer.parameters[0], k, static_cast<int>(x));
      return layer.logarithmic ? std::exp(value) : value;
    }
    Complex sum;
    for (int n = 0; n < layer.parameters[0]->columns; ++n) {
      sum += entry(layer.parameters[0], k, n) * std::pow(x, n);
    }
    return sum;
  }

  Complex inner(const Layer& layer, int k, const std::vector<std::vector<Complex>>& values) const {
    Complex result = layer.is_product() ? 1 : 0;
    const auto add = [&](Complex term) {
      result = maximize_ ? std::max(result.real(), term.real()) : result + term;
    };
    int rest = k;
    for (int h = static_cast<int>(layer.inputs.size()) - 1; h >= 0; --h) {
      const std::vector<Complex>& x = values[layer.inputs[h]];
      const int size = static_cast<int>(x.size());
      if (layer.kind == LayerKind::hadamard) result *= x[k];
      if (layer.kind == LayerKind::kronecker) result *= x[rest % size];
      if (layer.kind == LayerKind::mixing) add(entry(layer.parameters[0], k, h) * x[k]);
      for (int i = 0; i < size && layer.kind == LayerKind::sum; ++i) {
        add(entry(layer.parameters[0], k, h * size + i) * x[i]);
      }
      rest /= size;
    }
    return result;
  }

  Circuit circuit_;
  bool maximize_;
  std::map<Parameter, Row> tensors_;
};

template <class T = double>
Array<T, 2> on_device(const Table& rows) {
  std::vector<T> flat;
  for (const Row& row : rows) flat.insert(flat.end(), row.begin(), row.end());
  return upload(Exec(), "rows", flat, rows.size(), rows.front().size());
}

template <class View>
auto on_cpu(const View& array) {
  return download(Exec(), array);
}

/// Whole numbers below `states`, or with no states reals in [−1.5, 1.5].
inline Table random_rows(int rows, int variables, int states, std::uint64_t seed = 1) {
  Table table;
  for (int i = 0; i < rows; ++i) {
    table.push_back(test::uniform_values<double>(variables, 1000 * seed + i, 0, 1));
    for (double& x : table.back())
      x = states > 0 ? std::floor(x * states) : std::round(96 * x - 48) / 32;
  }
  return table;
}

/// Every way to fill in the missing values of a row.
inline Table completions_of(const Row& partial, int states) {
  Table all{partial};
  for (std::size_t v = 0; v < partial.size(); ++v) {
    if (!std::isnan(partial[v])) continue;
    Table longer;
    for (Row row : all) {
      for (row[v] = 0; row[v] < states; ++row[v]) longer.push_back(row);
    }
    all = longer;
  }
  return all;
}

template <class T>
std::vector<T> log_values(const Circuit& circuit, const ParameterStore<T>& store, const Table& rows,
                          const PlanOptions& options = {}) {
  return on_cpu(Plan<T>(Exec(), circuit, store, options).evaluate(Exec(), on_device<T>(rows)));
}

inline std::vector<Complex> complex_values(const Circuit& circuit,
                                           const ParameterStore<double>& store, const Table& rows,
                                           bool optimize = true) {
  const auto logs = allocate<double>(Exec(), "logs", rows.size(), circuit.output_units());
  const auto phases = allocate<double>(Exec(), "phases", rows.size(), circuit.output_units());
  Plan<double>(Exec(), circuit, store,
               {.semiring = Semiring::complex_lse_sum, .optimize = optimize})
      .evaluate(Exec(), on_device(rows), logs, phases);
  std::vector<Complex> values;
  const Row angles = on_cpu(phases);
  for (const double log : on_cpu(logs))
    values.push_back(std::polar(std::exp(log), angles[values.size()]));
  return values;
}

/// Relative to the largest expected magnitude, since signed sums cancel.
inline ::testing::AssertionResult same_values(const std::vector<Complex>& actual,
                                              const std::vector<Complex>& expected,
                                              double tolerance = 1e-11) {
  double scale = 0;
  for (const Complex value : expected) scale = std::max(scale, std::abs(value));
  const auto parts = [&](const std::vector<Complex>& values) {
    Row flat;
    for (const Complex z : values) flat.insert(flat.end(), {z.real() / scale, z.imag() / scale});
    return flat;
  };
  return test::all_close(parts(actual), parts(expected), tolerance);
}

/// `value(row)` for each row, joined.
inline std::vector<Complex> tabulate(const Table& rows,
                                     const std::function<std::vector<Complex>(const Row&)>& value) {
  std::vector<Complex> all;
  for (const Row& row : rows) {
    for (const Complex unit : value(row)) all.push_back(unit);
  }
  return all;
}

inline Row logarithms_of(const std::vector<Complex>& values) {
  Row logs;
  for (const Complex value : values) logs.push_back(std::log(std::abs(value)));
  return logs;
}

inline constexpr Parameterization signed_weights{.activation = Activation::none};
inline constexpr Parameterization complex_weights{.activation = Activation::none, .complex = true};
inline constexpr std::array all_blocks{SumProduct::cp, SumProduct::cp_transposed,
                                       SumProduct::tucker};

}  // namespace plait::circuits
