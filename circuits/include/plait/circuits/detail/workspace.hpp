#pragma once

#include <plait/circuits/detail/layout.hpp>
#include <plait/core/execution.hpp>
#include <plait/core/multiply.hpp>
#include <plait/core/random.hpp>

namespace plait::circuits::detail {

/// A plan's memory during one batch. The batch is cut into tiles of `width` data rows. A tile's
/// arena is a matrix with one column per data row; its first rows are the data's variables.
template <class T>
struct Workspace {
  T* arena;
  Index arena_rows;
  int width;
  /// From one row of an arena to the next.
  int stride;
  int batch;
  T* pools[pool_count];
  const Bf16* packed;
  /// Per operation and data row: the unit that a top-down pass chose, or −1.
  int* choices;
  int ops;

  KOKKOS_FUNCTION int tiles() const { return ceil_div(batch, width); }
  KOKKOS_FUNCTION int columns(int tile) const { return simd::min(width, batch - tile * width); }
  KOKKOS_FUNCTION T* row(int tile, Index row) const {
    return arena + (tile * arena_rows + row) * stride;
  }
  KOKKOS_FUNCTION T* at(Location location) const {
    return location.offset < 0 ? nullptr : pools[static_cast<int>(location.pool)] + location.offset;
  }
  KOKKOS_FUNCTION int* chosen(int tile, int op) const {
    return choices + (Index{tile} * ops + op) * width;
  }
};

/// Where a top-down pass writes the missing values of a batch.
template <class T>
struct Completion {
  T* rows;
  int variables;
  /// The position of the batch among all rows, which keeps draws independent of the batch size.
  Index first_row;
  Random random;
};

/// One step of EM: `counts` = keep · `counts` + add · the batch's expected counts.
template <class T>
struct EmStep {
  T* counts;
  T keep;
  T add;
  T pseudocount;
  bool first;
  /// Of each variable in the training data.
  const T* spreads = nullptr;
};

/// For an expectation, a density of one variable multiplies its flows by its means, and a student
/// layer adds its share to the rows of a `Completion`.
enum class DensityTask { evaluate, gradient, complete, weigh_means, add_means, maximize };

template <class T>
struct DensityCall {
  DensityTask task;
  const DensityLeaf* leaves;
  int count;
  Workspace<T> workspace;
  /// Missing values take the mode, not the integral or a draw.
  bool use_modes;
  Completion<T> completion;
  EmStep<T> em;
  const LeafQuantity* quantities;
  /// Of any leaf.
  int most_units;
  int most_quantities;
};

class DensityKernels {
 public:
  virtual ~DensityKernels() = default;
  virtual void run(const Exec& exec, const DensityCall<float>& call) const = 0;
  virtual void run(const Exec& exec, const DensityCall<double>& call) const = 0;
};

template <class L>
KOKKOS_FORCEINLINE_FUNCTION auto is_missing(L x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

}  // namespace plait::circuits::detail
