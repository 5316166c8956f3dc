#pragma once

#include "lbp/rounds.hpp"

/// With beliefs b, messages m and degrees d, the Bethe estimate of ln Z is
///
///     Σ_factors ln Σ table · Π b/m  +  Σ_variables (ln Σ prior · Π m − d · ln Σ b).
///
/// No normalisation of b or m changes it, and near a fixed point its error is of second order.
namespace plait::ml::lbp {

/// ln Σ exp(term(i)), in double.
template <class Term>
KOKKOS_FUNCTION double log_sum_exp(int count, const Term& term) {
  double top = -simd::largest<double>;
  double sum = 0;
  for (int i = 0; i < count; ++i) {
    const double value = term(i);
    sum = value > top ? sum * simd::exp(top - value) + 1 : sum + simd::exp(value - top);
    top = simd::max(top, value);
  }
  return top + simd::log(sum);
}

/// One block per batch: those of the factors, then those of the variables.
template <class T>
struct BetheTerms {
  Arrays<T> arrays;
  Index factor_batches;
  /// Of their variables a rank has only some messages. It counts the largest entry of their sum,
  /// and leaves the rest to `SharedBetheTerm`.
  Index boundary_batches;
  double* sums;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<double>;
    const Index of_variables = block.index() - factor_batches;
    const int count = of_variables < 0 ? arrays.factor_batches[block.index()].count
                                       : arrays.variable_batches[of_variables].count;
    const double sum = block.template sum<double>(count, [&](simd::Slice<L> at) {
      return simd::generate<L>([&](int i) {
        if (i >= at.count) return 0.0;
        return of_variables < 0 ? of_factor(arrays.factor_batches[block.index()], at.first + i)
                                : of_variable(of_variables, at.first + i);
      });
    });
    block.single([&] { sums[block.index()] = sum; });
  }

  KOKKOS_FUNCTION double of_factor(const FactorBatch& batch, int member) const {
    return log_sum_exp(batch.table_size, [&](int entry) {
      double term = arrays.log_tables[batch.table +
                                      (batch.shared ? entry : Index{entry} * batch.count + member)];
      for (int p = batch.arity - 1; p >= 0; --p) {
        const Port& port = arrays.ports[batch.first_port + p];
        const int state = entry % port.states;
        entry /= port.states;
        const double belief =
            arrays.beliefs[port.beliefs.offset + arrays.links[port.links + member] +
                           state * port.beliefs.stride];
        const double message =
            arrays.messages[port.messages.offset + member + state * port.messages.stride];
        term += belief - simd::max(message, -double{simd::largest<T>});
      }
      return term;
    });
  }

  KOKKOS_FUNCTION double of_variable(Index batch_number, int member) const {
    const VariableBatch& batch = arrays.variable_batches[batch_number];
    const auto at = [&](int s) { return batch.beliefs.offset + member + s * batch.beliefs.stride; };
    const auto sum = [&](int s) {
      double term = arrays.priors[at(s)];
      for (Index link = 0; link < batch.degree; ++link) {
        term += arrays.messages[batch.messages.offset + s * batch.messages.stride +
                                arrays.links[batch.links + link * batch.count + member]];
      }
      return term;
    };
    double heard = -simd::largest<double>;
    if (batch_number < boundary_batches) {
      for (int s = 0; s < batch.states; ++s) heard = simd::max(heard, sum(s));
    } else {
      heard = log_sum_exp(batch.states, sum);
    }
    return heard -
           batch.degree * log_sum_exp(batch.states, [&](int s) { return arrays.beliefs[at(s)]; });
  }
};

}  // namespace plait::ml::lbp
