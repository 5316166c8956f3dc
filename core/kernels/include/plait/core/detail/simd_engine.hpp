#pragma once

#include <plait/core/detail/register_tile.hpp>
#include <plait/core/execution.hpp>
#include <plait/core/tile_sizes.hpp>

namespace plait::detail {

/// The product of one host thread; `engine.hpp` describes the parts.
template <class T>
class SimdEngine {
  using L = simd::Lane<T>;
  static constexpr int group_columns =
      round_up(512 / static_cast<int>(sizeof(T)), panel_columns<T>);

 public:
  using Packed = T;
  static constexpr TileSizes tiles{.block_rows = group_rows,
                                   .block_columns = 128,
                                   .scratch_rows = group_rows / 2,
                                   .panel_depth = architecture.panel_depth,
                                   .register_rows = architecture.tile_rows,
                                   .register_columns = panel_columns<T>};

  template <class Left, class Right, class Epilogue>
  static void multiply(ProductShape shape, const Left& left, const Right& right,
                       const Epilogue& epilogue, Upcoming upcoming, Multiply multiply) {
    static_assert(sizeof(L) == (PLAIT_LANE_BYTES > 0 ? PLAIT_LANE_BYTES : sizeof(T)),
                  "plait: this file is compiled without the SIMD instructions of the library's "
                  "products; link plait::kernels for its flags, and add none that turn them off, "
                  "or build Plait with a lower PLAIT_ARCH");
    if (shape.rows <= 0 || shape.columns <= 0) return;
    alignas(64) T sums[group_rows * group_columns];
    const EntryOfOperand<Left>* left_rows[group_rows];
    const bool rounds = std::is_same_v<T, float> && multiply != Multiply::full;
    const bool in_place = reads_in_place(shape, right, rounds);
    const int column_step = rounds && in_place ? group_columns : panel_columns<T>;
    const int depth_step = in_place ? 256 : architecture.panel_depth;
    const Index tiles_per_step =
        Index{ceil_div(shape.rows, architecture.tile_rows)} *
        (shape.columns / panel_columns<T>)+(
            shape.columns % panel_columns<T> > 0 ? ceil_div(shape.rows, most_tile_rows) : 0);
    const Index calls = tiles_per_step * simd::max(1, ceil_div(shape.depth, depth_step));
    Index wanted = 0;
    for (const Upcoming* part = &upcoming; part != nullptr; part = part->then)
      wanted += round_up(part->bytes, 64);
    PrefetchCursor prefetch{upcoming, ceil_div(wanted, calls)};

    const int row_step =
        round_up(ceil_div(shape.rows, ceil_div(shape.rows, group_rows)), architecture.tile_rows);
    for (int top = 0; top < shape.rows; top += row_step) {
      const int rows = simd::min(row_step, shape.rows - top);
      pack_left(left, top, rows, left_rows);
      for (int first = 0; first < shape.columns; first += group_columns) {
        const int columns = simd::min(group_columns, shape.columns - first);
        const int stride = round_up(columns, simd::width<L>);
        // The tiles themselves serve the plain epilogues, if the rows are whole lanes.
        constexpr bool scales = std::is_same_v<Epilogue, AddScaledRows<T>>;
        constexpr bool adds = scales || std::is_same_v<Epilogue, AddRows<T>>;
        StoreRows<T> target{sums, stride};
        if constexpr (adds || std::is_same_v<Epilogue, StoreRows<T>>) {
          if (columns == stride)
            target = {epilogue.data + top * epilogue.stride + first, epilogue.stride};
        }
        const bool direct = target.data != sums;
        PanelProduct<T, EntryOfOperand<Left>, EntryInPlace<Right>> panel{
            .left_rows = left_rows,
            .layout = left.depth_layout(),
            .rows = rows,
            .sums_stride = target.stride,
            .accumulate = adds && direct,
            .multiply = multiply};
        do {
          panel.depth = simd::min(depth_step, shape.depth - panel.first_k);
          for (int n = 0; n < columns; n += column_step) {
            panel.sums = target.data + n;
            if constexpr (scales) panel.factors = direct ? epilogue.factors + first + n : nullptr;
            multiply_columns(panel, right, first + n, simd::min(column_step, columns - n), in_place,
                             prefetch);
          }
          panel.first_k += depth_step;
          panel.accumulate = true;
        } while (panel.first_k < shape.depth);

        for (int m = 0; m < rows && !direct; ++m) {
          simd::for_each_slice<L>(columns, [&](auto at) PLAIT_INLINE {
            const auto sum = simd::load<L>(sums + m * stride + at.first);
            epilogue(top + m, decltype(at){first + at.first, at.count}, sum);
          });
        }
      }
    }
  }

