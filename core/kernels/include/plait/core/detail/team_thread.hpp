#pragma once

#include <plait/core/detail/tensor_cores.hpp>
#include <plait/core/machine.hpp>

namespace plait::detail {

/// Entries that move with one instruction.
template <class T, int Count>
struct alignas(Count * sizeof(T) < 16 ? Count * sizeof(T) : 16) Packet {
  T entries[Count];

  KOKKOS_FORCEINLINE_FUNCTION static Packet load(const T* place) {
    return *reinterpret_cast<const Packet*>(place);
  }
  KOKKOS_FORCEINLINE_FUNCTION void store(T* place) const {
    *reinterpret_cast<Packet*>(place) = *this;
  }
};

/// The part of a product that a team holds in registers.
struct TeamTile {
  int rows;
  int columns;
  /// Whether an operand is contiguous along the depth, so that threads should lie that way.
  bool left_along;
  bool right_along;
  Multiply multiply;
};

/// One of the 256 threads of a product: its registers, and its steps that need no operand.
///
/// A tile is up to `Down` × `Across` squares of 64 × 64. In each a warp has 32 × 16 sums
/// and a thread 4 × 4, the same ones with tensor cores as without. A panel is [depth][line] for the
/// left operand, whose lines are rows, and then the same for the columns of the right one.
template <class T, int Down, int Across>
struct TeamThread {
  static constexpr int threads = 256;
  static constexpr int side = 64;
  static constexpr int squares = Down * Across;
  /// A thread brings this many entries of one line to each square's side of a panel.
  static constexpr int run = 16 / sizeof(T);
  static constexpr int depth = 4 * run;
  /// Both are padded so that a warp's accesses fall in different banks.
  static constexpr int panel_stride = 2 * side + 4;
  static constexpr int sums_stride = 2 * (side + run);
  static constexpr int right_offset = depth * panel_stride;
  static constexpr int panel_entries = 2 * right_offset;
  static_assert(threads == work_sizes<KernelForm::portable>.block_threads);
  static_assert(side / 2 * sums_stride <= 2 * panel_entries);

  using Sum = T;
  using Piece = Packet<T, run>;
  using Quad = Packet<T, 4>;

  /// Of a thread's piece, in a panel's `side` lines.
  struct Place {
    int line;
    int k;
  };

  /// The lines that this thread brings of one operand.
  template <int Squares>
  struct Lines {
    static constexpr int squares = Squares;
    const void* starts[Squares];
    /// On their way to the next panel, and what they are to be multiplied by if the operand says
    /// so.
    Piece pieces[Squares];
    T factors[Squares];
  };

  /// Four for each square, [across][down]. A quad is the result of one tensor-core instruction,
  /// which wants neighbouring registers.
  Quad sums[4 * squares];
  Lines<Down> lefts;
  Lines<Across> rights;

  /// A warp reads whole sectors of 32 bytes either way.
  KOKKOS_FORCEINLINE_FUNCTION static Place place_of(int thread, bool along) {
    if (along) return {thread / side * 16 + thread % 16, thread / 16 % 4 * run};
    return {thread % side, thread / side * run};
  }

  KOKKOS_FORCEINLINE_FUNCTION void clear() {
    PLAIT_DEVICE_UNROLL(16)
    for (Quad& quad : sums) quad = {};
  }

  template <class Cores>
  KOKKOS_FORCEINLINE_FUNCTION void pack(int thread, const TeamTile& tile, T* panel) const {
    pack_side<Cores>(lefts.pieces, place_of(thread, tile.left_along), tile.rows, tile.multiply,
                     panel);
    pack_side<Cores>(rights.pieces, place_of(thread, tile.right_along), tile.columns, tile.multiply,
                     panel + right_offset);
  }

  /// Each warp takes the register tile that its part of the result needs: from none to 8 × 8.
  template <class Cores>
  KOKKOS_FORCEINLINE_FUNCTION void micro_kernel(int thread, const TeamTile& tile, const T* panel,
                                                Cores& cores) {
    const int rows = tile.rows - warp_top(thread);
    const int columns = tile.columns - warp_first(thread);
    if (rows <= 0 || columns <= 0) return;
    if constexpr (squares == 4) {
      if (columns > side && rows > side) return add<2, 2>(thread, tile.multiply, panel, cores);
    }
    if constexpr (Across > 1) {
      if (columns > side) return add<1, 2>(thread, tile.multiply, panel, cores);
    }
    if constexpr (Down > 1) {
      if (rows > side) return add<2, 1>(thread, tile.multiply, panel, cores);
    }
    add<1, 1>(thread, tile.multiply, panel, cores);
  }

  /// Writes this thread's part of a square to `target`.
  KOKKOS_FORCEINLINE_FUNCTION void hand_over(int thread, int square, T* target) const {
    T* const corner = target + place_of_sum(top(thread), first(thread));
    // Registers cannot be indexed at run time.
    PLAIT_DEVICE_UNROLL(16)
    for (int quad = 0; quad < 4 * squares; ++quad) {
      if (quad / 4 == square) sums[quad].store(corner + place_of_sum(quad % 4 / 2 * 2, quad % 2));
    }
  }

  /// Where a sum of a square is handed over.
  KOKKOS_FORCEINLINE_FUNCTION static int place_of_sum(unsigned row, unsigned column) {
    return static_cast<int>(row / 2 * sums_stride + row % 2 * 2 + column / 16 * 32 +
                            column % 2 * 16 + column % 16 / 4 * 4 + column % 4 / 2);
  }

