#include <plait/ml/linear.hpp>

#include <plait/core/agreement.hpp>

#include <functional>
#include <numeric>

#include "calibration.hpp"
#include "linear/newton.hpp"
#include "row_sets.hpp"
#include "weights.hpp"

namespace plait::ml {
namespace linear {
namespace {

/// One rank's part of a fit.
template <class T>
struct Problem {
  Samples<T> samples;
  RowSplit split;
  int outputs = 1;
  /// The target of a row for an output.
  std::function<double(int, Index)> target{};
  /// What was taken off the targets of a regression.
  double offset = 0;
  std::vector<double> weights{};
  /// Empty, or for each output a further weight of the rows whose target is 1.
  std::vector<double> output_weights{};
  /// Each row's fold, if sigmoids are to be fitted.
  std::vector<int> folds{};
};

template <class T>
Problem<T> checked_problem(const Exec& exec, const Samples<T>& given, const LinearOptions& options,
                           const Communicator& ranks) {
  agreed_settings(ranks, options);
  require(options.epsilon == 0 || is_regression(options.loss), spelled("epsilon"), " is ",
          options.epsilon, ", and the loss ", name_of(options.loss),
          "; expected squared or absolute");
  const Samples<T> samples = prepare(exec, given);
  return {samples,
          check_training_samples(exec, samples, ranks, largest_coordinate<T>(samples.features))};
}

template <class T>
class Fitter {
 public:
  Fitter(const Exec& exec, const Problem<T>& problem, const LinearOptions& options,
         const Communicator& ranks)
      : exec_(exec),
        problem_(problem),
        options_(options),
        ranks_(ranks),
        multinomial_(options.loss == LinearLoss::logistic && problem.outputs > 1 &&
                     !options.liblinear),
        design_(exec, problem.samples, multinomial_ ? problem.outputs : most_outputs,
                !options.liblinear, ranks) {}

  LinearFit<T> run() {
    const Index features = problem_.samples.features;
    require_memory("a linear model's weights",
                   2.0 * sizeof(T) * static_cast<double>(problem_.outputs * features));
    const int groups = multinomial_ ? 1 : ceil_div(problem_.outputs, design_.outputs_together());
    for (int group = 0; group < groups; ++group)
      fit_outputs(share_of(problem_.outputs, group, groups));
    Linear<T>& model = fit_.model;
    model.loss = options_.loss;
    model.multinomial = multinomial_;
    if (multinomial_) {
      // The softmax leaves a common shift open.
      const double mean =
          std::accumulate(intercepts_.begin(), intercepts_.end(), 0.0) / problem_.outputs;
      for (double& intercept : intercepts_) intercept -= mean;
    }
    model.weights =
        upload(exec_, "plait::ml::linear_weights", weights_, problem_.outputs, features);
    model.intercepts = upload(exec_, "plait::ml::linear_intercepts", intercepts_);
    model.sigmoids =
        upload(exec_, "plait::ml::linear_sigmoids", sigmoids_, sigmoids_.size() / 2, 2);
    model.info.columns.count = features;
    model.info.settings = settings_of(options_);
    model.info.set_preparation(problem_.samples.preparation);
    return fit_;
  }

 private:
  NewtonSolver<T> solver_for(Interval outputs, std::optional<int> held_out = {}) const {
    std::vector<T> targets;
    std::vector<T> costs;
    for (Index c = outputs.begin; c < outputs.end; ++c) {
      for (Index i = 0; i < design_.rows(); ++i)
        targets.push_back(static_cast<T>(problem_.target(static_cast<int>(c), i)));
    }
    const bool by_output = !problem_.output_weights.empty();
    for (Index c = 0; c < (by_output ? outputs.size() : 1); ++c) {
      for (Index i = 0; i < design_.rows(); ++i) {
        double cost =
            held_out && problem_.folds[i] == *held_out ? 0 : options_.c * problem_.weights[i];
        if (by_output && targets[c * design_.rows() + i] > 0)
          cost *= problem_.output_weights[outputs.begin + c];
        costs.push_back(static_cast<T>(cost));
      }
    }
    return {exec_,        design_, targets,  static_cast<int>(outputs.size()),
            multinomial_, costs,   options_, ranks_};
  }

  void fit_outputs(Interval outputs) {
    if (options_.probability && options_.loss != LinearLoss::logistic) calibrate(outputs);
    NewtonSolver<T> solver = solver_for(outputs);
    fit_.converged = solver.solve() && fit_.converged;
    fit_.iterations = std::max(fit_.iterations, solver.iterations());
    fit_.objective += solver.objective();
    const std::vector<T> found = download(exec_, solver.weights());
    for (int c = 0; c < outputs.size(); ++c) {
      const auto own = found.begin() + c * design_.width();
      const auto intercept = own + design_.width() - 1;
      const std::vector<double>& origin = design_.origin();
      weights_.insert(weights_.end(), own, intercept);
      intercepts_.push_back(problem_.offset + *intercept -
                            std::inner_product(origin.begin(), origin.end(), own, 0.0));
      if (options_.loss == LinearLoss::logistic && !multinomial_)
        sigmoids_.insert(sigmoids_.end(), {1.0, 0.0});
    }
  }

