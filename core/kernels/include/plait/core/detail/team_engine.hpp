#pragma once

#include <plait/core/detail/team_thread.hpp>
#include <plait/core/operands.hpp>
#include <plait/core/tile_sizes.hpp>

namespace plait::detail {

/// The threads of a product that one thread of a Kokkos team plays. On a device that is itself.
template <class T, bool Large>
class DeviceThread {
 public:
  KOKKOS_FORCEINLINE_FUNCTION DeviceThread(int rank, int /*team_size*/) : number_(rank) {}

  KOKKOS_FORCEINLINE_FUNCTION int begin() const { return number_; }
  KOKKOS_FORCEINLINE_FUNCTION static int count() { return 1; }
  KOKKOS_FORCEINLINE_FUNCTION TeamThread<T, Large>& operator[](int /*i*/) { return own_; }

  KOKKOS_FORCEINLINE_FUNCTION void clear() { own_.clear(); }
  KOKKOS_FORCEINLINE_FUNCTION void pack(const TeamTile& tile, T* panel) const {
    own_.template pack<TensorCores>(number_, tile, panel);
  }
  KOKKOS_FORCEINLINE_FUNCTION void micro_kernel(const TeamTile& tile, const T* panel) {
    TensorCores cores;
    own_.micro_kernel(number_, tile, panel, cores);
  }
  KOKKOS_FORCEINLINE_FUNCTION void hand_over(T* target) { own_.hand_over(number_, target); }

 private:
  int number_;
  TeamThread<T, Large> own_;
};

/// On the host it is whole warps, with a model of their tensor cores, so that a GPU's indexing is
/// tested there. The steps are compiled once.
template <class T, bool Large>
class HostThreads {
 public:
  HostThreads(int rank, int team_size);

  int begin() const { return begin_; }
  int count() const { return count_; }
  TeamThread<T, Large>& operator[](int i) { return own_[i]; }

  void clear();
  void pack(const TeamTile& tile, T* panel) const;
  void micro_kernel(const TeamTile& tile, const T* panel);
  void hand_over(T* target);

 private:
  int count_;
  int begin_;
  TeamThread<T, Large> own_[TeamThread<T, Large>::threads];
};

/// The product of a Kokkos team; `engine.hpp` describes the parts. Two panels take turns in team
/// scratch: the entries of the next are fetched into registers while this one is multiplied.
template <class T, bool Large = true>
class TeamEngine {
  using Thread = TeamThread<T, Large>;
  using Piece = typename Thread::Piece;
  using Place = typename Thread::Place;
  static constexpr int side = Thread::side;
  static constexpr int most_rows = Thread::squares_down * side;
  static constexpr int most_columns = Thread::squares_across * side;

 public:
  using Packed = T;
  static constexpr TileSizes tiles{.block_rows = most_rows,
                                   .block_columns = most_columns,
                                   .scratch_rows = side,
                                   .panel_depth = Thread::depth,
                                   .register_rows = 4 * Thread::squares_down,
                                   .register_columns = 4 * Thread::squares_across};
  /// Of the team scratch that `multiply` takes.
  static constexpr int panel_bytes = 2 * Thread::panel_entries * sizeof(Packed);

  template <class Member, class Left, class Right, class Epilogue>
  KOKKOS_FORCEINLINE_FUNCTION static void multiply(const Member& team, void* scratch,
                                                   ProductShape shape, const Left& left,
                                                   const Right& right, const Epilogue& epilogue,
                                                   Multiply multiply) {
    std::conditional_t<on_host<typename Member::execution_space>, HostThreads<T, Large>,
                       DeviceThread<T, Large>>
        threads(team.team_rank(), team.team_size());
    T* const panels = static_cast<T*>(scratch);
    team.team_barrier();
    for (int top = 0; top < shape.rows; top += most_rows) {
      for (int first = 0; first < shape.columns; first += most_columns) {
        const TeamTile tile{simd::min(shape.rows - top, +most_rows),
                            simd::min(shape.columns - first, +most_columns),
                            left.depth_layout().step == 1, HasColumns<Right>, multiply};
        threads.clear();
        // The first round only fetches, and the last only multiplies.
        PLAIT_DEVICE_UNROLL(1)
        for (int k = 0, turn = 0; k < shape.depth + Thread::depth; k += Thread::depth, turn ^= 1) {
          for (int i = 0; i < threads.count() && k < shape.depth; ++i) {
            const int thread = threads.begin() + i;
            fetch<true>(threads[i].lefts, left, Thread::place_of(thread, tile.left_along), {top, k},
                        tile.rows, shape.depth);
            fetch<false>(threads[i].rights, right, Thread::place_of(thread, tile.right_along),
                         {first, k}, tile.columns, shape.depth);
          }
          if (k > 0) threads.micro_kernel(tile, panels + (turn ^ 1) * Thread::panel_entries);
          if (k < shape.depth) threads.pack(tile, panels + turn * Thread::panel_entries);
          team.team_barrier();
        }
        finish(team, threads, tile, top, first, panels, epilogue);
      }
    }
  }

