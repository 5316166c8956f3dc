#pragma once

#include <plait/core/memory.hpp>
#include <plait/core/progress.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "linear/l1_step.hpp"
#include "linear/losses.hpp"
#include "linear/solution.hpp"

namespace plait::ml::linear {

/// Truncated Newton steps for a few outputs side by side: preconditioned conjugate gradients give
/// a direction, or under an L1 penalty `find_l1_step`, and a search along it the length. Every call
/// is collective.
template <class T>
class NewtonSolver {
 public:
  /// `of_ridge` is that of `InverseHessians`.
  NewtonSolver(const DesignMatrix<T>& design, const Task<T>& task, const LinearOptions& options,
               Matrix<double>* of_ridge)
      : exec_(design.exec()),
        design_(design),
        options_(options),
        ranks_(design.ranks()),
        vectors_(task.outputs),
        outputs_(task.coupled ? 1 : task.outputs),
        total_rows_(design.total_rows()),
        total_cost_(ranks_.reduced(
            std::accumulate(task.costs.begin(), task.costs.begin() + design.rows(), 0.0))),
        l2_(1 - options.l1_ratio),
        intercept_penalty_(design.has_free_intercept() ? 0 : 1),
        targets_(upload(exec_, label, task.targets)),
        costs_(upload(exec_, label, task.costs)) {
    const Exec& exec = exec_;
    const int outputs = vectors_;
    require_memory("a linear model",
                   6.0 * sizeof(T) * outputs * static_cast<double>(design.rows() + design.width()));
    for (Array<T, 2>* array : {&weights_, &residual_, &step_, &direction_, &product_, &scaled_})
      *array = zeros<T>(exec, label, outputs, design.width());
    for (Array<T, 2>* array : {&scores_, &along_, &slopes_, &curvatures_})
      *array = zeros<T>(exec, label, outputs, design.rows());
    if (has_corners(options.loss)) multipliers_ = zeros<T>(exec, label, outputs, design.rows());
    const Index chunks = ceil_div(std::max(design.rows(), design.width()), Chunk::most);
    partial_sums_ = allocate<double>(exec, label, outputs * chunks * loss_sums);
    sums_ = allocate<double>(exec, label, outputs_ * loss_sums);
    penalties_ = all(1);
    inverses_.emplace(hessian(), options, of_ridge);
  }

  /// Goes on from these, one for each output. It gives up after `budget` steps of conjugate
  /// gradients, and returns how many it took.
  double solve(std::span<Solution<T>* const> solutions, double budget) {
    budget_ = budget;
    Index taken = 0;
    bool is_warm = false;
    for (int c = 0; c < vectors_; ++c) {
      const Solution<T>& start = *solutions[c];
      taken = std::max(taken, start.iterations);
      is_warm = is_warm || !start.weights.empty();
      plait::copy(exec_, std::span(weights_.data() + c * design_.width(), start.weights.size()),
                  start.weights);
      if (!start.multipliers.empty())
        plait::copy(exec_,
                    std::span(multipliers_.data() + c * design_.rows(), start.multipliers.size()),
                    start.multipliers);
    }
    if (is_warm) design_.times(weights_, scores_);
    iterate(options_.max_iterations - taken);
    for (int c = 0; c < vectors_; ++c) {
      *solutions[c] = Solution<T>{.weights = matrix(weights_).row(c).to_vector(),
                                  .objective = c < outputs_ ? objectives_[c] : 0,
                                  .iterations = taken + iterations_,
                                  .converged = done_[coupled() ? 0 : c]};
    }
    return spent_;
  }

 private:
  using Numbers = PerOutput<double>;

  static constexpr const char* label = "plait::ml::linear_newton";
  /// The share of the Hessian's diagonal in the preconditioner. All of it would spoil the many
  /// eigenvalues that the penalty puts near 1 (Hsia, Chiang and Lin, ACML 2018).
  static constexpr double diagonal_share = 0.1;
  static constexpr double most_penalty = 16;
  static constexpr int most_inner_steps = 500;
  /// What a Newton step takes at least without new factors, and a whole fit without any.
  static constexpr double least_inner_steps = 2;
  static constexpr double least_inner_steps_of_fit = 8;

  static PerOutput<T> all(T value) {
    PerOutput<T> numbers;
    std::fill_n(numbers.values, most_outputs, value);
    return numbers;
  }

