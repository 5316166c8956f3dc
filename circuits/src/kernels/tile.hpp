#pragma once

#include <plait/core/batches.hpp>
#include <plait/core/block.hpp>
#include <plait/core/simd_exponent.hpp>

#include "kernels/kernels.hpp"

namespace plait::circuits::detail {

/// The exponent of a zero: below any other, yet safe to add and subtract.
template <class T>
inline constexpr T exponent_of_zero = T(-0x1p100);

/// What a block that calls `LightSteps::normalize` needs.
template <class T>
inline constexpr Index normalizing_scratch = team_form ? work_sizes<>.block_threads * sizeof(T) : 0;

template <class L>
struct LanePair {
  L first;
  L second;
};

template <class L>
struct ComplexLane {
  L real;
  L imaginary;
};

/// The column of a table that a value picks; −1 for a missing one.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION int state_of(T value) {
  return is_missing(value) ? -1 : static_cast<int>(value);
}

/// What the data rows pick from a table that is not packed.
template <class T>
struct TablePicks {
  const T* values;
  const T* weights;
  const T* integral;
  Index units;

  KOKKOS_FORCEINLINE_FUNCTION int state(int b) const { return state_of(values[b]); }
  KOKKOS_FORCEINLINE_FUNCTION const T* entries(int b) const {
    return state(b) < 0 ? integral : weights + units * state(b);
  }
};

/// One tile of a batch, as a block works on it.
template <class T, class Block>
struct Tile {
  using L = typename Block::template Lane<T>;
  using At = simd::Slice<L>;

  const Block& block;
  const ProgramTables& tables;
  const Workspace<T>& workspace;
  T* arena;
  Index stride;
  int columns;
  /// Within the batch.
  int first_row;
  /// The copy of the parameters' gradients that it adds to.
  int copy;

  KOKKOS_FUNCTION Tile(const Block& own, const ProgramTables& program, const Workspace<T>& memory,
                       int tile, int gradient_copy = 0)
      : block(own),
        tables(program),
        workspace(memory),
        arena(memory.row(tile, 0)),
        stride(memory.stride),
        columns(memory.columns(tile)),
        first_row(tile * memory.width),
        copy(gradient_copy) {}

  KOKKOS_FORCEINLINE_FUNCTION T* row(Index index) const { return arena + index * stride; }
  KOKKOS_FORCEINLINE_FUNCTION const Edge& edge(const Op& op, int h) const {
    return tables.edges[op.first_edge + h];
  }
  KOKKOS_FORCEINLINE_FUNCTION T* exponents(const Slot& slot, int unit = 0) const {
    return row(slot.first + slot.rows + (slot.form == Form::separate ? unit : 0));
  }

  /// Unit `unit` of the rows from `first` on, which are laid out like `slot`.
  KOKKOS_FORCEINLINE_FUNCTION ComplexLane<L> load(Index first, const Slot& slot, int unit,
                                                  At at) const {
    return {at.load(row(first + unit)),
            slot.rows > slot.units ? at.load(row(first + slot.units + unit)) : L{}};
  }
  KOKKOS_FORCEINLINE_FUNCTION void store(Index first, const Slot& slot, int unit, At at,
                                         ComplexLane<L> value) const {
    at.store(row(first + unit), value.real);
    if (slot.rows > slot.units) at.store(row(first + slot.units + unit), value.imaginary);
  }

  /// A dense operation writes row `index` of its product for one group here, counted from the
  /// start of its slot.
  KOKKOS_FORCEINLINE_FUNCTION static int dense_row(const Op& op, int group, int index) {
    if (op.groups == 1) return index;
    const int each = op.out.units / op.groups;
    return group * each + (index < each ? index : op.out.units + index - each);
  }

  /// Keeps later sums of gradients finite where a mantissa all but vanished.
  KOKKOS_FORCEINLINE_FUNCTION static L limited(L gradient) {
    const L limit = simd::broadcast<L>(sizeof(T) == 4 ? T(0x1p100) : simd::largest<T> * T(0x1p-60));
    return simd::max(-limit, simd::min(gradient, limit));
  }

