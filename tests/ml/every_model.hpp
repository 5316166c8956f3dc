#pragma once

#include <plait/ml/gda.hpp>
#include <plait/ml/kmeans.hpp>
#include <plait/ml/linear.hpp>
#include <plait/ml/naive_bayes.hpp>
#include <plait/ml/rbm.hpp>
#include <plait/ml/svm.hpp>

#include "support/support.hpp"

namespace plait::test {

/// 40 rows of 3 values from 0 to 255, whose class shows in the first.
struct Pixels {
  std::vector<double> values = uniform_values<double>(120, 1 + world().rank(), 0, 255);
  io::Labels labels;

  Pixels() {
    for (int row = 0; row < 40; ++row) labels.values.push_back(values[3 * row] > 128 ? 1 : 0);
  }
  Array<double, 2> on(const Exec& exec) const { return upload(exec, "plait::test", values, 40, 3); }
};

/// Gives `visit` a function for each model that fits it to (exec, samples, targets, ranks).
template <class Visit>
void for_each_fit(const Visit& visit) {
  using S = const ml::Samples<double>&;
  using Y = const ml::Targets&;
  using R = const Communicator&;
  visit([](const Exec& exec, S x, Y /*y*/, R ranks) {
    return ml::KMeans<double>::fit(exec, x, {.clusters = 3}, ranks).model;
  });
  visit([](const Exec& exec, S x, Y y, R ranks) {
    return ml::Gda<double>::fit(exec, x, y, {}, ranks);
  });
  visit([](const Exec& exec, S x, Y y, R ranks) {
    return ml::NaiveBayes<double>::fit(exec, x, y, {}, ranks);
  });
  visit([](const Exec& exec, S x, Y y, R ranks) {
    return ml::Svm<double>::fit(exec, x, y, {.probability = true}, ranks).model;
  });
  visit([](const Exec& exec, S x, Y y, R ranks) {
    return ml::Linear<double>::fit(exec, x, y, {}, ranks).model;
  });
  visit([](const Exec& exec, S x, Y /*y*/, R ranks) {
    return ml::Rbm<double>::fit(exec, x,
                                {.hidden = 4,
                                 .batch = 20,
                                 .epochs = 2,
                                 .persistent = true,
                                 .learning_rate = 1e-5,
                                 .initial_scale = 1e-3},
                                ranks);
  });
}

/// All that a model says about samples, as one list.
template <ml::FittedModel Model>
std::vector<double> answers_of(const Exec& exec, const Model& model, const ml::Samples<double>& x) {
  std::vector<double> all;
  const auto add = [&](const auto& array) {
    const auto values = download(exec, array);
    all.insert(all.end(), values.begin(), values.end());
  };
  add(model.predict(exec, x));
  if constexpr (requires { model.assign(exec, x); }) all.push_back(model.assign(exec, x).inertia);
  if constexpr (requires { model.probabilities(exec, x); }) add(model.probabilities(exec, x));
  if constexpr (requires { model.decision_values(exec, x); }) add(model.decision_values(exec, x));
  if constexpr (requires { model.free_energy(exec, x); }) {
    add(model.free_energy(exec, x));
    add(model.reconstruct(exec, x));
    all.push_back(model.reconstruction_error(exec, x));
  }
  return all;
}

}  // namespace plait::test
