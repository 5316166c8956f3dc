#pragma once

#include <plait/core/execution.hpp>
#include <plait/core/operands.hpp>

namespace plait::detail {

/// How a team shares a product: threads form a grid, and each keeps 4 × 4 sums in registers.
struct TeamTile {
  static constexpr int per_thread = 4;
  static constexpr int depth = 16;
  static constexpr int most_threads = 256;
  static constexpr int side = 16 * per_thread;
  /// Padded, so that the threads that stage one left row write to different banks.
  static constexpr int left_stride = side + 1;
  static constexpr int staging_bytes = depth * (left_stride + side) * sizeof(double);
};

/// A block that a Kokkos team runs, with scalar lanes. `block.hpp` describes the interface.
/// Neighbouring threads take neighbouring columns, so a GPU's reads and writes coalesce.
template <class Member>
class TeamBlock {
 public:
  template <class T>
  using Lane = T;

  KOKKOS_FUNCTION TeamBlock(const Member& team, void* scratch, void* staging)
      : team_(team), scratch_(scratch), staging_(staging) {}

  KOKKOS_FUNCTION Index index() const { return team_.league_rank(); }

  template <class T>
  KOKKOS_FUNCTION T* scratch() const {
    return static_cast<T*>(scratch_);
  }

  template <class Body>
  KOKKOS_FUNCTION void single(const Body& body) const {
    for_each(1, [&](int /*only*/) { body(); });
  }

  // The first barrier lets every thread finish what it read since the last step.
  template <class Body>
  KOKKOS_FUNCTION void for_each(int count, const Body& body) const {
    team_.team_barrier();
    for (int i = team_.team_rank(); i < count; i += team_.team_size()) body(i);
    team_.team_barrier();
  }

  template <class T, class Body>
  KOKKOS_FUNCTION void for_each_slice(int columns, const Body& body) const {
    for_each(columns, [&](int n) { body(simd::Slice<T>{n, 1}); });
  }

  template <class T, class Body>
  KOKKOS_FUNCTION void for_each_slice(int rows, int columns, const Body& body) const {
    for_each(rows * columns, [&](int i) { body(i / columns, simd::Slice<T>{i % columns, 1}); });
  }

  template <class T, class Term>
  KOKKOS_FUNCTION T sum(int columns, const Term& term) const {
    T own{};
    for (int n = team_.team_rank(); n < columns; n += team_.team_size()) {
      own += term(simd::Slice<T>{n, 1});
    }
    T* const parts = static_cast<T*>(staging_);
    for_each(team_.team_size(), [&](int thread) { parts[thread] = own; });
    for (int half = team_.team_size() / 2; half > 0; half /= 2) {
      for_each(half, [&](int i) { parts[i] += parts[i + half]; });
    }
    return parts[0];
  }

  template <class Keep>
  KOKKOS_FUNCTION int select(int count, int* list, const Keep& keep) const {
    int* const marks = static_cast<int*>(staging_);
    const int threads = team_.team_size();
    int kept = 0;
    for (int first = 0; first < count; first += threads) {
      for_each(threads, [&](int i) { marks[i] = first + i < count && keep(first + i) ? 1 : 0; });
      int position = 0;
      for (int i = 0; i < threads; ++i) {
        if (i == team_.team_rank()) position = kept;
        kept += marks[i];
      }
      for_each(threads, [&](int i) {
        if (marks[i] != 0) list[position] = first + i;
      });
    }
    return kept;
  }

  template <class T>
  KOKKOS_FUNCTION void transpose(int rows, int columns, Rows<T> source, StoreRows<T> target) const {
    for_each_slice<T>(columns, rows,
                      [&](int n, simd::Slice<T> at) { target(n, at, source.row(at.first)[n]); });
  }

  template <class Left, class Right, class Epilogue>
  KOKKOS_FUNCTION void multiply(ProductShape shape, const Left& left, const Right& right,
                                const Epilogue& epilogue, Upcoming /*upcoming*/ = {}) const {
    const int across = simd::min(team_.team_size(), TeamTile::side / TeamTile::per_thread);
    const int down = team_.team_size() / across;
    for (int top = 0; top < shape.rows; top += down * TeamTile::per_thread) {
      for (int first = 0; first < shape.columns; first += across * TeamTile::per_thread) {
        multiply_tile(shape, {top, first, down, across}, left, right, epilogue);
      }
    }
    team_.team_barrier();
  }

 private:
  struct Tile {
    int top, first, down, across;
  };

  template <class Left, class Right, class Epilogue>
  KOKKOS_FUNCTION void multiply_tile(ProductShape shape, Tile tile, const Left& left,
                                     const Right& right, const Epilogue& epilogue) const {
    using T = ScalarOfOperand<Left>;
    constexpr int per_thread = TeamTile::per_thread;
    const T* const lefts = static_cast<T*>(staging_);
    const T* const rights = lefts + TeamTile::depth * TeamTile::left_stride;
    const int row = team_.team_rank() / tile.across;
    const int column = team_.team_rank() % tile.across;

    T sums[per_thread][per_thread] = {};
    for (int first_k = 0; first_k < shape.depth; first_k += TeamTile::depth) {
      stage(shape, tile, first_k, left, right);
      for (int k = 0; k < TeamTile::depth; ++k) {
        for (int m = 0; m < per_thread; ++m) {
          const T entry = lefts[k * TeamTile::left_stride + row + m * tile.down];
          for (int n = 0; n < per_thread; ++n) {
            sums[m][n] += entry * rights[k * TeamTile::side + column + n * tile.across];
          }
        }
      }
    }
    for (int m = 0; m < per_thread; ++m) {
      for (int n = 0; n < per_thread; ++n) {
        const int i = tile.top + row + m * tile.down;
        const int j = tile.first + column + n * tile.across;
        if (i < shape.rows && j < shape.columns) epilogue(i, simd::Slice<T>{j, 1}, sums[m][n]);
      }
    }
  }

  /// Copies one depth step of both operands into team scratch, with zeros past their edges.
  template <class Left, class Right>
  KOKKOS_FUNCTION void stage(ProductShape shape, Tile tile, int first_k, const Left& left,
                             const Right& right) const {
    using T = ScalarOfOperand<Left>;
    T* const lefts = static_cast<T*>(staging_);
    T* const rights = lefts + TeamTile::depth * TeamTile::left_stride;
    const DepthLayout layout = left.depth_layout();
    const int rows = tile.down * TeamTile::per_thread;
    const int columns = tile.across * TeamTile::per_thread;
    for_each(TeamTile::depth * simd::max(rows, columns), [&](int i) {
      if (i < TeamTile::depth * rows) {
        const int m = layout.step == 1 ? i / TeamTile::depth : i % rows;
        const int k = layout.step == 1 ? i % TeamTile::depth : i / rows;
        const bool inside = tile.top + m < shape.rows && first_k + k < shape.depth;
        lefts[k * TeamTile::left_stride + m] =
            inside ? left.row(tile.top + m)[layout.offset(first_k + k)] : T{};
      }
      if (i < TeamTile::depth * columns) {
        const int k = i / columns;
        const int n = i % columns;
        const bool inside = tile.first + n < shape.columns && first_k + k < shape.depth;
        rights[k * TeamTile::side + n] =
            inside ? right(first_k + k, simd::Slice<T>{tile.first + n, 1}) : T{};
      }
    });
  }

  const Member& team_;
  void* scratch_;
  void* staging_;
};

}  // namespace plait::detail
