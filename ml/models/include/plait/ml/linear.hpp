#pragma once

#include <plait/ml/model.hpp>

#include <cstdint>
#include <memory>

namespace plait::ml {

/// With z = w·x + b and r = max(0, |y − z| − ε): ln(1 + exp(−yz)), max(0, 1 − yz)², max(0, 1 − yz),
/// r² and r. With over two classes the first is the cross-entropy of the outputs' softmax.
enum class LinearLoss { logistic, squared_hinge, hinge, squared, absolute };
Names names_of(LinearLoss);

inline bool is_regression(LinearLoss loss) {
  return loss == LinearLoss::squared || loss == LinearLoss::absolute;
}

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): initialisers follow this order.
struct LinearOptions {
  LinearLoss loss = LinearLoss::logistic;
  double c = 1;
  /// On the share of the objective that is still to be gained.
  double tolerance = 1e-4;
  /// Steps of the solver.
  Index max_iterations = 1000;

  /// Gives a loss other than the logistic one `probabilities`, by five more fits on folds that
  /// `seed` draws.
  bool probability = false;
  std::uint64_t seed = 0;
  /// Of a regression: the error that costs nothing.
  double epsilon = 0;
  /// LIBLINEAR's model with `-B 1`. The intercept is penalised like a weight, every loss sets each
  /// of several classes against the rest, and a class's weight counts only for its own output.
  bool liblinear = false;
  /// The L1 norm's share of the penalty, which makes weights exactly 0: 1 is the lasso, and less an
  /// elastic net. Not with the hinge or the absolute loss.
  double l1_ratio = 0;
  bool fit_intercept = true;
  /// With `liblinear`, the intercept is the weight of a feature of this value.
  double intercept_scaling = 1;
  /// Without it, C and `l1_ratio` are ignored. What remains of the penalty only chooses among equal
  /// minima, and keeps the weights of separable classes finite.
  bool penalty = true;
  /// Empty, or each output's weights and then its intercept, for the solver to start from.
  std::vector<double> start{};
};
OptionList options_of(LinearOptions& all);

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
template <class T>
class LinearPath;

/// Minimises penalty + C Σ weight · loss, where the penalty is (1 − ρ) ½|w|² + ρ |w|₁ for the
/// `l1_ratio` ρ. Regression has one output. So have two classes, and there a positive value means
/// the second. More classes have one each.
template <class T>
struct Linear {
  using value_type = T;
  using Options = LinearOptions;
  using Path = LinearPath<T>;
  static constexpr const char* description =
      "Logistic regression, a linear SVM or linear regression";
  static constexpr bool takes_weights = true;

  LinearLoss loss = LinearLoss::logistic;
  /// [outputs, features] and [outputs].
  Array<T, 2> weights;
  Array<double, 1> intercepts;
  /// [outputs, 2], or empty: p(class) is in proportion to σ(slope · decision value + offset).
  Array<double, 2> sigmoids;
  ModelInfo info;
  /// Whether p(class) is the softmax of the decision values, and needs no sigmoids.
  bool multinomial = false;

  static io::FileKind kind() { return {"linear", 2}; }

  static LinearFit<T> fit(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                          const LinearOptions& options = {}, const Communicator& ranks = {});
  /// The loss is the squared one, which is ridge regression, unless the options say `absolute`.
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
  /// Their logarithms, which do not underflow.
  Array<T, 2> log_posteriors(const Exec& exec, const Samples<T>& samples) const;

  void save(const Exec& exec, const std::string& path, const Communicator& ranks = {}) const;
  static Linear load(const Exec& exec, const std::string& path);
};

template <class T>
struct LinearFit {
  Linear<T> model;
  /// Summed over the outputs.
  double objective = 0;
  /// The most steps of any output.
  Index iterations = 0;
  bool converged = true;
};

/// Fits the same rows under one setting after another. Where only C or ε changes, a fit reuses what
/// the last has found out about the rows, and starts from its weights.
template <class T>
class LinearPath {
 public:
  LinearPath(const Exec& exec, const Samples<T>& samples, const Targets& targets,
             const Communicator& ranks = {});
  LinearPath(const Exec& exec, const Samples<T>& samples, const Responses& responses,
             const Communicator& ranks = {});

  /// As `Linear::fit` or `Linear::regress`. Collective.
  LinearFit<T> fit(const LinearOptions& options);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace plait::ml
