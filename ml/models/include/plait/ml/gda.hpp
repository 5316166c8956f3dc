#pragma once

#include <plait/ml/model.hpp>

#include <optional>

namespace plait::ml {

template <class T, class Label>
class StreamedSet;

struct GdaOptions {
  /// From 0 to 1: how far the covariance moves towards its mean variance times the identity.
  double shrinkage = 0;
  /// If set, a singular covariance is treated as by scikit-learn's "svd": in units of each
  /// feature's standard deviation, and without the directions whose own is below this.
  std::optional<double> singular_tolerance{};
  /// Shrinks each class's correlations as far as Ledoit and Wolf's estimate says.
  bool automatic_shrinkage = false;
  /// One for each class, summing to 1. By default they are the classes' shares of the rows. Without
  /// `singular_tolerance`, they also weigh the classes' covariances.
  std::vector<double> priors{};
};
OptionList options_of(GdaOptions& all);

/// Fisher's directions: those along which the classes' means spread most beside their covariance.
struct Discriminants {
  /// [directions, features], each with a variance of 1 within the classes. There are at most one
  /// fewer than classes.
  Array<double, 2> directions;
  /// Each one's share of the means' variance, in descending order.
  std::vector<double> shares;
};

/// Gaussian discriminant analysis: a Gaussian per class, all with one covariance. T is the
/// precision of the samples and of the covariance's products; the parameters are in double.
template <class T>
struct Gda {
  using value_type = T;
  using Options = GdaOptions;
  static constexpr const char* description = "Gaussian discriminant analysis";

  /// [classes].
  Array<double, 1> priors;
  /// [classes, features].
  Array<double, 2> means;
  /// [features, features], by maximum likelihood.
  Array<double, 2> covariance;
  /// The score of class c is weights[c] · (x − origin) + biases[c]. Taking the mean of all samples
  /// as the origin keeps a large common offset from costing accuracy.
  Array<double, 2> weights;
  Array<double, 1> biases;
  Array<double, 1> origin;
  /// Of the covariance. Below the number of features, the weights are the minimum-norm solution.
  Index rank = 0;
  ModelInfo info;

  static io::FileKind kind() { return {"gda", 2}; }

  static Gda fit(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                 const GdaOptions& options = {}, const Communicator& ranks = {});
  /// Reads the file twice.
  static Gda fit(const StreamedSet<T, int>& data, const GdaOptions& options = {});

  Array<int, 1> predict(const Exec& exec, const Samples<T>& samples) const;
  /// [rows, classes].
  Array<T, 2> probabilities(const Exec& exec, const Samples<T>& samples) const;
  /// Their logarithms, which do not underflow.
  Array<T, 2> log_posteriors(const Exec& exec, const Samples<T>& samples) const;
  /// [rows, classes]: those logarithms, up to a constant of each row.
  Array<double, 2> decision_values(const Exec& exec, const Samples<T>& samples) const;

  Discriminants discriminants(const Exec& exec) const;
  /// [rows, directions]: the coordinates of x − origin along them.
  Array<double, 2> project(const Exec& exec, const Samples<T>& samples) const;

  void save(const Exec& exec, const std::string& path, const Communicator& ranks = {}) const;
  static Gda load(const Exec& exec, const std::string& path);
};

}  // namespace plait::ml
