#include <plait/core/detail/instantiate.hpp>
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

KOKKOS_FORCEINLINE_FUNCTION void fetch_lines(PrefetchCursor& prefetch) {
  Upcoming& rest = prefetch.rest;
  Index credit = prefetch.credit + prefetch.bytes_per_tile;
  const auto* next = static_cast<const char*>(rest.data);
  for (Index left = rest.bytes; credit > 0; credit -= cache_line) {
    while (left <= 0) {
      if (rest.then == nullptr) {
        prefetch.bytes_per_tile = 0;
        return;
      }
      next = static_cast<const char*>(rest.then->data);
      left = rest.then->bytes;
      rest.then = rest.then->then;
    }
    simd::prefetch(next);
    next += cache_line;
    rest.bytes = left -= cache_line;
  }
  rest.data = next;
  prefetch.credit = credit;
}

/// Takes `tiles` tiles, one below the other. A call for each would cost a shallow product a tenth
/// of its time.
template <class Entries, int TileRows, int Lanes, bool Ragged, class T>
void multiply_register_tiles(const PanelProduct<T>& panel, int first_row, int tiles,
                             PrefetchCursor& prefetch) {
  using L = simd::Lane<T>;
  constexpr int width = simd::width<L>;
  const DepthLayout layout = panel.layout;
  const Index right_stride = panel.right_stride;
  const Index out_stride = panel.sums_stride;
  const int last_count = panel.columns - (Lanes - 1) * width;
  const int skipped = panel.first_k < layout.run ? panel.first_k : panel.first_k % layout.run;
  const Index start = layout.offset(panel.first_k);
  const int first_steps = std::min(panel.depth, layout.run - skipped);
  const bool accumulate = panel.accumulate;
  T* out = panel.sums + first_row * out_stride;
  const T* const* rows = panel.left_rows + first_row;

  for (const T* const* const last = rows + tiles * TileRows; rows != last; rows += TileRows) {
    if (prefetch.bytes_per_tile > 0) fetch_lines(prefetch);
    const T* left[TileRows];
    L sums[TileRows][Lanes];
    PLAIT_UNROLL for (int m = 0; m < TileRows; ++m) {
      left[m] = rows[m];
      PLAIT_UNROLL for (int n = 0; n < Lanes; ++n) sums[m][n] = L{};
    }

    const T* right = panel.right;
    // The place is the only counter: with AVX2 the loop already fills the decoder.
    Index at = start;
    for (int remaining = panel.depth, steps = first_steps; remaining > 0;) {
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
      remaining -= steps;
      if (remaining == 0) break;
      steps = std::min(remaining, layout.run);
      at += layout.run_stride - layout.run * layout.step;
    }

    if (const T* const factors = panel.factors; factors != nullptr) {
      PLAIT_UNROLL for (int n = 0; n < Lanes; ++n) {
        const L factor = simd::load<L>(factors + n * width);
        PLAIT_UNROLL for (int m = 0; m < TileRows; ++m) sums[m][n] *= factor;
      }
    }
    // Adding the earlier panels last keeps long sums accurate, and their loads off the critical
    // path.
    PLAIT_UNROLL for (int m = 0; m < TileRows; ++m, out += out_stride) {
      PLAIT_UNROLL for (int n = 0; n < Lanes; ++n) {
        T* const target = out + n * width;
        simd::store(target, accumulate ? sums[m][n] + simd::load<L>(target) : sums[m][n]);
      }
    }
  }
}

constexpr int rows_of_tile(int lanes) {
  return std::min(most_tile_rows, architecture.tile_rows * architecture.tile_lanes / lanes);
}

template <class Entries, int Lanes, class T, int... Row>
void multiply_tiles(const PanelProduct<T>& panel, PrefetchCursor& prefetch,
                    std::integer_sequence<int, Row...> /*rows*/) {
  constexpr int full = sizeof...(Row);
  static constexpr std::array whole{&multiply_register_tiles<Entries, Row + 1, Lanes, false, T>...};
  static constexpr std::array ragged{
      &multiply_register_tiles<Entries, Row + 1, Lanes, Entries::ragged, T>...};
  const auto& tiles = panel.columns % simd::width<simd::Lane<T>> == 0 ? whole : ragged;
  for (int first = 0; first < panel.rows;) {
    // Two middling tiles at the end beat a full one and a sliver.
    const int remaining = panel.rows - first;
    const int rows = remaining <= full ? remaining : std::min(full, (remaining + 1) / 2);
    const int count = remaining % rows == 0 ? remaining / rows : std::max(1, remaining / rows - 1);
    tiles[rows - 1](panel, first, count, prefetch);
    first += count * rows;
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

/// Transposes a square of lanes. Shuffles within 16 bytes are the cheap ones, so it interleaves the
/// rows of each small square of that side, and then exchanges whole squares.
template <int Round = 1, class L, int... I>
KOKKOS_FORCEINLINE_FUNCTION void transpose_square(
    [[maybe_unused]] L (&square)[sizeof...(I)],
    [[maybe_unused]] std::integer_sequence<int, I...> entries) {
#ifdef PLAIT_VECTOR_LANES
  constexpr int width = sizeof...(I);
  constexpr int side = 16 / sizeof(simd::Scalar<L>);
  if constexpr (Round < width) {
    const L before[] = {square[I]...};
    PLAIT_UNROLL for (int pair = 0; pair < width / 2; ++pair) {
      if constexpr (Round < side) {
        const int i = pair / (side / 2) * side + pair % (side / 2);
        const L a = before[i];
        const L b = before[i + side / 2];
        square[2 * pair] =
            __builtin_shufflevector(a, b, (I / side * side + I % side / 2 + I % 2 * width)...);
        square[2 * pair + 1] = __builtin_shufflevector(
            a, b, (I / side * side + (I % side + side) / 2 + I % 2 * width)...);
      } else {
        const int i = pair / Round * 2 * Round + pair % Round;
        const L a = before[i];
        const L b = before[i + Round];
        square[i] = __builtin_shufflevector(a, b, ((I & Round) != 0 ? width + I - Round : I)...);
        square[i + Round] =
            __builtin_shufflevector(a, b, ((I & Round) != 0 ? width + I : I + Round)...);
      }
    }
    transpose_square<2 * Round>(square, entries);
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
PLAIT_INSTANTIATE(transpose_on_host);

}  // namespace plait::detail
