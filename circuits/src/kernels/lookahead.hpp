#pragma once

#include "kernels/tile.hpp"

namespace plait::circuits::detail {

/// The weights that a host product takes at once, while it fetches the next as many.
inline constexpr Index slab_entries = 1 << 14;

/// What two products fetch, one after the other.
struct UpcomingPair {
  Upcoming first;
  Upcoming second;
};

/// Only a product has the arithmetic to hide main memory behind, so each fetches what its task
/// reads or writes there up to the next one. A team has other teams to hide its waits, and gets
/// empty lists.
template <class T, class Block>
class Lookahead {
  static constexpr bool active = simd::width<typename Tile<T, Block>::L> > 1;
  static constexpr int most_parts = active ? 320 : 1;
  static constexpr int most_steps = 12;

 public:
  KOKKOS_FUNCTION Lookahead(const Tile<T, Block>& tile, int end_step)
      : tile_(tile), end_step_(end_step) {}

  KOKKOS_FUNCTION Upcoming forward(int step) {
    count_ = 0;
    if (!starts_product(step)) return {};
    scan(step, [&](int next) { add_forward(tile_.tables.ops[next]); });
    return list(0, count_);
  }

  KOKKOS_FUNCTION UpcomingPair backward(int step) {
    count_ = 0;
    if (!starts_product(step)) return {};
    const Op& own = tile_.tables.ops[tile_.tables.order[step]];
    if (own.has_gradient()) add_inputs(own);
    add_slab(own, own.gradient, tile_.copy);
    scan(step, [&](int next) {
      const Op& op = tile_.tables.ops[next < 0 ? ~next : next];
      if (next < 0) add_forward(op);
      if (next >= 0 && op.kind == OpKind::table) add_picked(op, op.gradient, tile_.copy);
      next >= 0 && op.multiplies() ? add_slab(op, op.weights) : add_inputs(op);
    });
    Index excess = 0;
    for (int i = 0; i < count_; ++i) excess += parts_[i].bytes;
    int half = 0;
    while (half < count_ && (excess > parts_[half].bytes || !own.has_gradient()))
      excess -= 2 * parts_[half++].bytes;
    return {list(0, half), list(half, count_)};
  }

 private:
  KOKKOS_FUNCTION bool is_product(int step) const {
    const int index = tile_.tables.order[step];
    return index >= 0 && tile_.tables.ops[index].multiplies();
  }
  KOKKOS_FUNCTION bool starts_product(int step) const { return active && is_product(step); }

  template <class Add>
  KOKKOS_FUNCTION void scan(int step, const Add& add_step) const {
    for (int next = step + 1; next < simd::min(end_step_, step + most_steps); ++next) {
      add_step(tile_.tables.order[next]);
      if (is_product(next)) return;
    }
  }

  KOKKOS_FUNCTION Upcoming list(int first, int end) {
    if (first == end) return {};
    parts_[end - 1].then = nullptr;
    return parts_[first];
  }

  KOKKOS_FUNCTION void add(const void* data, Index bytes) {
    if (count_ == most_parts) return;
    parts_[count_] = {data, bytes, parts_ + count_ + 1};
    ++count_;
  }

  KOKKOS_FORCEINLINE_FUNCTION void add_forward(const Op& op) {
    // Listing a row of each table for each data row would cost more than waiting for them.
    if (op.absorbed) return;
    op.kind == OpKind::table ? add_picked(op, op.weights) : add_slab(op, op.weights);
    add_result(op);
  }

  KOKKOS_FORCEINLINE_FUNCTION void add_result(const Op& op) {
    if (op.kept) add(tile_.row(op.out.first), (op.out.rows + 1) * tile_.stride * Index{sizeof(T)});
  }

  KOKKOS_FUNCTION void add_inputs(const Op& op) {
    for (int h = 0; h < op.edge_count; ++h) add_result(tile_.tables.ops[tile_.edge(op, h).op]);
  }

  /// Calls `take(entries)` with one copy of the operation's weights or their gradient, if any.
  template <class Take>
  KOKKOS_FORCEINLINE_FUNCTION void with_copy(const Op& op, Location place, int copy,
                                             const Take& take) const {
    if (place.offset < 0) return;
    tile_.with_entries(place, [&](const auto* entries) { take(entries + copy * size_of(op)); });
  }
  KOKKOS_FUNCTION static Index size_of(const Op& op) {
    return Index{op.depth} * op.out.rows / op.groups;
  }

  KOKKOS_FORCEINLINE_FUNCTION void add_slab(const Op& op, Location place, int copy = 0) {
    with_copy(op, place, copy, [&](const auto* entries) {
      add(entries, simd::min(+slab_entries, size_of(op)) * sizeof *entries);
    });
  }

  KOKKOS_FUNCTION void add_picked(const Op& op, Location place, int copy = 0) {
    with_copy(op, place, copy, [&](const auto* entries) {
      const Index rows = op.out.rows;
      if (op.depth <= tile_.columns) return add(entries, rows * op.depth * sizeof *entries);
      const T* const data = tile_.row(op.column);
      for (int b = 0; b < tile_.columns; ++b) {
        if (!is_missing(data[b])) add(entries + rows * int(data[b]), rows * sizeof *entries);
      }
    });
  }

  const Tile<T, Block>& tile_;
  int end_step_;
  int count_ = 0;
  Upcoming parts_[most_parts];
};

}  // namespace plait::circuits::detail
