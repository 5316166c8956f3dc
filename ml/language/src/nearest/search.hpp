#pragma once

#include <plait/core/simd_math.hpp>

#include "nearest/centres.hpp"
#include "points.hpp"

/// Ways to find the nearest centre. All decide by direct differences, lowest index first, so
/// a bound never changes an answer. Each returns the number of points that took any distance.
namespace plait::ml::nearest {

/// The points of one block that need a search. `labels` and `gaps` start at the block's first row.
template <class T>
struct Query {
  Index first;
  int count;
  const int* rows;
  const int* labels;
  /// Out, by position in `rows`.
  int* nearest;
  /// Out, by row: at most the distance to the second nearest centre less that to the nearest.
  T* gaps;
};

/// For few features: a lane holds one feature of many points, which meet every centre.
template <class T>
struct NarrowSearch {
  static constexpr int most_features = 32;
  static constexpr bool multiplies = false;
  /// A team's lists and tile fit in its shared memory.
  static constexpr int block_rows = team_form ? 512 : 1024;
  static constexpr int tile = team_form ? 1024 / sizeof(T) : 256;
  static constexpr int together = 8;

  DensePoints<T> points;
  CentreTable<T> centres;

  Index scratch_bytes() const { return Index{tile} * (points.columns + 1) * sizeof(T); }

  template <class Block>
  KOKKOS_FUNCTION int operator()(const Block& block, const Query<T>& query, void* scratch) const {
    T* const gaps = static_cast<T*>(scratch);
    T* const staged = gaps + tile;
    const DensePoints<T> own = points.from(query.first);
    for (int start = 0; start < query.count; start += tile) {
      const int count = simd::min(int{tile}, query.count - start);
      const int* const rows = query.rows + start;
      block.template for_each_slice<T>(count, [&](auto at) PLAIT_INLINE {
        using L = simd::LaneOf<decltype(at)>;
        const T* lane_rows[simd::width<L>];
        for (int i = 0; i < simd::width<L>; ++i) {
          lane_rows[i] = own.row(rows[at.first + (i < at.count ? i : 0)]);
        }
        for (int f = 0; f < own.columns; ++f) {
          at.store(staged + f * tile, simd::generate<L>([&](int i) { return lane_rows[i][f]; }));
        }
      });
      block.template for_each_slice<T>(
          count, [&](auto at) PLAIT_INLINE { scan(at, staged, query.nearest + start, gaps); });
      block.for_each(count, [&](int m) { query.gaps[rows[m]] = gaps[m]; });
    }
    return query.count;
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION void scan(simd::Slice<L> at, const T* staged, int* nearest,
                                        T* gaps) const {
    // Squares order as their bits do, and integer comparisons leave the multipliers free.
    using Bits = simd::Integers<L>;
    Bits best = simd::bit_cast<Bits>(simd::broadcast<L>(simd::infinity<T>));
    Bits second = best;
    Bits label{};
    Bits centre{};
    for (int first = 0; first < centres.clusters; first += together) {
      L squares[together] = {};
      const T* coordinates = centres.transposed + first;
      for (int f = 0; f < centres.features; ++f, coordinates += centres.stride) {
        const L feature = at.load(staged + f * tile);
        for (int j = 0; j < together; ++j) {
          squares[j] += (feature - coordinates[j]) * (feature - coordinates[j]);
        }
      }
      for (int j = 0; j < together; ++j, centre += 1) {
        const Bits square = simd::bit_cast<Bits>(squares[j]);
        label = square < best ? centre : label;
        second = simd::min(second, simd::max(best, square));
        best = simd::min(best, square);
      }
    }
    at.store(nearest, simd::convert<simd::Like<int, L>>(label));
    at.store(gaps, simd::sqrt(simd::bit_cast<L>(second)) * (1 - centres.margin) -
                       simd::sqrt(simd::bit_cast<L>(best)) * (1 + centres.margin));
  }
};

/// For many features: Elkan's lower bound per point and centre. A point with many candidate centres
/// gets all its bounds afresh from the fused product; the candidates that remain are measured
/// directly.
template <class Points>
struct WideSearch {
  using T = typename Points::Scalar;
  static constexpr bool multiplies = true;
  static constexpr int block_rows = 256;
  /// Between a point's bounds. A team's threads each take a point, so a block's bounds lie centre
  /// by centre there.
  static constexpr Index step = team_form ? block_rows : 1;

  Points points;
  CentreTable<T> centres;
  /// |x − origin|² by row.
  const T* squared_norms;
  /// By row: an upper bound on the distance to its centre, less that centre's path.
  T* uppers;
  /// `stride` for each row of whole blocks: lower bounds plus paths, and infinity for the row's own
  /// centre. If null, they live in scratch for one search, which is for few centres.
  T* lowers;
  /// With more candidates than this the product is cheaper. Negative while no bounds are known.
  int most_candidates;

  Index scratch_bytes() const {
    return 3 * block_rows * sizeof(int) +
           (lowers == nullptr ? Index{block_rows} * centres.stride * sizeof(T) : 0);
  }

