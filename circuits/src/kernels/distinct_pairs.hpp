#pragma once

#include "kernels/light_steps.hpp"

namespace plait::circuits::detail {

/// The forward step of a convex sum over a product of two tables. It computes each pair of states
/// that occurs in the tile once, with lanes along the units. Such a sum stays in the range of its
/// lifted inputs, so only its result is rescaled. Only for the host.
template <class T, class Block>
class DistinctPairs {
 public:
  KOKKOS_FUNCTION DistinctPairs(const LightSteps<T, Block>& tile, const Op& op)
      : tile_(tile),
        op_(op),
        x_(factor(0)),
        y_(factor(1)),
        inputs_(tile.row(op.work)),
        sums_(tile.row(op.work + op.depth)),
        places_(tile.row(op.work + op.depth + op.out.rows)),
        first_rows_(places_ + tile.stride) {}

  KOKKOS_FUNCTION void run(const Upcoming& upcoming) const {
    // So many pairs stay in the first-level cache from their look-up to their product.
    constexpr int together = 24;
    const int count = list_pairs();
    const Index outputs = op_.out.rows;
    for (int pair = 0; pair < simd::min(together, count); ++pair) fetch(pair);
    for (int first = 0; first < count; first += together) {
      const int pairs = simd::min(together, count - first);
      for (int i = 0; i < pairs; ++i) look_up(first + i, inputs_ + Index{i} * op_.depth);
      for (int pair = first + pairs; pair < simd::min(first + 2 * together, count); ++pair)
        fetch(pair);
      tile_.block.multiply({pairs, op_.out.rows, op_.depth}, Rows<T>{inputs_, op_.depth},
                           Rows<T>{tile_.workspace.at(op_.weights), outputs},
                           StoreRows<T>{sums_ + first * outputs, outputs},
                           first + pairs == count ? upcoming : Upcoming{});
    }
    spread();
  }

 private:
  using Steps = LightSteps<T, Block>;
  using L = typename Steps::L;
  using At = typename Steps::At;

  KOKKOS_FUNCTION TablePicks<T> factor(int which) const {
    const Op& product = tile_.tables.ops[tile_.edge(op_, 0).op];
    return tile_.picks_of(tile_.tables.ops[tile_.edge(product, which).op]);
  }

  /// Returns their number. A pair that another has pushed out of the hash table is listed again.
  KOKKOS_FUNCTION int list_pairs() const {
    constexpr int slot_bits = 7;
    std::uint64_t keys[1 << slot_bits]{};
    int places[1 << slot_bits]{};
    int count = 0;
    for (int b = 0; b < tile_.columns; ++b) {
      const std::uint64_t key = static_cast<std::uint64_t>(x_.state(b) + 2) << 32U |
                                static_cast<std::uint32_t>(y_.state(b));
      const std::uint64_t slot = key * 0x9E3779B97F4A7C15U >> (64 - slot_bits);
      const int is_new = keys[slot] != key ? 1 : 0;
      keys[slot] = key;
      // Without a branch, which the data would make hard to predict.
      places_[b] = static_cast<T>(places[slot] += is_new * (count - places[slot]));
      first_rows_[count] = static_cast<T>(b);
      count += is_new;
    }
    return count;
  }

  KOKKOS_FORCEINLINE_FUNCTION void fetch(int pair) const {
    const auto b = static_cast<int>(first_rows_[pair]);
    const T* const x = x_.entries(b);
    const T* const y = y_.entries(b);
    for (int unit = 0; unit < op_.depth; unit += 64 / sizeof(T)) {
      simd::prefetch(x + unit);
      simd::prefetch(y + unit);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void look_up(int pair, T* lifted) const {
    const auto b = static_cast<int>(first_rows_[pair]);
    const T* const x = x_.entries(b);
    const T* const y = y_.entries(b);
    simd::for_each_slice<L>(op_.depth, [=](At at) PLAIT_INLINE {
      at.store(lifted, (at.load(x) * (Steps::lift * Steps::lift)) * at.load(y));
    });
  }

  /// Gives each data row the sums of its pair.
  KOKKOS_FUNCTION void spread() const {
    tile_.for_strips([&](const Tile<T, Block>& strip) {
      const T* const places = places_ + (strip.first_row - tile_.first_row);
      Steps(strip).store_by_row(op_, [&](int b, int first) PLAIT_INLINE {
        const T* const sums = sums_ + static_cast<Index>(places[b]) * op_.out.rows + first;
        return [=](At at) PLAIT_INLINE { return at.load(sums); };
      });
    });
  }

  const Steps& tile_;
  const Op& op_;
  TablePicks<T> x_;
  TablePicks<T> y_;
  T* inputs_;
  /// By pair.
  T* sums_;
  /// Each data row's pair, and each pair's first data row.
  T* places_;
  T* first_rows_;
};

}  // namespace plait::circuits::detail
