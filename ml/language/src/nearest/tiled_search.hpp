#pragma once

#include "nearest/search.hpp"

namespace plait::ml::nearest {

/// For more centres than a point can keep bounds for. The product gives lower bounds, a tile of
/// centres at a time, and only those below the best distance so far are measured directly.
template <class Points>
struct TiledSearch {
  using T = typename Points::Scalar;
  static constexpr bool multiplies = true;
  static constexpr int block_rows = WideSearch<Points>::block_rows;
  static constexpr int tile = 128;

  Points points;
  CentreTable<T> centres;
  /// What the product multiplies: the two above, or their projections.
  Points left;
  CentreTable<T> right;
  /// |x − origin|² by row.
  const T* squared_norms;

  /// What is known of one point. A partial distance is a squared one less |x − origin|².
  struct Progress {
    /// Add this to a computed partial distance for a lower bound on the square.
    T offset;
    /// No centre with a greater partial distance can be the nearest.
    T limit;
    T least_partial;
    /// Of the squares that were measured.
    T best;
    T second;
    int own;
    int nearest;
  };

  Index scratch_bytes() const { return block_rows * (tile * sizeof(T) + sizeof(Progress)); }

  template <class Block>
  KOKKOS_FUNCTION int operator()(const Block& block, const Query<T>& query, void* scratch) const {
    using L = typename Block::template Lane<T>;
    T* const products = static_cast<T*>(scratch);
    auto* const progress = reinterpret_cast<Progress*>(products + block_rows * tile);
    block.for_each(query.count, [&](int m) {
      progress[m] = start<L>(query.first + query.rows[m], query.labels[query.rows[m]]);
    });
    for (int first = 0; first < centres.stride && query.count > 0; first += tile) {
      const int columns = simd::min(int{tile}, centres.stride - first);
      left.from(query.first)
          .multiply(block, query.rows, query.count,
                    Rows<T>{right.transposed + first, centres.stride}, columns,
                    StoreRows<T>{products, tile});
      block.for_each(query.count, [&](int m) PLAIT_INLINE {
        const T* const row = products + m * tile;
        const T least = least_partial<L>(row, first, columns);
        if (least > progress[m].limit) {
          progress[m].least_partial = simd::min(progress[m].least_partial, least);
        } else {
          measure_candidates<L>(query.first + query.rows[m], row, first, columns, least,
                                progress[m]);
        }
      });
    }
    block.for_each(query.count, [&](int m) {
      const Progress& done = progress[m];
      const T second = simd::min(done.second, simd::max(done.least_partial + done.offset, T{0}));
      query.nearest[m] = done.nearest;
      query.gaps[query.rows[m]] =
          simd::sqrt(second) * (1 - centres.margin) - simd::sqrt(done.best) * (1 + centres.margin);
    });
    return query.count;
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION T measure(Index row, int centre) const {
    return points.template squared_distance<L>(
        row, centres.positions + Index{centre} * centres.features, centres.squared_norms[centre]);
  }

  KOKKOS_FORCEINLINE_FUNCTION T limit_of(T square, T offset) const {
    return square * (1 + 4 * centres.margin) - offset;
  }

  template <class L>
  KOKKOS_FUNCTION Progress start(Index row, int own) const {
    const T offset = squared_norms[row] - right.product_error(squared_norms[row]);
    const T square = measure<L>(row, own);
    return {offset, limit_of(square, offset), simd::infinity<T>, square, simd::infinity<T>, own,
            own};
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L partial(const T* products, int first, int j) const {
    return simd::load<L>(right.terms + first + j) - T{2} * simd::load<L>(products + j);
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION T least_partial(const T* products, int first, int columns) const {
    constexpr int width = simd::width<L>;
    // Two chains, so that the loop does not wait for the minimum.
    L low = partial<L>(products, first, 0);
    L high = partial<L>(products, first, columns - width);
    for (int j = width; 2 * j < columns; j += width) {
      low = simd::min(low, partial<L>(products, first, j));
      high = simd::min(high, partial<L>(products, first, columns - width - j));
    }
    return simd::min_of(simd::min(low, high));
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION void try_centre(Index row, int centre, Progress& state) const {
    if (centre == state.own || centre >= centres.clusters) return;
    const T square = measure<L>(row, centre);
    state.second = simd::min(state.second, simd::max(square, state.best));
    if (square > state.best || (square == state.best && centre > state.nearest)) return;
    state.best = square;
    state.nearest = centre;
    state.limit = limit_of(square, state.offset);
  }

  /// The likeliest goes first, and then rules out most of the others.
  template <class L>
  KOKKOS_FUNCTION void measure_candidates(Index row, const T* products, int first, int columns,
                                          T lowest, Progress& state) const {
    int likeliest = 0;
    for (int at = 0; at < columns; at += simd::width<L>) {
      const auto hits = simd::mask_bits(partial<L>(products, first, at) == lowest);
      likeliest = hits != 0 ? at + simd::lowest_bit(hits) : likeliest;
    }
    try_centre<L>(row, first + likeliest, state);
    const L none = simd::broadcast<L>(simd::infinity<T>);
    L least = none;
    for (int at = 0; at < columns; at += simd::width<L>) {
      const L all = partial<L>(products, first, at);
      const L partials = simd::iota<L>() == static_cast<T>(likeliest - at) ? none : all;
      least = simd::min(least, partials <= state.limit ? none : partials);
      for (auto found = simd::mask_bits(partials <= state.limit); found != 0; found &= found - 1) {
        if (const int j = at + simd::lowest_bit(found); j != likeliest)
          try_centre<L>(row, first + j, state);
      }
    }
    state.least_partial = simd::min(state.least_partial, simd::min_of(least));
  }
};

}  // namespace plait::ml::nearest
