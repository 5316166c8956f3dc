#pragma once

#include <plait/ml/detail/lanes.hpp>

#include <algorithm>
#include <memory>

#include "threads.hpp"

/// The host's kernels that reduce a matrix along or across the lines that it has in memory. Sums of
/// rows or columns and products with vectors are all these two.
///
/// A source gives `Rows<T> tile(top, lines, first, count, buffer)`, and has `lines`, `length`, a
/// `cost` and the most `tile_entries`. Only one that is `buffered` uses the buffer.
namespace plait::ml::detail {

/// The entries of a tile: of one that must stay in the first-level cache, and of one that is
/// stored.
inline constexpr Index buffer_entries = 2048;
inline constexpr Index stored_tile_entries = 8192;

template <class T>
struct StoredLines {
  static constexpr bool buffered = false;
  static constexpr int cost = sizeof(T) / 4;
  static constexpr Index tile_entries = stored_tile_entries;
  const T* data;
  Index stride;
  Index lines;
  Index length;

  Rows<T> tile(Index top, Index /*lines*/, Index first, Index /*count*/, T* /*buffer*/) const {
    return {data + top * stride + first, stride};
  }
};

/// Fetches what follows a tile of short lines. The processor sees no stream in loads that are
/// masked, or that go back and forth between such lines.
template <class T>
[[gnu::always_inline]] inline void fetch_after(Rows<T> tile, Index lines) {
  constexpr Index ahead = 4096;
  const Index bytes = lines * tile.stride * Index{sizeof(T)};
  if (bytes > ahead) return;
  const auto next = reinterpret_cast<std::uintptr_t>(tile.data) + ahead;
  for (Index byte = 0; byte < bytes; byte += 64) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(next + byte));
  }
}

/// A term is made of a lane of entries, their line, the first one's place in it, and their slice
/// from there.
struct PlainTerms {
  template <class L>
  L operator()(L entries, Index /*line*/, Index /*first*/, simd::Slice<L> /*at*/) const {
    return entries;
  }
};

template <class T, class Reducer>
void reduce_across(const Exec& exec, StoredLines<T> source, T* totals);

/// The reductions of up to a lane's width of lines. Four go together, which hides the latency of
/// the joins. A line's result does not depend on the others.
template <class Reducer, class T, class Term>
[[gnu::always_inline]] inline simd::Lane<T> along_tile(Rows<T> tile, int lines, Index first,
                                                       int count, const Term& term) {
  using L = simd::Lane<T>;
  constexpr int W = simd::width<L>;
  constexpr int together = std::min(W, 4);
  const JoinLanes<Reducer> join;
  const T identity = Reducer{}.template identity<T>();
  L parts[W];
  if (count <= W) {
    fetch_after(tile, W);
    const simd::Slice<L> at{0, count};
    const auto inside = simd::iota<simd::Integers<L>>() < count;
    const T* row = tile.data;
    for (int m = 0; m < W; row += ++m < lines ? tile.stride : 0)
      parts[m] = inside ? term(simd::load_first<L>(row, count), 0, first, at)
                        : simd::broadcast<L>(identity);
    return simd::fold_each(parts, join);
  }
  if (std::is_same_v<Term, PlainTerms> && count >= 8 * W) {
    // Nothing is shared between the lines, so they are read as one stream.
    for (int m = 0; m < W; ++m) {
      const T* const row = tile.row(std::min(m, lines - 1));
      parts[m] = fold_to_lane<T, W, Reducer>(
          m < lines ? count : 0,
          [row](Index k, int entries) PLAIT_INLINE { return load_lanes<W>(row + k, entries); });
    }
    return simd::fold_each(parts, join);
  }
  for (int m = 0; m < W; m += together) {
    const T* rows[together];
    L totals[together];
    for (int r = 0; r < together; ++r) {
      rows[r] = tile.row(std::min(m + r, lines - 1));
      totals[r] = simd::broadcast<L>(identity);
    }
    fetch_after(Rows<T>{rows[0], tile.stride}, together);
    simd::for_each_slice<L>(m < lines ? count : 0, [&](auto at) PLAIT_INLINE {
      for (int r = 0; r < together; ++r)
        totals[r] = join(totals[r], at.inside_or(term(at.load(rows[r]), 0, first, at), identity));
    });
    for (int r = 0; r < together; ++r) parts[m + r] = totals[r];
  }
  return simd::fold_each(parts, join);
}

/// Longer lines are cut, so that a few of them can occupy many threads.
inline constexpr Index longest_band = 32768;

