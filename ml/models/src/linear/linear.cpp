#include <plait/ml/linear.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/ml/building.hpp>

#include "statistics/scores.hpp"

namespace plait::ml {
namespace linear {
namespace {

template <class T>
statistics::Scoring<T> decisions_of(const Exec& exec, const Linear<T>& model,
                                    const Samples<T>& given) {
  const Samples<T> samples =
      statistics::scorable(exec, given, model.info, extent(model.weights, 1));
  const Index outputs = model.info.classes.size() > 2 ? model.info.classes.size() : 1;
  require_shape("the linear model's weights", shape_of(model.weights), {outputs, samples.features});
  require_shape("the linear model's intercepts", shape_of(model.intercepts), {outputs});
  return statistics::linear_scoring<T, T>(samples, {exec, model.weights}, {},
                                          {exec, model.intercepts});
}

/// Decision values, or with `sigmoids` the logarithms of probabilities, for each class.
template <class T>
statistics::Scoring<T> class_scores(const Exec& exec, const Linear<T>& model,
                                    const Samples<T>& samples,
                                    const Matrix<double>& sigmoids = {}) {
  statistics::Scoring<T> scoring = decisions_of(exec, model, samples);
  require(!model.is_regression(), "the linear model is a regression, and has no classes");
  if (sigmoids.size() > 0)
    require_shape("the linear model's sigmoids", shape_of(model.sigmoids), {scoring.classes, 2});
  scoring.classes = model.info.classes.size();
  scoring.of = [decide = std::move(scoring.of), sigmoids](const Samples<T>& rows) {
    Matrix<double> scores = decide(rows);
    if (sigmoids.size() > 0)
      scores.assign(times(scores, transpose(sigmoids.column(0))) + transpose(sigmoids.column(1)));
    if (scores.columns() == 1)
      return side_by_side(Vector<double>(scores.exec(), rows.rows), scores);
    if (sigmoids.size() > 0) scores.assign(-softplus(-scores));
    return scores;
  };
  return scoring;
}

template <class T>
Array<T, 2> posteriors(const Exec& exec, const Linear<T>& model, const Samples<T>& samples,
                       bool logarithms) {
  const auto scoring =
      class_scores(exec, model, samples,
                   model.multinomial ? Matrix<double>() : Matrix<double>(exec, model.sigmoids));
  require(model.multinomial || model.sigmoids.size() > 0,
          "the linear model has no probabilities; fit it with ", spelled("probability"),
          " or the logistic loss");
  return scoring.probabilities(logarithms);
}

}  // namespace
}  // namespace linear

Names names_of(LinearLoss /*any*/) {
  return {"logistic", "squared-hinge", "hinge", "squared", "absolute"};
}

Responses to_responses(const Exec& exec, const io::Labels& labels) {
  require(!labels.is_text(), "the labels are text, such as '",
          labels.is_text() ? labels.names[0] : "", "'; a regression needs numbers");
  return {upload(exec, "plait::ml::responses", labels.values)};
}

template <class T>
LinearFit<T> Linear<T>::fit(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                            const LinearOptions& options, const Communicator& ranks) {
  return Path(exec, samples, targets, ranks).fit(options);
}

template <class T>
LinearFit<T> Linear<T>::regress(const Exec& exec, const Samples<T>& samples,
                                const Responses& responses, const LinearOptions& options,
                                const Communicator& ranks) {
  return Path(exec, samples, responses, ranks).fit(options);
}

template <class T>
Array<double, 2> Linear<T>::decision_values(const Exec& exec, const Samples<T>& samples) const {
  return linear::decisions_of(exec, *this, samples).scores();
}

template <class T>
double Linear<T>::mean_squared_error(const Exec& exec, const Samples<T>& samples,
                                     const Responses& truth, const Communicator& ranks) const {
  return ranks.fail_together([&] {
    require(is_regression(), "the linear model is a classifier; expected a regression");
    require_shape("the labels", shape_of(truth.values), {samples.rows});
    const Matrix<double> predicted(exec, decision_values(exec, samples));
    const double squares =
        sum(square(predicted.flattened() - Vector<const double>(exec, truth.values)));
    return ranks.reduced(squares) / static_cast<double>(ranks.reduced(samples.rows));
  });
}

template <class T>
Array<int, 1> Linear<T>::predict(const Exec& exec, const Samples<T>& samples) const {
  return linear::class_scores(exec, *this, samples).best_classes();
}

template <class T>
Array<T, 2> Linear<T>::probabilities(const Exec& exec, const Samples<T>& samples) const {
  return linear::posteriors(exec, *this, samples, false);
}

template <class T>
Array<T, 2> Linear<T>::log_posteriors(const Exec& exec, const Samples<T>& samples) const {
  return linear::posteriors(exec, *this, samples, true);
}

PLAIT_INSTANTIATE_STRUCT(Linear);

}  // namespace plait::ml
