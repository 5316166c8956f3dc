#include "svm/solver.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/progress.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "exact_sums.hpp"

namespace plait::ml::svm {
namespace {

std::vector<int> first_positions(std::size_t count) {
  std::vector<int> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

template <class T>
double checked_kernel_bound(const KernelFunction& kernel, const Vectors<T>& vectors,
                            const Communicator& ranks) {
  const double bound = ranks.reduced(kernel_bound(kernel, vectors), Reduction::max);
  require(bound < std::sqrt(simd::largest<T>), "the ", name_of(kernel.kind), " kernel reaches ",
          bound, " on these samples; scale the features or lower gamma");
  return bound;
}

}  // namespace

template <class T>
Solver<T>::Solver(const Vectors<T>& vectors, const KernelFunction& kernel,
                  const SvmOptions& options, ProblemSizes sizes, const Communicator& ranks)
    : vectors_(vectors),
      kernel_(kernel),
      options_(options),
      ranks_(ranks),
      problems_(sizes.problems),
      kernel_bound_(checked_kernel_bound(kernel, vectors, ranks)),
      // Adding a cached entry to the gradient costs about as much as 16 terms of a dense product.
      update_cost_(16 / ((vectors.samples.is_sparse() ? 4 : 1) * sizes.row_entries + 16)),
      rounds_(vectors, kernel, options, sizes, ranks) {}

template <class T>
void Solver<T>::solve(const Pose& pose, const Finish& finish) {
  std::vector<std::optional<Run>> runs(rounds_.workspaces());
  std::vector<int> taken;
  for (Index next = 0, round = 0;; taken.clear()) {
    Progress("svm", "rounds").update(round++);
    for (int workspace = 0; workspace < rounds_.workspaces(); ++workspace) {
      std::optional<Run>& run = runs[workspace];
      if (!run && next < problems_) {
        start(workspace, run.emplace(Run{next, pose(next)}));
        ++next;
      }
      if (run) taken.push_back(workspace);
    }
    if (taken.empty()) return;
    rounds_.choose(taken);
    rounds_.step();
    for (const int workspace : taken) {
      std::optional<Run>& run = runs[workspace];
      if (!run || !review(workspace, *run)) continue;
      finish(run->number, run->all, run->solution);
      run.reset();
    }
  }
}

template <class T>
void Solver<T>::start(int workspace, Run& run) {
  HostProblem& all = run.all;
  all.beta.resize(all.rows.size());
  for (Index i = 0; i < std::ssize(all.rows); ++i) all.gradient.push_back(all.label(i));
  run.kernel_size = kernel_bound_;
  rounds_.clear(workspace);
  load(workspace, run, first_positions(all.rows.size()), all.member_count);
  renew_budget(run, 0);
}

template <class T>
bool Solver<T>::review(int workspace, Run& run) {
  const RoundStatus status = rounds_.status(workspace);
  require_precision(workspace, run);
  if (status.size > 0) {
    run.solution.kernel_rows += status.missing;
    run.used += status.fresh;
    run.budget -= cost_of(status, run);
    if (options_.shrinking && run.budget < 0) try_shrinking(workspace, run);
    return false;
  }
  rounds_.store(workspace, run.all, run.active);
  if (run.active_count < run.all.member_count) {
    restore_all(workspace, run);
    return false;
  }
  conclude(status, run);
  return true;
}

template <class T>
void Solver<T>::load(int workspace, Run& run, std::vector<int>&& active, Index active_count) {
  run.active = std::move(active);
  run.active_count = active_count;
  run.used = 0;
  rounds_.load(workspace, run.all, run.active, active_count);
}

/// Shrinking waits until the work since the last try would pay for undoing it several times.
template <class T>
void Solver<T>::renew_budget(Run& run, Index support) const {
  const Index rows = std::max<Index>(options_.working_set * options_.relaxed_sets, support);
  run.budget = 4 * static_cast<double>(rows) * static_cast<double>(run.active_count);
}

/// The rows that a round computes depend on the ranks and the workspaces, so this counts those that
/// a problem with the whole cache to itself is likely to.
template <class T>
double Solver<T>::cost_of(const RoundStatus& status, const Run& run) const {
  const auto columns = static_cast<double>(run.active_count);
  const double slots = options_.cache_megabytes * (1 << 20) / (columns * sizeof(T));
  const double evicted = std::max(0.0, 1 - slots / static_cast<double>(run.used));
  const double rows = status.fresh + evicted * (status.entering - status.fresh);
  return (rows + status.changed * update_cost_) * columns;
}

/// The gradient's error is about ε · |β| · the kernel's size among the support vectors. That size
/// is measured only when its last estimate, at first the bound over all samples, is alarming.
template <class T>
void Solver<T>::require_precision(int workspace, Run& run) const {
  const double error_per_size =
      simd::epsilon<T> * std::sqrt(rounds_.status(workspace).beta_squares);
  if (error_per_size * run.kernel_size < 1) return;
  HostProblem& all = run.all;
  rounds_.store(workspace, all, run.active);
  const auto norms = vectors_.squared_norms.to_vector();
  std::vector<double> squares;
  std::vector<double> sizes;
  for (std::size_t i = 0; i < all.beta.size(); ++i) {
    squares.push_back(all.beta[i] * all.beta[i]);
    sizes.push_back(squares.back() * kernel_bound(kernel_, norms[all.rows[i]]));
  }
  run.kernel_size = sum_of_all_ranks(sizes, ranks_);
  run.kernel_size /= sum_of_all_ranks(squares, ranks_);
  require(error_per_size * run.kernel_size < 1, "kernel values of about ", run.kernel_size,
          " round by more than the margin at C = ", options_.c, "; scale the features",
          sizeof(T) == 4 ? ", use double" : "", " or lower C");
}

/// A variable at a bound is set aside if no other could pair with it now.
template <class T>
void Solver<T>::try_shrinking(int workspace, Run& run) {
  const RoundStatus status = rounds_.status(workspace);
  HostProblem& all = run.all;
  rounds_.store(workspace, all, run.active);
  std::vector<int> kept;
  for (const int i : run.active) {
    const bool idle_above =
        all.beta[i] >= ceiling_of(all.bound[i]) && all.gradient[i] > status.rise;
    const bool idle_below = all.beta[i] <= floor_of(all.bound[i]) && -all.gradient[i] > status.fall;
    if (!idle_above && !idle_below) kept.push_back(i);
  }
  const Index kept_count = ranks_.reduced<Index>(std::ssize(kept));
  if (3 * kept_count <= 2 * run.active_count) {
    load(workspace, run, std::move(kept), kept_count);
    ++run.solution.shrinks;
  }
  const Index unused = std::count(all.beta.begin(), all.beta.end(), 0.0);
  renew_budget(run, all.member_count - ranks_.reduced(unused));
}

/// Brings back the variables that were set aside, and computes the gradient anew.
template <class T>
void Solver<T>::restore_all(int workspace, Run& run) {
  struct Term {
    int member;
    int rank;
    int row;
    double beta;
  };
  HostProblem& all = run.all;
  std::vector<Term> own;
  for (Index i = 0; i < std::ssize(all.rows); ++i) {
    all.gradient[i] = all.label(i);
    if (all.beta[i] != 0) own.push_back({all.members[i], ranks_.rank(), all.rows[i], all.beta[i]});
  }
  std::vector<Term> support = ranks_.all_gather<Term>(own);
  std::sort(support.begin(), support.end(),
            [](const Term& a, const Term& b) { return a.member < b.member; });
  load(workspace, run, first_positions(all.rows.size()), all.member_count);
  std::vector<int> rows;
  std::vector<double> beta;
  for (const Term& term : support) {
    rows.push_back(term.rank == ranks_.rank() ? term.row : -1);
    beta.push_back(term.beta);
    if (std::ssize(rows) < rounds_.capacity() && &term != &support.back()) continue;
    rounds_.subtract_rows(workspace, rows, beta);
    rows.clear();
    beta.clear();
  }
  run.solution.kernel_rows += std::ssize(support);
  renew_budget(run, std::ssize(support));
}

template <class T>
void Solver<T>::conclude(const RoundStatus& status, Run& run) const {
  const HostProblem& all = run.all;
  std::vector<double> gains;
  std::vector<double> free_gradients;
  for (Index i = 0; i < std::ssize(all.beta); ++i) {
    if (all.beta[i] != 0) gains.push_back(all.beta[i] * (all.label(i) + all.gradient[i]) / 2);
    if (is_free(all.beta[i], all.bound[i])) free_gradients.push_back(all.gradient[i]);
  }
  const double free = ranks_.reduced(static_cast<double>(free_gradients.size()));
  Solution& solution = run.solution;
  solution.steps = status.steps;
  solution.objective = sum_of_all_ranks(gains, ranks_);
  solution.gap = std::max(0.0, status.rise + status.fall);
  solution.intercept =
      free > 0 ? sum_of_all_ranks(free_gradients, ranks_) / free : (status.rise - status.fall) / 2;
}

PLAIT_INSTANTIATE_CLASS(Solver);

}  // namespace plait::ml::svm