/// totals[line · terms.size() + t] reduces term t along the line.
template <class Reducer, class T, class Source, class Term>
void along_lines(const char* label, const Exec& exec, const Source& source,
                 std::span<const Term> terms, T* totals) {
  using L = simd::Lane<T>;
  constexpr Index W = simd::width<L>;
  const Index tile_entries = source.tile_entries;
  const Index segment = tile_entries / 4;
  const auto bands = patterns::detail::chunks_of_size(source.length, longest_band);
  const Index results = source.lines * std::ssize(terms);
  if (bands.count == 0) return void(std::fill_n(totals, results, Reducer{}.template identity<T>()));
  const auto partials =
      bands.count > 1 ? std::make_unique_for_overwrite<T[]>(bands.count * results) : nullptr;
  const Index fitting = tile_entries / std::min(source.length, segment);
  const Index height = fitting >= W       ? fitting / W * W
                       : Source::buffered ? 4
                                          : std::max<Index>(W, 4);
  const auto groups = patterns::detail::chunks_of_size(source.lines, height);

  const auto reduce_tile = [&](Rows<T> tile, Index lines, Index first, int count, bool is_first,
                               T* out) {
    const Index step = std::ssize(terms);
    for (Index t = 0; t < step; ++t) {
      const Term term = terms[t];
      for (Index m = 0; m < lines; m += W) {
        const simd::Slice<L> at{0, static_cast<int>(std::min(W, lines - m))};
        const L lane = along_tile<Reducer>(Rows<T>{tile.data + m * tile.stride, tile.stride},
                                           at.count, first, count, term);
        if (step == 1) {
          at.store(out + m, is_first ? lane : JoinLanes<Reducer>{}(at.load(out + m), lane));
          continue;
        }
        const Entries<T, W> entries(lane);
        for (int n = 0; n < at.count; ++n) {
          T& total = out[(m + n) * step + t];
          total = is_first ? entries[n] : Reducer{}(total, entries[n]);
        }
      }
    }
  };
  const double work =
      static_cast<double>(results) * static_cast<double>(source.length + W) * source.cost;
  share_items(label, exec, groups.count * bands.count, work, [&](Index item, Index end) {
    alignas(64) T buffer[Source::buffered ? buffer_entries : 1];
    for (; item < end; ++item) {
      const Index band = item % bands.count;
      const Index top = groups.first(item / bands.count);
      const Index lines = groups.last(item / bands.count) - top;
      T* const out =
          (partials ? partials.get() + band * results : totals) + top * std::ssize(terms);
      for (Index first = bands.first(band); first < bands.last(band); first += segment) {
        const Index count = std::min(segment, bands.last(band) - first);
        reduce_tile(source.tile(top, lines, first, count, buffer), lines, first,
                    static_cast<int>(count), first == bands.first(band), out);
      }
    }
  });
  if (partials)
    reduce_across<T, Reducer>(exec, {partials.get(), results, bands.count, results}, totals);
}

/// Joins `Count` lines to totals in memory, which have whole lanes.
template <int Count, class Reducer, class T, class Term>
[[gnu::always_inline]] inline void across_tile(Rows<T> tile, Index top, int count, const Term& term,
                                               T* __restrict totals) {
  using L = simd::Lane<T>;
  const JoinLanes<Reducer> join;
  fetch_after(tile, Count);
  simd::for_each_slice<L>(count, [&](auto at) PLAIT_INLINE {
    L terms[2] = {term(at.load(tile.row(0)), top, 0, at)};
    for (int m = 1; m < Count; ++m) {
      const L next = term(at.load(tile.row(m)), top + m, 0, at);
      terms[m % 2] = m == 1 ? next : join(terms[m % 2], next);
    }
    const L part = Count == 1 ? terms[0] : join(terms[0], terms[1]);
    simd::store(totals + at.first, join(simd::load<L>(totals + at.first), part));
  });
}

/// totals[k] reduces entry k of all lines. Slabs of lines have totals of their own, whose number
/// depends on the shape alone.
template <class Reducer, class T, class Source, class Term>
void across_lines(const char* label, const Exec& exec, const Source& source, const Term& given,
                  T* totals, bool in_slabs = true) {
  constexpr Index together = 8;
  const Index tile_entries = source.tile_entries;
  const Index segment = tile_entries / together;
  const Index length = source.length;
  if (length == 0) return;
  const auto bands = patterns::detail::chunks_of_size(length, segment);
  const Index wanted = std::min({source.lines / 32, source.lines * length / 16384,
                                 std::max(ceil_div(Index{64}, bands.count), 16384 / length)});
  const auto slabs = patterns::detail::chunks_of_size(
      source.lines,
      round_up(ceil_div(source.lines, in_slabs ? std::max<Index>(wanted, 1) : 1), together));
  const auto partials =
      slabs.count > 1 ? std::make_unique_for_overwrite<T[]>(slabs.count * length) : nullptr;
  const Index height = tile_entries / std::min(length, segment) / together * together;
  const double work =
      static_cast<double>(source.lines) * static_cast<double>(length + 8) * source.cost;
  share_items(
      label, exec, std::max<Index>(slabs.count, 1) * bands.count, work, [&](Index item, Index end) {
        alignas(64) T buffer[Source::buffered ? buffer_entries : 1];
        alignas(64) T own[stored_tile_entries / together];
        const Term term = given;
        for (; item < end; ++item) {
          const Index slab = item / bands.count;
          const Index first = bands.first(item % bands.count);
          const auto count = static_cast<int>(bands.last(item % bands.count) - first);
          std::fill_n(own, round_up(count, simd::width<simd::Lane<T>>),
                      Reducer{}.template identity<T>());
          for (Index top = slabs.first(slab); top < slabs.last(slab); top += height) {
            const Index lines = std::min(height, slabs.last(slab) - top);
            const Rows<T> tile = source.tile(top, lines, first, count, buffer);
            const auto from = [&](Index m) {
              return Rows<T>{tile.data + m * tile.stride, tile.stride};
            };
            Index m = 0;
            for (; m + together <= lines; m += together)
              across_tile<together, Reducer>(from(m), top + m, count, term, own);
            for (; m + 2 <= lines; m += 2)
              across_tile<2, Reducer>(from(m), top + m, count, term, own);
            if (m < lines) across_tile<1, Reducer>(from(m), top + m, count, term, own);
          }
          std::copy_n(own, count, (partials ? partials.get() + slab * length : totals) + first);
        }
      });
  if (partials)
    reduce_across<T, Reducer>(exec, {partials.get(), length, slabs.count, length}, totals);
}

/// Joins partial results.
template <class T, class Reducer>
void reduce_across(const Exec& exec, StoredLines<T> source, T* totals) {
  across_lines<Reducer>("plait::ml::join_partials", exec, source, PlainTerms{}, totals, false);
}

}  // namespace plait::ml::detail
