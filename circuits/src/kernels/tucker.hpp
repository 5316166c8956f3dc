#pragma once

#include "kernels/tile.hpp"

/// What a Tucker operation does alike as a whole and in pieces.
namespace plait::circuits::detail {

/// The rows of the outer product of an operation's inputs, from `first` on.
template <class T, class Block>
KOKKOS_FUNCTION OuterRows<T> outer_rows(const Tile<T, Block>& tile, const Op& op, int first) {
  const Slot& fast = tile.edge(op, 1).slot;
  return {{tile.row(tile.edge(op, 0).slot.first), tile.stride},
          {tile.row(fast.first), tile.stride},
          fast.units,
          first};
}

/// The weights of some slow units, with a row for each fast unit.
template <class T>
struct WeightsByFastUnit {
  const T* data;
  int outputs;
  Index slice;

  KOKKOS_FORCEINLINE_FUNCTION const T* row(int j) const { return data + Index{j} * outputs; }
  KOKKOS_FORCEINLINE_FUNCTION DepthLayout depth_layout() const {
    return {.run = outputs, .run_stride = slice};
  }
};

/// Writes the gradients of the slow input's units from `first` up to `end`, and their share of the
/// fast input's from the row `share` on. Each is one deep product, which suits a team, though
/// together they have twice the arithmetic of the slices.
template <class T, class Block>
KOKKOS_FUNCTION void tucker_to_inputs_by_outer_products(const Tile<T, Block>& tile, const Op& op,
                                                        int first, int end, Index share) {
  const Edge slow = tile.edge(op, 0);
  const Slot fast = tile.edge(op, 1).slot;
  const int outputs = op.out.rows;
  const int slice = fast.units * outputs;
  const T* const weights = tile.workspace.at(op.weights) + Index{first} * slice;
  const auto rows = [&](Index from) { return Rows<T>{tile.row(from), tile.stride}; };
  tile.block.multiply(WideShape{{end - first, tile.columns, slice}}, Rows<T>{weights, slice},
                      OuterRows<T>{rows(fast.first), rows(op.adjoint), outputs},
                      StoreRows<T>{tile.row(slow.adjoint + first), tile.stride});
  tile.block.multiply(WideShape{{fast.units, tile.columns, (end - first) * outputs}},
                      WeightsByFastUnit<T>{weights, outputs, slice},
                      OuterRows<T>{rows(slow.slot.first + first), rows(op.adjoint), outputs},
                      StoreRows<T>{tile.row(share), tile.stride});
}

/// Writes the gradients of both inputs, from one slow unit's slice of the weights at a time.
template <class T, class Block>
KOKKOS_FUNCTION void tucker_to_inputs_by_slices(const Tile<T, Block>& tile, const Op& op) {
  using L = typename Tile<T, Block>::L;
  const Edge slow = tile.edge(op, 0);
  const Slot fast = tile.edge(op, 1).slot;
  const int outputs = op.out.rows;
  const Index slice = Index{fast.units} * outputs;
  const Index stride = tile.stride;
  const T* const weights = tile.workspace.at(op.weights);
  const Rows<T> values{tile.row(fast.first), stride};
  T* const terms = tile.row(op.backward_work + outputs);
  T* const sums = tile.row(tile.edge(op, 1).adjoint);
  const int end = slow.slot.units;
  for (int i = 0; i < end; ++i) {
    tile.block.multiply({fast.units, tile.columns, outputs}, Rows<T>{weights + i * slice, outputs},
                        Rows<T>{tile.row(op.adjoint), stride}, StoreRows<T>{terms, stride},
                        {weights + (i + 1) * slice, i + 1 < end ? slice * Index{sizeof(T)} : 0});
    tile.for_lanes([&](simd::Slice<L> at) PLAIT_INLINE {
      const L x = at.load(tile.row(slow.slot.first + i));
      L sum{};
      for (int j = 0; j < fast.units; ++j) {
        const L term = at.load(terms + j * stride);
        sum += term * values(j, at);
        at.store(sums + j * stride, (i == 0 ? L{} : at.load(sums + j * stride)) + term * x);
      }
      at.store(tile.row(slow.adjoint + i), sum);
    });
  }
}

}  // namespace plait::circuits::detail