 private:
  /// Pieces have zeros past the operand's edges.
  template <bool IsLeft, int Squares, class Operand>
  KOKKOS_FORCEINLINE_FUNCTION static void fetch(Piece (&pieces)[Squares], const Operand& operand,
                                                Place place, Place corner, int lines, int depth) {
    const int k = corner.k + place.k;
    PLAIT_DEVICE_UNROLL(2)
    for (int square = 0; square < Squares; ++square) {
      pieces[square] = {};
      if (square * side + place.line >= lines || k >= depth) continue;
      const int line = corner.line + square * side + place.line;
      if constexpr (IsLeft) {
        read(pieces[square], operand.row(line), operand.depth_layout(), k, depth);
      } else if constexpr (HasColumns<Operand>) {
        read(pieces[square], operand.column(line), {}, k, depth);
      } else {
        PLAIT_DEVICE_UNROLL(4)
        for (int i = 0; i < Thread::run; ++i) {
          if (k + i < depth) pieces[square].entries[i] = operand(k + i, simd::Slice<T>{line, 1});
        }
      }
    }
  }

  template <class Entry>
  KOKKOS_FORCEINLINE_FUNCTION static void read(Piece& piece, const Entry* row, DepthLayout layout,
                                               int k, int depth) {
    using Stored = Packet<Entry, Thread::run>;
    const Entry* next = row + layout.offset(k);
    int left_in_run = layout.run - (k < layout.run ? k : k % layout.run);
    if (layout.step == 1 && simd::min(left_in_run, depth - k) >= Thread::run &&
        reinterpret_cast<std::uintptr_t>(next) % alignof(Stored) == 0) {
      const Stored stored = Stored::load(next);
      PLAIT_DEVICE_UNROLL(4)
      for (int i = 0; i < Thread::run; ++i) piece.entries[i] = widened(stored.entries[i]);
      return;
    }
    PLAIT_DEVICE_UNROLL(4)
    for (int i = 0; i < Thread::run; ++i) {
      if (k + i < depth) piece.entries[i] = widened(*next);
      next += layout.step;
      if (--left_in_run > 0) continue;
      next += layout.run_stride - layout.run * layout.step;
      left_in_run = layout.run;
    }
  }

  /// The sums pass through scratch a square at a time. So the epilogue is compiled once and not for
  /// each register, and neighbouring threads get neighbouring columns.
  template <class Member, class Threads, class Epilogue>
  KOKKOS_FORCEINLINE_FUNCTION static void finish(const Member& team, Threads& threads,
                                                 const TeamTile& tile, int top, int first, T* sums,
                                                 const Epilogue& epilogue) {
    const int last = (tile.columns > side ? Thread::squares_down : 0) + (tile.rows > side ? 1 : 0);
    PLAIT_DEVICE_UNROLL(1)
    for (int square = 0; square <= last; ++square) {
      const int row = square % Thread::squares_down * side;
      const int column = square / Thread::squares_down * side;
      threads.hand_over(sums);
      team.team_barrier();
      const int entries = simd::min(tile.rows - row, +side) * side;
      PLAIT_DEVICE_UNROLL(1)
      for (int i = team.team_rank(); i < entries; i += team.team_size()) {
        if (column + i % side >= tile.columns) continue;
        epilogue(top + row + i / side, simd::Slice<T>{first + column + i % side, 1},
                 sums[i / side * Thread::sums_stride + i % side]);
      }
      team.team_barrier();
    }
  }
};

}  // namespace plait::detail
