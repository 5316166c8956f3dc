#include <plait/ml/linear.hpp>

#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>

#include <numeric>

#include "calibration.hpp"
#include "linear/dual_descent.hpp"
#include "linear/newton.hpp"
#include "linear/ridge.hpp"
#include "row_sets.hpp"
#include "weights.hpp"

namespace plait::ml {
namespace linear {
namespace {

/// One rank's labels.
struct Problem {
  int outputs = 1;
  /// A classifier's, of which the second is the target 1 of a single output.
  std::vector<int> labels{};
  /// A regression's, less the offset.
  std::vector<double> responses{};
  double offset = 0;
  std::vector<double> weights{};
  /// Empty, or for each output a further weight of the rows whose target is 1.
  std::vector<double> output_weights{};
  /// Each row's fold, if sigmoids are to be fitted.
  std::vector<int> folds{};

  double target(int output, Index row) const {
    if (labels.empty()) return responses[row];
    return labels[row] == (outputs == 1 ? 1 : output) ? 1 : -1;
  }
};

Problem problem_of(const Exec& exec, const Targets& targets, Index rows, RowSplit /*split*/,
                   const LinearOptions& options, const Communicator& ranks) {
  const bool two = targets.class_count() == 2;
  Problem problem{.outputs = two ? 1 : targets.class_count()};
  if (options.liblinear && !two) {
    problem.weights = row_weights(exec, targets.weights, rows, ranks);
    problem.output_weights = class_factors(exec, targets, problem.weights, ranks);
  } else {
    problem.weights = row_weights(exec, targets, rows, ranks);
  }
  problem.labels = download(exec, targets.indices);
  if (options.probability) {
    problem.folds = own_stratified_folds(problem.labels, targets.class_count(), calibration_folds,
                                         {options.seed}, ranks);
  }
  return problem;
}

Problem problem_of(const Exec& exec, const Responses& responses, Index rows, RowSplit split,
                   const LinearOptions& options, const Communicator& ranks) {
  require(!options.probability, "a regression has no classes, and so no probabilities");
  Problem problem{.responses = download(exec, responses.values)};
  std::vector<double>& values = problem.responses;
  require_shape("the labels", {std::ssize(values)}, {rows});
  for (Index i = 0; i < rows; ++i) {
    require(std::isfinite(values[i]), "the label of row ", split.first + i + 1, " is ", values[i],
            "; expected a finite number");
  }
  problem.weights = row_weights(exec, responses.weights, rows, ranks);
  if (options.liblinear || !options.fit_intercept) return problem;
  problem.offset = ranks.reduced(std::accumulate(values.begin(), values.end(), 0.0)) /
                   static_cast<double>(split.total);
  for (double& value : values) value -= problem.offset;
  return problem;
}

void check_combination(const LinearOptions& options) {
  require(options.epsilon == 0 || is_regression(options.loss), spelled("epsilon"), " is ",
          options.epsilon, ", and the loss ", name_of(options.loss),
          "; expected squared or absolute");
  require(options.l1_ratio == 0 || !has_corners(options.loss), spelled("l1_ratio"), " is ",
          options.l1_ratio, ", and the loss ", name_of(options.loss),
          "; expected logistic, squared-hinge or squared");
}

/// The settings that a `Fitter` is made for.
io::Settings lasting_settings(LinearOptions options) {
  options.c = 1;
  options.epsilon = 0;
  return settings_of(options);
}

template <class T>
class Fitter {
 public:
  Fitter(const Exec& exec, const Samples<T>& samples, Problem problem, const LinearOptions& options,
         const Communicator& ranks)
      : problem_(std::move(problem)),
        features_(samples.features),
        multinomial_(options.loss == LinearLoss::logistic && problem_.outputs > 1 &&
                     !options.liblinear),
        design_(exec, samples, options, ranks),
        last_(problem_.outputs) {
    require_memory("a linear model's weights",
                   3.0 * sizeof(T) * static_cast<double>(problem_.outputs * samples.features));
  }

  LinearFit<T> run(const LinearOptions& options) {
    options_ = options;
    if (!options.penalty) {
      options_.c = c_without_penalty();
      options_.l1_ratio = 0;
    }
    if (!options.start.empty()) start_from(options.start);
    last_ = solve();
    LinearFit<T> fit;
    for (const Solution<T>& output : last_) {
      fit.objective += output.objective / (options.penalty ? 1 : options_.c);
      fit.iterations = std::max(fit.iterations, output.iterations);
      fit.converged = fit.converged && output.converged;
    }
    Linear<T>& model = fit.model;
    model.loss = options.loss;
    model.multinomial = multinomial_;
    design_.to_model(weights_of(last_), model);
    const Vector<double> intercepts(design_.exec(), model.intercepts);
    // The softmax leaves a common shift open.
    intercepts += multinomial_ ? -mean(intercepts) : problem_.offset;
    const std::vector<double> sigmoids = find_sigmoids();
    model.sigmoids =
        upload(design_.exec(), "plait::ml::linear_sigmoids", sigmoids, sigmoids.size() / 2, 2);
    return fit;
  }