 private:
  /// Warps four apart share a scheduler, so they differ both ways, for tiles that are low or
  /// narrow.
  KOKKOS_FORCEINLINE_FUNCTION static int warp_top(int thread) { return thread / 128 * 32; }
  KOKKOS_FORCEINLINE_FUNCTION static int warp_first(int thread) {
    return (thread / 32 + thread / 128) % 4 * 16;
  }
  KOKKOS_FORCEINLINE_FUNCTION static int top(int thread) {
    return warp_top(thread) + thread % 32 / 4 * 4;
  }
  KOKKOS_FORCEINLINE_FUNCTION static int first(int thread) {
    return warp_first(thread) + thread % 4 * 4;
  }

  /// Of the squares in use, which are `High` high.
  template <int High>
  KOKKOS_FORCEINLINE_FUNCTION static constexpr int first_quad(int square) {
    return 4 * (square / High * Down + square % High);
  }

  /// Tensor cores take bf16 in pairs along the depth, which fill half of the panel.
  template <class Cores, int Squares>
  KOKKOS_FORCEINLINE_FUNCTION static void pack_side(const Piece (&pieces)[Squares], Place place,
                                                    int lines, Multiply multiply, T* panel) {
    PLAIT_DEVICE_UNROLL(2)
    for (int square = 0; square < Squares; ++square) {
      if (square * side >= lines) continue;
      T* const line = panel + square * side + place.line;
      Piece piece = pieces[square];
      if constexpr (std::is_same_v<T, float>) {
        if (Cores::exist && multiply == Multiply::bf16) {
          line[place.k / 2 * panel_stride] = bf16_pair(piece.entries[0], piece.entries[1]);
          line[(place.k / 2 + 1) * panel_stride] = bf16_pair(piece.entries[2], piece.entries[3]);
          continue;
        }
        if (multiply != Multiply::full) {
          PLAIT_DEVICE_UNROLL(4)
          for (T& entry : piece.entries)
            entry = Cores::exist ? to_tf32(entry) : simd::round_operand(entry, multiply);
        }
      }
      PLAIT_DEVICE_UNROLL(4)
      for (int i = 0; i < run; ++i) line[(place.k + i) * panel_stride] = piece.entries[i];
    }
  }

  template <int High, int Wide, class Cores>
  KOKKOS_FORCEINLINE_FUNCTION void add(int thread, [[maybe_unused]] Multiply multiply,
                                       const T* panel, [[maybe_unused]] Cores& cores) {
    if constexpr (Cores::exist && std::is_same_v<T, float>) {
      if (multiply == Multiply::bf16) {
        return add_by_tensor_cores<High, Wide, Multiply::bf16>(thread, panel, cores);
      }
      if (multiply == Multiply::tf32) {
        PLAIT_DEVICE_UNROLL(1)
        for (int k = 0; k < depth; k += 8) {
          add_by_tensor_cores<High, Wide, Multiply::tf32>(thread, panel + k * panel_stride, cores);
        }
        return;
      }
    }
    add_by_multiply_adds<High, Wide>(panel + top(thread), panel + right_offset + first(thread));
  }

  template <int High, int Wide>
  KOKKOS_FORCEINLINE_FUNCTION void add_by_multiply_adds(const T* left, const T* right) {
    PLAIT_DEVICE_UNROLL(4)
    for (int k = 0; k < depth; ++k, left += panel_stride, right += panel_stride) {
      PLAIT_DEVICE_UNROLL(4)
      for (int square = 0; square < High * Wide; ++square) {
        const Quad column = Quad::load(left + square % High * side);
        const Quad row = Quad::load(right + square / High * side);
        PLAIT_DEVICE_UNROLL(4)
        for (int m = 0; m < 4; ++m) {
          PLAIT_DEVICE_UNROLL(4)
          for (int n = 0; n < 4; ++n) {
            sums[first_quad<High>(square) + m / 2 * 2 + n % 2].entries[m % 2 * 2 + n / 2] +=
                column.entries[m] * row.entries[n];
          }
        }
      }
    }
  }

  /// Adds 8 words of depth. An instruction does not mind which rows, columns and words it is given
  /// as long as all lanes agree, so each takes those that lie together. For lane 4g + t, in the
  /// instruction (i, j) of the warp's 2 × 2:
  ///
  ///     its rows g and g + 8    are rows 4g + 2i and 4g + 2i + 1
  ///     its column c            is column 2c + j
  ///     its words t and t + 4   are words 2t and 2t + 1
  template <int High, int Wide, Multiply Format, class Cores>
  KOKKOS_FORCEINLINE_FUNCTION void add_by_tensor_cores(int thread, const T* panel, Cores& cores) {
    using Pair = Packet<T, 2>;
    const T* const words = panel + thread % 4 * 2 * panel_stride;
    const T* const left = words + top(thread);
    const T* const right = words + right_offset + warp_first(thread) + thread % 32 / 4 * 2;
    PLAIT_DEVICE_UNROLL(4)
    for (int square = 0; square < High * Wide; ++square) {
      const Quad low_left = Quad::load(left + square % High * side);
      const Quad high_left = Quad::load(left + square % High * side + panel_stride);
      const Pair low_right = Pair::load(right + square / High * side);
      const Pair high_right = Pair::load(right + square / High * side + panel_stride);
      PLAIT_DEVICE_UNROLL(4)
      for (int instruction = 0; instruction < 4; ++instruction) {
        const int m = instruction / 2 * 2;
        const int j = instruction % 2;
        T* const c = sums[first_quad<High>(square) + instruction].entries;
        const Fragments fragments{{low_left.entries[m], low_left.entries[m + 1],
                                   high_left.entries[m], high_left.entries[m + 1]},
                                  {low_right.entries[j], high_right.entries[j]}};
        cores.template add<Format>(fragments, c[0], c[1], c[2], c[3]);
      }
    }
  }
};

}  // namespace plait::detail
