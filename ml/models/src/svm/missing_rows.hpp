#pragma once

#include "svm/apply_kernel.hpp"
#include "svm/problem.hpp"

/// A GPU computes the dense kernel rows that all problems lack in one launch: those of one problem
/// would fill a fraction of it.
namespace plait::ml::svm {

inline constexpr int most_workspaces = 128;

/// Consecutive ranges of a list, one for each problem.
struct Ranges {
  int problems = 0;
  int starts[most_workspaces + 1]{};

  void add(int length) {
    starts[problems + 1] = starts[problems] + length;
    ++problems;
  }
  int total() const { return starts[problems]; }
  KOKKOS_FUNCTION int length(int p) const { return starts[p + 1] - starts[p]; }
  KOKKOS_FUNCTION int problem_of(Index place) const {
    int p = 0;
    for (int step = most_workspaces / 2; step > 0; step /= 2) {
      if (p + step < problems && starts[p + step] <= place) p += step;
    }
    return p;
  }
};

/// The problems' lists of missing rows, end to end.
struct MissingRow {
  const Problem* problems;
  Ranges missing;

  KOKKOS_FUNCTION int operator()(Index place) const {
    const int p = missing.problem_of(place);
    return problems[p].set.missing_rows[place - missing.starts[p]];
  }
};

/// Listed samples as the columns of a product's right operand.
template <class T>
struct ListedSamples {
  ListedRows<T> samples;

  KOKKOS_FORCEINLINE_FUNCTION const T* column(int n) const { return samples.row(n); }
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(int k, simd::Slice<L> at) const {
    return simd::generate<L>([&](int i) { return i < at.count ? column(at.first + i)[k] : T{}; });
  }
};

template <class T>
struct ComputeMissingRows {
  static constexpr int tile_rows = tile_sizes<T>.block_rows;
  static constexpr int tile_columns = tile_sizes<T>.block_columns;

  struct Side {
    const T* values;
    const T* squared_norms;
  };

  const Problem* problems;
  Ranges missing;
  Ranges blocks;
  /// Among the queries, in the order of `missing`.
  const int* asked;
  Side queries;
  Side points;
  int features;
  ApplyKernel kernel;
  T* caches;

  KOKKOS_FUNCTION static ProductTiling tiling_of(int rows, int columns) {
    return {rows, columns, tile_rows, tile_columns};
  }

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const int p = blocks.problem_of(block.index());
    const Problem& problem = problems[p];
    const ProductTile tile =
        tiling_of(missing.length(p), problem.variables.count)[block.index() - blocks.starts[p]];
    const int* const rows = asked + missing.starts[p] + tile.top;
    const int* const slots = problem.set.missing_slots + tile.top;
    const int* const columns = problem.rows + tile.first;
    T* const cache = caches + problem.cache.start + tile.first;
    const Index stride = problem.cache.stride;
    const ListedSamples<T> column_norms{{points.squared_norms, 1, columns}};
    block.multiply(LargeShape{{tile.rows, tile.columns, features}},
                   ListedRows<T>{queries.values, features, rows},
                   ListedSamples<T>{{points.values, features, columns}},
                   [&](int m, simd::Slice<L> at, L product) PLAIT_INLINE {
                     const L norms = column_norms(0, at) + queries.squared_norms[rows[m]];
                     at.store(cache + slots[m] * stride, kernel(product, norms));
                   });
  }
};

}  // namespace plait::ml::svm