  template <class Block>
  KOKKOS_FUNCTION int operator()(const Block& block, const Query<T>& query, void* scratch) const {
    using L = typename Block::template Lane<T>;
    int* const picked = static_cast<int*>(scratch);
    int* const picked_rows = picked + block_rows;
    int* const searched = picked_rows + block_rows;
    T* const temporary = reinterpret_cast<T*>(searched + block_rows);
    const auto row = [&](int m) { return query.first + query.rows[m]; };
    const auto bounds = [&](int m) {
      const Index of_row = step == 1 ? centres.stride : 1;
      return lowers != nullptr ? lowers + query.first * centres.stride + query.rows[m] * of_row
                               : temporary + m * of_row;
    };
    const auto upper = [&](int m) { return uppers[row(m)] + centres.path_above[query.nearest[m]]; };
    const auto write_gap = [&](int m) {
      return query.gaps[query.rows[m]] = least_bound<L>(bounds(m)) - upper(m);
    };

    const int stale = block.select(query.count, picked, [&](int m) {
      query.nearest[m] = query.labels[query.rows[m]];
      const T candidates = most_candidates < 0 ? 1 : count_candidates<L>(bounds(m), upper(m));
      searched[m] = candidates > 0 ? 1 : 0;
      return candidates > most_candidates;
    });
    block.for_each(stale, [&](int s) { picked_rows[s] = query.rows[picked[s]]; });
    points.from(query.first)
        .multiply(block, picked_rows, stale, Rows<T>{centres.transposed, centres.stride},
                  centres.stride, [&](int s, simd::Slice<L> at, L product) PLAIT_INLINE {
                    at.store(bounds(picked[s]) + at.first * (step - 1),
                             at.load(centres.terms) - T{2} * product);
                  });
    block.for_each(stale, [&](int s) {
      query.nearest[picked[s]] = make_bounds<L>(row(picked[s]), bounds(picked[s]));
    });

    const int doubtful =
        block.select(query.count, picked, [&](int m) { return !(write_gap(m) > 0); });
    block.for_each(doubtful, [&](int d) {
      if (d + 1 < doubtful) points.prefetch(row(picked[d + 1]));
      const int m = picked[d];
      query.nearest[m] = settle<L>(row(m), query.nearest[m], bounds(m));
      write_gap(m);
    });
    return block.template sum<int>(query.count, [&](auto at) { return at.load(searched); });
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L bounds_now(const T* bounds, int first) const {
    return simd::load<L>(bounds + first * step) - simd::load<L>(centres.path_above + first);
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION T least_bound(const T* bounds) const {
    L least = bounds_now<L>(bounds, 0);
    for (int j = simd::width<L>; j < centres.stride; j += simd::width<L>) {
      least = simd::min(least, bounds_now<L>(bounds, j));
    }
    return simd::min_of(least);
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION T count_candidates(const T* bounds, T upper) const {
    L count{};
    for (int j = 0; j < centres.stride; j += simd::width<L>) {
      count = bounds_now<L>(bounds, j) <= upper ? count + T{1} : count;
    }
    return simd::sum_of(count);
  }

  /// Turns a row of squared distances less |x − origin|² into bounds. Returns the likely nearest.
  template <class L>
  KOKKOS_FUNCTION int make_bounds(Index row, T* bounds) const {
    const T norm = squared_norms[row];
    const T error = centres.product_error(norm);
    L least = simd::broadcast<L>(simd::infinity<T>);
    for (int j = 0; j < centres.stride; j += simd::width<L>) {
      least = simd::min(least, simd::load<L>(bounds + j * step));
    }
    const T best = simd::min_of(least);
    int nearest = 0;
    for (int j = 0; j < centres.stride; j += simd::width<L>) {
      const L partial = simd::load<L>(bounds + j * step);
      const std::uint32_t hits = simd::mask_bits(partial == best);
      if (hits != 0) nearest = j + simd::lowest_bit(hits);
      const L distance = simd::sqrt(simd::max(partial + (norm - error), L{}));
      simd::store(bounds + j * step,
                  distance * (1 - centres.margin) + simd::load<L>(centres.path_below + j));
    }
    adopt(row, nearest, best + (norm + error), bounds);
    return nearest;
  }

  KOKKOS_FORCEINLINE_FUNCTION T above(T square) const {
    return simd::sqrt(square) * (1 + centres.margin);
  }

  KOKKOS_FORCEINLINE_FUNCTION void adopt(Index row, int centre, T square, T* bounds) const {
    bounds[centre * step] = simd::infinity<T>;
    uppers[row] = above(square) - centres.path_below[centre];
  }

  /// Measures the point's own centre and every candidate. Returns the nearest.
  template <class L>
  KOKKOS_FUNCTION int settle(Index row, int own, T* bounds) const {
    const auto measure = [&](int j) PLAIT_INLINE {
      const T square = points.template squared_distance<L>(
          row, centres.positions + Index{j} * centres.features, centres.squared_norms[j]);
      bounds[j * step] = simd::sqrt(square) * (1 - centres.margin) + centres.path_below[j];
      return square;
    };
    int nearest = own;
    T best = measure(own);
    for (int first = 0; first < centres.stride; first += simd::width<L>) {
      auto candidates = simd::mask_bits(bounds_now<L>(bounds, first) <= above(best));
      for (; candidates != 0; candidates &= candidates - 1) {
        const int j = first + simd::lowest_bit(candidates);
        if (j == own || j >= centres.clusters) continue;
        const T square = measure(j);
        if (square < best || (square == best && j < nearest)) {
          best = square;
          nearest = j;
        }
      }
    }
    adopt(row, nearest, best, bounds);
    return nearest;
  }
};

}  // namespace plait::ml::nearest
