#pragma once

#include <algorithm>

#include "points.hpp"
#include "svm/smo_steps.hpp"

/// The kernels on either side of the SMO steps, in which each rank works on its own columns.
namespace plait::ml::svm {

/// Copies this rank's columns of the sets' kernels out of the cache, with zeros for the others'.
template <class T>
struct OfferSetKernels {
  static constexpr int rows_together = 32;

  WorkingSets<T> sets;

  KOKKOS_FUNCTION int blocks_per_set() const { return ceil_div(sets.width, rows_together); }

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index p = block.index() / blocks_per_set();
    const int top = static_cast<int>(block.index() % blocks_per_set()) * rows_together;
    const int size = sets.problems[p].status->size;
    const SetKernel<T> kernel = sets.cached_kernel_of(p);
    const int width = sets.width;
    T* const target = sets.joined + (p * width + top) * width;
    block.template for_each_slice<T>(rows_from(top, rows_together, width), width,
                                     [&](int m, auto at)
                                         PLAIT_INLINE { at.store(target + m * width, L{}); });
    int* const own = block.template scratch<int>();
    const int count =
        block.select(size, own, [&](int place) { return kernel.columns[place] >= 0; });
    for (int m = 0; m < rows_from(top, rows_together, size); ++m) {
      const T* const row = kernel.row(top + m);
      block.for_each(count,
                     [&](int i) { target[m * width + own[i]] = row[kernel.columns[own[i]]]; });
    }
  }
};

/// One block for each problem takes over the outcome of its SMO steps, and lists the changes.
template <class T>
struct AdoptOutcomes {
  WorkingSets<T> sets;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Problem problem = sets.problems[block.index()];
    const WorkingSet& set = problem.set;
    const Variables before = sets.variables_of(block.index());
    const double* const beta = sets.outcome_of(block.index());
    const int changed = block.select(before.count, set.listed,
                                     [&](int place) { return beta[place] != before.beta[place]; });
    block.for_each(changed, [&](int c) {
      const int place = set.listed[c];
      set.changed_slots[c] = set.slots[place];
      set.deltas[c] = beta[place] - before.beta[place];
      if (set.variables[place] >= 0) problem.variables.beta[set.variables[place]] = beta[place];
    });
    block.for_each(before.count, [&](int place) {
      set.free[place] = is_free(beta[place], before.bound[place]) ? 1 : 0;
    });
    const double growth = block.template sum<double>(before.count, [&](auto at) {
      return (at.load(beta) - at.load(before.beta)) * (at.load(beta) + at.load(before.beta));
    });
    block.single([&] {
      RoundStatus& status = *problem.status;
      status.changed = changed;
      status.beta_squares = simd::max(0.0, status.beta_squares + growth);
      if (before.count > 0) status.steps += static_cast<Index>(beta[sets.capacity]);
    });
  }
};

/// gradient −= Σ δ · kernel row, over the changes of the last step.
template <class T>
struct UpdateGradient {
  static constexpr int columns_together = std::max(256, 512 / work_sizes<>.block_threads);
  static constexpr int rows_together = std::max(8, 4 * work_sizes<>.block_threads);

  const Problem* problems;
  const T* cache;
  int blocks_per_problem;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<double>;
    const Problem& problem = problems[block.index() / blocks_per_problem];
    const Index first = block.index() % blocks_per_problem * columns_together;
    // Rows are padded. A ragged last lane would be compiled apart, and might round differently.
    const int columns =
        rows_from(first, columns_together, round_up(problem.variables.count, simd::width<L>));
    if (columns <= 0) return;
    const Rows<T> kernel{cache + problem.cache.start + first, problem.cache.stride};
    const int* const slots = problem.set.changed_slots;
    const double* const deltas = problem.set.deltas;
    double* const gradient = problem.variables.gradient + first;
    const int count = problem.status->changed;
    for (int top = 0; top < count; top += rows_together) {
      const int end = simd::min(top + rows_together, count);
      block.template for_each_slice<double>(columns, [&](auto at) PLAIT_INLINE {
        L sum{};
        for (int c = top; c < end; ++c)
          sum += deltas[c] * simd::convert<L>(at.load(kernel.row(slots[c])));
        at.store(gradient, at.load(gradient) - sum);
      });
    }
  }
};

}  // namespace plait::ml::svm
