#include "linear/l1_step.hpp"

#include <plait/core/cholesky.hpp>
#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <numeric>

namespace plait::ml::linear {
namespace {

constexpr Index largest_working_set = 2048;
constexpr Index least_newcomers = 64;
constexpr double over_relaxation = 0.6;
/// So many rows add to a Hessian in the time of one sweep over it.
constexpr double rows_per_sweep = 24;

double shrunk(double x, double amount) { return x - std::clamp(x, -amount, amount); }

/// Minimises slopes·s + ½ sᵀHs + Σ penalties |start + s| over the steps s.
class L1Quadratic {
 public:
  std::vector<double> hessian;
  std::vector<double> penalties;
  /// Both follow the steps.
  std::vector<double> values;
  std::vector<double> slopes;

  /// Returns the gain, of which a `negligible` part may be left. Once the sweeps have cost the
  /// `price` of a new model, they also stop if they add little (Nash and Sofer, 1990).
  double minimise(const Exec& exec, double negligible, double allowed, double price) {
    const auto entries = static_cast<double>(hessian.size());
    const int sweeps = static_cast<int>(std::clamp(1e9 / entries, 50.0, 1000.0));
    double total = 0;
    double before = 0;
    bool crawls = false;
    for (int round = 1; round <= sweeps; ++round) {
      const double gain = sweep(crawls ? over_relaxation : 0);
      total += gain;
      if (gain <= std::max(1e-7 * total, 1e-3 * negligible)) break;
      if (round >= price && round * gain <= 0.1 * std::max(total, allowed)) break;
      // Correlated features make the sweeps crawl, long after the signs have settled.
      crawls = crawls || (round > 3 && gain > before / 2);
      before = gain;
      if (round % (8 + size() / 4) == 0) total += solve_with_signs(exec);
    }
    return total;
  }

 private:
  Index size() const { return std::ssize(values); }

  /// Returns the gain.
  double move_to(Index a, double value) {
    const double* const row = hessian.data() + a * size();
    const double step = value - values[a];
    if (step == 0) return 0;
    const double gain = penalties[a] * (std::abs(values[a]) - std::abs(value)) -
                        step * (slopes[a] + step * row[a] / 2);
    values[a] = value;
    for (Index b = 0; b < size(); ++b) slopes[b] += step * row[b];
    return gain;
  }

  /// A value that keeps its sign goes further than is best, by this share of its step.
  double sweep(double further) {
    double gain = 0;
    for (Index a = 0; a < size(); ++a) {
      const double curvature = hessian[a * size() + a];
      const double best = shrunk(values[a] - slopes[a] / curvature, penalties[a] / curvature);
      const double beyond = best + further * (best - values[a]);
      gain += move_to(a, best * values[a] > 0 && best * beyond > 0 ? beyond : best);
    }
    return gain;
  }

  /// Goes towards the minimum for the present signs, until one would change.
  double solve_with_signs(const Exec& exec) {
    std::vector<Index> free;
    for (Index a = 0; a < size(); ++a) {
      if (values[a] != 0 || penalties[a] == 0) free.push_back(a);
    }
    std::vector<double> matrix;
    std::vector<double> pulls;
    for (const Index a : free) {
      for (const Index b : free) matrix.push_back(hessian[a * size() + b]);
      pulls.push_back(-slopes[a] - std::copysign(penalties[a], values[a]));
    }
    const std::string label = "plait::ml::linear_l1";
    const PivotedCholesky factor(exec, upload(exec, label, matrix, free.size(), free.size()),
                                 1e-13);
    const std::vector<double> steps =
        download(exec, factor.solve(exec, upload(exec, label, pulls, 1, free.size())));
    const auto reach = [&](std::size_t i) {
      const bool shrinks = penalties[free[i]] > 0 && steps[i] * values[free[i]] < 0;
      return shrinks ? -values[free[i]] / steps[i] : 2;
    };
    double length = 1;
    for (std::size_t i = 0; i < free.size(); ++i) length = std::min(length, reach(i));
    double gain = 0;
    for (std::size_t i = 0; i < free.size(); ++i)
      gain += move_to(free[i], reach(i) == length ? 0 : values[free[i]] + length * steps[i]);
    return gain;
  }
};

struct Candidate {
  Index entry;
  /// What moving it alone would gain.
  double promise;
};

/// Keeps the most promising, and returns the promise of the others.
double keep_best(std::vector<Candidate>& candidates, Index count) {
  if (std::ssize(candidates) <= count) return 0;
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::promise);
  double left_out = 0;
  for (; std::ssize(candidates) > count; candidates.pop_back())
    left_out += candidates.back().promise;
  return left_out;
}

}  // namespace

