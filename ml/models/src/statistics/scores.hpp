#pragma once

#include <plait/ml/dense.hpp>
#include <plait/ml/model.hpp>

#include <functional>

namespace plait::ml::statistics {

/// Samples, and how to score them. Scores are [rows, classes]: log-posteriors up to a constant per
/// row. They are in double, since those of counts are large numbers that differ little. Rows are
/// scored a batch at a time, so memory beyond the result does not grow with them.
template <class T>
struct Scoring {
  Exec exec;
  Samples<T> samples;
  Index classes;
  /// Of some of the rows.
  std::function<Matrix<double>(const Samples<T>&)> of;

  /// use(first row, scores).
  void for_each_batch(const std::function<void(Index, const Matrix<double>&)>& use) const;

  Array<double, 2> scores() const;
  /// Ties go to the first class.
  Array<int, 1> best_classes() const;
  Array<T, 2> probabilities(bool logarithms) const;
};

/// Prepares samples for a model, and checks all but dense values. Scoring finds those.
template <class T>
Samples<T> scorable(const Exec& exec, const Samples<T>& samples, const ModelInfo& info,
                    Index features);

/// weights[c] · (x − origin) + biases[c]. The origin may be empty. W is T or double. Unless it
/// `needs_double`, many dense rows near zero are multiplied in their own precision.
template <class T, class W>
Scoring<T> linear_scoring(const Samples<T>& samples, const Matrix<W>& weights,
                          const Vector<double>& origin, const Vector<double>& biases,
                          bool needs_double = false);

/// log_priors[c] + Σ_j log N(x_j; means[c, j], variances[c, j]), without the terms in 2π.
template <class T>
Scoring<T> gaussian_scoring(const Samples<T>& samples, const Matrix<double>& means,
                            const Matrix<double>& variances, const Vector<double>& log_priors);

}  // namespace plait::ml::statistics
