#pragma once

#include <plait/circuits/circuit.hpp>

/// Short spellings of parameter expressions.
namespace plait::circuits::algebra {

inline Parameter filled(Index rows, Index columns, double value) {
  return constant(rows, columns, std::vector<double>(rows * columns, value));
}
inline Parameter number(double value) { return filled(1, 1, value); }
inline Parameter plus(const Parameter& a, const Parameter& b) {
  return derive(Operation::add, {a, b});
}
inline Parameter times(const Parameter& a, const Parameter& b) {
  return derive(Operation::multiply, {a, b});
}
inline Parameter minus(const Parameter& a, const Parameter& b) {
  return plus(a, times(b, number(-1)));
}
inline Parameter raised(const Parameter& a, double exponent) {
  return derive(Operation::power, {a}, {.exponent = exponent});
}
inline Parameter logarithm(const Parameter& a) { return derive(Operation::log, {a}); }

Parameter identity(int size);

/// The weights of a sum or mixing layer, as a dense sum's.
Parameter dense_weights(const Layer& layer);

bool is_gaussian(const Layer& layer);
bool is_binomial(const Layer& layer);
bool is_rounded_logistic(const Layer& layer);

/// A binomial input as a categorical one with logits; any other layer as it is.
Layer tabulated(const Layer& layer);

/// What a categorical or embedding layer's units sum to, as a logarithm if its entries are; null
/// where that is 1.
Parameter table_integral(const Layer& layer);

}  // namespace plait::circuits::algebra