template <class T>
L1Step find_l1_step(const LossHessian<T>& hessian, Interval outputs, double l1_ratio,
                    double mean_curvature, double allowed, const Matrix<T>& weights,
                    const Matrix<T>& descents, const Matrix<T>& steps) {
  const DesignMatrix<T>& design = hessian.design;
  const Index width = design.width();
  const std::vector<T> start = weights.to_vector();
  const std::vector<T> pulls = descents.to_vector();
  const std::vector<T> squares = download(design.exec(), design.squares());
  const auto is_free = [&](Index entry) {
    return design.has_free_intercept() && entry % width == width - 1;
  };

  std::vector<Candidate> chosen;
  std::vector<Candidate> newcomers;
  for (Index e = 0; e < std::ssize(start); ++e) {
    const double pull =
        start[e] == 0 ? shrunk(pulls[e], l1_ratio) : pulls[e] - std::copysign(l1_ratio, start[e]);
    const double curvature = 1 - l1_ratio + mean_curvature * squares[e % width] + 1e-100;
    const Candidate candidate{e,
                              is_free(e) ? simd::largest<double> : pull * pull / (2 * curvature)};
    if (is_free(e) || start[e] != 0) {
      chosen.push_back(candidate);
    } else if (pull != 0) {
      newcomers.push_back(candidate);
    }
  }
  L1Step result{.promise = keep_best(newcomers, std::max(least_newcomers, std::ssize(chosen)))};
  chosen.insert(chosen.end(), newcomers.begin(), newcomers.end());
  result.promise += keep_best(chosen, std::max(largest_working_set, 2 * outputs.size()));
  steps.assign(0);
  if (chosen.empty()) return result;
  std::ranges::sort(chosen, {}, &Candidate::entry);

  std::vector<Variable> variables;
  L1Quadratic model;
  for (const auto [e, promise] : chosen) {
    variables.push_back({static_cast<int>(outputs.begin + e / width), static_cast<int>(e % width)});
    model.penalties.push_back(is_free(e) ? 0 : l1_ratio);
    model.values.push_back(start[e]);
    model.slopes.push_back(-pulls[e]);
  }
  model.hessian = hessian.over(variables).to_vector();
  for (std::size_t a = 0; a < chosen.size(); ++a) {
    double& curvature = model.hessian[a * chosen.size() + a];
    // A weight that no row bends must still take a finite step.
    curvature += 4 * simd::epsilon<T> * curvature +
                 1e-12 * mean_curvature * squares[variables[a].feature] +
                 (is_free(chosen[a].entry) ? 0 : 1 - l1_ratio) + 1e-100;
  }
  result.promise +=
      model.minimise(design.exec(), result.promise, allowed, design.total_rows() / rows_per_sweep);
  // All ranks must take the same steps, however their LAPACK rounds.
  design.ranks().broadcast(std::span(model.values));
  design.ranks().broadcast(std::span(&result.promise, 1));

  std::vector<T> found(start.size());
  for (std::size_t a = 0; a < chosen.size(); ++a) {
    const Index e = chosen[a].entry;
    found[e] = static_cast<T>(model.values[a] - start[e]);
    result.penalty_change +=
        model.penalties[a] * (std::abs(double{start[e]} + found[e]) - std::abs(start[e]));
  }
  plait::copy(design.exec(), std::span(steps.data(), found.size()), found);
  design.exec().fence();
  return result;
}

PLAIT_INSTANTIATE(find_l1_step);

}  // namespace plait::ml::linear
