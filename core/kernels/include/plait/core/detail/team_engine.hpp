#pragma once

#include <plait/core/machine.hpp>
#include <plait/core/operands.hpp>
#include <plait/core/tile_sizes.hpp>

namespace plait::detail {

/// The product of a Kokkos team; `engine.hpp` describes the parts. The threads form a grid, share
/// panels in team scratch, and each keeps 4 × 4 sums in registers.
template <class T>
class TeamEngine {
  static constexpr int per_thread = 4;
  static constexpr int grid_side = 16;
  static constexpr int side = grid_side * per_thread;
  static constexpr int depth = 16;
  /// Padded, so that the threads that pack one left row write to different banks.
  static constexpr int left_stride = side + 1;
  static_assert(grid_side * grid_side == work_sizes<KernelForm::portable>.block_threads);

 public:
  using Packed = T;
  static constexpr TileSizes tiles{side, side, side, depth, per_thread, per_thread};
  /// Of the team scratch that `multiply` takes.
  static constexpr int panel_bytes = depth * (left_stride + side) * sizeof(Packed);

  template <class Member, class Left, class Right, class Epilogue>
  KOKKOS_FUNCTION static void multiply(const Member& team, void* panels, ProductShape shape,
                                       const Left& left, const Right& right,
                                       const Epilogue& epilogue, Multiply multiply) {
    Tile tile{.across = simd::min<int>(team.team_size(), +grid_side),
              .multiply = multiply,
              .lefts = static_cast<Packed*>(panels)};
    tile.down = team.team_size() / tile.across;
    tile.rights = tile.lefts + depth * left_stride;
    for (tile.top = 0; tile.top < shape.rows; tile.top += tile.down * per_thread) {
      for (tile.first = 0; tile.first < shape.columns; tile.first += tile.across * per_thread) {
        multiply_tile(team, shape, tile, left, right, epilogue);
      }
    }
    team.team_barrier();
  }

 private:
  /// A part of the result, its grid of threads and its panels.
  struct Tile {
    int top, first, down, across;
    Multiply multiply;
    Packed* lefts;
    Packed* rights;
  };

  template <class Member, class Left, class Right, class Epilogue>
  KOKKOS_FUNCTION static void multiply_tile(const Member& team, ProductShape shape,
                                            const Tile& tile, const Left& left, const Right& right,
                                            const Epilogue& epilogue) {
    const int row = team.team_rank() / tile.across;
    const int column = team.team_rank() % tile.across;
    T sums[per_thread][per_thread] = {};
    for (int first_k = 0; first_k < shape.depth; first_k += depth) {
      team.team_barrier();
      pack_left(team, shape, tile, first_k, left);
      pack_right(team, shape, tile, first_k, right);
      team.team_barrier();
      micro_kernel(tile, row, column, sums);
    }
    for (int m = 0; m < per_thread; ++m) {
      for (int n = 0; n < per_thread; ++n) {
        const int i = tile.top + row + m * tile.down;
        const int j = tile.first + column + n * tile.across;
        if (i < shape.rows && j < shape.columns) epilogue(i, simd::Slice<T>{j, 1}, sums[m][n]);
      }
    }
  }

  /// Both panels have zeros past the operand's edges.
  template <class Member, class Left>
  KOKKOS_FUNCTION static void pack_left(const Member& team, ProductShape shape, const Tile& tile,
                                        int first_k, const Left& left) {
    const DepthLayout layout = left.depth_layout();
    const int rows = tile.down * per_thread;
    for (int i = team.team_rank(); i < depth * rows; i += team.team_size()) {
      const int m = layout.step == 1 ? i / depth : i % rows;
      const int k = layout.step == 1 ? i % depth : i / rows;
      const bool inside = tile.top + m < shape.rows && first_k + k < shape.depth;
      tile.lefts[k * left_stride + m] =
          inside ? simd::round_operand(widened(left.row(tile.top + m)[layout.offset(first_k + k)]),
                                       tile.multiply)
                 : T{};
    }
  }

  template <class Member, class Right>
  KOKKOS_FUNCTION static void pack_right(const Member& team, ProductShape shape, const Tile& tile,
                                         int first_k, const Right& right) {
    const int columns = tile.across * per_thread;
    for (int i = team.team_rank(); i < depth * columns; i += team.team_size()) {
      const int k = i / columns;
      const int n = i % columns;
      const bool inside = tile.first + n < shape.columns && first_k + k < shape.depth;
      tile.rights[k * side + n] =
          inside ? simd::round_operand<T>(right(first_k + k, simd::Slice<T>{tile.first + n, 1}),
                                          tile.multiply)
                 : T{};
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION static void micro_kernel(const Tile& tile, int row, int column,
                                                       T (&sums)[per_thread][per_thread]) {
    for (int k = 0; k < depth; ++k) {
      for (int m = 0; m < per_thread; ++m) {
        const T entry = tile.lefts[k * left_stride + row + m * tile.down];
        for (int n = 0; n < per_thread; ++n) {
          sums[m][n] += entry * tile.rights[k * side + column + n * tile.across];
        }
      }
    }
  }
};

}  // namespace plait::detail
