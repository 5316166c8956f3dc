#pragma once

#include <plait/core/block.hpp>
#include <plait/core/simd_exponent.hpp>

#include "kernels/kernels.hpp"

namespace plait::circuits::detail {

/// The exponent of a zero: below any other, yet safe to add and subtract.
template <class T>
inline constexpr T exponent_of_zero = T(-0x1p100);

template <class L>
struct ComplexLane {
  L real;
  L imaginary;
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

  KOKKOS_FUNCTION Tile(const Block& own, const ProgramTables& program, const Workspace<T>& memory,
                       int tile)
      : block(own),
        tables(program),
        workspace(memory),
        arena(memory.row(tile, 0)),
        stride(memory.width),
        columns(memory.columns(tile)) {}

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

  /// Tables lie in main memory. Asking for all the entries that the data pick overlaps the waits.
  KOKKOS_FUNCTION void fetch_picked([[maybe_unused]] const Op& op,
                                    [[maybe_unused]] const T* table) const {
    if constexpr (simd::width < L >> 1) {
      const T* const data = row(op.column);
      const Index rows = op.out.rows;
      for (int b = 0; b < columns && table != nullptr; ++b) {
        if (is_missing(data[b])) continue;
        const T* const entries = table + rows * int(data[b]);
        for (Index m = 0; m < rows; m += 64 / sizeof(T)) simd::prefetch(entries + m);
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
};

}  // namespace plait::circuits::detail
