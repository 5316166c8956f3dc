#pragma once

#include <plait/core/detail/team_thread.hpp>
#include <plait/core/operands.hpp>

namespace plait::detail {

/// How a thread of a team reads its pieces of one tile's operands. Past the last line it reads that
/// again, for sums that nobody takes; past the depth its pieces have zeros.
template <class Thread>
struct TeamFetch {
  using T = typename Thread::Sum;
  using Piece = typename Thread::Piece;
  static constexpr int run = Thread::run;

  TeamTile tile;
  int top;
  int first;
  int depth;

  /// Finds the lines, which may take a look into a list.
  template <class Left, class Right>
  KOKKOS_FORCEINLINE_FUNCTION void aim(Thread& own, int thread, const Left& left,
                                       const Right& right) const {
    each_line(own.lefts, thread, tile.left_along, tile.rows,
              [&](int square, int line)
                  PLAIT_INLINE { own.lefts.starts[square] = left.row(top + line); });
    if constexpr (HasColumns<Right>) {
      each_line(own.rights, thread, true, tile.columns, [&](int square, int line) PLAIT_INLINE {
        own.rights.starts[square] = right.column(first + line);
      });
    }
  }

  /// Starts to read the panel from `k` on. Nothing here should use an entry, and so wait for it.
  template <class Left, class Right>
  KOKKOS_FORCEINLINE_FUNCTION void start(Thread& own, int thread, const Left& left,
                                         const Right& right, int k) const {
    const int left_k = k + Thread::place_of(thread, tile.left_along).k;
    each_line(own.lefts, thread, tile.left_along, tile.rows,
              [&](int square, int /*line*/) PLAIT_INLINE {
                own.lefts.pieces[square] =
                    read(static_cast<const EntryOfOperand<Left>*>(own.lefts.starts[square]),
                         left.depth_layout(), left_k, thread);
              });
    const int right_k = k + Thread::place_of(thread, tile.right_along).k;
    each_line(
        own.rights, thread, tile.right_along, tile.columns, [&](int square, int line) PLAIT_INLINE {
          if constexpr (HasColumns<Right>) {
            using Entry = Plain<decltype(*right.column(0))>;
            own.rights.pieces[square] =
                read(static_cast<const Entry*>(own.rights.starts[square]), {}, right_k, thread);
          } else {
            make(own.rights.pieces[square], own.rights.factors[square], right, first + line,
                 right_k);
          }
        });
  }

  /// Makes the entries of what has arrived.
  template <class Left, class Right>
  KOKKOS_FORCEINLINE_FUNCTION void finish(Thread& own, const Left& /*left*/,
                                          const Right& /*right*/) const {
    if constexpr (holds_bf16<Left>) {
      each_entry(own.lefts, tile.rows,
                 [](T& entry, T /*factor*/) PLAIT_INLINE { entry = from_low_half(entry); });
    }
    if constexpr (holds_bf16<Right> && HasColumns<Right>) {
      each_entry(own.rights, tile.columns,
                 [](T& entry, T /*factor*/) PLAIT_INLINE { entry = from_low_half(entry); });
    }
    if constexpr (std::is_same_v<Right, OuterRows<T>>) {
      each_entry(own.rights, tile.columns,
                 [](T& entry, T factor) PLAIT_INLINE { entry *= factor; });
    }
  }

 private:
  template <class Lines, class Body>
  KOKKOS_FORCEINLINE_FUNCTION static void each_line(const Lines& /*lines*/, int thread, bool along,
                                                    int count, const Body& body) {
    const int line = Thread::place_of(thread, along).line;
    PLAIT_DEVICE_UNROLL(2)
    for (int square = 0; square < Lines::squares; ++square) {
      if (square == 0 || square * Thread::side < count)
        body(square, simd::min(square * Thread::side + line, count - 1));
    }
  }

  template <class Lines, class Body>
  KOKKOS_FORCEINLINE_FUNCTION static void each_entry(Lines& lines, int count, const Body& body) {
    each_line(lines, 0, false, count, [&](int square, int /*line*/) PLAIT_INLINE {
      PLAIT_DEVICE_UNROLL(4)
      for (T& entry : lines.pieces[square].entries) body(entry, lines.factors[square]);
    });
  }

  /// A bf16 arrives in the low half of its register.
  KOKKOS_FORCEINLINE_FUNCTION static T as_read(T entry) { return entry; }
  KOKKOS_FORCEINLINE_FUNCTION static float as_read(Bf16 entry) {
    return simd::bit_cast<float>(static_cast<std::uint32_t>(entry));
  }
  KOKKOS_FORCEINLINE_FUNCTION static float from_low_half(float word) {
    return simd::bit_cast<float>(simd::bit_cast<std::uint32_t>(word) << 16U);
  }

  /// Of `entry(i)`, which lies at the depth k + i.
  template <class Entry>
  KOKKOS_FORCEINLINE_FUNCTION Piece piece_of(int k, const Entry& entry) const {
    Piece piece;
    PLAIT_DEVICE_UNROLL(4)
    for (int i = 0; i < run; ++i) piece.entries[i] = k + i < depth ? T{entry(i)} : T{};
    return piece;
  }

  template <class Right>
  KOKKOS_FORCEINLINE_FUNCTION void make(Piece& piece, T& /*factor*/, const Right& right, int column,
                                        int k) const {
    piece = piece_of(k, [&](int i) PLAIT_INLINE {
      return right(k + i, simd::Slice<T>{column, 1});
    });
  }

  /// A piece usually has one entry of the slow factor.
  KOKKOS_FORCEINLINE_FUNCTION void make(Piece& piece, T& factor, const OuterRows<T>& right,
                                        int column, int k) const {
    if ((right.inner | right.first) % run != 0) {
      factor = 1;
      return make<OuterRows<T>>(piece, factor, right, column, k);
    }
    const int slow = right.divisor.quotient(right.first + k);
    const T* const fast = right.fast.row(right.first + k - slow * right.inner) + column;
    factor = k < depth ? right.slow.row(slow)[column] : T{};
    piece = piece_of(k, [&](int i) PLAIT_INLINE { return fast[i * right.fast.stride]; });
  }

  template <class Entry>
  KOKKOS_FORCEINLINE_FUNCTION Piece read(const Entry* line, DepthLayout layout, int k,
                                         int thread) const {
    const bool in_runs = layout.run != DepthLayout::endless;
    const int whole_runs = in_runs ? k / layout.run : 0;
    const int in_run = k - whole_runs * layout.run;
    const Entry* next = line + whole_runs * layout.run_stride + in_run * layout.step;
    if (in_runs && in_run + run > layout.run)
      return piece_of(k, [&](int i) PLAIT_INLINE { return as_read(line[layout.offset(k + i)]); });
    using Stored = Packet<Entry, run>;
    if (layout.step == 1 && k + run <= depth &&
        reinterpret_cast<std::uintptr_t>(next) % alignof(Stored) == 0) {
      const Stored stored = Stored::load(next);
      Piece piece;
      PLAIT_DEVICE_UNROLL(4)
      for (int i = 0; i < run; ++i) piece.entries[i] = as_read(stored.entries[i]);
      return piece;
    }
    // One panel's time does not cover a read from main memory.
    constexpr int lead = 4 * Thread::depth;
    if (!in_runs && layout.step != 1 && k + lead + run <= depth)
      simd::prefetch(next + (lead + thread % run) * layout.step);
    return piece_of(k, [&](int i) PLAIT_INLINE { return as_read(next[i * layout.step]); });
  }
};

}  // namespace plait::detail
