#include "symbolic/algebra.hpp"

#include <cmath>

namespace plait::circuits::algebra {

Parameter identity(int size) {
  require(Index{size} * size <= most_matrix_entries, "an identity matrix has ", size,
          " rows; expected at most 32768");
  std::vector<double> values(Index{size} * size);
  for (Index i = 0; i < size; ++i) values[i * size + i] = 1;
  return constant(size, size, std::move(values));
}

Parameter dense_weights(const Layer& layer) {
  return layer.kind == LayerKind::mixing ? derive(Operation::diagonal, layer.parameters)
                                         : layer.parameters[0];
}

bool is_gaussian(const Layer& layer) { return layer.density && layer.density->name == "gaussian"; }
bool is_binomial(const Layer& layer) { return layer.density && layer.density->name == "binomial"; }

bool is_rounded_logistic(const Layer& layer) {
  return layer.density && layer.density->whole &&
         (layer.density->name == "count" || layer.density->name == "integer");
}

Layer tabulated(const Layer& layer) {
  if (!is_binomial(layer)) return layer;
  const int states = layer.states();
  std::vector<double> successes(states);
  std::vector<double> failures(states);
  std::vector<double> ways(states);
  for (int x = 0; x < states; ++x) {
    successes[x] = x;
    failures[x] = states - 1 - x;
    ways[x] = std::lgamma(states) - std::lgamma(x + 1) - std::lgamma(states - x);
  }
  const Parameter& p = layer.parameters[0];
  Parameter logits = plus(times(logarithm(p), constant(1, states, successes)),
                          times(logarithm(minus(number(1), p)), constant(1, states, failures)));
  logits = plus(logits, constant(1, states, ways));
  if (layer.log_partition()) logits = plus(logits, layer.log_partition());
  return {.kind = LayerKind::categorical,
          .units = layer.units,
          .parameters = {logits},
          .variable = layer.variable,
          .fixed = layer.fixed,
          .logarithmic = true};
}

Parameter table_integral(const Layer& layer) {
  const Parameter& table = layer.parameters[0];
  if (!layer.logarithmic) return table->normalized ? nullptr : derive(Operation::row_sums, {table});
  // Logits exceed their log-softmax by the logarithm of the total; weighting the columns by their
  // probabilities leaves out those whose difference is all rounding.
  const Parameter shares = derive(Operation::log_softmax, {table});
  return derive(Operation::row_sums,
                {times(derive(Operation::exp, {shares}), minus(table, shares))});
}

}  // namespace plait::circuits::algebra
