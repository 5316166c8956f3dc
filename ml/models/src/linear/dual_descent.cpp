#include "linear/dual_descent.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/progress.hpp>
#include <plait/ml/algebra.hpp>

#include <numeric>
#include <random>

#include "linear/losses.hpp"
#include "threads.hpp"

namespace plait::ml::linear {
namespace {

template <class T>
T product_with(const DensePoints<T>& points, Index row, const T* weights) {
  using L = simd::Lane<T>;
  L sum{};
  simd::for_each_slice<L>(points.columns, [&](auto at) PLAIT_INLINE {
    sum += at.load(points.row(row)) * at.load(weights);
  });
  return simd::sum_of(sum);
}

template <class T>
T product_with(const SparsePoints<T>& points, Index row, const T* weights) {
  T sums[4] = {};
  Index e = points.starts[row];
  for (; e + 4 <= points.starts[row + 1]; e += 4) {
    for (int i = 0; i < 4; ++i) sums[i] += points.values[e + i] * weights[points.features[e + i]];
  }
  for (; e < points.starts[row + 1]; ++e) sums[0] += points.values[e] * weights[points.features[e]];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <class Points, class T>
void add_row(const Points& points, Index row, T factor, T* __restrict weights) {
  const Stored<T> stored = points.stored(row);
  if constexpr (Points::sparse) {
    const int* const features = points.features + points.starts[row];
    for (int e = 0; e < stored.count; ++e) weights[features[e]] += factor * stored.data[e];
  } else {
    for (int e = 0; e < stored.count; ++e) weights[e] += factor * stored.data[e];
  }
}

/// With w = Σ β x, it minimises ½|w|² + Σ (ε|β| − β y + β² / 4C) one β at a time. A loss with
/// corners has |β| ≤ C in place of the last term, and a classifier's β has the sign of y. A free
/// intercept is the multiplier of the constraint Σ β = 0.
template <class Points, class T = typename Points::Scalar>
class DualDescent {
 public:
  DualDescent(const Points& points, const DesignMatrix<T>& design, std::span<const double> norms,
              const Task<T>& task, const LinearOptions& options)
      : points_(points),
        options_(options),
        is_free_(design.has_free_intercept()),
        constant_(design.constant()),
        weights_(points.columns + 1) {
    const double mean_norm = std::accumulate(norms.begin(), norms.end(), 0.0) / design.total_rows();
    stiffness_ = is_free_ ? std::max(mean_norm / 10, 1e-12) : constant_ * constant_;
    for (int i = 0; i < points.rows; ++i) {
      if (task.costs[i] > 0) rows_.push_back({i, task.targets[i], task.costs[i], norms[i]});
    }
  }

  Solution<T> solve() {
    Solution<T> solution;
    const double budget =
        (has_corners(options_.loss) ? 200 : 50) * static_cast<double>(rows_.size());
    for (double gap = review();
         visits_ < budget && solution.iterations < options_.max_iterations;) {
      const double enough = std::max(options_.tolerance * objective_ / 3, gap / 30);
      while (sweep() > enough && visits_ < budget) {
      }
      ++solution.iterations;
      gap = review();
      solution.converged = gap <= options_.tolerance * objective_;
      if (solution.converged) break;
    }
    solution.objective = objective_;
    // Newton's method does better from zero than from a poor start.
    if (!solution.converged && !(objective_ < first_objective_)) return solution;
    weights_.back() = constant_ == 0 ? 0 : static_cast<T>(intercept_ / constant_);
    solution.weights = weights_;
    if (solution.converged || !has_corners(options_.loss)) return solution;
    solution.multipliers.resize(points_.rows);
    for (const Row& row : rows_) {
      solution.multipliers[row.number] =
          static_cast<T>((is_regression(options_.loss) ? -1 : row.target) * row.beta / row.cost);
    }
    return solution;
  }

 private:
  struct Row {
    int number;
    double target;
    double cost;
    double squared_norm;
    double beta = 0;
    /// The objective's least slope along β, within its bounds. It is below 0 where β should move.
    double slack = 0;
  };

  double softness(const Row& row) const { return has_corners(options_.loss) ? 0 : 0.5 / row.cost; }

  double bound(const Row& row, double side) const {
    if (!is_regression(options_.loss) && side != row.target) return 0;
    return side * (has_corners(options_.loss) ? row.cost : simd::infinity<double>);
  }

  double loss(const Row& row, double score) const {
    const double miss =
        std::max(0.0, is_regression(options_.loss) ? std::abs(row.target - score) - options_.epsilon
                                                   : 1 - row.target * score);
    return row.cost * (has_corners(options_.loss) ? miss : miss * miss);
  }

  /// The row's part of the duality gap.
  double gap_of(const Row& row, double score) const {
    return loss(row, score) + options_.epsilon * std::abs(row.beta) +
           row.beta * (score - row.target + softness(row) * row.beta / 2);
  }

  /// Returns the score.
  double measure(Row& row) const {
    constexpr double stuck = simd::infinity<double>;
    const double score = product_with(points_, row.number, weights_.data()) + intercept_;
    const double slope = score - row.target + softness(row) * row.beta;
    const double epsilon = options_.epsilon;
    row.slack =
        std::min(row.beta < bound(row, 1) ? slope + (row.beta >= 0 ? epsilon : -epsilon) : stuck,
                 row.beta > bound(row, -1) ? -slope + (row.beta <= 0 ? epsilon : -epsilon) : stuck);
    return score;
  }

  void update(Row& row, double score) {
    const double curvature = std::max(row.squared_norm + stiffness_ + softness(row), 1e-100);
    const double free = row.beta - (score - row.target + softness(row) * row.beta) / curvature;
    const double shrunk =
        free - std::clamp(free, -options_.epsilon / curvature, options_.epsilon / curvature);
    const double beta = std::clamp(shrunk, bound(row, -1), bound(row, 1));
    const double step = beta - std::exchange(row.beta, beta);
    add_row(points_, row.number, static_cast<T>(step), weights_.data());
    intercept_ += stiffness_ * step;
    imbalance_ += step;
  }

  /// What a free intercept may still gain by moving one margin, or one mean error.
  double gap_of_intercept() const { return is_free_ ? std::abs(imbalance_) * unit_ : 0; }

  /// A pass over the active rows in a random order. Those that are held at a bound more firmly than
  /// any was pulled in the last pass become inactive. Returns an estimate of their duality gap.
  double sweep() {
    for (Index i = active_; i > 1; --i)
      std::swap(rows_[i - 1], rows_[(generator_() * static_cast<std::uint64_t>(i)) >> 32U]);
    double gap = 0;
    double pull = 0;
    Index kept = 0;
    for (Index i = 0; i < active_; ++i) {
      if (i + 2 < active_) prefetch(rows_[i + 2].number);
      Row& row = rows_[i];
      const double score = measure(row);
      if (row.slack > pull_) continue;
      gap += gap_of(row, score);
      pull = std::max(pull, -row.slack);
      if (row.slack < 0) update(row, score);
      std::swap(row, rows_[kept++]);
    }
    visits_ += static_cast<double>(std::exchange(active_, kept) + 1);
    pull_ = pull > 0 ? pull : simd::infinity<double>;
    if (is_free_) intercept_ += stiffness_ * imbalance_;
    return kept == 0 ? 0 : gap + gap_of_intercept();
  }

  void prefetch([[maybe_unused]] Index row) const {
    if constexpr (Points::sparse) {
      for (Index e = points_.starts[row]; e < points_.starts[row + 1]; e += 64 / sizeof(T)) {
        simd::prefetch(points_.values + e);
        simd::prefetch(points_.features + e);
      }
    }
  }

  /// Measures all rows, and chooses the active ones afresh. Returns the duality gap.
  double review() {
    double losses = 0;
    double costs = 0;
    double gap = 0;
    pull_ = 0;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (i + 2 < rows_.size()) prefetch(rows_[i + 2].number);
      Row& row = rows_[i];
      const double score = measure(row);
      losses += loss(row, score);
      costs += row.cost;
      gap += gap_of(row, score);
      pull_ = std::max(pull_, -row.slack);
    }
    const double penalised = is_free_ || constant_ == 0 ? 0 : intercept_ / constant_;
    objective_ = losses + std::inner_product(weights_.begin(), weights_.end(), weights_.begin(),
                                             penalised * penalised) /
                              2;
    if (visits_ == 0) first_objective_ = objective_;
    if (is_regression(options_.loss))
      unit_ = has_corners(options_.loss) ? objective_ / costs : std::sqrt(objective_ / costs);
    const auto may_move = [&](const Row& row) { return row.slack <= pull_; };
    active_ = std::partition(rows_.begin(), rows_.end(), may_move) - rows_.begin();
    visits_ += static_cast<double>(rows_.size()) / 2;
    return gap + gap_of_intercept();
  }

  Points points_;
  LinearOptions options_;
  bool is_free_;
  double constant_;
  /// What the intercept moves by for a unit of β.
  double stiffness_ = 0;
  std::vector<T> weights_;
  double intercept_ = 0;
  /// Σ β.
  double imbalance_ = 0;
  /// The active ones come first.
  std::vector<Row> rows_;
  Index active_ = 0;
  double pull_ = 0;
  double visits_ = 0;
  double objective_ = 0;
  double first_objective_ = 0;
  double unit_ = 1;
  std::mt19937 generator_{static_cast<std::uint32_t>(options_.seed)};
};

}  // namespace

template <class T>
bool suits_dual_descent(const DesignMatrix<T>& design, const LinearOptions& options, int outputs) {
  if (team_form || design.ranks().size() > 1 || options.l1_ratio > 0 ||
      options.loss == LinearLoss::logistic || options.loss == LinearLoss::squared)
    return false;
  // A sweep then costs less than the launches of a Newton step.
  const bool is_small = design.rows() <= 512;
  const bool wide = design.rows() <= 2 * design.width();
  if (has_corners(options.loss)) return wide || is_small || design.samples().is_sparse();
  // One output of a smooth loss is better off with parallel products.
  return wide && (outputs > 1 || !design.samples().is_sparse());
}

template <class T>
std::vector<Solution<T>> descend_in_dual(
    [[maybe_unused]] const DesignMatrix<T>& design, [[maybe_unused]] const LinearOptions& options,
    int outputs, [[maybe_unused]] const std::function<Task<T>(int)>& task_of) {
  std::vector<Solution<T>> solutions(outputs);
  if constexpr (!team_form) {
    with_points(design.samples(), [&](auto points) {
      std::vector<double> norms;
      for (Index i = 0; i < points.rows; ++i) {
        const auto [values, count] = points.stored(i);
        norms.push_back(std::transform_reduce(values, values + count, values, 0.0));
      }
      const Index together = 8 * Index{design.exec().concurrency()};
      for (Index first = 0; first < outputs; first += together) {
        Progress("linear", "outputs").update(first);
        const auto solve = [&](Index begin, Index end) {
          for (Index c = first + begin; c < first + end; ++c) {
            solutions[c] = DualDescent<decltype(points)>(points, design, norms,
                                                         task_of(static_cast<int>(c)), options)
                               .solve();
          }
        };
        ml::detail::share_items("plait::ml::linear_dual", design.exec(),
                                std::min(together, outputs - first), 100 * design.total_entries(),
                                solve, patterns::detail::Partitioning::balanced);
      }
    });
  }
  return solutions;
}

PLAIT_INSTANTIATE(suits_dual_descent);
PLAIT_INSTANTIATE(descend_in_dual);

}  // namespace plait::ml::linear
