#pragma once

#include <plait/core/detail/team_fetch.hpp>
#include <plait/core/tile_sizes.hpp>

namespace plait::detail {

/// The threads of a product that one thread of a Kokkos team plays. On a device that is itself.
template <class Thread>
class DeviceThread {
  using T = typename Thread::Sum;

 public:
  KOKKOS_FORCEINLINE_FUNCTION DeviceThread(int rank, int /*team_size*/) : number_(rank) {}

  KOKKOS_FORCEINLINE_FUNCTION int begin() const { return number_; }
  KOKKOS_FORCEINLINE_FUNCTION static int count() { return 1; }
  KOKKOS_FORCEINLINE_FUNCTION Thread& operator[](int /*i*/) { return own_; }

  KOKKOS_FORCEINLINE_FUNCTION void clear() { own_.clear(); }
  KOKKOS_FORCEINLINE_FUNCTION void pack(const TeamTile& tile, T* panel) const {
    own_.template pack<TensorCores>(number_, tile, panel);
  }
  KOKKOS_FORCEINLINE_FUNCTION void micro_kernel(const TeamTile& tile, const T* panel) {
    TensorCores cores;
    own_.micro_kernel(number_, tile, panel, cores);
  }
  KOKKOS_FORCEINLINE_FUNCTION void hand_over(int square, T* target) const {
    own_.hand_over(number_, square, target);
  }

 private:
  int number_;
  Thread own_;
};

/// On the host it is whole warps, with a model of their tensor cores, so that a GPU's indexing is
/// tested there. The steps are compiled once.
template <class Thread>
class HostThreads {
  using T = typename Thread::Sum;

 public:
  HostThreads(int rank, int team_size);

  int begin() const { return begin_; }
  int count() const { return count_; }
  Thread& operator[](int i) { return own_[i]; }

  void clear();
  void pack(const TeamTile& tile, T* panel) const;
  void micro_kernel(const TeamTile& tile, const T* panel);
  void hand_over(int square, T* target) const;

 private:
  int count_;
  int begin_;
  Thread own_[Thread::threads];
};

/// The product of a Kokkos team; `engine.hpp` describes the parts. Two panels take turns in team
/// scratch: the entries of the next are fetched into registers while this one is multiplied.
template <class T, class Shape = LargeShape>
class TeamEngine {
  static constexpr bool large = std::is_same_v<Shape, LargeShape>;
  static constexpr int down = large ? 2 : 1;
  static constexpr int across =
      std::is_same_v<Shape, WideShape> || (large && sizeof(T) == 4) ? 2 : 1;
  using Thread = TeamThread<T, down, across>;
  using Fetch = TeamFetch<Thread>;
  static constexpr int side = Thread::side;
  static constexpr int most_rows = down * side;
  static constexpr int most_columns = across * side;

 public:
  using Packed = T;
  static constexpr TileSizes tiles{.block_rows = most_rows,
                                   .block_columns = most_columns,
                                   .scratch_rows = side,
                                   .panel_depth = Thread::depth,
                                   .register_rows = 4 * down,
                                   .register_columns = 4 * across};
  /// Of the team scratch that `multiply` takes.
  static constexpr int panel_bytes = 2 * Thread::panel_entries * sizeof(Packed);

  template <class Member, class Left, class Right, class Epilogue>
  KOKKOS_FORCEINLINE_FUNCTION static void multiply(const Member& team, void* scratch,
                                                   ProductShape shape, const Left& left,
                                                   const Right& right, const Epilogue& epilogue,
                                                   Multiply multiply) {
    std::conditional_t<on_host<typename Member::execution_space>, HostThreads<Thread>,
                       DeviceThread<Thread>>
        threads(team.team_rank(), team.team_size());
    const auto each_thread = [&](const auto& step) PLAIT_INLINE {
      for (int i = 0; i < threads.count(); ++i) step(threads[i], threads.begin() + i);
    };
    T* const panels = static_cast<T*>(scratch);
    team.team_barrier();
    for (int top = 0; top < shape.rows; top += most_rows) {
      for (int first = 0; first < shape.columns; first += most_columns) {
        const TeamTile tile{simd::min(shape.rows - top, +most_rows),
                            simd::min(shape.columns - first, +most_columns),
                            left.depth_layout().step == 1, HasColumns<Right>, multiply};
        const Fetch fetch{tile, top, first, shape.depth};
        threads.clear();
        each_thread([&](Thread& own, int thread)
                        PLAIT_INLINE { fetch.aim(own, thread, left, right); });
        // The first round only fetches, and the last only multiplies.
        PLAIT_DEVICE_UNROLL(1)
        for (int k = 0, turn = 0; k < shape.depth + Thread::depth; k += Thread::depth, turn ^= 1) {
          if (k < shape.depth) {
            each_thread([&](Thread& own, int thread)
                            PLAIT_INLINE { fetch.start(own, thread, left, right, k); });
          }
          if (k > 0) threads.micro_kernel(tile, panels + (turn ^ 1) * Thread::panel_entries);
          if (k < shape.depth) {
            each_thread([&](Thread& own, int /*thread*/)
                            PLAIT_INLINE { fetch.finish(own, left, right); });
            threads.pack(tile, panels + turn * Thread::panel_entries);
          }
          team.team_barrier();
        }
        finish(team, threads, tile, top, first, panels, epilogue);
      }
    }
  }

 private:
  /// The sums pass through scratch a square at a time. So the epilogue is compiled once and not for
  /// each register, and neighbouring threads get neighbouring columns.
  template <class Member, class Threads, class Epilogue>
  KOKKOS_FORCEINLINE_FUNCTION static void finish(const Member& team, const Threads& threads,
                                                 const TeamTile& tile, int top, int first, T* sums,
                                                 const Epilogue& epilogue) {
    PLAIT_DEVICE_UNROLL(1)
    for (int square = 0; square < down * across; ++square) {
      const int row = square % down * side;
      const int column = square / down * side;
      if (row >= tile.rows || column >= tile.columns) continue;
      threads.hand_over(square, sums);
      team.team_barrier();
      const int rows = simd::min(tile.rows - row, +side);
      const int columns = simd::min(tile.columns - column, +side);
      const int across_team = simd::min(team.team_size(), +side);
      for (int n = team.team_rank() % across_team; n < columns; n += across_team) {
        PLAIT_DEVICE_UNROLL(1)
        for (int m = team.team_rank() / across_team; m < rows; m += team.team_size() / across_team)
          epilogue(top + row + m, simd::Slice<T>{first + column + n, 1},
                   sums[Thread::place_of_sum(m, n)]);
      }
      team.team_barrier();
    }
  }
};

}  // namespace plait::detail
