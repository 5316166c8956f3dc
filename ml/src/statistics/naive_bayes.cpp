#include <plait/ml/naive_bayes.hpp>

#include <plait/ml/algebra.hpp>

#include <algorithm>

#include "statistics/class_statistics.hpp"
#include "statistics/scores.hpp"

namespace plait::ml {
namespace statistics {
namespace {

/// For data in which nothing varies. Its inverse times a squared value stays finite.
constexpr double smallest_variance = 1 / largest_value;

Matrix<double> smoothed_log_shares(const Matrix<double>& counts, double alpha) {
  counts += alpha;
  const Vector<double> log_totals = log(row_sums(counts));
  require(std::isfinite(sum(log_totals)), "the smoothed counts overflow; expected smaller ones");
  return log(counts) - log_totals;
}

Matrix<double> smoothed_variances(const Matrix<double>& squared_deviations,
                                  const Matrix<double>& means, const Vector<double>& counts,
                                  double smoothing) {
  const double total = sum(counts);
  const Vector<double> centre = transpose(means) * counts / total;
  const auto about_centre = squared_deviations + times(counts, square(means - transpose(centre)));
  const double extra = smoothing * max(column_sums(about_centre)) / total;
  require(std::isfinite(extra), "the variances overflow; expected smaller values");
  // A spread that is only the rounding of a mean must not tell the classes apart.
  const Vector<double> least = maximum(1e-22 * square(centre), smallest_variance);
  return maximum(divide(squared_deviations, counts) + extra, transpose(least));
}

template <class T>
NaiveBayes<T> fit_naive_bayes(const LabelledRows<T>& data, const NaiveBayesOptions& options) {
  const ProfileRegion region("plait::ml::naive_bayes_fit");
  NaiveBayes<T> model{.likelihood = options.likelihood,
                      .log_priors = evaluate(log(data.counts() / data.total())).view(),
                      .info = data.info()};
  if (options.likelihood == Likelihood::multinomial) {
    require_positive("alpha", options.alpha);
    model.log_probabilities = smoothed_log_shares(data.count_sums(), options.alpha).view();
    model.info.settings = {{"alpha", options.alpha}};
  } else {
    require_non_negative("the variance smoothing", options.variance_smoothing);
    const Matrix<double> means = data.means();
    model.means = means.view();
    model.variances = smoothed_variances(data.squared_deviations(means), means, data.counts(),
                                         options.variance_smoothing)
                          .view();
    model.info.settings = {{"variance_smoothing", options.variance_smoothing}};
  }
  return model;
}

template <class T>
Matrix<double> naive_bayes_scores(const Exec& exec, const NaiveBayes<T>& model,
                                  const Samples<T>& samples) {
  const bool gaussian = model.likelihood == Likelihood::gaussian;
  const Matrix<double> table(exec, gaussian ? model.means : model.log_probabilities);
  const Vector<double> log_priors(exec, model.log_priors);
  check_scorable(exec, samples, table.columns(), table.rows());
  if (gaussian) return gaussian_scores(samples, table, {exec, model.variances}, log_priors);
  require_counts(exec, samples);
  return linear_scores(samples, table, Vector<double>(exec, table.columns()), log_priors);
}

}  // namespace
}  // namespace statistics

template <class T>
NaiveBayes<T> NaiveBayes<T>::fit(const Exec& exec, const Samples<T>& samples,
                                 const Targets& targets, const NaiveBayesOptions& options,
                                 const Communicator& ranks) {
  return statistics::fit_naive_bayes<T>({exec, samples, targets, ranks}, options);
}

template <class T>
NaiveBayes<T> NaiveBayes<T>::fit(const StreamedSet<T, int>& data,
                                 const NaiveBayesOptions& options) {
  return statistics::fit_naive_bayes(statistics::LabelledRows<T>(data), options);
}

template <class T>
Array<int, 1> NaiveBayes<T>::predict(const Exec& exec, const Samples<T>& samples) const {
  return statistics::best_classes(statistics::naive_bayes_scores(exec, *this, samples));
}

template <class T>
Array<T, 2> NaiveBayes<T>::probabilities(const Exec& exec, const Samples<T>& samples) const {
  return statistics::softmax_rows<T>(statistics::naive_bayes_scores(exec, *this, samples));
}

template <class T>
void NaiveBayes<T>::save(const Exec& exec, const std::string& path,
                         const Communicator& ranks) const {
  const auto write = [&](const io::Group& file) {
    write_parameter(exec, file, "log_priors", log_priors);
    if (likelihood == Likelihood::multinomial) {
      file.set("likelihood", "multinomial");
      write_parameter(exec, file, "log_probabilities", log_probabilities);
    } else {
      file.set("likelihood", "gaussian");
      write_parameter(exec, file, "means", means);
      write_parameter(exec, file, "variances", variances);
    }
  };
  save_model(path, kind(), info, write, ranks);
}

template <class T>
NaiveBayes<T> NaiveBayes<T>::load(const Exec& exec, const std::string& path) {
  const auto file = io::StoredFile::open(path, kind());
  NaiveBayes model{.info = read_model_info(file)};
  const Shape table{statistics::stored_classes(file, model.info), model.info.columns.count};
  model.log_priors = read_parameter<double, 1>(exec, file, "log_priors", {table[0]});
  const auto name = file.template get<std::string>("likelihood");
  if (name == "multinomial") {
    model.log_probabilities = read_parameter<double, 2>(exec, file, "log_probabilities", table);
    return model;
  }
  require(name == "gaussian", file.location(), ": the likelihood is '", name,
          "'; expected multinomial or gaussian");
  model.likelihood = Likelihood::gaussian;
  model.means = read_parameter<double, 2>(exec, file, "means", table);
  model.variances = read_parameter<double, 2>(exec, file, "variances", table);
  const double least = min(Matrix<double>(exec, model.variances));
  require(least >= statistics::smallest_variance, file.location(), ": 'variances' holds ", least,
          "; expected at least ", statistics::smallest_variance);
  return model;
}

template struct NaiveBayes<float>;
template struct NaiveBayes<double>;

}  // namespace plait::ml
