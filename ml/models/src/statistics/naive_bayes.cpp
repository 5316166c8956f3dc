#include <plait/ml/naive_bayes.hpp>

#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>

#include "statistics/class_statistics.hpp"
#include "statistics/scores.hpp"

namespace plait::ml {
namespace statistics {
namespace {

Matrix<double> smoothed_log_shares(const Matrix<double>& counts, double alpha) {
  counts += alpha;
  const Vector<double> log_totals = log(row_sums(counts));
  require(std::isfinite(sum(log_totals)), "the smoothed counts overflow; expected smaller ones");
  return log(counts) - log_totals;
}

Matrix<double> smoothed_variances(const Matrix<double>& squared_deviations,
                                  const Matrix<double>& means, const Vector<double>& counts,
                                  const NaiveBayesOptions& options) {
  const double total = sum(counts);
  const Vector<double> centre = transpose(means) * counts / total;
  const auto about_centre = squared_deviations + times(counts, square(means - transpose(centre)));
  const Vector<double> spreads = column_sums(about_centre) / total;
  const double widest = max(spreads);
  require(std::isfinite(options.variance_smoothing * widest),
          "the variances overflow; expected smaller values");
  // A spread that is only the rounding of a mean must not tell the classes apart.
  const Vector<double> least = maximum(1e-22 * square(centre), smallest_variance);
  Vector<double> extra = options.variance_smoothing * spreads;
  if (options.smooth_by_largest && options.variance_smoothing * widest > 0) {
    extra.assign(options.variance_smoothing * widest);
  } else {
    // A constant feature scores alike in all classes. A narrow peak would drown the others' terms.
    extra += times(spreads <= least, 1 + square(centre));
  }
  return maximum(divide(squared_deviations, counts) + transpose(extra), transpose(least));
}

template <class T>
Samples<T> bayes_samples(const Exec& exec, const Samples<T>& samples, const NaiveBayes<T>& model) {
  const bool gaussian = model.likelihood == Likelihood::gaussian;
  Samples<T> prepared = scorable(exec, samples, model.info,
                                 extent(gaussian ? model.means : model.log_probabilities, 1));
  if (!gaussian) require_counts(exec, prepared);
  return prepared;
}

template <class T>
Scorer<T> scorer_of(const Exec& exec, const NaiveBayes<T>& model) {
  return [&](const Samples<T>& rows) {
    const Vector<double> log_priors(exec, model.log_priors);
    if (model.likelihood == Likelihood::gaussian)
      return gaussian_scores(rows, {exec, model.means}, {exec, model.variances}, log_priors);
    return linear_scores(rows, {exec, model.log_probabilities}, Vector<double>(exec, rows.features),
                         log_priors);
  };
}

}  // namespace

template <class T>
NaiveBayes<T> fit_naive_bayes(const LabelledRows<T>& data, const NaiveBayesOptions& options) {
  const ProfileRegion region("plait::ml::naive_bayes_fit");
  NaiveBayes<T> model{.likelihood = options.likelihood, .info = data.info()};
  model.info.settings.merge(agreed_settings(data.ranks(), options));
  Vector<double> priors = data.counts() / data.total();
  if (!options.priors.empty()) {
    require_shape(spelled("priors"), {std::ssize(options.priors)}, {priors.size()});
    priors = Vector<double>(data.exec(), upload(data.exec(), "plait::ml::priors", options.priors));
    require(std::abs(sum(priors) - 1) < 1e-5, spelled("priors"), " sum to ", sum(priors),
            "; expected 1");
  }
  model.log_priors = evaluate(log(priors)).view();
  if (options.likelihood == Likelihood::multinomial) {
    require(model.info.standardization.empty(),
            "counts cannot be standardised; leave that out, or take the gaussian ",
            spelled("likelihood"));
    require_positive(spelled("alpha"), options.alpha);
    model.log_probabilities = smoothed_log_shares(data.count_sums(), options.alpha).view();
  } else {
    const Matrix<double> means = data.means();
    model.means = means.view();
    model.variances =
        smoothed_variances(data.squared_deviations(means), means, data.counts(), options).view();
  }
  return model;
}

PLAIT_INSTANTIATE(fit_naive_bayes);

}  // namespace statistics

Names names_of(Likelihood /*any*/) { return {"multinomial", "gaussian"}; }

template <class T>
NaiveBayes<T> NaiveBayes<T>::fit(const Exec& exec, const Samples<T>& samples,
                                 const Targets& targets, const NaiveBayesOptions& options,
                                 const Communicator& ranks) {
  return ranks.fail_together([&] {
    return statistics::fit_naive_bayes<T>({exec, samples, targets, ranks}, options);
  });
}

template <class T>
Array<int, 1> NaiveBayes<T>::predict(const Exec& exec, const Samples<T>& samples) const {
  return statistics::best_classes(exec, statistics::bayes_samples(exec, samples, *this),
                                  size_of(log_priors), statistics::scorer_of(exec, *this));
}

template <class T>
Array<T, 2> NaiveBayes<T>::probabilities(const Exec& exec, const Samples<T>& samples) const {
  return statistics::class_probabilities(exec, statistics::bayes_samples(exec, samples, *this),
                                         size_of(log_priors), statistics::scorer_of(exec, *this),
                                         false);
}

template <class T>
Array<T, 2> NaiveBayes<T>::log_posteriors(const Exec& exec, const Samples<T>& samples) const {
  return statistics::class_probabilities(exec, statistics::bayes_samples(exec, samples, *this),
                                         size_of(log_priors), statistics::scorer_of(exec, *this),
                                         true);
}

template struct NaiveBayes<float>;
template struct NaiveBayes<double>;

}  // namespace plait::ml
