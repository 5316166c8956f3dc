#include <plait/ml/naive_bayes.hpp>

#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>
#include <numbers>

#include "statistics/class_statistics.hpp"
#include "statistics/scores.hpp"

namespace plait::ml {
namespace statistics {
namespace {

Matrix<double> smoothed_log_shares(const Matrix<double>& counts, double alpha) {
  const Vector<double> log_totals = log(row_sums(counts + alpha));
  require(std::isfinite(sum(log_totals)), "the smoothed counts overflow; expected smaller ones");
  return log(counts + alpha) - log_totals;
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
  return maximum(divide(squared_deviations, counts + (counts <= 0)) + transpose(extra),
                 transpose(least));
}

template <class T>
Scoring<T> scoring_of(const Exec& exec, const NaiveBayes<T>& model, const Samples<T>& given) {
  const bool gaussian = model.likelihood == Likelihood::gaussian;
  const Samples<T> samples = scorable(exec, given, model.info,
                                      extent(gaussian ? model.means : model.log_probabilities, 1));
  const Vector<double> log_priors(exec, model.log_priors);
  if (gaussian)
    return gaussian_scoring(samples, {exec, model.means}, {exec, model.variances}, log_priors);
  require_counts(exec, samples);
  return linear_scoring<T, double>(samples, {exec, model.log_probabilities}, {}, log_priors, true);
}

template <class T>
void check_continuation(const NaiveBayes<T>& earlier, const NaiveBayes<T>& model) {
  require(earlier.class_counts.size() > 0,
          "the model was stored without its sums, and cannot be updated; fit it again");
  require(earlier.likelihood == model.likelihood, spelled("likelihood"), " is ",
          name_of(model.likelihood), "; expected the model's, ", name_of(earlier.likelihood));
  require(earlier.info.classes.values == model.info.classes.values &&
              earlier.info.classes.names == model.info.classes.names,
          "the targets have other classes than the model; expected the same");
  require(earlier.info.columns.count == model.info.columns.count, "the samples have ",
          model.info.columns.count, " features; expected the model's ", earlier.info.columns.count);
}

}  // namespace

template <class T>
NaiveBayes<T> fit_naive_bayes(const LabelledRows<T>& data, const NaiveBayesOptions& options,
                              const NaiveBayes<T>* earlier) {
  const ProfileRegion region("plait::ml::naive_bayes_fit");
  const Exec& exec = data.exec();
  NaiveBayes<T> model{.likelihood = options.likelihood, .info = data.info()};
  model.info.settings.merge(agreed_settings(data.ranks(), options));
  if (earlier == nullptr && !data.is_weighted()) data.require_all_classes();
  const bool continues = earlier != nullptr && earlier->log_priors.size() > 0;
  const Vector<double> counts = data.counts().clone();
  if (continues) {
    check_continuation(*earlier, model);
    model.info.columns = earlier->info.columns;
    counts += Vector<double>(exec, earlier->class_counts);
  }
  model.class_counts = counts.view();
  model.log_priors = log_priors_of(priors_of(options.priors, counts)).view();
  if (options.likelihood == Likelihood::multinomial) {
    require(model.info.standardization.empty(),
            "counts cannot be standardised; leave that out, or take the gaussian ",
            spelled("likelihood"));
    require_positive(spelled("alpha"), options.alpha);
    const Matrix<double> sums = data.count_sums();
    if (continues) sums += Matrix<double>(exec, earlier->class_sums);
    model.class_sums = sums.view();
    model.log_probabilities = smoothed_log_shares(sums, options.alpha).view();
    return model;
  }
  const Matrix<double> means = data.means();
  const Matrix<double> squares = data.squared_deviations(means);
  if (continues) {
    const Matrix<double> gaps = Matrix<double>(exec, earlier->means) - means;
    const Vector<double> shares =
        divide(Vector<double>(exec, earlier->class_counts), counts + (counts <= 0));
    squares += Matrix<double>(exec, earlier->class_sums) +
               times(square(gaps), times(shares, data.counts()));
    means += times(gaps, shares);
  }
  model.means = means.view();
  model.class_sums = squares.view();
  model.variances = smoothed_variances(squares, means, counts, options).view();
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
NaiveBayes<T> NaiveBayes<T>::updated(const Exec& exec, const Samples<T>& samples,
                                     const Targets& targets, const NaiveBayesOptions& options,
                                     const Communicator& ranks) const {
  return ranks.fail_together([&] {
    const Samples<T> alike =
        log_priors.size() > 0 ? prepare(exec, samples, info.preparation()) : samples;
    return statistics::fit_naive_bayes<T>({exec, alike, targets, ranks}, options, this);
  });
}

template <class T>
Array<int, 1> NaiveBayes<T>::predict(const Exec& exec, const Samples<T>& samples) const {
  return statistics::scoring_of(exec, *this, samples).best_classes();
}

template <class T>
Array<T, 2> NaiveBayes<T>::probabilities(const Exec& exec, const Samples<T>& samples) const {
  return statistics::scoring_of(exec, *this, samples).probabilities(false);
}

template <class T>
Array<T, 2> NaiveBayes<T>::log_posteriors(const Exec& exec, const Samples<T>& samples) const {
  return statistics::scoring_of(exec, *this, samples).probabilities(true);
}

template <class T>
Array<double, 2> NaiveBayes<T>::decision_values(const Exec& exec, const Samples<T>& samples) const {
  const Matrix<double> scores(exec, statistics::scoring_of(exec, *this, samples).scores());
  if (likelihood == Likelihood::gaussian)
    scores -= static_cast<double>(samples.features) * std::log(2 * std::numbers::pi) / 2;
  return scores.view();
}

PLAIT_INSTANTIATE_STRUCT(NaiveBayes);

}  // namespace plait::ml
