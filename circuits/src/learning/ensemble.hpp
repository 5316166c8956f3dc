#pragma once

#include <plait/circuits/circuit.hpp>
#include <plait/ml/dense.hpp>

namespace plait::circuits::detail {

struct Stacking {
  /// One for each model; 0 for those that are left out.
  std::vector<double> weights;
  double log_likelihood;
};

/// The mixture of models that suits their [rows, models] log-likelihoods of held-out rows. Each
/// model is credited with half a row, so that few rows lead to an average, and many to the best.
Stacking stack(const ml::Matrix<double>& logs);

/// The mixture of circuits of one output unit each, on their own tensors.
Circuit mixture_of(const std::vector<Circuit>& circuits, const std::vector<double>& weights);

}  // namespace plait::circuits::detail
