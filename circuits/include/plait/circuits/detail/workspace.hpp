#pragma once

#include <plait/circuits/detail/layout.hpp>
#include <plait/core/execution.hpp>
#include <plait/core/multiply.hpp>
#include <plait/core/random.hpp>

namespace plait::circuits::detail {

/// What is known of values that are missing: a weight for each state, or bounds.
template <class T>
struct PartialEvidence {
  /// [rows, variables, states].
  const T* weights = nullptr;
  int states = 0;
  /// [rows, variables]. NaN is no bound.
  const T* lower = nullptr;
  const T* upper = nullptr;
  /// 0 if nothing is known.
  int variables = 0;

  PartialEvidence from_row(Index row) const {
    const auto moved = [&](const T* all, Index width) {
      return all == nullptr ? all : all + row * variables * width;
    };
    return {moved(weights, states), states, moved(lower, 1), moved(upper, 1), variables};
  }

  struct Bounds {
    double lower;
    double upper;

    KOKKOS_FUNCTION bool are_open() const {
      return lower == -simd::infinity<double> && upper == simd::infinity<double>;
    }
  };
  /// A column past the variables holds a fixed value, and has none.
  KOKKOS_FUNCTION Bounds bounds(Index row, int column) const {
    Bounds ends{-simd::infinity<double>, simd::infinity<double>};
    if (column >= variables) return ends;
    const Index entry = row * variables + column;
    if (lower[entry] > ends.lower) ends.lower = lower[entry];
    if (upper[entry] < ends.upper) ends.upper = upper[entry];
    return ends;
  }
};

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
  /// If not 0, each data row has parameters of its own, and every entry of a pool stands for so
  /// many in a row.
  int copies = 0;
  PartialEvidence<T> evidence{};

  KOKKOS_FUNCTION int tiles() const { return ceil_div(batch, width); }
  KOKKOS_FUNCTION int columns(int tile) const { return simd::min(width, batch - tile * width); }
  KOKKOS_FUNCTION T* row(int tile, Index row) const {
    return arena + (tile * arena_rows + row) * stride;
  }
  KOKKOS_FUNCTION T* at(Location location) const {
    return location.offset < 0 ? nullptr : pools[static_cast<int>(location.pool)] + location.offset;
  }
  /// With `copies`: one entry of a matrix, for the data rows from `first_row` on.
  KOKKOS_FUNCTION T* by_row(Location location, Index entry, int first_row) const {
    return at(location) + entry * copies + first_row;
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
/// layer adds its share to the rows of a `Completion`. `bound` follows `evaluate`, and adds ln of
/// the probability within the evidence's bounds.
enum class DensityTask { evaluate, bound, gradient, complete, weigh_means, add_means, maximize };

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