  /// From the decision values that each row gets while its fold is held out.
  void calibrate(Interval outputs) {
    const Index rows = design_.rows();
    std::vector<std::vector<double>> decisions(outputs.size(), std::vector<double>(rows));
    for (int fold = 0; fold < calibration_folds; ++fold) {
      NewtonSolver<T> solver = solver_for(outputs, fold);
      solver.solve();
      const std::vector<T> scores = download(exec_, solver.scores());
      for (Index e = 0; e < std::ssize(scores); ++e) {
        if (problem_.folds[e % rows] == fold) decisions[e / rows][e % rows] = scores[e];
      }
    }
    std::vector<double> signs(rows);
    for (int c = 0; c < outputs.size(); ++c) {
      for (Index i = 0; i < rows; ++i)
        signs[i] =
            problem_.weights[i] > 0 ? problem_.target(static_cast<int>(outputs.begin) + c, i) : 0;
      const Sigmoid sigmoid = fit_sigmoid(exec_, decisions[c], signs, ranks_);
      sigmoids_.insert(sigmoids_.end(), {sigmoid.slope, sigmoid.offset});
    }
  }

  Exec exec_;
  const Problem<T>& problem_;
  LinearOptions options_;
  Communicator ranks_;
  bool multinomial_;
  DesignMatrix<T> design_;
  std::vector<T> weights_;
  std::vector<double> intercepts_, sigmoids_;
  LinearFit<T> fit_;
};

}  // namespace
}  // namespace linear

template <class T>
LinearFit<T> Linear<T>::fit(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                            const LinearOptions& options, const Communicator& ranks) {
  return ranks.fail_together([&] {
    const ProfileRegion region("plait::ml::linear_fit");
    linear::Problem<T> problem = linear::checked_problem(exec, samples, options, ranks);
    const bool two = targets.class_count() == 2;
    if (options.liblinear && !two) {
      problem.weights = row_weights(exec, targets.weights, samples.rows, ranks);
      problem.output_weights = class_factors(exec, targets, problem.weights, ranks);
    } else {
      problem.weights = row_weights(exec, targets, samples.rows, ranks);
    }
    const std::vector<int> labels = download(exec, targets.indices);
    problem.outputs = two ? 1 : targets.class_count();
    problem.target = [&](int output, Index row) {
      return labels[row] == (two ? 1 : output) ? 1 : -1;
    };
    if (options.probability) {
      const auto all =
          stratified_folds(ranks.all_gather<int>(labels), calibration_folds, {options.seed});
      problem.folds.assign(all.begin() + problem.split.first,
                           all.begin() + problem.split.first + samples.rows);
    }
    LinearFit<T> fit = linear::Fitter<T>(exec, problem, options, ranks).run();
    fit.model.info.classes = targets.classes;
    note_class_weights(targets.class_weights, fit.model.info.settings);
    return fit;
  });
}

template <class T>
LinearFit<T> Linear<T>::regress(const Exec& exec, const Samples<T>& samples,
                                const Responses& responses, const LinearOptions& options,
                                const Communicator& ranks) {
  return ranks.fail_together([&] {
    const ProfileRegion region("plait::ml::linear_fit");
    require(!options.probability, "a regression has no classes, and so no probabilities");
    LinearOptions chosen = options;
    if (!ml::is_regression(options.loss)) chosen.loss = LinearLoss::squared;
    linear::Problem<T> problem = linear::checked_problem(exec, samples, chosen, ranks);
    const std::vector<double> values = download(exec, responses.values);
    require_shape("the labels", {std::ssize(values)}, {samples.rows});
    for (Index i = 0; i < samples.rows; ++i) {
      require(std::isfinite(values[i]), "the label of row ", problem.split.first + i + 1, " is ",
              values[i], "; expected a finite number");
    }
    problem.weights = row_weights(exec, responses.weights, samples.rows, ranks);
    if (!options.liblinear) {
      problem.offset = ranks.reduced(std::accumulate(values.begin(), values.end(), 0.0)) /
                       static_cast<double>(problem.split.total);
    }
    problem.target = [&](int /*output*/, Index row) { return values[row] - problem.offset; };
    return linear::Fitter<T>(exec, problem, chosen, ranks).run();
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_SIGNATURES(T)                                                                  \
  template LinearFit<T> Linear<T>::fit(const Exec&, const Samples<T>&, const Targets&,       \
                                       const LinearOptions&, const Communicator&);           \
  template LinearFit<T> Linear<T>::regress(const Exec&, const Samples<T>&, const Responses&, \
                                           const LinearOptions&, const Communicator&);
// NOLINTEND(bugprone-macro-parentheses)
PLAIT_SIGNATURES(float)
PLAIT_SIGNATURES(double)
#undef PLAIT_SIGNATURES

}  // namespace plait::ml
