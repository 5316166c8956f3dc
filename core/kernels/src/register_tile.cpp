#include <plait/core/detail/register_tile.hpp>

#include <algorithm>
#include <array>
#include <atomic>

// nvcc has no spelling of this that its host pass keeps.
#ifdef PLAIT_VECTOR_LANES
#define PLAIT_UNROLL _Pragma("GCC unroll 32")
#else
#define PLAIT_UNROLL
#endif

namespace plait::detail {
namespace {

static_assert(architecture.lane_bytes == PLAIT_LANE_BYTES, "the flags changed after configuring");

constexpr Index cache_line = 64;

/// What a tile does with an entry of each operand: `parts` multiply-adds, each of a `left` and a
/// `right` made from them.
template <class T>
struct PlainEntries {
  using L = simd::Lane<T>;
  static constexpr int parts = 1;
  static constexpr bool ragged = masked_loads;
  KOKKOS_FORCEINLINE_FUNCTION static L left(T entry, int /*part*/) {
    return simd::broadcast<L>(entry);
  }
  KOKKOS_FORCEINLINE_FUNCTION static L right(L lane, int /*part*/) { return lane; }
  KOKKOS_FORCEINLINE_FUNCTION static L add(L sum, L a, L b) { return sum + a * b; }
};

struct Bf16Pairs {
  using L = simd::Lane<float>;
  using Bits = simd::Like<std::uint32_t, L>;
  static constexpr bool ragged = false;
  KOKKOS_FORCEINLINE_FUNCTION static L left(float pair, int part) {
    return right(simd::bit_cast<L>(simd::broadcast<Bits>(simd::bit_cast<std::uint32_t>(pair))),
                 part);
  }
#ifdef PLAIT_AVX512_BF16
  static constexpr int parts = 1;
  KOKKOS_FORCEINLINE_FUNCTION static L right(L pairs, int /*part*/) { return pairs; }
  KOKKOS_FORCEINLINE_FUNCTION static L add(L sum, L a, L b) {
    return _mm512_dpbf16_ps(sum, simd::bit_cast<__m512bh>(a), simd::bit_cast<__m512bh>(b));
  }
#else
  // The upper half first, as the instruction adds them.
  static constexpr int parts = 2;
  KOKKOS_FORCEINLINE_FUNCTION static L right(L pairs, int part) {
    const auto bits = simd::bit_cast<Bits>(pairs);
    return simd::bit_cast<L>(part == 0 ? bits >> 16U << 16U : bits << 16U);
  }
  KOKKOS_FORCEINLINE_FUNCTION static L add(L sum, L a, L b) { return sum + a * b; }
#endif
};

template <class Entries, int TileRows, int Lanes, bool Ragged, class T>
void multiply_register_tile(const PanelProduct<T>& panel, int first_row) {
  using L = simd::Lane<T>;
  constexpr int width = simd::width<L>;
  T* const out = panel.sums + first_row * panel.sums_stride;
  const Index out_stride = panel.sums_stride;
  const T* left[TileRows];
  L sums[TileRows][Lanes];
  PLAIT_UNROLL for (int m = 0; m < TileRows; ++m) {
    left[m] = panel.left_rows[first_row + m];
    PLAIT_UNROLL for (int n = 0; n < Lanes; ++n) sums[m][n] = L{};
  }

  const DepthLayout layout = panel.layout;
  const T* right = panel.right;
  const Index right_stride = panel.right_stride;
  const int last_count = panel.columns - (Lanes - 1) * width;
  int skipped = panel.first_k < layout.run ? panel.first_k : panel.first_k % layout.run;
  Index run_start = layout.offset(panel.first_k - skipped);
  for (int remaining = panel.depth; remaining > 0; run_start += layout.run_stride, skipped = 0) {
    const int steps = std::min(remaining, layout.run - skipped);
    remaining -= steps;
    // The place is the only counter: with AVX2 the loop already fills the decoder.
    Index at = run_start + skipped * layout.step;
    const Index end = at + steps * layout.step;
    do {
      PLAIT_UNROLL for (int part = 0; part < Entries::parts; ++part) {
        L row[Lanes];
        PLAIT_UNROLL for (int n = 0; n < Lanes; ++n) {
          row[n] = Entries::right(Ragged && n == Lanes - 1
                                      ? simd::load_first<L>(right + n * width, last_count)
                                      : simd::load<L>(right + n * width),
                                  part);
        }
        PLAIT_UNROLL for (int m = 0; m < TileRows; ++m) {
          const L entry = Entries::left(left[m][at], part);
          PLAIT_UNROLL for (int n = 0; n < Lanes; ++n) sums[m][n] =
              Entries::add(sums[m][n], entry, row[n]);
        }
        // Else the compiler keeps the first part's loads for the second, and spills the sums.
        if constexpr (Entries::parts > 1) std::atomic_signal_fence(std::memory_order_seq_cst);
      }
      at += layout.step;
      right += right_stride;
    } while (at != end);
  }

  // Adding the earlier panels last keeps long sums accurate, and their loads off the critical path.
  const bool accumulate = panel.accumulate;
  PLAIT_UNROLL for (int m = 0; m < TileRows; ++m) {
    PLAIT_UNROLL for (int n = 0; n < Lanes; ++n) {
      T* const target = out + m * out_stride + n * width;
      simd::store(target, accumulate ? sums[m][n] + simd::load<L>(target) : sums[m][n]);
    }
  }
}

KOKKOS_FORCEINLINE_FUNCTION void fetch_lines(PrefetchCursor& prefetch) {
  Upcoming& rest = prefetch.rest;
  for (prefetch.credit += prefetch.bytes_per_tile; prefetch.credit > 0; rest = *rest.then) {
    const auto* const next = static_cast<const char*>(rest.data);
    const Index bytes = (std::min(prefetch.credit, rest.bytes) + cache_line - 1) & -cache_line;
    for (Index byte = 0; byte < bytes; byte += cache_line) simd::prefetch(next + byte);
    prefetch.credit -= bytes;
    rest.data = next + std::min(bytes, rest.bytes);
    rest.bytes -= std::min(bytes, rest.bytes);
    if (rest.bytes > 0 || rest.then == nullptr) return;
  }
}

constexpr int rows_of_tile(int lanes) {
  return std::min(most_tile_rows, architecture.tile_rows * architecture.tile_lanes / lanes);
}

template <class Entries, int Lanes, class T, int... Row>
void multiply_tiles(const PanelProduct<T>& panel, PrefetchCursor& prefetch,
                    std::integer_sequence<int, Row...> /*rows*/) {
  constexpr int full = sizeof...(Row);
  static constexpr std::array whole{&multiply_register_tile<Entries, Row + 1, Lanes, false, T>...};
  static constexpr std::array ragged{
      &multiply_register_tile<Entries, Row + 1, Lanes, Entries::ragged, T>...};
  const auto& tiles = panel.columns % simd::width<simd::Lane<T>> == 0 ? whole : ragged;
  for (int first = 0; first < panel.rows;) {
    fetch_lines(prefetch);

    // Two middling tiles at the end beat a full one and a sliver.
    const int remaining = panel.rows - first;
    const int rows = remaining <= full ? remaining : std::min(full, (remaining + 1) / 2);
    tiles[rows - 1](panel, first);
    first += rows;
  }
}

template <class Entries, int Lanes, class T>
void multiply_lanes(const PanelProduct<T>& panel, PrefetchCursor& prefetch) {
  if constexpr (Lanes > 1) {
    if (panel.columns <= (Lanes - 1) * simd::width<simd::Lane<T>>) {
      return multiply_lanes<Entries, Lanes - 1>(panel, prefetch);
    }
  }
  multiply_tiles<Entries, Lanes>(panel, prefetch,
                                 std::make_integer_sequence<int, rows_of_tile(Lanes)>{});
}

/// Transposes a square of lanes: each round interleaves row i with row i + width/2.
template <class L, int... I>
KOKKOS_FORCEINLINE_FUNCTION void transpose_square([[maybe_unused]] L (&square)[sizeof...(I)],
                                                  std::integer_sequence<int, I...> /*entries*/) {
#ifdef PLAIT_VECTOR_LANES
  constexpr int width = sizeof...(I);
  PLAIT_UNROLL for (int round = 1; round < width; round *= 2) {
    const L before[] = {square[I]...};
    PLAIT_UNROLL for (int i = 0; i < width / 2; ++i) {
      const L a = before[i];
      const L b = before[i + width / 2];
      square[2 * i] = __builtin_shufflevector(a, b, (I / 2 + I % 2 * width)...);
      square[2 * i + 1] = __builtin_shufflevector(a, b, ((I + width) / 2 + I % 2 * width)...);
    }
  }
#endif
}

}  // namespace

template <class T>
void micro_kernel(const PanelProduct<T>& panel, PrefetchCursor& prefetch) {
  multiply_lanes<PlainEntries<T>, architecture.tile_lanes>(panel, prefetch);
}

void pair_micro_kernel(const PanelProduct<float>& pairs, PrefetchCursor& prefetch) {
  multiply_lanes<Bf16Pairs, architecture.tile_lanes>(pairs, prefetch);
}

template <class T>
void transpose_on_host(int rows, int columns, Rows<T> source, StoreRows<T> target) {
  using L = simd::Lane<T>;
  constexpr int width = simd::width<L>;
  simd::for_each_slice<L>(rows, [&](simd::Slice<L> down) PLAIT_INLINE {
    simd::for_each_slice<L>(columns, [&](simd::Slice<L> across) PLAIT_INLINE {
      L square[width];
      PLAIT_UNROLL for (int i = 0; i < width; ++i) {
        square[i] = i < down.count ? source(down.first + i, across) : L{};
      }
      transpose_square(square, std::make_integer_sequence<int, width>{});
      PLAIT_UNROLL for (int i = 0; i < width; ++i) {
        if (i < across.count) target(across.first + i, down, square[i]);
      }
    });
  });
}

template void micro_kernel(const PanelProduct<float>&, PrefetchCursor&);
template void micro_kernel(const PanelProduct<double>&, PrefetchCursor&);
template void transpose_on_host(int, int, Rows<float>, StoreRows<float>);
template void transpose_on_host(int, int, Rows<double>, StoreRows<double>);

}  // namespace plait::detail
