#pragma once

#include <plait/core/detail/register_tile.hpp>
#include <plait/core/execution.hpp>

namespace plait::detail {

/// A block that one host thread runs, with SIMD lanes. `block.hpp` describes the interface.
class HostBlock {
 public:
  template <class T>
  using Lane = simd::Lane<T>;

  KOKKOS_FUNCTION HostBlock(Index index, void* scratch) : index_(index), scratch_(scratch) {}

  KOKKOS_FUNCTION Index index() const { return index_; }

  template <class T>
  KOKKOS_FUNCTION T* scratch() const {
    return static_cast<T*>(scratch_);
  }

  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void single(const Body& body) const {
    body();
  }

  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_each(int count, const Body& body) const {
    for (int i = 0; i < count; ++i) body(i);
  }

  template <class T, class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_each_slice(int columns, const Body& body) const {
    simd::for_each_slice<Lane<T>>(columns, body);
  }

  template <class T, class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_each_slice(int rows, int columns, const Body& body) const {
    for (int m = 0; m < rows; ++m) {
      simd::for_each_slice<Lane<T>>(columns, [&](auto at) PLAIT_INLINE { body(m, at); });
    }
  }

  template <class T, class Term>
  KOKKOS_FORCEINLINE_FUNCTION T sum(int columns, const Term& term) const {
    Lane<T> total{};
    simd::for_each_slice<Lane<T>>(
        columns, [&](auto at) PLAIT_INLINE { total += at.inside_or(term(at), T{}); });
    return simd::sum_of(total);
  }

  template <class Keep>
  KOKKOS_FORCEINLINE_FUNCTION int select(int count, int* list, const Keep& keep) const {
    int kept = 0;
    for (int i = 0; i < count; ++i) {
      list[kept] = i;
      kept += keep(i) ? 1 : 0;
    }
    return kept;
  }

  template <class T>
  KOKKOS_FUNCTION void transpose([[maybe_unused]] int rows, [[maybe_unused]] int columns,
                                 [[maybe_unused]] Rows<T> source,
                                 [[maybe_unused]] StoreRows<T> target) const {
#ifndef __CUDA_ARCH__
    transpose_on_host(rows, columns, source, target);
#endif
  }

  template <class Left, class Right, class Epilogue>
  KOKKOS_FUNCTION void multiply([[maybe_unused]] ProductShape shape,
                                [[maybe_unused]] const Left& left,
                                [[maybe_unused]] const Right& right,
                                [[maybe_unused]] const Epilogue& epilogue,
                                [[maybe_unused]] Upcoming upcoming = {}) const {
#ifndef __CUDA_ARCH__
    multiply_groups(shape, left, right, epilogue, upcoming);
#endif
  }

 private:
  /// The sums of a group of rows and columns stay in cache across the whole depth.
  static constexpr int group_rows = 96;
  template <class T>
  static constexpr int group_columns = round_up(512 / static_cast<int>(sizeof(T)),
                                                panel_columns<T>);

