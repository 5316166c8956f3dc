#pragma once

#include <plait/core/watch.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include "linear/design.hpp"

namespace plait::ml::linear {

/// Truncated Newton steps for a few outputs side by side: preconditioned conjugate gradients give
/// a direction, and a search along it the length. Every call is collective.
template <class T>
class NewtonSolver {
 public:
  /// `targets` is [outputs, rows]; `costs` is C times each row's weight.
  NewtonSolver(const Exec& exec, const DesignMatrix<T>& design, const std::vector<T>& targets,
               int outputs, const std::vector<T>& costs, const LinearOptions& options,
               const Communicator& ranks)
      : exec_(exec),
        design_(design),
        options_(options),
        ranks_(ranks),
        outputs_(outputs),
        total_rows_(static_cast<double>(ranks.reduced(design.rows()))),
        targets_(upload(exec, label, targets)),
        costs_(upload(exec, label, costs)) {
    require_memory("a linear model",
                   6.0 * sizeof(T) * outputs * static_cast<double>(design.rows() + design.width()));
    for (Array<T, 2>* array : {&weights_, &residual_, &step_, &direction_, &product_, &scaled_})
      *array = zeros<T>(exec, label, outputs, design.width());
    for (Array<T, 2>* array : {&scores_, &along_, &slopes_, &curvatures_, &multipliers_})
      *array = zeros<T>(exec, label, outputs, design.rows());
    const Index chunks = ceil_div(std::max(design.rows(), design.width()), Chunk::most);
    partial_sums_ = allocate<double>(exec, label, outputs * chunks * Losses::sums);
    sums_ = allocate<double>(exec, label, outputs * Losses::sums);
    penalties_ = all(1);
  }

  /// Returns whether all outputs converged.
  bool solve() {
    for (evaluate({}, true); !find_gradient(); ++iterations_) {
      if (iterations_ == options_.max_iterations) return false;
      find_direction();
      move();
    }
    return true;
  }

  Index iterations() const { return iterations_; }
  double objective(int c) const { return objectives_[c]; }
  /// [outputs, features + 1], with the intercept last.
  const Array<T, 2>& weights() const { return weights_; }
  /// [outputs, rows].
  const Array<T, 2>& scores() const { return scores_; }

 private:
  using Losses = EvaluateLosses<T>;
  using Numbers = PerOutput<double>;

  static constexpr const char* label = "plait::ml::linear_newton";
  /// The share of the Hessian's diagonal in the preconditioner. All of it would spoil the many
  /// eigenvalues that the penalty puts near 1 (Hsia, Chiang and Lin, ACML 2018).
  static constexpr double diagonal_share = 0.1;
  static constexpr double most_penalty = 16;
  static constexpr int most_inner_steps = 500;

  static PerOutput<T> all(T value) {
    PerOutput<T> numbers;
    std::fill_n(numbers.values, most_outputs, value);
    return numbers;
  }

  /// The sums of a step, by output.
  template <class Step>
  std::array<Numbers, Step::sums> run(const Step& step, Index length) {
    const Index chunks = ceil_div(length, Chunk::most);
    for_each_block(label, exec_, {.blocks = outputs_ * chunks, .flush_subnormals = true},
                   OnChunks<Step>{step, length, partial_sums_.data()});
    for_each_block(
        "plait::ml::linear_add_chunks", exec_, {.blocks = outputs_ * Step::sums},
        AddChunks{static_cast<int>(chunks), Step::sums, partial_sums_.data(), sums_.data()});
    std::array<double, most_outputs * Step::sums> flat{};
    const std::span used(flat.data(), outputs_ * Step::sums);
    plait::copy(exec_, used, std::span(sums_.data(), used.size()));
    exec_.fence();
    std::array<Numbers, Step::sums> totals;
    for (Index i = 0; i < std::ssize(used); ++i) totals[i % Step::sums][i / Step::sums] = used[i];
    return totals;
  }

  /// y = a·x + b·y; returns y·against.
  Numbers combine(PerOutput<T> a, const Array<T, 2>& x, PerOutput<T> b, const Array<T, 2>& y,
                  const Array<T, 2>& against) {
    return run(Combine<T>{a, x.data(), b, y.data(), against.data()}, design_.width())[0];
  }

  Numbers dot(const Array<T, 2>& x, const Array<T, 2>& y) { return combine({}, x, all(1), x, y); }

  void evaluate(PerOutput<T> lengths, bool moves, PerOutput<T> renews = {}) {
    losses_ = run(Losses{options_.loss, costs_.data(), targets_.data(), along_.data(), lengths,
                         penalties_, moves, renews, scores_.data(), multipliers_.data(),
                         slopes_.data(), curvatures_.data()},
                  design_.rows());
    std::array<double, Losses::sums * most_outputs> flat{};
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
    const Numbers gradients = combine(all(-1), weights_, all(-1), residual_, residual_);
    const Numbers norms = dot(weights_, weights_);
    bool all_done = true;
    for (int c = 0; c < outputs_; ++c) {
      objectives_[c] = norms[c] / 2 + losses_[Losses::loss][c];
      require(std::isfinite(objectives_[c] + gradients[c]),
              "the linear model's objective overflows; ",
              "scale the features and labels, or lower C");
      const double allowed = options_.tolerance * objectives_[c];
      const double remaining = iterations_ < 2
                                   ? gradients[c] / 2
                                   : std::min(gradients[c] / 2, gains_[c] + earlier_gains_[c]);
      done_[c] = done_[c] || remaining + losses_[Losses::slack][c] <= allowed;
      all_done = all_done && done_[c];
    }
    return all_done;
  }

