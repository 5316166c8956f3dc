#include <plait/ml/gda.hpp>

#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/ml/factorisations.hpp>
#include <plait/ml/sorting.hpp>

#include <algorithm>

#include "statistics/covariance.hpp"
#include "statistics/scores.hpp"
#include "statistics/symmetric_solve.hpp"

namespace plait::ml {
namespace statistics {
namespace {

/// 0 for the features whose spread is only the rounding of their means, and else 1.
Vector<double> varying(const Vector<double>& variances, const Matrix<double>& means) {
  return variances > 1e-22 * Vector<double>(column_sums(square(means)));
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

struct Discriminant {
  Matrix<double> covariance;
  SymmetricSolution weights;
};

template <class T>
Discriminant from_covariance(const LabelledRows<T>& data, const Matrix<double>& means,
                             const Vector<double>& priors, const Matrix<double>& offsets,
                             const GdaOptions& options) {
  const bool weighs = !options.priors.empty() && !options.singular_tolerance;
  const Matrix<double> covariance =
      weighs || options.automatic_shrinkage
          ? mixed_covariance(data, means, priors, options.automatic_shrinkage)
          : pooled_covariance(data, means);
  const Vector<double> varies = varying(covariance.diagonal(), means);
  if (min(varies) == 0) covariance.assign(times(covariance, outer(varies, varies)));
  shrink(covariance, options.shrinkage);
  const double noise = 16 * std::sqrt(static_cast<double>(data.features())) * simd::epsilon<T>;
  return {covariance,
          options.singular_tolerance
              ? solve_in_deviations(covariance, offsets,
                                    std::max(noise, std::pow(*options.singular_tolerance, 2)))
              : solve_symmetric(covariance, offsets, std::max(noise, 1e-12))};
}

/// For far fewer rows than features, whose products with each other have the covariance's spectrum.
template <class T>
std::optional<Discriminant> from_rows(const LabelledRows<T>& data, const Matrix<double>& means,
                                      const Matrix<double>& offsets, const GdaOptions& options) {
  const auto features = static_cast<double>(data.features());
  if (!data.held() || 3 * data.total() > features || options.automatic_shrinkage ||
      (options.singular_tolerance ? options.shrinkage > 0 : !options.priors.empty()))
    return {};
  require_memory("the covariance", 16 * features * features);
  const Matrix<double> rows = centred_rows(*data.held(), means);
  rows /= std::sqrt(data.total());
  const Vector<double> variances = column_sums(square(rows));
  const Vector<double> varies = varying(variances, means);
  const Vector<double> units =
      sqrt(where(varies > 0 && options.singular_tolerance.has_value(), variances, 1));
  // In those products a large feature would drown a small one.
  const Vector<double> scaled = divide(variances, square(units));
  if (!(max(scaled) < 1e6 * min(where(varies > 0, scaled, largest_value)))) return {};

  rows.assign(times(rows, transpose(varies)));
  Discriminant found{transpose(rows) * rows, {}};
  const double sphere = options.shrinkage * mean(found.covariance.diagonal());
  shrink(found.covariance, options.shrinkage);
  rows.assign(divide(rows, transpose(units)));
  const auto [values, vectors] = eigh(rows * transpose(rows));
  const double least =
      std::max(1e-12 * max(values), std::pow(options.singular_tolerance.value_or(0), 2));
  const Matrix<double> sides = divide(offsets, transpose(units));
  // Each side's part along an axis is divided by the axis's variance, and the rest by the sphere's.
  const double outside = sphere > 0 ? 1 / sphere : 0;
  const Vector<double> factors = where(
      values > least, divide(1 / ((1 - options.shrinkage) * values + sphere) - outside, values), 0);
  const Matrix<double> along = times(sides * transpose(rows) * vectors, transpose(factors));
  found.weights = {divide(along * transpose(vectors) * rows + outside * sides, transpose(units)),
                   sphere > 0 ? data.features() : static_cast<Index>(sum(values > least))};
  return found;
}

template <class T>
Scoring<T> scoring_of(const Exec& exec, const Gda<T>& model, const Samples<T>& samples) {
  return linear_scoring<T, double>(scorable(exec, samples, model.info, extent(model.weights, 1)),
                                   {exec, model.weights}, {exec, model.origin},
                                   {exec, model.biases});
}

}  // namespace

template <class T>
Gda<T> fit_gda(const LabelledRows<T>& data, const GdaOptions& options) {
  const ProfileRegion region("plait::ml::gda_fit");
  ModelInfo info = data.info();
  info.settings.merge(agreed_settings(data.ranks(), options));
  data.require_all_classes();
  const Vector<double> priors = priors_of(options.priors, data.counts());
  const Matrix<double> means = data.means();
  const Vector<double> origin = transpose(means) * priors;
  const Matrix<double> offsets = means - transpose(origin);
  const std::optional<Discriminant> wide = from_rows(data, means, offsets, options);
  const auto [covariance, weights] =
      wide ? *wide : from_covariance(data, means, priors, offsets, options);
  const Vector<double> biases =
      log_priors_of(priors) - 0.5 * row_sums(times(weights.rows, offsets));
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
    check_targets(exec, targets, samples.rows, ranks);
    return statistics::fit_gda<T>({exec, samples, targets, ranks}, options);
  });
}

template <class T>
Array<int, 1> Gda<T>::predict(const Exec& exec, const Samples<T>& samples) const {
  return statistics::scoring_of(exec, *this, samples).best_classes();
}

template <class T>
Array<T, 2> Gda<T>::probabilities(const Exec& exec, const Samples<T>& samples) const {
  return statistics::scoring_of(exec, *this, samples).probabilities(false);
}

template <class T>
Array<T, 2> Gda<T>::log_posteriors(const Exec& exec, const Samples<T>& samples) const {
  return statistics::scoring_of(exec, *this, samples).probabilities(true);
}

template <class T>
Array<double, 2> Gda<T>::decision_values(const Exec& exec, const Samples<T>& samples) const {
  return statistics::scoring_of(exec, *this, samples).scores();
}

// The weights are the inverse covariance times the means, so a problem of the classes' size does.
template <class T>
Discriminants Gda<T>::discriminants(const Exec& exec) const {
  const Vector<double> roots = sqrt(Vector<double>(exec, priors));
  const Matrix<double> pulls = times(Matrix<double>(exec, weights), roots);
  const Matrix<double> offsets =
      times(Matrix<double>(exec, means) - transpose(Vector<double>(exec, origin)), roots);
  const Matrix<double> spread = offsets * transpose(pulls);
  const auto [values, vectors] = eigh((spread + transpose(spread)) / 2);
  const Index most = std::min(pulls.rows() - 1, pulls.columns());
  const Index count = std::min(most, static_cast<Index>(sum(values > 1e-10 * max(values))));
  const IndexVector order = argsort(values, Order::descending).slice(0, count);
  const Matrix<double> axes = Matrix<double>(transpose(vectors))[order];
  return {Matrix<double>(divide(axes * pulls, sqrt(values[order]))).view(),
          Vector<double>(values[order] / sum(values)).to_vector()};
}

template <class T>
Array<double, 2> Gda<T>::project(const Exec& exec, const Samples<T>& samples) const {
  const Matrix<double> directions(exec, discriminants(exec).directions);
  return statistics::linear_scoring<T, double>(
             statistics::scorable(exec, samples, info, size_of(origin)), directions, {exec, origin},
             Vector<double>(exec, directions.rows()))
      .scores();
}

PLAIT_INSTANTIATE_STRUCT(Gda);

}  // namespace plait::ml
