#pragma once

#include <plait/core/arg_max.hpp>

/// A step of a block: `top_k(block, best, k, columns, term(at), name(column))` leaves the k largest
/// of the lanes that `term` returns in `best`, in descending order and under their names, which are
/// distinct and not negative. Of equal terms the lower name comes first, so the order of the
/// columns does not matter. NaN and −∞ are passed over, and places that stay open have the name −1.
namespace plait {
namespace detail {

/// A team sorts at least this many terms at a time, if there are as many.
inline constexpr int least_sorted_together = work_sizes<KernelForm::portable>.block_threads;

KOKKOS_INLINE_FUNCTION int power_of_two_from(int least) {
  int power = 1;
  while (power < least) power *= 2;
  return power;
}

/// The terms that a host thread still has in the running. It sorts them by counting those ahead of
/// each, which in SIMD lanes is several times as fast as a heap, with its mispredicted branches.
template <class T>
struct Contenders {
  using L = simd::Lane<T>;

  T* values;
  int* names;
  int count;

  /// Leaves the first k, in order, both here and in `best`, whose next entry takes the rest.
  KOKKOS_FUNCTION void keep_first(int k, Largest<T>* best) {
    constexpr int width = simd::width<L>;
    constexpr int lanes = 4;
    for (int i = 0; i <= k; ++i) best[i] = {};
    for (int first = 0; first < count; first += lanes * width) {
      L own[lanes];
      simd::Integers<L> ahead[lanes] = {};
      for (int n = 0; n < lanes; ++n) own[n] = simd::load<L>(values + first + n * width);
      for (int j = 0; j < count; ++j) {
        for (int n = 0; n < lanes; ++n) ahead[n] += (values[j] > own[n]) & 1;
      }
      for (int i = 0; i < simd::min(lanes * width, count - first); ++i) {
        Largest<T> entry{values[first + i], names[first + i]};
        auto* place = best + simd::min<Index>(simd::entry(ahead[i / width], i % width), k);
        // Equal terms come to one place, and queue from there by name.
        for (; place->column >= 0; ++place) {
          const Largest<T> other = *place;
          if (other.column < entry.column) continue;
          *place = entry;
          entry = other;
        }
        *place = entry;
        best[k] = {};
      }
    }
    count = simd::min(count, k);
    for (int i = 0; i < count; ++i) {
      values[i] = best[i].value;
      names[i] = best[i].column;
    }
  }
};

/// Sorts bitonic runs of a length, forwards and backwards in turn (Batcher, 1968).
template <class T, class Block>
KOKKOS_FUNCTION void merge_bitonic(const Block& block, Largest<T>* entries, int size, int run) {
  for (int gap = run / 2; gap > 0; gap /= 2) {
    block.for_each(size / 2, [&](int i) {
      const int low = 2 * i - (i & (gap - 1));
      const Largest<T> a = entries[low];
      const Largest<T> b = entries[low + gap];
      const bool is_ahead = b.value > a.value || (b.value == a.value && b.column < a.column);
      if (is_ahead != ((low & run) == 0)) return;
      entries[low] = b;
      entries[low + gap] = a;
    });
  }
}

}  // namespace detail

/// The entries that `best` must have room for.
inline int top_k_room(int k) {
  const int for_team = 2 * detail::power_of_two_from(simd::max(k, detail::least_sorted_together));
  return simd::max(for_team, 3 * k + 96);
}

template <class T, class Term, class Name>
KOKKOS_FUNCTION void top_k(const detail::HostBlock& /*block*/, Largest<T>* best, int k, int columns,
                           const Term& term, const Name& name) {
  using L = simd::Lane<T>;

  const int room = 2 * k + 5 * simd::width<L>;
  T* const values = reinterpret_cast<T*>(best + k + 1);
  detail::Contenders<T> contenders{values, reinterpret_cast<int*>(values + room), 0};
  for (int i = 0; i < k; ++i) best[i] = {};
  Largest<T> last{-simd::largest<T>, simd::largest<int>};
  simd::for_each_slice<L>(columns, [&](auto at) PLAIT_INLINE {
    const L terms = at.inside_or(term(at), -simd::infinity<T>);
    std::uint32_t ahead = simd::mask_bits(terms > last.value);
    for (auto ties = simd::mask_bits(terms == last.value); ties != 0; ties &= ties - 1) {
      const int lane = simd::lowest_bit(ties);
      if (name(at.first + lane) < last.column) ahead |= 1U << lane;
    }
    if (ahead == 0) return;
    int count = contenders.count;
    for (int lane = 0; lane < at.count; ++lane, ahead /= 2) {
      values[count] = simd::entry(terms, lane);
      contenders.names[count] = name(at.first + lane);
      count += static_cast<int>(ahead % 2);
    }
    contenders.count = count;
    if (contenders.count < 2 * k) return;
    contenders.keep_first(k, best);
    last = best[k - 1];
  });
  contenders.keep_first(k, best);
}

template <class T, class Member, class Term, class Name>
KOKKOS_FUNCTION void top_k(const detail::TeamBlock<Member>& block, Largest<T>* best, int k,
                           int columns, const Term& term, const Name& name) {
  const int size = detail::power_of_two_from(
      simd::max(k, simd::min(columns, int{detail::least_sorted_together})));
  Largest<T>* const next = best + size;
  block.for_each(size, [&](int i) { best[i] = {}; });
  for (int first = 0; first < columns; first += size) {
    block.for_each(size, [&](int i) {
      next[i] = {};
      if (first + i < columns)
        next[i].consider({term(simd::Slice<T>{first + i, 1}), name(first + i)});
    });
    for (int run = 2; run <= size; run *= 2) detail::merge_bitonic(block, next, size, run);
    // The better of each entry and its mirror image are the best of both lists, and bitonic.
    block.for_each(size, [&](int i) { best[i].consider(next[size - 1 - i]); });
    detail::merge_bitonic(block, best, size, size);
  }
}

}  // namespace plait
