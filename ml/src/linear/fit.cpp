#include <plait/ml/linear.hpp>

#include <functional>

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
  std::vector<double> weights{};
  /// Each row's fold, if sigmoids are to be fitted.
  std::vector<int> folds{};
};

template <class T>
Problem<T> checked_problem(const Exec& exec, const Samples<T>& given, const LinearOptions& options,
                           const Communicator& ranks) {
  require_positive("C", options.c);
  require_positive("tolerance", options.tolerance);
  require_positive("max_iterations", static_cast<double>(options.max_iterations));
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
        design_(exec, problem.samples, ranks) {}

  LinearFit<T> run() {
    const Index features = problem_.samples.features;
    require_memory("a linear model's weights",
                   2.0 * sizeof(T) * static_cast<double>(problem_.outputs * features));
    const int groups = ceil_div(problem_.outputs, design_.outputs_together());
    for (int group = 0; group < groups; ++group)
      fit_outputs(share_of(problem_.outputs, group, groups));
    Linear<T>& model = fit_.model;
    model.loss = options_.loss;
    model.weights =
        upload(exec_, "plait::ml::linear_weights", weights_, problem_.outputs, features);
    model.intercepts = upload(exec_, "plait::ml::linear_intercepts", intercepts_);
    model.sigmoids =
        upload(exec_, "plait::ml::linear_sigmoids", sigmoids_, sigmoids_.size() / 2, 2);
    model.info.columns.count = features;
    model.info.settings = {{"C", options_.c},
                           {"tolerance", options_.tolerance},
                           {"max_iterations", options_.max_iterations}};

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
    for (Index i = 0; i < design_.rows(); ++i) {
      const bool held = held_out && problem_.folds[i] == *held_out;
      costs.push_back(held ? T{0} : static_cast<T>(options_.c * problem_.weights[i]));
    }
    return {exec_, design_, targets, static_cast<int>(outputs.size()), costs, options_, ranks_};
  }

  void fit_outputs(Interval outputs) {
    if (options_.probability && options_.loss != LinearLoss::logistic) calibrate(outputs);
    NewtonSolver<T> solver = solver_for(outputs);
    fit_.converged = solver.solve() && fit_.converged;
    fit_.iterations = std::max(fit_.iterations, solver.iterations());
    const std::vector<T> found = download(exec_, solver.weights());
    for (int c = 0; c < outputs.size(); ++c) {
      const auto intercept = found.begin() + (c + 1) * design_.width() - 1;
      weights_.insert(weights_.end(), found.begin() + c * design_.width(), intercept);
      intercepts_.push_back(*intercept);
      fit_.objective += solver.objective(c);
      if (options_.loss == LinearLoss::logistic) sigmoids_.insert(sigmoids_.end(), {1.0, 0.0});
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
      const Sigmoid sigmoid = fit_sigmoid(decisions[c], signs, ranks_);
      sigmoids_.insert(sigmoids_.end(), {sigmoid.slope, sigmoid.offset});
    }
  }

  Exec exec_;
  const Problem<T>& problem_;
  LinearOptions options_;
  Communicator ranks_;
  DesignMatrix<T> design_;
  std::vector<T> weights_, intercepts_;
  std::vector<double> sigmoids_;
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
    problem.weights = row_weights(exec, targets, samples.rows, ranks);
    const std::vector<int> labels = download(exec, targets.indices);
    const bool two = targets.class_count() == 2;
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
    linear::Problem<T> problem = linear::checked_problem(exec, samples, options, ranks);
    const std::vector<double> values = download(exec, responses.values);
    require_shape("the labels", {std::ssize(values)}, {samples.rows});
    for (Index i = 0; i < samples.rows; ++i) {
      require(std::isfinite(values[i]), "the label of row ", problem.split.first + i + 1, " is ",
              values[i], "; expected a finite number");
    }
    problem.weights = row_weights(exec, responses.weights, samples.rows, ranks);
    problem.target = [&](int /*output*/, Index row) { return values[row]; };
    LinearOptions squared = options;
    squared.loss = LinearLoss::squared;
    return linear::Fitter<T>(exec, problem, squared, ranks).run();
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_INSTANTIATE(T)                                                                 \
  template LinearFit<T> Linear<T>::fit(const Exec&, const Samples<T>&, const Targets&,       \
                                       const LinearOptions&, const Communicator&);           \
  template LinearFit<T> Linear<T>::regress(const Exec&, const Samples<T>&, const Responses&, \
                                           const LinearOptions&, const Communicator&);
// NOLINTEND(bugprone-macro-parentheses)
PLAIT_INSTANTIATE(float)
PLAIT_INSTANTIATE(double)
#undef PLAIT_INSTANTIATE

}  // namespace plait::ml
