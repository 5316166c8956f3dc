#pragma once

#include "kernels/tile.hpp"

/// What a Tucker operation does alike as a whole and in pieces.
namespace plait::circuits::detail {

/// Divides any int from 0 up by a multiplication.
class Divisor {
 public:
  KOKKOS_FUNCTION explicit Divisor(int divisor) {
    while ((Index{1} << (shift_ - 31)) < divisor) ++shift_;
    factor_ = (std::uint64_t{1} << shift_) / divisor + 1;
  }
  KOKKOS_FORCEINLINE_FUNCTION int quotient(int number) const {
    return static_cast<int>(number * factor_ >> shift_);
  }

 private:
  int shift_ = 31;
  std::uint64_t factor_;
};

/// The rows of the outer product of an operation's inputs, from `first` on.
template <class T>
struct OuterRows {
  Rows<T> slow;
  Rows<T> fast;
  int inner;
  Divisor divisor;
  int first;

  template <class Block>
  KOKKOS_FUNCTION OuterRows(const Tile<T, Block>& tile, const Op& op, int first_row)
      : slow{tile.row(tile.edge(op, 0).slot.first), tile.stride},
        fast{tile.row(tile.edge(op, 1).slot.first), tile.stride},
        inner(tile.edge(op, 1).slot.units),
        divisor(inner),
        first(first_row) {}

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(int k, simd::Slice<L> at) const {
    const int i = divisor.quotient(first + k);
    return slow(i, at) * fast(first + k - i * inner, at);
  }
};

/// Writes the gradients of the slow input's units from `first` up to `end`, and their share of the
/// fast input's from the row `share` on. `work` has as many rows. One unit's slice of the weights
/// is taken at a time.
template <class T, class Block>
KOKKOS_FUNCTION void tucker_to_inputs(const Tile<T, Block>& tile, const Op& op, int first, int end,
                                      Index work, Index share) {
  using L = typename Tile<T, Block>::L;
  const Edge slow = tile.edge(op, 0);
  const Slot fast = tile.edge(op, 1).slot;
  const int outputs = op.out.rows;
  const Index slice = Index{fast.units} * outputs;
  const Index stride = tile.stride;
  const T* const weights = tile.workspace.at(op.weights);
  const Rows<T> values{tile.row(fast.first), stride};
  T* const terms = tile.row(work);
  T* const sums = tile.row(share);
  for (int i = first; i < end; ++i) {
    tile.block.multiply({fast.units, tile.columns, outputs}, Rows<T>{weights + i * slice, outputs},
                        Rows<T>{tile.row(op.adjoint), stride}, StoreRows<T>{terms, stride},
                        {weights + (i + 1) * slice, i + 1 < end ? slice * Index{sizeof(T)} : 0});
    tile.for_lanes([&](simd::Slice<L> at) PLAIT_INLINE {
      const L x = at.load(tile.row(slow.slot.first + i));
      L sum{};
      for (int j = 0; j < fast.units; ++j) {
        const L term = at.load(terms + j * stride);
        sum += term * values(j, at);
        at.store(sums + j * stride, (i == first ? L{} : at.load(sums + j * stride)) + term * x);
      }
      at.store(tile.row(slow.adjoint + i), sum);
    });
  }
}

}  // namespace plait::circuits::detail