  bool coupled() const { return vectors_ != outputs_; }
  bool has_l1() const { return options_.l1_ratio > 0; }
  Matrix<T> matrix(const Array<T, 2>& array) const { return {exec_, array}; }
  /// The rows of an array that belong to one problem.
  Interval vectors_of(int c) const { return {c, coupled() ? vectors_ : c + 1}; }
  Matrix<T> part(const Array<T, 2>& array, int c) const {
    return matrix(array).slice(c, vectors_of(c).end);
  }

  LossHessian<T> hessian() const {
    return {design_, matrix(curvatures_),
            coupled() ? std::optional(Vector<T>(exec_, costs_)) : std::nullopt};
  }

  void iterate(Index most_steps) {
    if (options_.loss == LinearLoss::absolute) {
      evaluate({}, true);
      first_losses_ = losses_[total_loss];
      for (int c = 0; c < outputs_; ++c) penalties_[c] = static_cast<T>(1 / error_unit(c));
    }
    evaluate({}, true);
    for (; !find_gradient() && iterations_ < most_steps && spent_ < budget_; ++iterations_) {
      Progress("linear", "Newton steps").update(iterations_);
      has_l1() ? find_l1_direction() : find_direction();
      move();
    }
  }

  /// A step on so many rows of this length. Returns its blocks.
  template <class Step>
  Index launch(const Step& step, int rows, Index length) {
    const Index blocks = rows * ceil_div(length, Chunk::most);
    for_each_block(label, exec_,
                   {.blocks = blocks, .flush_subnormals = true, .work = 32 * length * vectors_},
                   OnChunks<Step>{step, length, coupled(), partial_sums_.data()});
    return blocks;
  }

  /// The same, and its sums by output, for which the host waits.
  template <class Step>
  std::array<Numbers, Step::sums> run(const Step& step, int rows, Index length) {
    const Index blocks = launch(step, rows, length);
    for_each_block("plait::ml::linear_add_chunks", exec_,
                   {.blocks = outputs_ * Step::sums, .work = 8 * blocks * Step::sums},
                   AddChunks{static_cast<int>(blocks / outputs_), Step::sums, partial_sums_.data(),
                             sums_.data()});
    std::array<double, most_outputs * Step::sums> flat{};
    const std::span used(flat.data(), outputs_ * Step::sums);
    plait::copy(exec_, used, std::span(sums_.data(), used.size()));
    exec_.fence();
    std::array<Numbers, Step::sums> totals;
    for (Index i = 0; i < std::ssize(used); ++i) totals[i % Step::sums][i / Step::sums] = used[i];
    return totals;
  }

  /// y = a·x + b·y.
  void update(PerOutput<T> a, const Array<T, 2>& x, PerOutput<T> b, const Array<T, 2>& y) {
    const Index width = design_.width();
    launch(Combine<T>{a, x.data(), b, y.data(), y.data(), all(1), width}, vectors_, width);
  }

  /// The same; returns y·against.
  Numbers combine(PerOutput<T> a, const Array<T, 2>& x, PerOutput<T> b, const Array<T, 2>& y,
                  const Array<T, 2>& against, PerOutput<T> intercept = all(1)) {
    const Index width = design_.width();
    return run(Combine<T>{a, x.data(), b, y.data(), against.data(), intercept, width}, vectors_,
               width)[0];
  }

  /// Over what the penalty covers.
  Numbers dot(const Array<T, 2>& x, const Array<T, 2>& y) {
    const Index width = design_.width();
    return run(Dot<T>{x.data(), y.data(), intercept_penalty_, width}, vectors_, width)[0];
  }

  /// What the multipliers' penalty is relative to: a margin, or the mean error.
  double error_unit(int c) const {
    if (options_.loss == LinearLoss::hinge || first_losses_[c] == 0) return 1;
    return std::max(losses_[total_loss][c], 1e-4 * first_losses_[c]) / total_cost_;
  }

  /// Of the loss, along a free intercept. Where it has none, a little keeps the step finite.
  double intercept_curvature(int c) const {
    return losses_[total_curvature][c] > 0 ? losses_[total_curvature][c]
                                           : total_cost_ / total_rows_ * penalties_[c];
  }

