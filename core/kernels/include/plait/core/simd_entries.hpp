#pragma once

#include <plait/core/simd.hpp>

/// Lanes from entries that do not lie side by side.
namespace plait::simd {

/// The lane whose first `count` entries are `make(i)`, and whose others are zero. Unlike `generate`
/// it stays a loop, which the compiler can vectorise whatever branches `make` has.
template <class L, class Make>
KOKKOS_FORCEINLINE_FUNCTION L from_entries([[maybe_unused]] int count, const Make& make) {
#ifdef PLAIT_VECTOR_LANES
  if constexpr (is_vector<L>) {
    Scalar<L> entries[width<L>] = {};
#pragma GCC unroll 1
    for (int i = 0; i < count; ++i) entries[i] = make(i);
    return load<L>(entries);
  } else
#endif
  {
    return make(0);
  }
}

namespace detail {

/// Entries First, First + 2, ... of two lanes, end to end.
template <int First, class L, int... I>
KOKKOS_FORCEINLINE_FUNCTION L every_other(L low, [[maybe_unused]] L high,
                                          std::integer_sequence<int, I...> /*entries*/) {
#if defined(PLAIT_VECTOR_LANES) && defined(__clang__)
  return __builtin_shufflevector(low, high, (First + 2 * I)...);
#elif defined(PLAIT_VECTOR_LANES)
  return __builtin_shuffle(low, high, Integers<L>{(First + 2 * I)...});
#else
  return low;
#endif
}

}  // namespace detail

/// Joins the entries of each of `width<L>` lanes: entry i of the result is that of `lanes[i]`.
/// Neighbours are joined first, so no result depends on the other lanes.
template <class L, int Count = width<L>, class Join>
KOKKOS_FORCEINLINE_FUNCTION L fold_each(const L* lanes, [[maybe_unused]] const Join& join) {
  if constexpr (Count == 1) {
    return *lanes;
  } else {
    const L low = fold_each<L, Count / 2>(lanes, join);
    const L high = fold_each<L, Count / 2>(lanes + Count / 2, join);
    constexpr std::make_integer_sequence<int, width<L>> entries;
    return join(detail::every_other<0>(low, high, entries),
                detail::every_other<1>(low, high, entries));
  }
}

}  // namespace plait::simd