  /// Calls `take(entries)` with the parameters at this place, in the type that they are stored in.
  template <class Take>
  KOKKOS_FORCEINLINE_FUNCTION void with_entries(Location location, const Take& take) const {
    if constexpr (std::is_same_v<T, float>) {
      if (location.pool == Pool::packed) return take(workspace.packed + location.offset);
    }
    take(static_cast<const T*>(workspace.at(location)));
  }

  static constexpr int strip_columns = 32;

  /// Calls `body(strip)` for parts of the tile so narrow that several steps on one find it in the
  /// first-level cache.
  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_strips(const Body& body) const {
    const int step = team_form ? columns : strip_columns;
    Tile strip = *this;
    for (int first = 0; first < columns; first += step, strip.arena += step) {
      strip.columns = simd::min(step, columns - first);
      strip.first_row = first_row + first;
      body(strip);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION TablePicks<T> picks_of(const Op& table) const {
    return {row(table.column), workspace.at(table.weights), workspace.at(table.integral),
            table.out.rows};
  }

  /// Calls `body(b, state, at)` for each data row and each slice of a table's units.
  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_picks(const T* data, int units, const Body& body) const {
    if constexpr (simd::width<L> == 1) {
      block.template for_each_slice<T>(columns, units,
                                       [&](int b, At at) { body(b, state_of(data[b]), at); });
    } else {
      for (int b = 0; b < columns; ++b) {
        const int state = state_of(data[b]);
        simd::for_each_slice<L>(units, [&](At at) PLAIT_INLINE { body(b, state, at); });
      }
    }
  }

  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_lanes(const Body& body) const {
    block.template for_each_slice<T>(columns, body);
  }
  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_rows(int rows, const Body& body) const {
    block.template for_each_slice<T>(rows, columns, body);
  }

  /// The threads of a team that share the rows of one column.
  KOKKOS_FORCEINLINE_FUNCTION int ways() const {
    return simd::max(1, simd::min(work_sizes<>.block_threads / columns, 32));
  }

  /// Calls `body(way, first, end, at)` for each such thread's rows.
  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_shares(int rows, const Body& body) const {
    const int each = ceil_div(rows, ways());
    for_rows(ways(), [&](int way, At at) PLAIT_INLINE {
      body(way, way * each, simd::min(rows, (way + 1) * each), at);
    });
  }

  /// Calls `put(m, at, get(m, at, own))` for each row, where `own = of_column(at)`. A thread of a
  /// team gets several before it puts any, or it would wait for memory at each.
  template <class OfColumn, class Get, class Put>
  KOKKOS_FORCEINLINE_FUNCTION void map_rows(int rows, const OfColumn& of_column, const Get& get,
                                            const Put& put) const {
    if constexpr (team_form) {
      for_shares(rows, [&](int /*way*/, int first, int end, At at) PLAIT_INLINE {
        const auto own = of_column(at);
        plait::map_in_batches(
            first, end, [&](int m) PLAIT_INLINE { return get(m, at, own); },
            [&](int m, const auto& got) PLAIT_INLINE { put(m, at, got); });
      });
    } else {
      for_lanes([&](At at) PLAIT_INLINE {
        const auto own = of_column(at);
        for (int m = 0; m < rows; ++m) put(m, at, get(m, at, own));
      });
    }
  }

  /// Row m of the target becomes the sum of `count` terms, `term(i, m, at)`, in their order.
  template <class Term>
  KOKKOS_FORCEINLINE_FUNCTION void add_up(int rows, int count, const Term& term,
                                          StoreRows<T> target) const {
    for_shares(rows, [&](int /*way*/, int first, int end, At at) PLAIT_INLINE {
      constexpr int together = 8;
      for (; first < end; first += together) {
        L sums[together] = {};
        PLAIT_DEVICE_UNROLL(2)
        for (int i = 0; i < count; ++i) {
          PLAIT_DEVICE_UNROLL(together)
          for (int m = 0; m < together; ++m) sums[m] += term(i, simd::min(first + m, end - 1), at);
        }
        PLAIT_DEVICE_UNROLL(together)
        for (int m = 0; m < together; ++m) {
          if (first + m < end) target(first + m, at, sums[m]);
        }
      }
    });
  }
};

}  // namespace plait::circuits::detail