  Numbers precondition() {
    PerOutput<T> shares;
    for (int c = 0; c < outputs_; ++c)
      shares[c] =
          static_cast<T>(diagonal_share * losses_[Losses::total_curvature][c] / total_rows_);
    const Index width = design_.width();
    const auto [sizes, along] =
        run(Precondition<T>{shares, design_.means().data(), design_.squares().data(), width,
                            residual_.data(), scaled_.data()},
            width);
    LowerLast<T> lower{.width = width, .values = scaled_.data()};
    for (int c = 0; c < outputs_; ++c) lower.amounts[c] = static_cast<T>(along[c]);
    patterns::for_each_run(label, exec_, outputs_, 1, lower);
    return sizes;
  }

  /// An output stops once a step adds little to the quadratic model's gain (Nash and Sofer, 1990).
  void find_direction() {
    fill(exec_, step_, T{0});
    Numbers sizes = precondition();
    Numbers gains;
    PerOutput<T> carried;
    PerOutput<bool> stopped = done_;
    for (int inner = 1; inner <= most_inner_steps; ++inner) {
      report_headway({"linear", iterations_, "Newton steps"});
      combine(all(1), scaled_, carried, direction_, direction_);
      design_.times(direction_, along_);
      patterns::for_each_run("plait::ml::linear_curvatures", exec_, outputs_, design_.rows(),
                             MultiplyRows<T>{curvatures_.data(), along_.data(), design_.rows()});
      design_.transposed_times(along_, product_);
      const Numbers curvatures = combine(all(1), direction_, all(1), product_, direction_);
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
      combine(forward, direction_, all(1), step_, step_);
      if (std::count(stopped.values, stopped.values + outputs_, false) == 0) return;
      combine(back, product_, all(1), residual_, residual_);
      const Numbers earlier = std::exchange(sizes, precondition());
      for (int c = 0; c < outputs_; ++c)
        carried[c] = stopped[c] ? T{0} : static_cast<T>(sizes[c] / earlier[c]);
    }
  }

  /// Finds where the objective's slope along the step vanishes, by Newton's method in a bracket.
  /// Slopes keep their accuracy where differences of the objective have lost it.
  PerOutput<T> search_line() {
    const Numbers cross = dot(weights_, step_);
    const Numbers squares = dot(step_, step_);
    evaluate({}, false);
    Numbers low;
    Numbers high;
    PerOutput<T> lengths;
    for (int c = 0; c < outputs_; ++c) {
      descents_[c] = std::max(0.0, -(cross[c] + losses_[Losses::slope_along][c]));
      high[c] = simd::infinity<double>;
      lengths[c] = descents_[c] > 0 ? 1 : 0;
    }
    bool searching = true;
    for (int trial = 0; searching && trial < 30; ++trial) {
      evaluate(lengths, false);
      searching = false;
      for (int c = 0; c < outputs_; ++c) {
        const double slope = cross[c] + lengths[c] * squares[c] + losses_[Losses::slope_along][c];
        if (descents_[c] == 0 || std::abs(slope) <= 0.05 * descents_[c]) continue;
        searching = true;
        (slope < 0 ? low : high)[c] = lengths[c];
        const double next =
            std::min(4.0 * lengths[c],
                     lengths[c] - slope / (squares[c] + losses_[Losses::curvature_along][c]));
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
    design_.times(step_, along_);
    const PerOutput<T> lengths = search_line();
    combine(lengths, step_, all(1), weights_, weights_);
    PerOutput<T> renews;
    for (int c = 0; options_.loss == LinearLoss::hinge && c < outputs_; ++c) {
      // The multipliers wait until the problem that they pose is all but solved.
      if (done_[c] || descents_[c] > 0.05 * slacks_[c]) continue;
      renews[c] = penalties_[c];
      penalties_[c] = static_cast<T>(std::min(1.5 * penalties_[c], most_penalty));
    }
    evaluate(lengths, true, renews);
    slacks_ = losses_[Losses::slack];
  }

  Exec exec_;
  const DesignMatrix<T>& design_;
  LinearOptions options_;
  Communicator ranks_;
  int outputs_;
  double total_rows_;
  Array<T, 1> targets_, costs_;
  /// [outputs, features + 1].
  Array<T, 2> weights_, residual_, step_, direction_, product_, scaled_;
  /// [outputs, rows].
  Array<T, 2> scores_, along_, slopes_, curvatures_, multipliers_;
  Array<double, 1> partial_sums_, sums_;

  std::array<Numbers, Losses::sums> losses_;
  PerOutput<T> penalties_;
  Numbers objectives_, slacks_;
  /// The objective's rate of descent along the last step, and what that step and the one before
  /// gained.
  Numbers descents_, gains_, earlier_gains_;
  PerOutput<bool> done_;
  Index iterations_ = 0;
};

}  // namespace plait::ml::linear