 private:
  using Solutions = std::vector<Solution<T>>;

  /// So large that the penalty is lost in the rounding of even the narrowest feature's curvature.
  double c_without_penalty() const {
    const Vector<T> squares(design_.exec(), design_.squares());
    const double least = min(where(squares > simd::epsilon<T> * simd::epsilon<T> * max(squares),
                                   squares, simd::largest<T>));
    const double mass = design_.ranks().reduced(
        std::accumulate(problem_.weights.begin(), problem_.weights.end(), 0.0));
    return (sizeof(T) == 4 ? 1e7 : 1e12) / std::min(least, design_.total_rows()) *
           design_.total_rows() / mass;
  }

  void start_from(std::span<const double> start) {
    require_shape("the weights to start from", {std::ssize(start)},
                  {problem_.outputs * (features_ + 1)});
    for (int c = 0; c < problem_.outputs; ++c) {
      const auto own = start.subspan(c * (features_ + 1), features_ + 1);
      last_[c].weights = design_.from_model(own.first(features_), own.back() - problem_.offset);
    }
  }

  Task<T> task_of(std::span<const int> outputs, std::optional<int> held_out) const {
    const Index rows = design_.rows();
    const bool by_output = !problem_.output_weights.empty();
    Task<T> task{static_cast<int>(outputs.size()), multinomial_};
    task.targets.reserve(outputs.size() * rows);
    for (const int c : outputs) {
      for (Index i = 0; i < rows; ++i)
        task.targets.push_back(static_cast<T>(problem_.target(c, i)));
      for (Index i = 0; i < rows && (by_output || c == outputs.front()); ++i) {
        double cost =
            held_out && problem_.folds[i] == *held_out ? 0 : options_.c * problem_.weights[i];
        if (by_output && problem_.labels[i] == c) cost *= problem_.output_weights[c];
        task.costs.push_back(static_cast<T>(cost));
      }
    }
    return task;
  }

  bool is_ridge() const { return options_.loss == LinearLoss::squared && options_.epsilon == 0; }

  /// From the last solution, if an earlier fit has left its Hessian.
  std::optional<Solution<T>> solve_ridge_again() {
    if (!is_ridge() || options_.l1_ratio > 0 || ridge_hessian_.size() == 0 ||
        last_[0].weights.empty() || options_.max_iterations == 0)
      return {};
    if (!ridge_loss_) {
      Task<T> task = task_of(std::array{0}, {});
      task.costs.assign(problem_.weights.begin(), problem_.weights.end());
      ridge_loss_.emplace(design_, task, ridge_hessian_, last_[0].weights);
    }
    std::optional<Solution<T>> found = ridge_loss_->solve(options_);
    if (!found) ridge_loss_.reset();
    return found;
  }

  /// Conjugate gradients run on wide rows until they have cost as much as the row space would.
  double row_space_budget() const {
    return design_.row_space_price(std::min(problem_.outputs, most_outputs)) - spent_;
  }

  /// What they take at least. The hinges, and the folds of calibration, take far more.
  double least_steps() const {
    if (options_.loss == LinearLoss::logistic) return 8;
    return is_ridge() && !options_.probability ? 20 : simd::largest<double>;
  }

  void enter_row_space(Solutions& present) {
    design_.enter_row_space();
    for (Solutions* solutions : {&present, &last_}) {
      for (Solution<T>& own : *solutions) own.weights = design_.in_row_space(own.weights);
    }
    ridge_hessian_ = {};
    ridge_loss_.reset();
  }

  Solutions solve(std::optional<int> held_out = {}) {
    if (const auto found = held_out ? std::nullopt : solve_ridge_again()) return {*found};
    Solutions solutions(problem_.outputs);
    if (row_space_budget() < least_steps()) enter_row_space(solutions);
    if (suits_dual_descent(design_, options_, problem_.outputs)) {
      solutions = descend_in_dual<T>(design_, options_, problem_.outputs,
                                     [&](int c) { return task_of(std::span(&c, 1), held_out); });
    } else if (!has_corners(options_.loss)) {
      for (int c = 0; c < problem_.outputs; ++c) solutions[c].weights = last_[c].weights;
    }
    std::vector<int> open;
    for (int c = 0; c < problem_.outputs; ++c) {
      if (!solutions[c].converged) open.push_back(c);
    }
    // Dense rows are read once for many outputs. Beside sparse ones, one output's vectors stay in
    // cache.
    const Index groups =
        multinomial_ ? 1
                     : ceil_div(std::ssize(open), design_.is_sparse_anywhere() ? 1 : most_outputs);
    for (Index group = 0; group < groups; ++group) {
      const Interval share = share_of(std::ssize(open), group, groups);
      const auto outputs = std::span(open).subspan(share.begin, share.size());
      std::vector<Solution<T>*> own;
      for (const int c : outputs) own.push_back(&solutions[c]);
      const bool keeps = is_ridge() && !held_out && problem_.outputs == 1;
      const auto go_on = [&] {
        spent_ += NewtonSolver<T>(design_, task_of(outputs, held_out), options_,
                                  keeps ? &ridge_hessian_ : nullptr)
                      .solve(own, row_space_budget());
      };
      go_on();
      if (row_space_budget() > 0 || std::ranges::all_of(own, &Solution<T>::converged)) continue;
      enter_row_space(solutions);
      go_on();
    }
    return solutions;
  }