  void evaluate(PerOutput<T> lengths, bool moves, PerOutput<T> renews = {}) {
    const Index rows = design_.rows();
    if (coupled()) {
      losses_ = run(
          EvaluateSoftmax<T>{vectors_, rows, costs_.data(), targets_.data(), along_.data(),
                             lengths[0], moves, scores_.data(), slopes_.data(), curvatures_.data()},
          1, rows);
    } else {
      losses_ =
          run(EvaluateLosses<T>{options_.loss, static_cast<T>(options_.epsilon), costs_.data(),
                                size_of(costs_) > rows, targets_.data(), along_.data(), lengths,
                                penalties_, moves, renews, scores_.data(), multipliers_.data(),
                                slopes_.data(), curvatures_.data()},
              vectors_, rows);
    }
    std::array<double, loss_sums * most_outputs> flat{};
    for (std::size_t i = 0; i < flat.size(); ++i)
      flat[i] = losses_[i / most_outputs][i % most_outputs];
    ranks_.all_reduce(std::span<double>(flat));
    for (std::size_t i = 0; i < flat.size(); ++i)
      losses_[i / most_outputs][i % most_outputs] = flat[i];
  }

  /// Leaves minus the gradient in `residual_`, and returns whether all outputs are done. An output
  /// is, when the duality gap is within the tolerance, or the gains of two steps in a row were.
  bool find_gradient() {
    design_.transposed_times(slopes_, residual_);
    Numbers gradients = combine(all(static_cast<T>(-l2_)), weights_, all(-1), residual_, residual_,
                                all(intercept_penalty_));
    if (intercept_penalty_ == 0) {
      // No penalty bounds what the intercept can gain, so its curvature must.
      const Index width = design_.width();
      const auto [of_weights, of_intercept] =
          run(GradientSquares<T>{design_.means().data(), width, residual_.data()}, vectors_, width);
      for (int c = 0; c < outputs_; ++c)
        gradients[c] = of_weights[c] + of_intercept[c] / intercept_curvature(c);
    }
    const Numbers norms = dot(weights_, weights_);
    bool all_done = true;
    for (int c = 0; c < outputs_; ++c) {
      objectives_[c] = l2_ * norms[c] / 2 + l1_term(c) + losses_[total_loss][c];
      require(std::isfinite(objectives_[c] + gradients[c]),
              "the linear model's objective overflows; ",
              "scale the features and labels, or lower C");
      const double allowed = options_.tolerance * objectives_[c];
      double remaining = gradients[c] / 2;
      // A direction that the budget cut short says nothing of what is left.
      if (iterations_ >= 2 && spent_ < budget_)
        remaining = std::min(remaining, gains_[c] + earlier_gains_[c]);
      if (has_l1()) remaining = iterations_ == 0 ? simd::infinity<double> : l1_steps_[c].promise;
      done_[c] = done_[c] || remaining + losses_[slack][c] <= allowed;
      all_done = all_done && done_[c];
    }
    return all_done;
  }

  double l1_term(int c) const {
    if (!has_l1()) return 0;
    const Index penalised = design_.width() - (design_.has_free_intercept() ? 1 : 0);
    return options_.l1_ratio *
           sum(cast<double>(abs(matrix(weights_).slice(vectors_of(c), {0, penalised}))));
  }

  void find_l1_direction() {
    for (int c = 0; c < outputs_; ++c) {
      l1_steps_[c] = {};
      part(step_, c).assign(0);
      if (done_[c]) continue;
      l1_steps_[c] =
          find_l1_step(hessian(), vectors_of(c), options_.l1_ratio,
                       intercept_curvature(c) / total_rows_, options_.tolerance * objectives_[c],
                       part(weights_, c), part(residual_, c), part(step_, c));
    }
  }

  /// Conjugate gradients run until they have cost as much as factoring the Hessians, which then
  /// makes them converge at once. So neither way can waste more than the other would take.
  bool owes_factors() const {
    const auto open = static_cast<int>(std::count(done_.values, done_.values + outputs_, false));
    return inner_steps_ >= inverses_->price(coupled() ? vectors_ : open);
  }

  void renew_factors() {
    for (int v = 0; v < vectors_; ++v) {
      const int c = coupled() ? 0 : v;
      if (done_[c]) continue;
      const double lacking = intercept_curvature(c) - (1 - 1e-9) * losses_[total_curvature][c];
      inverses_->renew(v, intercept_penalty_ == 0 ? lacking : 1);
    }
    inner_steps_ = least_inner_steps;
  }

