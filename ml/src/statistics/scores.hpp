#pragma once

#include <plait/ml/dense.hpp>
#include <plait/ml/samples.hpp>

/// Scores are [rows, classes]: log-posteriors up to a constant per row. They are in double, since
/// those of counts are large numbers that differ little.
namespace plait::ml::statistics {

/// Checks the samples against a model's width, and that their scores fit in memory.
template <class T>
void check_scorable(const Exec& exec, const Samples<T>& samples, Index features, Index classes);

/// weights[c] · (x − origin) + biases[c].
template <class T>
Matrix<double> linear_scores(const Samples<T>& samples, const Matrix<double>& weights,
                             const Vector<double>& origin, const Vector<double>& biases);

/// log_priors[c] + Σ_j log N(x_j; means[c, j], variances[c, j]).
template <class T>
Matrix<double> gaussian_scores(const Samples<T>& samples, const Matrix<double>& means,
                               const Matrix<double>& variances, const Vector<double>& log_priors);

/// Ties go to the first class.
Array<int, 1> best_classes(const Matrix<double>& scores);

/// Overwrites the scores.
template <class T>
Array<T, 2> softmax_rows(const Matrix<double>& scores);

}  // namespace plait::ml::statistics