  Matrix<T> weights_of(std::span<const Solution<T>> solutions) const {
    std::vector<T> all;
    for (const Solution<T>& own : solutions)
      all.insert(all.end(), own.weights.begin(), own.weights.end());
    return {design_.exec(), upload(design_.exec(), "plait::ml::linear_weights", all,
                                   solutions.size(), design_.width())};
  }

  /// Platt's come from the decision values that each row gets while its fold is held out.
  std::vector<double> find_sigmoids() {
    const Exec& exec = design_.exec();
    std::vector<double> sigmoids;
    if (options_.loss == LinearLoss::logistic || !options_.probability) {
      const bool is_given = options_.loss == LinearLoss::logistic && !multinomial_;
      for (int c = 0; is_given && c < problem_.outputs; ++c)
        sigmoids.insert(sigmoids.end(), {1.0, 0.0});
      return sigmoids;
    }
    const Index rows = design_.rows();
    std::vector<Solutions> of_folds(calibration_folds);
    for (int fold = 0; fold < calibration_folds; ++fold) of_folds[fold] = solve(fold);
    const auto scores = Matrix<T>::uninitialized(exec, 1, rows);
    std::vector<double> decisions(rows);
    std::vector<double> signs(rows);
    for (int c = 0; c < problem_.outputs; ++c) {
      for (int fold = 0; fold < calibration_folds; ++fold) {
        design_.times(weights_of(std::span(&of_folds[fold][c], 1)).view(), scores.view());
        const std::vector<T> found = scores.to_vector();
        for (Index i = 0; i < rows; ++i)
          decisions[i] = problem_.folds[i] == fold ? found[i] : decisions[i];
      }
      for (Index i = 0; i < rows; ++i)
        signs[i] = problem_.weights[i] > 0 ? problem_.target(c, i) : 0;
      const Sigmoid sigmoid = fit_sigmoid(exec, decisions, signs, design_.ranks());
      sigmoids.insert(sigmoids.end(), {sigmoid.slope, sigmoid.offset});
    }
    return sigmoids;
  }

  Problem problem_;
  Index features_;
  bool multinomial_;
  DesignMatrix<T> design_;
  LinearOptions options_;
  /// What the next fit starts from.
  Solutions last_;
  /// Steps of conjugate gradients, in all fits.
  double spent_ = 0;
  Matrix<double> ridge_hessian_;
  std::optional<RidgeLoss<T>> ridge_loss_;
};

}  // namespace
}  // namespace linear

template <class T>
struct LinearPath<T>::State {
  Exec exec;
  Samples<T> samples;
  std::variant<Targets, Responses> labels;
  Communicator ranks;
  std::optional<linear::Fitter<T>> fitter{};
  io::Settings settings{};

  void prepare_for(const LinearOptions& options) {
    if (fitter && settings == linear::lasting_settings(options)) return;
    fitter.reset();
    samples = prepare(exec, samples);
    const RowSplit split =
        check_training_samples(exec, samples, ranks, largest_coordinate<T>(samples.features));
    const auto read = [&](const auto& given) {
      return linear::problem_of(exec, given, samples.rows, split, options, ranks);
    };
    fitter.emplace(exec, samples, std::visit(read, labels), options, ranks);
    settings = linear::lasting_settings(options);
  }

  LinearFit<T> fit(LinearOptions options) {
    const Targets* const targets = std::get_if<Targets>(&labels);
    if (targets == nullptr && !is_regression(options.loss)) options.loss = LinearLoss::squared;
    const io::Settings all = agreed_settings(ranks, options);
    linear::check_combination(options);
    prepare_for(options);
    LinearFit<T> result = fitter->run(options);
    ModelInfo& info = result.model.info;
    info = ModelInfo();
    info.columns.count = samples.features;
    info.settings = all;
    info.set_preparation(samples.preparation);
    if (targets == nullptr) return result;
    info.classes = targets->classes;
    note_class_weights(targets->class_weights, info.settings);
    return result;
  }
};

template <class T>
LinearPath<T>::LinearPath(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                          const Communicator& ranks)
    : state_(new State{exec, samples, targets, ranks}) {}

template <class T>
LinearPath<T>::LinearPath(const Exec& exec, const Samples<T>& samples, const Responses& responses,
                          const Communicator& ranks)
    : state_(new State{exec, samples, responses, ranks}) {}

template <class T>
LinearFit<T> LinearPath<T>::fit(const LinearOptions& options) {
  const ProfileRegion region("plait::ml::linear_fit");
  return state_->ranks.fail_together([&] { return state_->fit(options); });
}

PLAIT_INSTANTIATE_CLASS(LinearPath);

}  // namespace plait::ml
