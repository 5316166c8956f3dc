#include "statistics/scores.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/ml/sum.hpp>

#include <algorithm>

#include "points.hpp"
#include "statistics/class_statistics.hpp"

namespace plait::ml::statistics {
namespace {

/// The score of an all-zero row, plus what each stored value adds.
template <class T>
struct SparseLinearScore {
  SparsePoints<T> points;
  Reference<double, 2> weights;
  const double* at_zero;

  KOKKOS_FUNCTION double operator()(Index i, Index c) const {
    double score = at_zero[c];
    for (Index e = points.starts[i]; e < points.starts[i + 1]; ++e)
      score += weights(c, points.features[e]) * points.values[e];
    return score;
  }
};

/// A sum with its rounding errors, by Knuth's TwoSum.
struct CompensatedSum {
  double rounded = 0;
  double error = 0;

  KOKKOS_FUNCTION void add(double term) {
    const double sum = rounded + term;
    const double taken = sum - rounded;
    error += (rounded - (sum - taken)) + (term - taken);
    rounded = sum;
  }
};

struct SumRow {
  Reference<double, 2> terms;

  KOKKOS_FUNCTION CompensatedSum operator()(Index c) const {
    CompensatedSum sum;
    for (Index j = 0; j < terms.columns; ++j) sum.add(terms(c, j));
    return sum;
  }
};

/// Each stored value replaces its feature's term of an all-zero row. Those of a feature far from
/// zero are huge, and must cancel exactly.
template <class T>
struct SparseGaussianScore {
  SparsePoints<T> points;
  Reference<double, 2> means;
  Reference<double, 2> curvatures;
  Reference<double, 2> terms_at_zero;
  const CompensatedSum* sums_at_zero;
  const double* peaks;

  KOKKOS_FUNCTION double operator()(Index i, Index c) const {
    CompensatedSum absent = sums_at_zero[c];
    double stored = 0;
    for (Index e = points.starts[i]; e < points.starts[i + 1]; ++e) {
      const Index j = points.features[e];
      const double gap = points.values[e] - means(c, j);
      stored += curvatures(c, j) * gap * gap;
      absent.add(-terms_at_zero(c, j));
    }
    return peaks[c] + stored + (absent.rounded + absent.error);
  }
};

/// use(first row, scores).
template <class T, class Use>
void for_each_batch_of_scores(const Samples<T>& samples, Index classes, const Scorer<T>& scores_of,
                              const Use& use) {
  const Index step = std::max(work_sizes<>.batch_rows,
                              4 * work_sizes<>.buffer_entries / std::max<Index>(classes, 1));
  for (Index first = 0; first < samples.rows; first += step) {
    use(first, scores_of(rows_of(samples, first, std::min(step, samples.rows - first))));
  }
}

Vector<int> best_of_rows(const Matrix<double>& scores) {
  return make_vector(
      scores.exec(), 0, scores.rows(),
      KOKKOS_LAMBDA(Index i) { return static_cast<int>(simd::max<Index>(argmax(scores(i)), 0)); });
}

/// Overwrites the scores.
template <class T>
void softmax_rows(const Matrix<double>& scores, const Matrix<T>& results, bool logarithms) {
  const Vector<double> tops = make_vector(
      scores.exec(), 0, scores.rows(), KOKKOS_LAMBDA(Index i) { return max(scores(i)); });
  if (logarithms) {
    scores -= tops;
    results.assign(scores - evaluate(log(row_sums(exp(scores)))));
  } else {
    scores.assign(exp(scores - tops));
    results.assign(divide(scores, row_sums(scores)));
  }
}

}  // namespace

template <class T>
Samples<T> scorable(const Exec& exec, const Samples<T>& samples, const ModelInfo& info,
                    Index features) {
  Samples<T> prepared = prepare(exec, samples, info.preparation());
  check_test_samples(exec, prepared, features, std::min<double>(simd::largest<T>, largest_value));
  return prepared;
}

template <class T>
Array<int, 1> best_classes(const Exec& exec, const Samples<T>& samples, Index classes,
                           const Scorer<T>& scores_of) {
  const auto best = Vector<int>::uninitialized(exec, samples.rows);
  for_each_batch_of_scores(samples, classes, scores_of,
                           [&](Index first, const Matrix<double>& scores) {
                             best.slice(first, first + scores.rows()).assign(best_of_rows(scores));
                           });
  return best.view();
}

template <class T>
Array<T, 2> class_probabilities(const Exec& exec, const Samples<T>& samples, Index classes,
                                const Scorer<T>& scores_of, bool logarithms) {
  require_memory("the probabilities of the classes",
                 sizeof(T) * static_cast<double>(samples.rows * classes));
  const auto all = Matrix<T>::uninitialized(exec, samples.rows, classes);
  for_each_batch_of_scores(
      samples, classes, scores_of, [&](Index first, const Matrix<double>& scores) {
        softmax_rows(scores, all.slice(first, first + scores.rows()), logarithms);
      });
  return all.view();
}

template <class T>
Matrix<double> linear_scores(const Samples<T>& samples, const Matrix<double>& weights,
                             const Vector<double>& origin, const Vector<double>& biases) {
  if (samples.is_sparse()) {
    const Vector<double> at_zero = biases - weights * origin;
    return make_matrix(
        weights.exec(), samples.rows, weights.rows(),
        SparseLinearScore<T>{sparse_points(samples), weights.local(), at_zero.data()});
  }
  const Exec& exec = weights.exec();
  const Matrix<const T> x(exec, samples.dense);
  auto scores = Matrix<double>::uninitialized(exec, x.rows(), weights.rows());
  scores.assign(transpose(biases));

  const Index step = std::min(x.rows(), ceil_div(work_sizes<>.buffer_entries, x.columns()));
  const auto panel = Matrix<double>::uninitialized(exec, step, x.columns());
  for (Index first = 0; first < x.rows(); first += step) {
    const Index last = std::min(first + step, x.rows());
    const Matrix<double> centred = panel.slice(0, last - first);
    centred.assign(x.slice(first, last) - transpose(origin));
    gemm(exec, centred.view(), weights.packed().view(), scores.slice(first, last).view(),
         {.transpose_b = true, .beta = 1});
  }
  return scores;
}

template <class T>
Matrix<double> gaussian_scores(const Samples<T>& samples, const Matrix<double>& means,
                               const Matrix<double>& variances, const Vector<double>& log_priors) {
  const Matrix<double> curvatures = -0.5 / variances;
  const Vector<double> peaks = log_priors - 0.5 * row_sums(log(variances));
  if (samples.is_sparse()) {
    const Matrix<double> terms = times(curvatures, square(means));
    const auto sums = patterns::evaluate("plait::ml::scores_at_zero", means.exec(),
                                         patterns::generate(terms.rows(), SumRow{terms.local()}));
    return make_matrix(
        means.exec(), samples.rows, means.rows(),
        SparseGaussianScore<T>{sparse_points(samples), means.local(), curvatures.local(),
                               terms.local(), sums.data(), peaks.data()});
  }
  const Matrix<const T> x(means.exec(), samples.dense);
  return make_matrix(
      means.exec(), x.rows(), means.rows(), KOKKOS_LAMBDA(Index i, Index c) {
        return peaks(c) + dot(curvatures(c), square(x(i) - means(c)));
      });
}

PLAIT_INSTANTIATE(scorable);
PLAIT_INSTANTIATE(linear_scores);
PLAIT_INSTANTIATE(gaussian_scores);
PLAIT_INSTANTIATE(best_classes);
PLAIT_INSTANTIATE(class_probabilities);

}  // namespace plait::ml::statistics
