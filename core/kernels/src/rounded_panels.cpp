// The packing of the host's tf32 and bf16 products. A packed word is one tf32, or two Bf16 that
// follow each other along the depth.

#include <plait/core/detail/register_tile.hpp>
#include <plait/core/execution.hpp>

#include <algorithm>

namespace plait::detail {
namespace {

using L = simd::Lane<float>;
using Bits = simd::Like<std::uint32_t, L>;
using Halves = simd::Like<std::uint16_t, L>;
using At = simd::Slice<L>;

constexpr int width = simd::width<L>;
constexpr int most_words = 64;
/// Whole lanes and whole tiles, few enough to share the first-level cache with the right panel.
constexpr int rows_together = 48;

template <class Entry>
KOKKOS_FORCEINLINE_FUNCTION Halves halves_of(At at, const Entry* row) {
  L lane = simd::load_widened(at, row);
  if constexpr (std::is_same_v<Entry, float>) {
#ifdef PLAIT_AVX512_BF16
    return simd::bit_cast<Halves>(_mm512_cvtneps_pbh(lane));
#else
    lane = simd::round_to_bf16(lane);
#endif
  }
  return simd::convert<Halves>(simd::bit_cast<Bits>(lane) >> 16U);
}

/// In the upper halves.
template <class Entry>
KOKKOS_FORCEINLINE_FUNCTION Bits bf16_bits(At at, const Entry* row) {
  if constexpr (std::is_same_v<Entry, Bf16>)
    return simd::bit_cast<Bits>(simd::load_widened(at, row));
#ifdef PLAIT_AVX512_BF16
  return simd::convert<Bits>(halves_of(at, row)) << 16U;
#else
  return simd::bit_cast<Bits>(simd::round_to_bf16(simd::load_widened(at, row)));
#endif
}

/// Packs `depth` rows of `columns` entries, which `row(k)` finds, into rows of words.
template <int PerWord, class Row>
void pack_across(int depth, int columns, const Row& row, float* words, int stride) {
  for (int k = 0; k < depth; k += PerWord, words += stride) {
    const auto* const even = row(k);
    const auto* const odd = PerWord == 2 && k + 1 < depth ? row(k + 1) : nullptr;
    simd::for_each_slice<L>(columns, [&](At at) PLAIT_INLINE {
      if constexpr (PerWord == 1) {
        simd::store(words + at.first, simd::round_to_tf32(simd::load_widened(at, even)));
      } else {
        const Bits upper = odd == nullptr ? Bits{} : bf16_bits(at, odd);
        simd::store(words + at.first, simd::bit_cast<L>(upper | bf16_bits(at, even) >> 16U));
      }
    });
  }
}

/// Packs `depth` consecutive entries into consecutive words.
template <int PerWord, class Entry>
void pack_along(int depth, const Entry* entries, float* words) {
  if constexpr (PerWord == 1) {
    pack_across<1>(
        1, depth, [&](int /*only*/) { return entries; }, words, 0);
  } else {
    words[(depth - 1) / 2] = 0;
    simd::for_each_slice<L>(depth, [&](At at) PLAIT_INLINE {
      const Halves halves = halves_of(at, entries);
      std::memcpy(reinterpret_cast<char*>(words) + at.first * sizeof(Bf16), &halves, sizeof halves);
    });
  }
}

/// Lists the packed rows, and returns the step between the words of one.
template <int PerWord, class Entry>
Index pack_left(const Entry* const* rows, int count, DepthLayout layout, int first_k, int depth,
                float* words, const float** listed) {
  bool side_by_side = layout.step != 1;
  for (int m = 1; m < count; ++m) side_by_side &= rows[m] == rows[m - 1] + 1;
  if (side_by_side) {
    pack_across<PerWord>(
        depth, count, [&](int k) { return rows[0] + layout.offset(first_k + k); }, words,
        rows_together);
    for (int m = 0; m < count; ++m) listed[m] = words + m;
    return rows_together;
  }
  const bool contiguous = layout.step == 1 && first_k + depth <= layout.run;
  for (int m = 0; m < count; ++m, words += most_words) {
    Entry gathered[PerWord * most_words];
    for (int k = 0; !contiguous && k < depth; ++k)
      gathered[k] = rows[m][layout.offset(first_k + k)];
    pack_along<PerWord>(depth, contiguous ? rows[m] + first_k : gathered, words);
    listed[m] = words;
  }
  return 1;
}

template <int PerWord, class Panel>
void multiply_words(const Panel& panel, PrefetchCursor& prefetch) {
  alignas(64) float left[rows_together * most_words];
  alignas(64) float right[most_words * panel_columns<float>];
  const float* listed[rows_together];
  const int stride = round_up(panel.columns, width);
  PanelProduct<float> words{.left_rows = listed,
                            .right = right,
                            .right_stride = stride,
                            .columns = stride,
                            .sums_stride = panel.sums_stride,
                            .accumulate = panel.accumulate,
                            .factors = panel.factors};
  int done = 0;
  do {
    const int depth = std::min(PerWord * most_words, panel.depth - done);
    words.depth = ceil_div(depth, PerWord);
    pack_across<PerWord>(
        depth, panel.columns, [&](int k) { return panel.right + (done + k) * panel.right_stride; },
        right, stride);
    for (int top = 0; top < panel.rows; top += rows_together) {
      words.rows = std::min(rows_together, panel.rows - top);
      words.sums = panel.sums + top * panel.sums_stride;
      if (depth == 0) {
        std::fill_n(listed, words.rows, left);
      } else {
        words.layout.step = pack_left<PerWord>(panel.left_rows + top, words.rows, panel.layout,
                                               panel.first_k + done, depth, left, listed);
      }
      (PerWord == 2 ? pair_micro_kernel : micro_kernel<float>)(words, prefetch);
    }
    done += depth;
    words.accumulate = true;
  } while (done < panel.depth);
}

}  // namespace

template <class LeftEntry, class RightEntry>
void rounding_micro_kernel(const PanelProduct<float, LeftEntry, RightEntry>& panel,
                           PrefetchCursor& prefetch) {
  if constexpr (std::is_same_v<LeftEntry, float> && std::is_same_v<RightEntry, float>) {
    if (panel.multiply == Multiply::tf32) return multiply_words<1>(panel, prefetch);
  }
  multiply_words<2>(panel, prefetch);
}

template void rounding_micro_kernel(const PanelProduct<float>&, PrefetchCursor&);
template void rounding_micro_kernel(const PanelProduct<float, Bf16>&, PrefetchCursor&);
template void rounding_micro_kernel(const PanelProduct<float, float, Bf16>&, PrefetchCursor&);
template void rounding_micro_kernel(const PanelProduct<float, Bf16, Bf16>&, PrefetchCursor&);

}  // namespace plait::detail
