#pragma once

#include <plait/ml/model.hpp>

#include <cstdint>

namespace plait::ml {

/// With z = w·x + b: ln(1 + exp(−yz)), max(0, 1 − yz)², max(0, 1 − yz) and (y − z)².
enum class LinearLoss { logistic, squared_hinge, hinge, squared };
Names names_of(LinearLoss);

struct LinearOptions {
  LinearLoss loss = LinearLoss::logistic;
  double c = 1;
  /// On the share of the objective that is still to be gained.
  double tolerance = 1e-4;
  /// Newton steps.
  Index max_iterations = 1000;

  /// Gives a loss other than the logistic one `probabilities`, by five more fits on folds that
  /// `seed` draws.
  bool probability = false;
  std::uint64_t seed = 0;
};

/// One rank's real-valued labels.
struct Responses {
  PackedArray<const double, 1> values;
  /// Empty, or how much each row counts.
  PackedArray<const double, 1> weights{};
};

/// Refuses labels that are text.
Responses to_responses(const Exec& exec, const io::Labels& labels);

template <class T>
struct LinearFit;

/// Each output minimises ½(|w|² + b²) + C Σ weight · loss, LIBLINEAR's objective with `-B 1`.
/// Regression has one output. So have two classes, and there a positive value means the second.
/// More classes have one each, against the rest.
template <class T>
struct Linear {
  using value_type = T;

  LinearLoss loss = LinearLoss::logistic;
  /// [outputs, features] and [outputs].
  Array<T, 2> weights;
  Array<T, 1> intercepts;
  /// [outputs, 2], or empty: p(class) is in proportion to σ(slope · decision value + offset).
  Array<double, 2> sigmoids;
  ModelInfo info;

  static io::FileKind kind() { return {"linear", 1}; }

  static LinearFit<T> fit(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                          const LinearOptions& options = {}, const Communicator& ranks = {});
  /// Ridge regression: the loss is the squared one, whatever the options say.
  static LinearFit<T> regress(const Exec& exec, const Samples<T>& samples,
                              const Responses& responses, const LinearOptions& options = {},
                              const Communicator& ranks = {});

  bool is_regression() const { return info.classes.size() == 0; }
  /// [rows, outputs]: w·x + b, which for a regression is its prediction.
  Array<double, 2> decision_values(const Exec& exec, const Samples<T>& samples) const;
  /// Of a regression, over all ranks. Collective.
  double mean_squared_error(const Exec& exec, const Samples<T>& samples, const Responses& truth,
                            const Communicator& ranks = {}) const;

  Array<int, 1> predict(const Exec& exec, const Samples<T>& samples) const;
  /// [rows, classes].
  Array<T, 2> probabilities(const Exec& exec, const Samples<T>& samples) const;

  void save(const Exec& exec, const std::string& path, const Communicator& ranks = {}) const;
  static Linear load(const Exec& exec, const std::string& path);
};

template <class T>
struct LinearFit {
  Linear<T> model;
  /// Summed over the outputs.
  double objective = 0;
  /// The most Newton steps of any output.
  Index iterations = 0;
  bool converged = true;
};

}  // namespace plait::ml