  Numbers precondition() {
    if (!inverses_->empty()) {
      inverses_->apply(matrix(residual_), matrix(scaled_));
      return combine(all(0), residual_, all(1), scaled_, residual_);
    }
    PerOutput<T> shares;
    PerOutput<T> of_intercepts = all(1);
    for (int c = 0; c < outputs_; ++c) {
      shares[c] = static_cast<T>(diagonal_share * losses_[total_curvature][c] / total_rows_);
      if (intercept_penalty_ == 0)
        of_intercepts[c] = static_cast<T>(std::min(1.0, intercept_curvature(c)));
    }
    const Index width = design_.width();
    const Numbers sizes =
        run(Precondition<T>{shares, of_intercepts, design_.means().data(), design_.squares().data(),
                            width, residual_.data(), scaled_.data()},
            vectors_, width)[0];
    for_each_block(label, exec_, {.blocks = vectors_, .work = width},
                   LowerLast<T>{partial_sums_.data(), width, scaled_.data()});
    return sizes;
  }

  /// Leaves the Hessian times the direction in `product_`, and returns the curvature along it.
  Numbers apply_hessian() {
    const Index rows = design_.rows();
    const char* const name = "plait::ml::linear_curvatures";
    design_.times(direction_, along_);
    if (coupled()) {
      for_each_block(name, exec_, {.blocks = ceil_div(rows, Chunk::most), .flush_subnormals = true},
                     MultiplyBySoftmaxHessian<T>{vectors_, rows, costs_.data(), curvatures_.data(),
                                                 along_.data()});
    } else {
      patterns::for_each_run(name, exec_, vectors_, rows,
                             MultiplyRows<T>{curvatures_.data(), along_.data(), rows});
    }
    design_.transposed_times(along_, product_);
    PerOutput<T> of_intercepts = all(1);
    for (int c = 0; c < outputs_ && intercept_penalty_ == 0; ++c)
      of_intercepts[c] = static_cast<T>(intercept_curvature(c) - losses_[total_curvature][c]);
    return combine(all(1), direction_, all(1), product_, direction_, of_intercepts);
  }

  /// An output stops once a step adds little to the quadratic model's gain (Nash and Sofer, 1990).
  void find_direction() {
    fill(exec_, step_, T{0});
    bool is_fresh = owes_factors();
    if (is_fresh) renew_factors();
    Numbers sizes = precondition();
    if (is_fresh && options_.loss != LinearLoss::logistic) {
      // The factors are exact.
      PerOutput<T> open;
      for (int c = 0; c < outputs_; ++c) open[c] = done_[c] ? 0 : 1;
      update(open, scaled_, all(1), step_);
      return;
    }
    Numbers gains;
    PerOutput<T> carried;
    PerOutput<bool> stopped = done_;
    for (int inner = 1; inner <= most_inner_steps && spent_ < budget_; ++inner) {
      Progress("linear", "Newton steps").update(iterations_);
      update(all(1), scaled_, carried, direction_);
      const Numbers curvatures = apply_hessian();
      ++inner_steps_;
      ++spent_;
      PerOutput<T> forward;
      PerOutput<T> back;
      for (int c = 0; c < outputs_; ++c) {
        stopped[c] = stopped[c] || !(curvatures[c] > 0);
        if (stopped[c]) continue;
        forward[c] = static_cast<T>(sizes[c] / curvatures[c]);
        back[c] = -forward[c];
        const double gain = forward[c] * sizes[c] / 2;
        gains[c] += gain;
        stopped[c] = inner * gain <= 0.1 * gains[c];
      }
      update(forward, direction_, all(1), step_);
      if (std::count(stopped.values, stopped.values + outputs_, false) == 0) return;
      update(back, product_, all(1), residual_);
      const bool restarts = !is_fresh && owes_factors();
      if (restarts) renew_factors();
      is_fresh = is_fresh || restarts;
      const Numbers earlier = std::exchange(sizes, precondition());
      for (int c = 0; c < outputs_; ++c) {
        stopped[c] = stopped[c] || (is_fresh && !coupled() && sizes[c] <= 1e-3 * gains[c]);
        carried[c] = stopped[c] || restarts ? T{0} : static_cast<T>(sizes[c] / earlier[c]);
      }
      if (std::count(stopped.values, stopped.values + outputs_, false) == 0) return;
    }
  }

