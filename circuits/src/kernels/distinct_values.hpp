#pragma once

#include "kernels/lookahead.hpp"

namespace plait::circuits::detail {

/// The forward step of a Tucker operation whose fast input is a table: it multiplies the weights by
/// each value that occurs in the tile once, and not by each data row. Returns false, with nothing
/// done, if that would save too little. Only for the host.
template <class T, class Block, class Entry>
KOKKOS_FUNCTION bool tucker_of_distinct_values([[maybe_unused]] const Tile<T, Block>& tile,
                                               [[maybe_unused]] const Op& op,
                                               [[maybe_unused]] const Entry* weights,
                                               [[maybe_unused]] const Upcoming& upcoming) {
  using L = typename Block::template Lane<T>;
  if constexpr (simd::is_vector<L>) {
    if (op.fast_values == 0) return false;
    const Slot& slow = tile.edge(op, 0).slot;
    const Slot& fast = tile.edge(op, 1).slot;
    const Op& table = tile.tables.ops[tile.edge(op, 1).op];
    const Index outputs = op.out.rows;
    T* const places = tile.row(op.work);
    T* const sums = places + tile.workspace.width;
    T* const values = sums + tile.workspace.width * outputs;
    T* const products = values + Index{op.fast_values} * fast.units;

    // A missing value is a state of its own, before the others.
    short place_of_state[most_listed_states + 1];
    short first_rows[most_listed_states + 1];
    for (int state = 0; state <= table.depth; ++state) place_of_state[state] = -1;
    int count = 0;
    for (int b = 0; b < tile.columns; ++b) {
      short& place = place_of_state[state_of(tile.row(table.column)[b]) + 1];
      if (place < 0) first_rows[place = static_cast<short>(count++)] = static_cast<short>(b);
      places[b] = place;
    }
    if (!do_repeats_pay(fast.units, op.out.rows, count, tile.columns)) return false;
    for (int j = 0; j < fast.units; ++j) {
      for (Index d = 0; d < count; ++d)
        values[d * fast.units + j] = tile.row(fast.first + j)[first_rows[d]];
    }

    const Index slice = fast.units * outputs;
    const Index lead = simd::max(Index{1}, slab_entries / slice);
    for (int first = 0; first < slow.units; first += slices_together) {
      const T* factors[slices_together];
      for (int g = 0; g < slices_together; ++g) {
        const int i = first + g;
        T* const own = products + Index{g} * count * outputs;
        factors[g] = tile.row(slow.first + simd::min(i, slow.units - 1));
        if (i >= slow.units) {
          for (Index e = 0; e < count * outputs; ++e) own[e] = 0;
          continue;
        }
        Upcoming wanted = i + 1 == slow.units ? upcoming : Upcoming{};
        if (i + lead < slow.units)
          wanted = {weights + (i + lead) * slice, slice * Index{sizeof(Entry)}};
        tile.block.multiply({count, op.out.rows, fast.units}, Rows<T>{values, fast.units},
                            Rows<Entry>{weights + i * slice, outputs}, StoreRows<T>{own, outputs},
                            wanted);
      }
      for (int b = 0; b < tile.columns; ++b) {
        const T* const own = products + static_cast<Index>(places[b]) * outputs;
        T of_row[slices_together];
        for (int g = 0; g < slices_together; ++g) of_row[g] = factors[g][b];
        simd::for_each_slice<L>(op.out.rows, [&](simd::Slice<L> at) PLAIT_INLINE {
          L sum = first == 0 ? L{} : at.load(sums + b * outputs);
          for (int g = 0; g < slices_together; ++g)
            sum += of_row[g] * at.load(own + Index{g} * count * outputs);
          at.store(sums + b * outputs, sum);
        });
      }
    }
    tile.block.transpose(tile.columns, op.out.rows, Rows<T>{sums, outputs},
                         StoreRows<T>{tile.row(op.out.first), tile.stride});
    return true;
  } else {
    return false;
  }
}

}  // namespace plait::circuits::detail
