#include <plait/ml/linear.hpp>

#include <plait/core/memory.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/ml/sum.hpp>

#include "statistics/scores.hpp"

namespace plait::ml {
namespace linear {
namespace {

/// Decision values, or with sigmoids the logarithms of probabilities, as [rows, classes].
struct ClassScore {
  const double* decisions;
  Index outputs;
  const double* sigmoids;

  KOKKOS_FUNCTION double operator()(Index row, Index c) const {
    const Index output = outputs == 1 ? 0 : c;
    const double sign = outputs == 1 && c == 0 ? -1 : 1;
    const double decision = decisions[row * outputs + output];
    if (sigmoids == nullptr) return sign * decision;
    return -simd::softplus(-sign * (sigmoids[2 * output] * decision + sigmoids[2 * output + 1]));
  }
};

template <class T>
class Predictor {
 public:
  Predictor(const Exec& exec, const Linear<T>& model, const Samples<T>& given)
      : classes_(model.info.classes.size()),
        samples_(statistics::scorable(exec, given, model.info, extent(model.weights, 1))),
        weights_(cast<double>(Matrix<T>(exec, model.weights))),
        origin_(exec, weights_.columns()),
        intercepts_(exec, model.intercepts) {
    const Index outputs = classes_ > 2 ? classes_ : 1;
    require_shape("the linear model's weights", shape_of(model.weights),
                  {outputs, samples_.features});
    require_shape("the linear model's intercepts", shape_of(model.intercepts), {outputs});
    if (model.sigmoids.size() > 0)
      require_shape("the linear model's sigmoids", shape_of(model.sigmoids), {outputs, 2});
  }

  const Samples<T>& samples() const { return samples_; }

  Matrix<double> decide(const Samples<T>& rows) const {
    return statistics::linear_scores(rows, weights_, origin_, intercepts_);
  }

  statistics::Scorer<T> class_scores(const double* sigmoids) const {
    require(classes_ > 0, "the linear model is a regression, and has no classes");
    return [this, sigmoids](const Samples<T>& rows) {
      const Matrix<double> decisions = decide(rows);
      Matrix<double> scores = make_matrix(weights_.exec(), rows.rows, classes_,
                                          ClassScore{decisions.data(), weights_.rows(), sigmoids});
      weights_.exec().fence();
      return scores;
    };
  }

 private:
  Index classes_;
  Samples<T> samples_;
  Matrix<double> weights_;
  Vector<double> origin_;
  Vector<double> intercepts_;
};

template <class T>
Array<T, 2> posteriors(const Exec& exec, const Linear<T>& model, const Samples<T>& samples,
                       bool logarithms) {
  const Predictor<T> predictor(exec, model, samples);
  const auto scores = predictor.class_scores(model.multinomial ? nullptr : model.sigmoids.data());
  require(model.multinomial || model.sigmoids.size() > 0,
          "the linear model has no probabilities; fit it with ", spelled("probability"),
          " or the logistic loss");
  return statistics::class_probabilities(exec, predictor.samples(), model.info.classes.size(),
                                         scores, logarithms);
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
Array<double, 2> Linear<T>::decision_values(const Exec& exec, const Samples<T>& samples) const {
  require_memory("the decision values",
                 8.0 * static_cast<double>(samples.rows * size_of(intercepts)));
  const linear::Predictor<T> predictor(exec, *this, samples);
  return predictor.decide(predictor.samples()).view();
}

template <class T>
double Linear<T>::mean_squared_error(const Exec& exec, const Samples<T>& samples,
                                     const Responses& truth, const Communicator& ranks) const {
  return ranks.fail_together([&] {
    require(is_regression(), "the linear model is a classifier; expected a regression");
    require_shape("the labels", shape_of(truth.values), {samples.rows});
    const std::vector<double> predicted = download(exec, decision_values(exec, samples));
    const std::vector<double> values = download(exec, truth.values);
    double sum = 0;
    for (Index i = 0; i < samples.rows; ++i)
      sum += (predicted[i] - values[i]) * (predicted[i] - values[i]);
    return ranks.reduced(sum) / static_cast<double>(ranks.reduced(samples.rows));
  });
}

template <class T>
Array<int, 1> Linear<T>::predict(const Exec& exec, const Samples<T>& samples) const {
  const linear::Predictor<T> predictor(exec, *this, samples);
  return statistics::best_classes(exec, predictor.samples(), info.classes.size(),
                                  predictor.class_scores(nullptr));
}

template <class T>
Array<T, 2> Linear<T>::probabilities(const Exec& exec, const Samples<T>& samples) const {
  return linear::posteriors(exec, *this, samples, false);
}

template <class T>
Array<T, 2> Linear<T>::log_posteriors(const Exec& exec, const Samples<T>& samples) const {
  return linear::posteriors(exec, *this, samples, true);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_SIGNATURES(T)                                                                       \
  template Array<double, 2> Linear<T>::decision_values(const Exec&, const Samples<T>&) const;     \
  template double Linear<T>::mean_squared_error(const Exec&, const Samples<T>&, const Responses&, \
                                                const Communicator&) const;                       \
  template Array<int, 1> Linear<T>::predict(const Exec&, const Samples<T>&) const;                \
  template Array<T, 2> Linear<T>::log_posteriors(const Exec&, const Samples<T>&) const;           \
  template Array<T, 2> Linear<T>::probabilities(const Exec&, const Samples<T>&) const;
// NOLINTEND(bugprone-macro-parentheses)
PLAIT_SIGNATURES(float)
PLAIT_SIGNATURES(double)
#undef PLAIT_SIGNATURES

}  // namespace plait::ml