  /// Finds where the objective's slope along the step vanishes, by Newton's method in a bracket.
  /// Slopes keep their accuracy where differences of the objective have lost it.
  PerOutput<T> search_line() {
    Numbers cross = dot(weights_, step_);
    Numbers squares = dot(step_, step_);
    // Up to the whole step, the L1 term lies below its chord.
    for (int c = 0; c < outputs_; ++c) {
      cross[c] = l2_ * cross[c] + l1_steps_[c].penalty_change;
      squares[c] *= l2_;
    }
    evaluate({}, false);
    Numbers low;
    Numbers high;
    PerOutput<T> lengths;
    for (int c = 0; c < outputs_; ++c) {
      descents_[c] = std::max(0.0, -(cross[c] + losses_[slope_along][c]));
      high[c] = simd::infinity<double>;
      lengths[c] = descents_[c] > 0 ? 1 : 0;
    }
    bool searching = true;
    for (int trial = 0; searching && trial < 30; ++trial) {
      evaluate(lengths, false);
      searching = false;
      for (int c = 0; c < outputs_; ++c) {
        const double slope = cross[c] + lengths[c] * squares[c] + losses_[slope_along][c];
        if (descents_[c] == 0 || std::abs(slope) <= 0.05 * descents_[c]) continue;
        // Only the whole step leaves weights at exactly 0.
        if (has_l1() && lengths[c] == 1 && slope <= descents_[c] / 2) continue;
        searching = true;
        (slope < 0 ? low : high)[c] = lengths[c];
        const double next = std::min(
            4.0 * lengths[c], lengths[c] - slope / (squares[c] + losses_[curvature_along][c]));
        lengths[c] = static_cast<T>(next > low[c] && next < high[c]
                                        ? next
                                        : std::min(2.0 * lengths[c], (low[c] + high[c]) / 2));
      }
    }
    earlier_gains_ = gains_;
    for (int c = 0; c < outputs_; ++c) gains_[c] = descents_[c] * lengths[c] / 2;
    return lengths;
  }

  void move() {
    const Numbers before = losses_[total_loss];
    design_.times(step_, along_);
    const PerOutput<T> lengths = search_line();
    update(lengths, step_, all(1), weights_);
    PerOutput<T> renews;
    losses_[total_loss] = before;
    for (int c = 0; has_corners(options_.loss) && c < outputs_; ++c) {
      // The multipliers wait until the problem that they pose is all but solved.
      if (done_[c] || descents_[c] > 0.05 * slacks_[c]) continue;
      renews[c] = penalties_[c];
      penalties_[c] = static_cast<T>(std::min(1.5 * penalties_[c], most_penalty / error_unit(c)));
    }
    evaluate(lengths, true, renews);
    slacks_ = losses_[slack];
  }

  Exec exec_;
  const DesignMatrix<T>& design_;
  LinearOptions options_;
  Communicator ranks_;
  /// The rows of the arrays, and the problems that they are: as many, or one if coupled.
  int vectors_;
  int outputs_;
  double total_rows_;
  double total_cost_;
  /// The L2 norm's share of the penalty.
  double l2_;
  /// That of a weight is 1.
  T intercept_penalty_;
  Array<T, 1> targets_, costs_;
  /// [outputs, features + 1].
  Array<T, 2> weights_, residual_, step_, direction_, product_, scaled_;
  /// [outputs, rows].
  Array<T, 2> scores_, along_, slopes_, curvatures_, multipliers_;
  Array<double, 1> partial_sums_, sums_;

  std::array<Numbers, loss_sums> losses_;
  PerOutput<T> penalties_;
  Numbers objectives_, slacks_, first_losses_;
  /// The objective's rate of descent along the last step, and what that step and the one before
  /// gained.
  Numbers descents_, gains_, earlier_gains_;
  PerOutput<bool> done_;
  Index iterations_ = 0;
  std::array<L1Step, most_outputs> l1_steps_;
  std::optional<InverseHessians<T>> inverses_;
  /// Since the factors were last renewed, with those that are sure to come.
  double inner_steps_ = least_inner_steps_of_fit;
  double spent_ = 0;
  double budget_ = 0;
};

}  // namespace plait::ml::linear
