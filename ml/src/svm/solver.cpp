#include "svm/solver.hpp"

#include <plait/core/memory.hpp>
#include <plait/ml/relaxed.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "row_sets.hpp"
#include "svm/smo_steps.hpp"

namespace plait::ml::svm {
namespace {

// The rows of the workspace's tables.
enum RealRow { beta_row, gradient_row, ceiling_row, floor_row, violation_row, real_rows };
enum MarkRow { slot_row, owner_row, used_row, chosen_row, listed_row, mark_rows };
enum SetList {
  variable_list,
  slot_list,
  missing_row_list,
  missing_slot_list,
  previous_list,
  committed_list,
  set_lists
};
enum SetReal { proposed_reals, delta_reals, curvature_reals, set_reals };

template <class View>
auto* table_row(const View& table, int row) {
  return table.data() + row * extent(table, 1);
}

WorkingSet working_set_in(const Array<int, 2>& lists) {
  return {static_cast<int>(extent(lists, 1)), table_row(lists, variable_list),
          table_row(lists, slot_list), table_row(lists, missing_row_list),
          table_row(lists, missing_slot_list)};
}

template <class V>
void upload_to(const Exec& exec, V* target, const std::vector<V>& values) {
  plait::copy(exec, std::span(target, values.size()), values);
  exec.fence();
}

std::vector<int> first_positions(std::size_t count) {
  std::vector<int> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

/// An odd number of cache lines, so that one column of many rows spreads over the cache's sets.
Index row_stride_for(Index columns) { return ceil_div(columns, 16) / 2 * 32 + 16; }

}  // namespace

template <class T>
Solver<T>::Solver(const Exec& exec, const Vectors<T>& vectors, const KernelFunction& kernel,
                  const SvmOptions& options, Index most_members)
    : exec_(exec),
      vectors_(vectors),
      options_(options),
      kernel_(kernel),
      kernel_bound_(kernel_bound(kernel, vectors)),
      kernel_rows_(kernel, vectors),
      room_(round_up(options.working_set + 1, 16)),
      capacity_(options.working_set * options.relaxed_sets) {
  require(kernel_bound_ < std::sqrt(simd::largest<T>), "the ", plait::name_of(kernel.kind),
          " kernel reaches ", kernel_bound_,
          " on these samples; scale the features or lower gamma");
  const Index stride = row_stride_for(most_members);
  const double affordable =
      options.cache_megabytes * (1 << 20) / static_cast<double>(stride * sizeof(T));
  const auto slots = static_cast<Index>(
      std::min<double>(std::max<double>(affordable, capacity_), static_cast<double>(most_members)));
  const Index submatrix_entries = Index{options.relaxed_sets} * room_ * room_;
  require_memory("the SVM's kernel cache",
                 static_cast<double>(slots * stride + submatrix_entries) * sizeof(T));
  reals_ = allocate<double>(exec, "plait::ml::svm_variables", real_rows, stride);
  rows_ = allocate<int>(exec, "plait::ml::svm_rows", most_members);
  marks_ = allocate<int>(exec, "plait::ml::svm_marks", mark_rows, most_members);
  set_lists_ = allocate<int>(exec, "plait::ml::svm_working_set", set_lists, capacity_);
  set_reals_ = allocate<double>(exec, "plait::ml::svm_proposal", set_reals, capacity_);
  part_steps_ = allocate<Index>(exec, "plait::ml::svm_steps", options.relaxed_sets);
  submatrices_ = allocate<T>(exec, "plait::ml::svm_submatrices", submatrix_entries);
  cache_ = allocate<T>(exec, "plait::ml::svm_cache", slots * stride);
  device_status_ = allocate<RoundStatus>(exec, "plait::ml::svm_status", 1);
}

template <class T>
PairSolution Solver<T>::solve(const std::vector<int>& members, Index positives,
                              const std::vector<double>& weights) {
  const std::size_t n = members.size();
  const std::vector<double> none(n);
  State all{members, none, none, none, none, positives};
  for (Index i = 0; i < std::ssize(members); ++i) {
    all.gradient[i] = all.label(i);
    (i < positives ? all.ceiling : all.floor)[i] = all.label(i) * options_.c * weights[i];
  }

  PairSolution solution;
  kernel_size_ = kernel_bound_;
  std::vector<int> active = first_positions(n);
  load(all, active);
  for (Index support = capacity_;;) {
    // Shrinking waits until the work since the last look would pay for undoing it several times.
    const double undoing = static_cast<double>(support) * static_cast<double>(active.size());
    const bool done = descend(options_.shrinking ? 4 * undoing : simd::infinity<double>, solution);
    store(all, active);
    if (done && active.size() == n) break;
    support = std::max<Index>(capacity_, n - std::count(all.beta.begin(), all.beta.end(), 0.0));
    if (done) {
      recompute_gradient(all, solution);
      active = first_positions(n);
    } else {
      std::vector<int> kept = still_active(all, active);
      if (3 * kept.size() > 2 * active.size()) continue;
      active = std::move(kept);
      ++solution.shrinks;
    }
    load(all, active);
  }
  finish(all, solution);
  return solution;
}

template <class T>
void Solver<T>::load(const State& all, const std::vector<int>& active) {
  variables_ = {static_cast<int>(active.size()), table_row(reals_, beta_row),
                table_row(reals_, gradient_row), table_row(reals_, ceiling_row),
                table_row(reals_, floor_row)};
  stride_ = row_stride_for(variables_.count);
  upload_to(exec_, rows_.data(), picked(all.rows, active));
  upload_to(exec_, variables_.beta, picked(all.beta, active));
  upload_to(exec_, variables_.gradient, picked(all.gradient, active));
  upload_to(exec_, variables_.ceiling, picked(all.ceiling, active));
  upload_to(exec_, variables_.floor, picked(all.floor, active));
  fill(exec_, marks_, 0);
  status_ = {};
  upload_to(exec_, device_status_.data(), {status_});
}

template <class T>
void Solver<T>::store(State& all, const std::vector<int>& active) const {
  const auto beta = download(exec_, Array<const double, 1>(variables_.beta, active.size()));
  const auto gradient = download(exec_, Array<const double, 1>(variables_.gradient, active.size()));
  for (std::size_t i = 0; i < active.size(); ++i) {
    all.beta[active[i]] = beta[i];
    all.gradient[active[i]] = gradient[i];
  }
}

template <class T>
bool Solver<T>::descend(double budget, PairSolution& solution) {
  const Samples<T>& samples = vectors_.samples;
  // Adding a cached entry to the gradient costs about as much as 16 terms of a product.
  const Index terms =
      samples.is_sparse() ? 4 * size_of(samples.values) / samples.rows : samples.features;
  const double update_cost = 16 / static_cast<double>(terms + 16);
  for (double cost = 0; cost <= budget;) {
    const Index earlier_steps = status_.steps;
    choose();
    solution.steps += status_.steps - earlier_steps;
    require_precision();
    const bool stuck = status_.round > 1 && status_.changed == 0;
    if (!(status_.rise + status_.fall > options_.tolerance) || stuck ||
        solution.steps >= options_.max_iterations) {
      return true;
    }
    solution.kernel_rows += status_.missing;
    step(options_.max_iterations - solution.steps);
    cost += (status_.missing + status_.changed * update_cost) * variables_.count;
  }
  return false;
}

/// The gradient's error is about ε · |β| · the kernel's size among the support vectors. That size
/// is measured only when its last estimate, at first the bound over all samples, is alarming.
template <class T>
void Solver<T>::require_precision() {
  const double error_per_size = simd::epsilon<T> * std::sqrt(status_.beta_squares);
  if (error_per_size * kernel_size_ < 1) return;
  const auto beta = download(exec_, Array<const double, 1>(variables_.beta, variables_.count));
  const auto rows = download(exec_, rows_);
  const auto norms = vectors_.squared_norms.to_vector();
  kernel_size_ = 0;
  for (std::size_t i = 0; i < beta.size(); ++i) {
    kernel_size_ +=
        beta[i] * beta[i] / status_.beta_squares * kernel_bound(kernel_, norms[rows[i]]);
  }
  require(error_per_size * kernel_size_ < 1, "kernel values of about ", kernel_size_,
          " round by more than the margin at C = ", options_.c, "; scale the features",
          sizeof(T) == 4 ? ", use double" : "", " or lower C");
}

template <class T>
void Solver<T>::choose() {
  const auto slots = static_cast<int>(std::min<Index>(size_of(cache_) / stride_, variables_.count));
  const RowCache cache{slots, table_row(marks_, slot_row), table_row(marks_, owner_row),
                       table_row(marks_, used_row)};
  for_each_block("plait::ml::svm_choose", exec_,
                 {.blocks = 1, .scratch_bytes = sizeof(ArgMaxScratch<double>)},
                 ChooseWorkingSet{variables_, rows_.data(), cache, working_set_in(set_lists_),
                                  table_row(marks_, chosen_row), table_row(reals_, violation_row),
                                  table_row(marks_, listed_row),
                                  table_row(set_lists_, previous_list), device_status_.data()});
  plait::copy(exec_, std::span(&status_, 1), device_status_);
  exec_.fence();
}

template <class T>
void Solver<T>::step(Index most_steps) {
  const WorkingSet set = working_set_in(set_lists_);
  cache_rows(set.missing_rows, set.missing_slots, status_.missing);
  const int parts = ceil_div(status_.size, options_.working_set);
  const Round<T> round{variables_,
                       set,
                       {parts, status_.size},
                       {cache_.data(), stride_},
                       {table_row(set_reals_, proposed_reals),
                        table_row(set_reals_, curvature_reals), part_steps_.data()},
                       {table_row(set_lists_, committed_list), table_row(set_reals_, delta_reals)},
                       device_status_.data()};
  const SolveParts<T> body{round, submatrices_.data(), room_, options_.tolerance,
                           std::min<Index>(ceil_div(most_steps, parts), 16 * Index{room_})};
  relaxed_step("plait::ml::svm_smo", exec_,
               {.copies = parts, .scratch_bytes = body.scratch_bytes()}, body);
  update_gradient();
}

template <class T>
void Solver<T>::cache_rows(const int* rows, const int* slots, int count) {
  const auto list = [&](const int* first, Index size) {
    return RowList(exec_, Array<const int, 1>(first, size));
  };
  const Matrix<T> cache(exec_, Array<T, 2>(cache_.data(), size_of(cache_) / stride_, stride_));
  kernel_rows_.compute(vectors_, list(rows, count), list(rows_.data(), variables_.count),
                       cache.slice({0, cache.rows()}, {0, variables_.count}), list(slots, count));
}

template <class T>
void Solver<T>::update_gradient() {
  for_each_block(
      "plait::ml::svm_gradient", exec_,
      {.blocks = ceil_div(variables_.count, UpdateGradient<T>::columns_together)},
      UpdateGradient<T>{variables_,
                        {cache_.data(), stride_},
                        {table_row(set_lists_, committed_list), table_row(set_reals_, delta_reals)},
                        &device_status_.data()->changed});
}

/// A variable at a bound is set aside if no other could pair with it now.
template <class T>
std::vector<int> Solver<T>::still_active(const State& all, const std::vector<int>& active) const {
  std::vector<int> kept;
  for (const int i : active) {
    const bool idle_above = all.beta[i] >= all.ceiling[i] && all.gradient[i] > status_.rise;
    const bool idle_below = all.beta[i] <= all.floor[i] && -all.gradient[i] > status_.fall;
    if (!idle_above && !idle_below) kept.push_back(i);
  }
  return kept;
}

template <class T>
void Solver<T>::recompute_gradient(State& all, PairSolution& solution) {
  const std::vector<int> everyone = first_positions(all.rows.size());
  std::vector<int> support;
  for (const int i : everyone) {
    all.gradient[i] = all.label(i);
    if (all.beta[i] != 0) support.push_back(i);
  }
  load(all, everyone);
  int* const rows = table_row(set_lists_, missing_row_list);
  int* const slots = table_row(set_lists_, committed_list);
  for (auto first = support.begin(); first != support.end();) {
    const auto count = static_cast<int>(std::min<Index>(capacity_, support.end() - first));
    const std::vector<int> batch(first, first + count);
    upload_to(exec_, rows, picked(all.rows, batch));
    upload_to(exec_, slots, first_positions(count));
    upload_to(exec_, table_row(set_reals_, delta_reals), picked(all.beta, batch));
    upload_to(exec_, &device_status_.data()->changed, {count});
    cache_rows(rows, slots, count);
    update_gradient();
    first += count;
  }
  solution.kernel_rows += static_cast<Index>(support.size());
  store(all, everyone);
}

template <class T>
void Solver<T>::finish(const State& all, PairSolution& solution) const {
  double free_sum = 0;
  double free_count = 0;
  for (Index i = 0; i < std::ssize(all.beta); ++i) {
    solution.objective += all.beta[i] * (all.label(i) + all.gradient[i]) / 2;
    if (all.beta[i] >= all.ceiling[i] || all.beta[i] <= all.floor[i]) continue;
    free_sum += all.gradient[i];
    ++free_count;
  }
  solution.beta = all.beta;
  solution.gap = std::max(0.0, status_.rise + status_.fall);
  solution.intercept = free_count > 0 ? free_sum / free_count : (status_.rise - status_.fall) / 2;
  for (Index i = 0; i < std::ssize(all.beta); ++i)
    solution.decisions.push_back(all.label(i) - all.gradient[i] + solution.intercept);
}

template class Solver<float>;
template class Solver<double>;

}  // namespace plait::ml::svm
