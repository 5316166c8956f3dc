#pragma once

#include <plait/ml/dense.hpp>
#include <plait/ml/model.hpp>

#include <functional>

/// Scores are [rows, classes]: log-posteriors up to a constant per row. They are in double, since
/// those of counts are large numbers that differ little.
namespace plait::ml::statistics {

/// The scores of some checked rows.
template <class T>
using Scorer = std::function<Matrix<double>(const Samples<T>&)>;

/// Prepares and checks samples for a model.
template <class T>
Samples<T> scorable(const Exec& exec, const Samples<T>& samples, const ModelInfo& info,
                    Index features);

/// weights[c] · (x − origin) + biases[c].
template <class T>
Matrix<double> linear_scores(const Samples<T>& samples, const Matrix<double>& weights,
                             const Vector<double>& origin, const Vector<double>& biases);

/// log_priors[c] + Σ_j log N(x_j; means[c, j], variances[c, j]).
template <class T>
Matrix<double> gaussian_scores(const Samples<T>& samples, const Matrix<double>& means,
                               const Matrix<double>& variances, const Vector<double>& log_priors);

/// These two score a batch of rows at a time, so memory beyond the result does not grow with the
/// rows. Ties go to the first class.
template <class T>
Array<int, 1> best_classes(const Exec& exec, const Samples<T>& samples, Index classes,
                           const Scorer<T>& scores_of);
template <class T>
Array<T, 2> class_probabilities(const Exec& exec, const Samples<T>& samples, Index classes,
                                const Scorer<T>& scores_of, bool logarithms);

}  // namespace plait::ml::statistics
