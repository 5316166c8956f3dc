#include <plait/ml/detail/evaluation.hpp>

#include <plait/core/detail/instantiate.hpp>

#include "lines.hpp"

namespace plait::ml::detail {
namespace {

/// The lines of an expression: where they lie, or else written a tile at a time.
template <class T>
struct LinesOfLoop {
  static constexpr bool buffered = true;
  const Loop& loop;
  Walk walk;
  bool in_place;
  Index lines = walk.lines;
  Index length = walk.length;
  int cost = loop.cost;
  Index tile_entries = in_place ? stored_tile_entries : buffer_entries;

  Rows<T> tile(Index top, Index height, Index first, Index count, T* buffer) const {
    if (in_place) {
      const Leaf& leaf = loop.leaves.front();
      const Index stride = leaf.next_line(walk);
      return {static_cast<const T*>(leaf.data) + top * stride + first, stride};
    }
    const Index together = count == length ? height : 1;
    for (Index m = 0; m < height; m += together) {
      const Index start = (top + m) * length + first;
      write_range(loop, buffer_from(buffer + m * count, walk, start, sizeof(T)), walk, start,
                  start + together * count);
    }
    return {buffer, count};
  }
};

/// For short rows: a lane holds one column of as many rows as it has entries.
template <class Reducer, class T>
void find_extremes_of_short_rows(Rows<T> tile, int length, Index* places) {
  using L = simd::Lane<T>;
  using Places = simd::Integers<L>;
  const auto column = [&](int k) PLAIT_INLINE {
    return simd::generate<L>([&](int m) { return tile.row(m)[k]; });
  };
  L best = column(0);
  Places place{};
  for (int k = 1; k < length; ++k) {
    const L next = JoinLanes<Reducer>{}(best, column(k));
    // NOLINTNEXTLINE(misc-redundant-expression)
    place = next != best && best == best ? simd::broadcast<Places>(k) : place;
    best = next;
  }
  const Entries<simd::Scalar<Places>, simd::width<L>> entries(place);
  for (int m = 0; m < simd::width<L>; ++m) places[m] = entries[m];
}

template <class Reducer, class T>
void find_extremes_of_rows(Reference<const T, 2> matrix, Index top, Index end, Index* places) {
  using L = simd::Lane<T>;
  constexpr int W = simd::width<L>;
  const auto length = static_cast<int>(matrix.columns);
  const PlainTerms plain;
  const bool fetches =
      is_worth_fetching<T>(StoredLines<T>{matrix.data, matrix.stride, matrix.rows, length});
  constexpr int short_row = 6;
  for (; length <= short_row && top + W <= end; top += W)
    find_extremes_of_short_rows<Reducer>(Rows<T>{&matrix(top, 0), matrix.stride}, length,
                                         places + top);
  for (; top < end; top += W) {
    const auto lines = static_cast<int>(std::min<Index>(W, end - top));
    const Rows<T> tile{&matrix(top, 0), matrix.stride};
    const Entries<T, W> extremes(
        along_tile<Reducer, 1>(tile, lines, 0, length, &plain, fetches)[0]);
    for (int m = 0; m < lines; ++m) {
      const auto hits_among = [&](const T* row, simd::Slice<L> at) PLAIT_INLINE {
        const L x = at.load(row);
        // NOLINTNEXTLINE(misc-redundant-expression)
        return std::isnan(extremes[m]) ? simd::mask_bits(x != x)
                                       : simd::mask_bits(x == extremes[m]);
      };
      if (length <= W) {
        places[top + m] = simd::lowest_bit(hits_among(tile.row(m), {0, length}));
        continue;
      }
      // Whole words of hits, since a branch for each lane would be mispredicted.
      std::uint64_t hits = 0;
      int first = -64;
      while (hits == 0) {
        first += 64;
        simd::for_each_slice<L>(std::min(64, length - first), [&](auto at) PLAIT_INLINE {
          hits |= std::uint64_t{hits_among(tile.row(m) + first, at)} << at.first;
        });
      }
      places[top + m] = first + simd::lowest_bit(hits);
    }
  }
}

}  // namespace

template <class T>
void find_row_extremes(const Exec& exec, Reference<const T, 2> matrix, bool largest,
                       Index* places) {
  const auto find =
      largest ? find_extremes_of_rows<patterns::Max, T> : find_extremes_of_rows<patterns::Min, T>;
  share_items("plait::ml::place", exec, matrix.rows,
              static_cast<double>(matrix.rows * (matrix.columns + 32)) * sizeof(T) / 2,
              [&](Index top, Index end) { find(matrix, top, end, places); });
}

PLAIT_INSTANTIATE(find_row_extremes);

template <class T, class Reducer>
void reduce_axis_on_host([[maybe_unused]] const Exec& exec, [[maybe_unused]] Loop loop,
                         [[maybe_unused]] bool in_place, [[maybe_unused]] Axes kept,
                         [[maybe_unused]] T* totals) {
  if constexpr (!team_form) {
    const Walk walk = loop.walk();
    const char* const label = "plait::ml::reduce_axis";
    if (runs_by_rows(loop, walk, 1) && walk.length <= longest_band) {
      return share_items(label, exec, walk.lines, static_cast<double>(walk.size()) * loop.cost,
                         [&](Index top, Index end) {
                           run_by_rows(loop, top, end - top, 0, walk.length, totals + top, 1);
                         });
    }
    // From here on the loop only writes.
    loop.run_rows = nullptr;
    const LinesOfLoop<T> lines{loop, walk, in_place && loop.leaves.front().next_entry(walk) == 1};
    const PlainTerms terms;
    if (walk.down == (kept == Axes::row)) {
      along_lines<Reducer>(label, exec, lines, std::span(&terms, 1), totals);
    } else {
      across_lines<Reducer>(label, exec, lines, terms, totals);
    }
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_REDUCERS(T)                                                                     \
  template void reduce_axis_on_host<T, patterns::Sum>(const Exec&, Loop, bool, Axes, T*);     \
  template void reduce_axis_on_host<T, patterns::Product>(const Exec&, Loop, bool, Axes, T*); \
  template void reduce_axis_on_host<T, patterns::Min>(const Exec&, Loop, bool, Axes, T*);     \
  template void reduce_axis_on_host<T, patterns::Max>(const Exec&, Loop, bool, Axes, T*)
// NOLINTEND(bugprone-macro-parentheses)
PLAIT_REDUCERS(float);
PLAIT_REDUCERS(double);
PLAIT_REDUCERS(Index);
#undef PLAIT_REDUCERS

}  // namespace plait::ml::detail
