#pragma once

#include <plait/ml/detail/lanes.hpp>

#include <algorithm>
#include <array>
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

/// What is smaller is likely to be in cache, where a prefetch costs as much as the load itself.
template <class T, class Source>
bool is_worth_fetching(const Source& source) {
  return !Source::buffered && source.lines * source.length * Index{sizeof(T)} > Index{1} << 20;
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

/// The reductions of up to a lane's width of lines, for `Terms` terms that share the loads. Four
/// lines go together, which hides the latency of the joins. A result depends on no other.
template <class Reducer, int Terms, class T, class Term>
[[gnu::always_inline]] inline std::array<simd::Lane<T>, Terms> along_tile(Rows<T> tile, int lines,
                                                                          Index first, int count,
                                                                          const Term* given,
                                                                          bool fetches) {
  using L = simd::Lane<T>;
  constexpr int W = simd::width<L>;
  constexpr int together = std::min(W, architecture.lane_bytes < 64 && Terms > 2 ? 2 : 4);
  const JoinLanes<Reducer> join;
  const T identity = Reducer{}.template identity<T>();
  Term terms[Terms];
  std::copy_n(given, Terms, terms);
  L parts[Terms][W];
  if (count <= W) {
    if (fetches) fetch_after(tile, W);
    const simd::Slice<L> at{0, count};
    const auto inside = simd::iota<simd::Integers<L>>() < count;
    const T* row = tile.data;
    for (int m = 0; m < W; row += ++m < lines ? tile.stride : 0) {
      for (int t = 0; t < Terms; ++t)
        parts[t][m] = inside ? terms[t](simd::load_first<L>(row, count), 0, first, at)
                             : simd::broadcast<L>(identity);
    }
  } else if (std::is_same_v<Term, PlainTerms> && Terms == 1 && count >= 8 * W) {
    // Nothing is shared between the lines, so they are read as one stream.
    for (int m = 0; m < W; ++m) {
      const T* const row = tile.row(std::min(m, lines - 1));
      parts[0][m] = fold_to_lane<T, W, Reducer>(
          m < lines ? count : 0,
          [row](Index k, int entries) PLAIT_INLINE { return load_lanes<W>(row + k, entries); });
    }
  } else {
    for (int m = 0; m < W; m += together) {
      const T* rows[together];
      L totals[together * Terms];
      for (int r = 0; r < together; ++r) rows[r] = tile.row(std::min(m + r, lines - 1));
      for (L& total : totals) total = simd::broadcast<L>(identity);
      if (fetches) fetch_after(Rows<T>{rows[0], tile.stride}, together);
      simd::for_each_slice<L>(m < lines ? count : 0, [&](auto at) PLAIT_INLINE {
        for (int i = 0; i < together * Terms; ++i) {
          totals[i] = join(
              totals[i],
              at.inside_or(terms[i % Terms](at.load(rows[i / Terms]), 0, first, at), identity));
        }
      });
      for (int i = 0; i < together * Terms; ++i) parts[i % Terms][m + i / Terms] = totals[i];
    }
  }
  std::array<L, Terms> folded;
  for (int t = 0; t < Terms; ++t) folded[t] = simd::fold_each(parts[t], join);
  return folded;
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

  const bool fetches = is_worth_fetching<T>(source);
  const auto reduce_tile = [&](Rows<T> tile, Index lines, Index first, int count, bool is_first,
                               T* out) {
    const Index step = std::ssize(terms);
    const auto reduce_terms = [&]<int Terms>(std::integral_constant<int, Terms>, Index t) {
      for (Index m = 0; m < lines; m += W) {
        const simd::Slice<L> at{0, static_cast<int>(std::min(W, lines - m))};
        const auto lanes =
            along_tile<Reducer, Terms>(Rows<T>{tile.data + m * tile.stride, tile.stride}, at.count,
                                       first, count, &terms[t], fetches && t == 0);
        if (Terms == 1 && step == 1) {
          at.store(out + m, is_first ? lanes[0] : JoinLanes<Reducer>{}(at.load(out + m), lanes[0]));
          continue;
        }
        for (int i = 0; i < Terms; ++i) {
          const Entries<T, W> entries(lanes[i]);
          for (int n = 0; n < at.count; ++n) {
            T& total = out[(m + n) * step + t + i];
            total = is_first ? entries[n] : Reducer{}(total, entries[n]);
          }
        }
      }
    };
    Index t = 0;
    if constexpr (!std::is_same_v<Term, PlainTerms>) {
      for (; t + 4 <= step; t += 4) reduce_terms(std::integral_constant<int, 4>(), t);
      for (; t + 2 <= step; t += 2) reduce_terms(std::integral_constant<int, 2>(), t);
    }
    for (; t < step; ++t) reduce_terms(std::integral_constant<int, 1>(), t);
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
                                               T* __restrict totals, bool fetches) {
  using L = simd::Lane<T>;
  const JoinLanes<Reducer> join;
  if (fetches) fetch_after(tile, Count);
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
        const bool fetches = is_worth_fetching<T>(source);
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
              across_tile<together, Reducer>(from(m), top + m, count, term, own, fetches);
            for (; m + 2 <= lines; m += 2)
              across_tile<2, Reducer>(from(m), top + m, count, term, own, fetches);
            if (m < lines) across_tile<1, Reducer>(from(m), top + m, count, term, own, fetches);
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
