#include "statistics/scores.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/progress.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/ml/sum.hpp>

#include <algorithm>

#include "points.hpp"
#include "sparse_rows.hpp"
#include "statistics/class_statistics.hpp"

namespace plait::ml::statistics {
namespace {

/// So many rows repay a copy of the weights, with which the rows need none.
constexpr Index least_uncentred_rows = 32;
/// How much of a product may be due to the rows' distance from zero, and so cancel.
template <class T>
constexpr double most_cancelled = sizeof(T) == 4 ? 128 : 1e4;

/// The score of an all-zero row, plus what each stored value adds.
template <class T, class W>
struct SparseLinearScore {
  SparsePoints<T> points;
  Reference<W, 2> weights;
  const double* at_zero;

  KOKKOS_FUNCTION double operator()(Index i, Index c) const {
    const auto term = [&](Index e) {
      return double{weights(c, points.features[e])} * points.values[e];
    };
    double sums[2] = {at_zero[c], 0};
    Index e = points.starts[i];
    for (; e + 2 <= points.starts[i + 1]; e += 2) {
      sums[0] += term(e);
      sums[1] += term(e + 1);
    }
    return sums[0] + sums[1] + (e < points.starts[i + 1] ? term(e) : 0);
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

template <class T>
void require_scorable(const Exec& exec, const Samples<T>& samples) {
  require_values(exec, samples, std::min<double>(simd::largest<T>, largest_value));
}

/// Overwrites the scores.
template <class T>
void softmax_rows(const Matrix<double>& scores, const Matrix<T>& results, bool logarithms) {
  scores -= row_max(scores);
  if (logarithms) {
    results.assign(scores - evaluate(log(row_sums(exp(scores)))));
  } else {
    scores.assign(exp(scores));
    results.assign(divide(scores, row_sums(scores)));
  }
}

template <class T, class W>
auto sparse_linear_scores(const Samples<T>& samples, const Matrix<W>& weights,
                          const Vector<double>& at_zero) {
  // Many rows repay a transposed copy, in which a feature's weights lie together.
  Matrix<double> by_feature;
  if (weights.rows() > 2 && size_of(samples.values) > samples.features)
    by_feature = Matrix<double>(cast<double>(weights.transposed()));
  return [=](const Samples<T>& rows) -> Matrix<double> {
    if (by_feature.size() == 0) {
      return make_matrix(
          weights.exec(), rows.rows, weights.rows(),
          SparseLinearScore<T, W>{sparse_points(rows), weights.local(), at_zero.data()});
    }
    auto scores = Matrix<double>::uninitialized(weights.exec(), rows.rows, weights.rows());
    multiply_sparse_rows<T, double>(rows, by_feature, scores);
    return scores += transpose(at_zero);
  };
}

template <class T>
Matrix<double> centred_product(const Matrix<const T>& x, const Matrix<double>& weights,
                               const Vector<double>& origin) {
  if constexpr (std::is_same_v<T, double>) {
    if (origin.size() == 0) return x * transpose(weights);
  }
  auto scores = Matrix<double>::uninitialized(x.exec(), x.rows(), weights.rows());
  const Index step = std::min(
      x.rows(), std::max(work_sizes<>.batch_rows, work_sizes<>.buffer_entries / 2 / x.columns()));
  const auto panel = Matrix<double>::uninitialized(x.exec(), step, x.columns());
  for (Index first = 0; first < x.rows(); first += step) {
    const Matrix<const T> own = x.slice(first, std::min(first + step, x.rows()));
    const Matrix<double> centred = panel.slice(0, own.rows());
    origin.size() == 0 ? centred.assign(own) : centred.assign(own - transpose(origin));
    ml::detail::multiply<double>(x.exec(), Matrix<const double>(centred).local(),
                                 Matrix<const double>(weights).transposed().local(),
                                 scores.data() + first * weights.rows());
  }
  return scores;
}

template <class T>
Matrix<double> dense_gaussian_scores(const Matrix<const T>& x, const Matrix<double>& means,
                                     const Matrix<double>& curvatures,
                                     const Vector<double>& peaks) {
  return make_matrix(
      means.exec(), x.rows(), means.rows(), KOKKOS_LAMBDA(Index i, Index c) {
        return peaks(c) + dot(curvatures(c), square(x(i) - means(c)));
      });
}

}  // namespace

template <class T>
Samples<T> scorable(const Exec& exec, const Samples<T>& samples, const ModelInfo& info,
                    Index features) {
  Samples<T> prepared = prepare(exec, samples, info.preparation());
  Samples<T> checked = prepared;
  checked.dense = {};
  check_test_samples(exec, checked, features, std::min<double>(simd::largest<T>, largest_value));
  return prepared;
}

template <class T>
void Scoring<T>::for_each_batch(
    const std::function<void(Index, const Matrix<double>&)>& use) const {
  const Index step = std::max(work_sizes<>.batch_rows,
                              work_sizes<>.buffer_entries / 2 / std::max<Index>(classes, 1));
  bool is_checked = samples.is_sparse();
  for (Index first = 0; first < samples.rows; first += step) {
    Progress("predict", "rows").update(first);
    const Matrix<double> found = of(rows_of(samples, first, std::min(step, samples.rows - first)));
    // A bad value shows in its row's scores, which spares a pass over the samples.
    if (!is_checked && !(sum(abs(found)) < std::sqrt(largest_value))) {
      require_scorable(exec, samples);
      is_checked = true;
    }
    use(first, found);
  }
}

template <class T>
Array<double, 2> Scoring<T>::scores() const {
  require_memory("the scores of the classes", 8.0 * static_cast<double>(samples.rows * classes));
  const auto all = Matrix<double>::uninitialized(exec, samples.rows, classes);
  for_each_batch([&](Index first, const Matrix<double>& found) {
    all.slice(first, first + found.rows()).assign(found);
  });
  return all.view();
}

template <class T>
Array<int, 1> Scoring<T>::best_classes() const {
  const auto best = Vector<int>::uninitialized(exec, samples.rows);
  for_each_batch([&](Index first, const Matrix<double>& found) {
    best.slice(first, first + found.rows()).assign(maximum(row_argmax(found), 0));
  });
  return best.view();
}

template <class T>
Array<T, 2> Scoring<T>::probabilities(bool logarithms) const {
  require_memory("the probabilities of the classes",
                 sizeof(T) * static_cast<double>(samples.rows * classes));
  const auto all = Matrix<T>::uninitialized(exec, samples.rows, classes);
  for_each_batch([&](Index first, const Matrix<double>& found) {
    softmax_rows(found, all.slice(first, first + found.rows()), logarithms);
  });
  return all.view();
}

template <class T, class W>
Scoring<T> linear_scoring(const Samples<T>& samples, const Matrix<W>& weights,
                          const Vector<double>& origin, const Vector<double>& biases,
                          bool needs_double) {
  Scoring<T> scoring{weights.exec(), samples, weights.rows(), {}};
  const auto at_zero = [&] {
    return origin.size() == 0 ? biases : Vector<double>(biases - cast<double>(weights) * origin);
  };
  if (samples.is_sparse()) {
    scoring.of = sparse_linear_scores(samples, weights, at_zero());
    return scoring;
  }
  Matrix<double> wide;
  if constexpr (std::is_same_v<W, double>) {
    wide = weights;
  } else {
    wide = Matrix<double>(cast<double>(weights));
  }
  scoring.of = [=](const Samples<T>& rows) -> Matrix<double> {
    return centred_product<T>({wide.exec(), rows.dense}, wide, origin) += transpose(biases);
  };
  if (samples.rows < least_uncentred_rows ||
      (std::is_same_v<T, float> ? needs_double : origin.size() == 0))
    return scoring;
  const double cancelled =
      origin.size() == 0 ? max(abs(biases)) : max(row_sums(abs(times(wide, transpose(origin)))));
  if (!(cancelled <= most_cancelled<T>)) return scoring;
  scoring.of = [offsets = at_zero(), own = Matrix<T>(cast<T>(weights)),
                centred = std::move(scoring.of)](const Samples<T>& rows) {
    const Matrix<T> products = Matrix<const T>(own.exec(), rows.dense) * transpose(own);
    if (!(sum(abs(products)) < simd::largest<T>)) return centred(rows);
    return Matrix<double>(cast<double>(products) + transpose(offsets));
  };
  return scoring;
}

template <class T>
Scoring<T> gaussian_scoring(const Samples<T>& samples, const Matrix<double>& means,
                            const Matrix<double>& variances, const Vector<double>& log_priors) {
  const Exec& exec = means.exec();
  const Matrix<double> curvatures = -0.5 / variances;
  const Vector<double> peaks = log_priors - 0.5 * row_sums(log(variances));
  Scoring<T> scoring{
      exec, samples, means.rows(), [=](const Samples<T>& rows) {
        return dense_gaussian_scores<T>({exec, rows.dense}, means, curvatures, peaks);
      }};
  if (!samples.is_sparse()) return scoring;
  const Matrix<double> terms = times(curvatures, square(means));
  const auto sums = patterns::evaluate("plait::ml::scores_at_zero", exec,
                                       patterns::generate(terms.rows(), SumRow{terms.local()}));
  scoring.of = [=](const Samples<T>& rows) {
    return make_matrix(
        exec, rows.rows, means.rows(),
        SparseGaussianScore<T>{sparse_points(rows), means.local(), curvatures.local(),
                               terms.local(), sums.data(), peaks.data()});
  };
  return scoring;
}

PLAIT_INSTANTIATE_STRUCT(Scoring);
PLAIT_INSTANTIATE(scorable);
PLAIT_INSTANTIATE(gaussian_scoring);
template decltype(linear_scoring<float, float>) linear_scoring<float, float>;
template decltype(linear_scoring<float, double>) linear_scoring<float, double>;
template decltype(linear_scoring<double, double>) linear_scoring<double, double>;

}  // namespace plait::ml::statistics