 private:
  template <class Right>
  using EntryInPlace = std::conditional_t<std::is_same_v<Right, Rows<Bf16>>, Bf16, T>;

  template <class Panel>
  static void multiply_panel(const Panel& panel, PrefetchCursor& prefetch) {
    if constexpr (std::is_same_v<Panel, PanelProduct<T>>) {
      if (std::is_same_v<T, double> || panel.multiply == Multiply::full)
        return micro_kernel(panel, prefetch);
    }
    if constexpr (std::is_same_v<T, float>) rounding_micro_kernel(panel, prefetch);
  }

  /// Packing pays where many rows reuse a panel whose own rows lie far apart. Rows an odd number
  /// of cache lines apart use all sets of the cache, and so may lie farther. A product that rounds
  /// packs anyway, as it does so.
  template <class Right>
  static bool reads_in_place(ProductShape shape, [[maybe_unused]] const Right& right,
                             [[maybe_unused]] bool rounds) {
    if constexpr (std::is_same_v<Right, Rows<T>>) {
      if (rounds) return true;
      const bool staggered = right.stride * sizeof(T) % 128 == 64;
      return (masked_loads || shape.columns % simd::width<L> == 0) &&
             (right.stride <= (staggered ? 3 : 1) * group_columns ||
              shape.rows <= 2 * architecture.tile_rows);
    } else {
      return std::is_same_v<Right, Rows<Bf16>>;
    }
  }

  template <class Panel, class Right>
  static void multiply_columns(Panel& panel, const Right& right, int first, int columns,
                               [[maybe_unused]] bool in_place, PrefetchCursor& prefetch) {
    if constexpr (std::is_same_v<Right, Rows<EntryInPlace<Right>>>) {
      if (in_place) {
        panel.right = right.row(panel.first_k) + first;
        panel.right_stride = right.stride;
        panel.columns = columns;
        return multiply_panel(panel, prefetch);
      }
    }
    if constexpr (std::is_same_v<EntryInPlace<Right>, T>)
      pack_and_multiply(panel, right, first, columns, prefetch);
  }

  template <class Panel, class Right>
  PLAIT_INLINE static void pack_and_multiply(Panel& panel, const Right& right, int first,
                                             int columns, PrefetchCursor& prefetch) {
    alignas(64) Packed packed[architecture.panel_depth * panel_columns<T>];
    const int stride = round_up(columns, simd::width<L>);
    // With a constant count the lanes of a row unroll, and share what the functor derives from k.
    if (columns == panel_columns<T>) {
      pack_right(right, panel.first_k, panel.depth, first, panel_columns<T>, packed, stride);
    } else {
      pack_right(right, panel.first_k, panel.depth, first, columns, packed, stride);
    }
    panel.right = packed;
    panel.right_stride = stride;
    panel.columns = stride;
    multiply_panel(panel, prefetch);
    panel.right = nullptr;
  }

  /// Left entries are broadcast one at a time from where they lie, so only their rows are listed.
  template <class Left>
  PLAIT_INLINE static void pack_left(const Left& left, int top, int rows,
                                     const EntryOfOperand<Left>** listed) {
    for (int m = 0; m < rows; ++m) listed[m] = left.row(top + m);
  }

  template <class Right>
  PLAIT_INLINE static void pack_right(const Right& right, int first_k, int depth, int first,
                                      int columns, Packed* packed, int stride) {
    for (int k = 0; k < depth; ++k) {
      simd::for_each_slice<L>(columns, [&](auto at) PLAIT_INLINE {
        const L lane = right(first_k + k, decltype(at){first + at.first, at.count});
        simd::store(packed + k * stride + at.first, lane);
      });
    }
  }
};

}  // namespace plait::detail
