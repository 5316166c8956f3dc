#include "statistics/scores.hpp"

#include <plait/core/memory.hpp>
#include <plait/ml/sum.hpp>

#include <algorithm>

#include "points.hpp"
#include "statistics/class_statistics.hpp"

namespace plait::ml::statistics {
namespace {

/// The score of an all-zero row, plus what each stored value changes.
template <class T, class Change>
struct SparseScore {
  const Index* offsets;
  const int* columns;
  const T* values;
  const double* at_zero;
  Change change;

  KOKKOS_FUNCTION double operator()(Index i, Index c) const {
    double score = at_zero[c];
    for (Index e = offsets[i]; e < offsets[i + 1]; ++e) score += change(c, columns[e], values[e]);
    return score;
  }
};

template <class T, class Change>
Matrix<double> sparse_scores(const Samples<T>& samples, const Vector<double>& at_zero,
                             const Change& change) {
  return make_matrix(at_zero.exec(), samples.rows, at_zero.size(),
                     SparseScore<T, Change>{samples.offsets.data(), samples.columns.data(),
                                            samples.values.data(), at_zero.data(), change});
}

struct LinearChange {
  Reference<double, 2> weights;
  KOKKOS_FUNCTION double operator()(Index c, Index j, double x) const { return weights(c, j) * x; }
};

struct GaussianChange {
  Reference<double, 2> means;
  Reference<double, 2> curvatures;
  KOKKOS_FUNCTION double operator()(Index c, Index j, double x) const {
    return curvatures(c, j) * x * (x - 2 * means(c, j));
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
void softmax_rows(const Matrix<double>& scores, const Matrix<T>& probabilities) {
  const Vector<double> tops = make_vector(
      scores.exec(), 0, scores.rows(), KOKKOS_LAMBDA(Index i) { return max(scores(i)); });
  scores.assign(exp(scores - tops));
  probabilities.assign(divide(scores, row_sums(scores)));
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
                                const Scorer<T>& scores_of) {
  require_memory("the probabilities of the classes",
                 sizeof(T) * static_cast<double>(samples.rows * classes));
  const auto all = Matrix<T>::uninitialized(exec, samples.rows, classes);
  for_each_batch_of_scores(samples, classes, scores_of,
                           [&](Index first, const Matrix<double>& scores) {
                             softmax_rows(scores, all.slice(first, first + scores.rows()));
                           });
  return all.view();
}

template <class T>
Matrix<double> linear_scores(const Samples<T>& samples, const Matrix<double>& weights,
                             const Vector<double>& origin, const Vector<double>& biases) {
  if (samples.is_sparse()) {
    return sparse_scores(samples, biases - weights * origin, LinearChange{weights.local()});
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
    return sparse_scores(samples, peaks + row_sums(times(curvatures, square(means))),
                         GaussianChange{means.local(), curvatures.local()});
  }
  const Matrix<const T> x(means.exec(), samples.dense);
  return make_matrix(
      means.exec(), x.rows(), means.rows(), KOKKOS_LAMBDA(Index i, Index c) {
        return peaks(c) + dot(curvatures(c), square(x(i) - means(c)));
      });
}

#define PLAIT_INSTANTIATE(T)                                                                    \
  template Samples<T> scorable(const Exec&, const Samples<T>&, const ModelInfo&, Index);        \
  template Matrix<double> linear_scores(const Samples<T>&, const Matrix<double>&,               \
                                        const Vector<double>&, const Vector<double>&);          \
  template Matrix<double> gaussian_scores(const Samples<T>&, const Matrix<double>&,             \
                                          const Matrix<double>&, const Vector<double>&);        \
  template Array<int, 1> best_classes(const Exec&, const Samples<T>&, Index, const Scorer<T>&); \
  template Array<T, 2> class_probabilities(const Exec&, const Samples<T>&, Index, const Scorer<T>&);
PLAIT_INSTANTIATE(float)
PLAIT_INSTANTIATE(double)
#undef PLAIT_INSTANTIATE

}  // namespace plait::ml::statistics
