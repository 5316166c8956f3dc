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
static_assert(group_rows % width == 0);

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

/// Words with an entry of `even` in the lower half and one of `odd` in the upper.
template <class Entry>
KOKKOS_FORCEINLINE_FUNCTION L pairs_of(L even, L odd) {
  if constexpr (std::is_same_v<Entry, float>) {
#ifdef PLAIT_AVX512_BF16
    const Bits in_turn = simd::iota<Bits>() * 0x10001U + (width << 16U);
    return simd::bit_cast<L>(_mm512_permutexvar_epi16(
        simd::bit_cast<__m512i>(in_turn), simd::bit_cast<__m512i>(_mm512_cvtne2ps_pbh(odd, even))));
#else
    even = simd::round_to_bf16(even);
    odd = simd::round_to_bf16(odd);
#endif
  }
  return simd::bit_cast<L>(simd::bit_cast<Bits>(odd) | simd::bit_cast<Bits>(even) >> 16U);
}

/// Packs `depth` rows of `columns` entries, `step` apart, into rows of words.
template <int PerWord, class Entry>
void pack_across(int depth, int columns, const Entry* entries, Index step, float* words,
                 int stride) {
  int k = 0;
  for (; k + PerWord <= depth; k += PerWord, entries += PerWord * step, words += stride) {
    simd::for_each_slice<L>(columns, [&](At at) PLAIT_INLINE {
      const L first = simd::load_widened(at, entries);
      simd::store(words + at.first,
                  PerWord == 1 ? simd::round_to_tf32(first)
                               : pairs_of<Entry>(first, simd::load_widened(at, entries + step)));
    });
  }
  if (k == depth) return;
  simd::for_each_slice<L>(columns, [&](At at) PLAIT_INLINE {
    simd::store(words + at.first, pairs_of<Entry>(simd::load_widened(at, entries), L{}));
  });
}

/// Packs `depth` consecutive entries into consecutive words.
template <int PerWord, class Entry>
void pack_along(int depth, const Entry* entries, float* words) {
  if constexpr (PerWord == 1) {
    pack_across<1>(1, depth, entries, 0, words, 0);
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
  const bool one_run = first_k + depth <= layout.run;
  bool side_by_side = one_run && layout.step != 1;
  for (int m = 1; side_by_side && m < count; ++m) side_by_side = rows[m] == rows[m - 1] + 1;
  if (side_by_side) {
    const int stride = round_up(count, width);
    pack_across<PerWord>(depth, count, rows[0] + first_k * layout.step, layout.step, words, stride);
    for (int m = 0; m < count; ++m) listed[m] = words + m;
    return stride;
  }
  const bool contiguous = one_run && layout.step == 1;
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
  alignas(64) float left[group_rows * most_words];
  alignas(64) float right[most_words * panel_columns<float>];
  const float* listed[group_rows];
  PanelProduct<float> words{.left_rows = listed,
                            .rows = panel.rows,
                            .right = right,
                            .sums_stride = panel.sums_stride,
                            .accumulate = panel.accumulate};
  int done = 0;
  do {
    const int depth = std::min(PerWord * most_words, panel.depth - done);
    words.depth = ceil_div(depth, PerWord);
    if (depth == 0) {
      std::fill_n(listed, panel.rows, left);
    } else {
      words.layout.step = pack_left<PerWord>(panel.left_rows, panel.rows, panel.layout,
                                             panel.first_k + done, depth, left, listed);
    }
    for (int first = 0; first < panel.columns; first += panel_columns<float>) {
      const int columns = std::min(panel_columns<float>, panel.columns - first);
      words.right_stride = words.columns = round_up(columns, width);
      words.sums = panel.sums + first;
      words.factors = panel.factors == nullptr ? nullptr : panel.factors + first;
      pack_across<PerWord>(depth, columns, panel.right + done * panel.right_stride + first,
                           panel.right_stride, right, words.columns);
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
