#include <plait/ml/gda.hpp>

#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/progress.hpp>
#include <plait/ml/sum.hpp>

#include <algorithm>

#include "statistics/class_statistics.hpp"
#include "statistics/scores.hpp"
#include "statistics/symmetric_solve.hpp"

namespace plait::ml {
namespace statistics {
namespace {

template <class T>
void dense_scatter(const Matrix<const T>& x, const int* labels, const Matrix<T>& centres,
                   const Matrix<double>& scatter, const SumWorkspace& workspace) {
  sum_into(
      scatter, 0, x.rows(),
      KOKKOS_LAMBDA(Index i) {
        return outer(x(i) - centres(labels[i]), x(i) - centres(labels[i]));
      },
      workspace);
}

template <class T>
void expand_rows(const Samples<T>& samples, Index first, const Matrix<T>& dense) {
  const Index* const offsets = samples.offsets.data() + first;
  const int* const columns = samples.columns.data();
  const T* const values = samples.values.data();
  dense.assign(0);
  patterns::for_each(
      "plait::ml::expand_rows", dense.exec(), dense.rows(), KOKKOS_LAMBDA(Index i) {
        for (Index e = offsets[i]; e < offsets[i + 1]; ++e) dense(i, columns[e]) = values[e];
      });
}

/// Centred rows have no zeros, so sparse ones are expanded, a few thousand at a time.
template <class T>
void sparse_scatter(const Batch<T>& batch, const Matrix<T>& centres, const Matrix<double>& scatter,
                    const SumWorkspace& workspace) {
  const Index rows = batch.samples.rows;
  const Index step = std::min<Index>(rows, 4096);
  const auto panel = Matrix<T>::uninitialized(scatter.exec(), step, scatter.columns());
  const auto part = Matrix<double>::uninitialized(scatter.exec(), scatter.extents());
  scatter.assign(0);
  for (Index first = 0; first < rows; first += step) {
    Progress("gda", "rows").update(first);
    const Matrix<T> dense = panel.slice(0, std::min(step, rows - first));
    expand_rows(batch.samples, first, dense);
    dense_scatter<T>(dense, batch.labels + first, centres, part, workspace);
    scatter += part;
  }
}

template <class T>
Matrix<double> pooled_covariance(const LabelledRows<T>& data, const Matrix<double>& means) {
  const Matrix<T> centres = cast<T>(means);
  const SumWorkspace workspace;
  Matrix<double> scatter = data.add_up(data.features(), [&](const Batch<T>& batch,
                                                            const Matrix<double>& part) {
    if (batch.samples.is_sparse()) return sparse_scatter(batch, centres, part, workspace);
    dense_scatter<T>({data.exec(), batch.samples.dense}, batch.labels, centres, part, workspace);
  });
  if constexpr (sizeof(T) < sizeof(double)) {
    // Takes out what rounding the means added, which matters where they dwarf the spread.
    const Matrix<double> errors = times(means - centres, sqrt(data.counts()));
    gemm(data.exec(), errors.view(), errors.view(), scatter.view(),
         {.transpose_a = true, .alpha = -1, .beta = 1});
  }
  scatter /= data.total();
  return scatter;
}

/// Zeroes the rows and columns of the features whose spread is only the rounding of their means.
void clear_constant_features(const Matrix<double>& covariance, const Matrix<double>& means) {
  const Vector<double> varies = covariance.diagonal() > 1e-22 * column_sums(square(means));
  covariance.assign(times(covariance, outer(varies, varies)));
}

void shrink(const Matrix<double>& covariance, double shrinkage) {
  if (shrinkage == 0) return;
  const double mean_variance = mean(covariance.diagonal());
  covariance *= 1 - shrinkage;
  covariance.diagonal() += shrinkage * mean_variance;
}

/// The solution that is shortest when each feature is measured by its standard deviation.
SymmetricSolution solve_in_deviations(const Matrix<double>& covariance, const Matrix<double>& rows,
                                      double tolerance) {
  const Vector<double> variances = covariance.diagonal();
  const Vector<double> units = sqrt(variances + (variances <= 0));
  const SymmetricSolution scaled = solve_symmetric(divide(covariance, outer(units, units)),
                                                   divide(rows, transpose(units)), tolerance);
  return {divide(scaled.rows, transpose(units)), scaled.rank};
}

template <class T>
Scorer<T> scorer_of(const Exec& exec, const Gda<T>& model) {
  return [&](const Samples<T>& rows) {
    return linear_scores(rows, {exec, model.weights}, {exec, model.origin}, {exec, model.biases});
  };
}

}  // namespace

template <class T>
Gda<T> fit_gda(const LabelledRows<T>& data, const GdaOptions& options) {
  const ProfileRegion region("plait::ml::gda_fit");
  ModelInfo info = data.info();
  info.settings.merge(agreed_settings(data.ranks(), options));
  const Vector<double> priors = data.counts() / data.total();
  const Matrix<double> means = data.means();
  const Matrix<double> covariance = pooled_covariance(data, means);
  clear_constant_features(covariance, means);
  shrink(covariance, options.shrinkage);

  const Vector<double> origin = transpose(means) * priors;
  const Matrix<double> offsets = means - transpose(origin);
  const double noise = 16 * std::sqrt(static_cast<double>(data.features())) * simd::epsilon<T>;
  const SymmetricSolution weights =
      options.singular_tolerance
          ? solve_in_deviations(covariance, offsets,
                                std::max(noise, std::pow(*options.singular_tolerance, 2)))
          : solve_symmetric(covariance, offsets, std::max(noise, 1e-12));
  const Vector<double> biases = log(priors) - 0.5 * row_sums(times(weights.rows, offsets));
  require(std::isfinite(sum(biases)), "the discriminant overflows; expected the distances between ",
          "the classes and the spread within them to be of less different sizes");

  return {priors.view(), means.view(),  covariance.view(), weights.rows.view(),
          biases.view(), origin.view(), weights.rank,      info};
}

PLAIT_INSTANTIATE(fit_gda);

}  // namespace statistics

template <class T>
Gda<T> Gda<T>::fit(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                   const GdaOptions& options, const Communicator& ranks) {
  return ranks.fail_together([&] {
    return statistics::fit_gda<T>({exec, samples, targets, ranks}, options);
  });
}

template <class T>
Array<int, 1> Gda<T>::predict(const Exec& exec, const Samples<T>& samples) const {
  return statistics::best_classes(exec,
                                  statistics::scorable(exec, samples, info, extent(weights, 1)),
                                  extent(weights, 0), statistics::scorer_of(exec, *this));
}

template <class T>
Array<T, 2> Gda<T>::probabilities(const Exec& exec, const Samples<T>& samples) const {
  return statistics::class_probabilities(
      exec, statistics::scorable(exec, samples, info, extent(weights, 1)), extent(weights, 0),
      statistics::scorer_of(exec, *this), false);
}

template <class T>
Array<T, 2> Gda<T>::log_posteriors(const Exec& exec, const Samples<T>& samples) const {
  return statistics::class_probabilities(
      exec, statistics::scorable(exec, samples, info, extent(weights, 1)), extent(weights, 0),
      statistics::scorer_of(exec, *this), true);
}

template struct Gda<float>;
template struct Gda<double>;

}  // namespace plait::ml
