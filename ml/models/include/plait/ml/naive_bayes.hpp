#pragma once

#include <plait/ml/model.hpp>

namespace plait::ml {

template <class T, class Label>
class StreamedSet;

/// How a feature is distributed within a class.
enum class Likelihood { multinomial, gaussian };
Names names_of(Likelihood);

struct NaiveBayesOptions {
  Likelihood likelihood = Likelihood::multinomial;
  /// Multinomial: added to every count.
  double alpha = 1;
  /// Gaussian: this share of a feature's variance over all rows is added to that in each class.
  double variance_smoothing = 1e-9;
  /// Takes that share of the largest variance of any feature, as scikit-learn does. The model then
  /// depends on the features' units.
  bool smooth_by_largest = false;
  /// One for each class, summing to 1. By default they are the classes' shares of the rows.
  std::vector<double> priors{};
};
OptionList options_of(NaiveBayesOptions& all);

/// T is the precision of the samples; sums and parameters are in double.
template <class T>
struct NaiveBayes {
  using value_type = T;
  using Options = NaiveBayesOptions;
  static constexpr const char* description = "Multinomial or Gaussian naive Bayes";
  static constexpr bool takes_weights = true;

  Likelihood likelihood = Likelihood::multinomial;
  /// [classes].
  Array<double, 1> log_priors;
  /// Multinomial: [classes, features].
  Array<double, 2> log_probabilities;
  /// Gaussian: [classes, features] each.
  Array<double, 2> means;
  Array<double, 2> variances;
  ModelInfo info;
  /// What `updated` goes on from: the weight of each class's rows, and [classes, features] sums of
  /// counts or, if Gaussian, of squared deviations. Files before version 3 have neither.
  Array<double, 1> class_counts{};
  Array<double, 2> class_sums{};

  static io::FileKind kind() { return {"naive-bayes", 3}; }

  static NaiveBayes fit(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                        const NaiveBayesOptions& options = {}, const Communicator& ranks = {});
  /// Reads the file once, or twice if Gaussian.
  static NaiveBayes fit(const StreamedSet<T, int>& data, const NaiveBayesOptions& options = {});
  /// The model of this one's rows and these together. A model without parameters has no rows, and
  /// a class may have none so far. Collective.
  [[nodiscard]] NaiveBayes updated(const Exec& exec, const Samples<T>& samples,
                                   const Targets& targets, const NaiveBayesOptions& options = {},
                                   const Communicator& ranks = {}) const;

  Array<int, 1> predict(const Exec& exec, const Samples<T>& samples) const;
  /// [rows, classes].
  Array<T, 2> probabilities(const Exec& exec, const Samples<T>& samples) const;
  /// Their logarithms, which do not underflow.
  Array<T, 2> log_posteriors(const Exec& exec, const Samples<T>& samples) const;
  /// [rows, classes]: ln p(x, class).
  Array<double, 2> decision_values(const Exec& exec, const Samples<T>& samples) const;

  void save(const Exec& exec, const std::string& path, const Communicator& ranks = {}) const;
  static NaiveBayes load(const Exec& exec, const std::string& path);
};

}  // namespace plait::ml
