#include "learning/ensemble.hpp"

#include <plait/circuits/operators.hpp>
#include <plait/ml/algebra.hpp>

namespace plait::circuits::detail {

Stacking stack(const ml::Matrix<double>& logs) {
  constexpr int rounds = 30;
  constexpr double least_weight = 0.04;
  const ml::Vector<double> weights(logs.exec(), logs.columns());
  weights.assign(1.0 / static_cast<double>(logs.columns()));
  const auto joint = logs + transpose(log(weights));
  for (int round = 0; round < rounds; ++round) {
    weights.assign(column_sums(exp(joint - row_log_sum_exp(joint))) + 0.5);
    weights /= sum(weights);
  }
  // One that would be dropped may still be the only one that explains some row.
  const ml::Vector<double> all = weights.clone();
  const double with_all = mean(row_log_sum_exp(joint));
  for (const double least : {least_weight, least_weight / 4, 0.0}) {
    weights.assign(where(all >= least, all, 0));
    weights /= sum(weights);
    if (mean(row_log_sum_exp(joint)) > with_all - 0.02) break;
  }
  return {weights.to_vector(), mean(row_log_sum_exp(joint))};
}

Circuit mixture_of(const std::vector<Circuit>& circuits, const std::vector<double>& weights) {
  const Circuit all = concatenate(circuits);
  Circuit mixture(all.variables());
  for (const Layer& layer : all.layers()) mixture.add(layer);
  mixture.add_output(mixture.add(
      {.kind = LayerKind::mixing,
       .inputs = all.outputs(),
       .parameters = {tensor_from(1, std::ssize(weights), weights, Activation::softmax)}}));
  return mixture;
}

}  // namespace plait::circuits::detail