  template <class Left, class Right, class Epilogue>
  static void multiply_groups(ProductShape shape, const Left& left, const Right& right,
                              const Epilogue& epilogue, Upcoming upcoming) {
    using T = ScalarOfOperand<Left>;
    if (shape.rows <= 0 || shape.columns <= 0) return;
    alignas(64) T sums[group_rows * group_columns<T>];
    const T* left_rows[group_rows];
    const int depth_step = panel_depth<T>(shape, right);
    const Index tiles = Index{ceil_div(shape.rows, most_tile_rows)} *
                        ceil_div(shape.columns, panel_columns<T>) *
                        simd::max(1, ceil_div(shape.depth, depth_step));
    const auto* wanted = static_cast<const char*>(upcoming.data);
    PrefetchCursor prefetch{wanted, wanted + upcoming.bytes, ceil_div(upcoming.bytes, 64 * tiles)};

    const int row_step =
        round_up(ceil_div(shape.rows, ceil_div(shape.rows, group_rows)), architecture.tile_rows);
    for (int top = 0; top < shape.rows; top += row_step) {
      const int rows = simd::min(row_step, shape.rows - top);
      for (int m = 0; m < rows; ++m) left_rows[m] = left.row(top + m);
      for (int first = 0; first < shape.columns; first += group_columns<T>) {
        const int columns = simd::min(group_columns<T>, shape.columns - first);
        const int stride = round_up(columns, simd::width<Lane<T>>);
        // The tiles themselves serve the two plain epilogues, if the rows are whole lanes.
        constexpr bool adds = std::is_same_v<Epilogue, AddRows<T>>;
        StoreRows<T> target{sums, stride};
        if constexpr (adds || std::is_same_v<Epilogue, StoreRows<T>>) {
          if (columns == stride)
            target = {epilogue.data + top * epilogue.stride + first, epilogue.stride};
        }
        const bool direct = target.data != sums;
        PanelProduct<T> panel{.left_rows = left_rows,
                              .layout = left.depth_layout(),
                              .rows = rows,
                              .sums_stride = target.stride,
                              .accumulate = adds && direct};
        do {
          panel.depth = simd::min(depth_step, shape.depth - panel.first_k);
          for (int n = 0; n < columns; n += panel_columns<T>) {
            panel.sums = target.data + n;
            multiply_columns(panel, right, first + n, simd::min(panel_columns<T>, columns - n),
                             reads_in_place<T>(shape, right), prefetch);
          }
          panel.first_k += depth_step;
          panel.accumulate = true;
        } while (panel.first_k < shape.depth);

        for (int m = 0; m < rows && !direct; ++m) {
          simd::for_each_slice<Lane<T>>(columns, [&](auto at) PLAIT_INLINE {
            const auto sum = simd::load<Lane<T>>(sums + m * stride + at.first);
            epilogue(top + m, decltype(at){first + at.first, at.count}, sum);
          });
        }
      }
    }
  }

  /// Packing pays where many rows reuse a panel whose own rows lie far apart.
  template <class T, class Right>
  static bool reads_in_place(ProductShape shape, [[maybe_unused]] const Right& right) {
    if constexpr (std::is_same_v<Right, Rows<T>>) {
      return (masked_loads || shape.columns % simd::width<Lane<T>> == 0) &&
             (right.stride <= group_columns<T> || shape.rows <= 2 * architecture.tile_rows);
    } else {
      return false;
    }
  }

  template <class T, class Right>
  static int panel_depth(ProductShape shape, const Right& right) {
    return reads_in_place<T>(shape, right) ? 256 : architecture.panel_depth;
  }

  template <class T, class Right>
  static void multiply_columns(PanelProduct<T>& panel, const Right& right, int first, int columns,
                               [[maybe_unused]] bool in_place, PrefetchCursor& prefetch) {
    if constexpr (std::is_same_v<Right, Rows<T>>) {
      if (in_place) {
        panel.right = right.row(panel.first_k) + first;
        panel.right_stride = right.stride;
        panel.columns = columns;
        return multiply_panel(panel, prefetch);
      }
    }
    alignas(64) T packed[architecture.panel_depth * panel_columns<T>];
    const int stride = round_up(columns, simd::width<Lane<T>>);
    const int first_k = panel.first_k;
    const int depth = panel.depth;
    const auto pack = [&](int count) PLAIT_INLINE {
      for (int k = 0; k < depth; ++k) {
        simd::for_each_slice<Lane<T>>(count, [&](auto at) PLAIT_INLINE {
          const Lane<T> lane = right(first_k + k, decltype(at){first + at.first, at.count});
          simd::store(packed + k * stride + at.first, lane);
        });
      }
    };
    // With a constant count the lanes of a row unroll, and share what the functor derives from k.
    if (columns == panel_columns<T>) {
      pack(panel_columns<T>);
    } else {
      pack(columns);
    }
    panel.right = packed;
    panel.right_stride = stride;
    panel.columns = stride;
    multiply_panel(panel, prefetch);
    panel.right = nullptr;
  }

  Index index_;
  void* scratch_;
};

}  // namespace plait::detail
