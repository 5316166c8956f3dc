#pragma once

#include <plait/core/simd.hpp>
#include <plait/patterns/collections.hpp>

#include <cmath>

/// Sorting of numbers. NaN counts as larger than any, and equal elements keep their order.
namespace plait::patterns {

enum class Order { ascending, descending };

namespace detail {

template <class V>
using SortKey = std::conditional_t<sizeof(V) <= 4, std::uint32_t, std::uint64_t>;

/// Whole numbers without a sign that have the order of the values.
template <class V>
struct OrderKeys {
  static_assert(std::is_arithmetic_v<V> && sizeof(V) <= 8,
                "plait::patterns: only numbers are sorted");
  using Key = SortKey<V>;
  static constexpr Key sign = Key{1} << (8 * sizeof(Key) - 1);
  /// All ones for a descending order.
  Key flip;
  /// Added to a real value: 0 makes the two zeros one key, and −0 keeps them apart.
  V zero;

  OrderKeys(Order order, bool keeps_zeros_apart)
      : flip(order == Order::ascending ? 0 : ~Key{0}),
        zero(static_cast<V>(keeps_zeros_apart ? -0.0 : 0.0)) {}

  KOKKOS_FORCEINLINE_FUNCTION Key operator()(V value) const {
    if constexpr (std::is_floating_point_v<V>) {
      const Key nan = -static_cast<Key>(is_nan(value));
      const auto bits = simd::bit_cast<Key>(value + zero);
      return ((bits ^ (-(bits >> (8 * sizeof(Key) - 1)) | sign)) | nan) ^ flip;
    } else {
      return static_cast<Key>(value) ^ (std::is_signed_v<V> ? sign : 0) ^ flip;
    }
  }
};

template <class V>
struct ValueOfKey {
  using Key = SortKey<V>;
  Key flip;

  KOKKOS_FORCEINLINE_FUNCTION V operator()(Key key) const {
    constexpr Key sign = OrderKeys<V>::sign;
    key ^= flip;
    if constexpr (std::is_floating_point_v<V>) {
      return simd::bit_cast<V>(key ^ (((key >> (8 * sizeof(Key) - 1)) - 1) | sign));
    } else {
      return static_cast<V>(key ^ (std::is_signed_v<V> ? sign : 0));
    }
  }
};

/// In place, or into a new array.
template <class Key>
Array<Key, 1> sorted_keys(const std::string& label, const Exec& exec, const Array<Key, 1>& keys);

template <class Key>
Array<Index, 1> order_of_keys(const std::string& label, const Exec& exec,
                              const Array<Key, 1>& keys);

/// Positions that cover a sequence evenly, and follow no period in it.
struct Scattered {
  Index count;

  KOKKOS_FORCEINLINE_FUNCTION Index operator()(Index k) const {
    const std::uint64_t fraction = (static_cast<std::uint64_t>(k) * 0x9E3779B97F4A7C15U) >> 12U;
    return static_cast<Index>(static_cast<double>(fraction) * 0x1p-52 * static_cast<double>(count));
  }
};

template <class Keys>
struct KeyAt {
  using Key = typename Keys::value_type;
  Keys keys;
  KOKKOS_FORCEINLINE_FUNCTION Key operator()(Index i) const { return keys(i); }
};

template <class Keys>
struct KeyWithin {
  Keys keys;
  Index count;
  typename Keys::value_type low, high;
  KOKKOS_FORCEINLINE_FUNCTION bool operator()(Index i) const {
    return i < count && keys(i) - low <= high - low;
  }
};

/// The first few elements lie in the runs whose own first come first, which SIMD lanes find.
inline constexpr Index tested_together = 32;

template <class Keys>
struct LeastOfRun {
  Keys keys;
  Index count;

  KOKKOS_FORCEINLINE_FUNCTION auto operator()(Index run) const {
    const Index first = run * tested_together;
    auto least = keys(first);
    if (first + tested_together > count) {
      for (Index i = first; i < count; ++i) least = keys(i) < least ? keys(i) : least;
      return least;
    }
    for (Index i = 0; i < tested_together; ++i) {
      const auto key = keys(first + i);
      least = key < least ? key : least;
    }
    return least;
  }
};

struct ElementOfRuns {
  const Index* runs;
  KOKKOS_FORCEINLINE_FUNCTION Index operator()(Index k) const {
    return runs[k / tested_together] * tested_together + k % tested_together;
  }
};

template <class Key>
struct CountBelow {
  Key bound;
  KOKKOS_FORCEINLINE_FUNCTION Index operator()(Key key) const { return key < bound ? 1 : 0; }
};

}  // namespace detail

/// The elements in order.
template <class Input>
Array<ValueOf<Input>, 1> sort(const std::string& label, const Exec& exec, const Input& input,
                              Order order = Order::ascending) {
  using V = ValueOf<Input>;
  using Key = detail::SortKey<V>;
  const detail::OrderKeys<V> key_of(order, true);
  const auto keys = detail::sorted_keys<Key>(
      label, exec, patterns::evaluate(label, exec, patterns::map(input, key_of)));
  return patterns::evaluate(label, exec, patterns::map(keys, detail::ValueOfKey<V>{key_of.flip}));
}

/// The positions of the elements in order.
template <class Input>
Array<Index, 1> argsort(const std::string& label, const Exec& exec, const Input& input,
                        Order order = Order::ascending) {
  using Key = detail::SortKey<ValueOf<Input>>;
  const detail::OrderKeys<ValueOf<Input>> key_of(order, false);
  return detail::order_of_keys<Key>(label, exec,
                                    patterns::evaluate(label, exec, patterns::map(input, key_of)));
}

namespace detail {

/// Of the elements `kept`, those at these places in their order.
template <class Keys>
Array<Index, 1> select_among(const std::string& label, const Exec& exec, const Keys& keys,
                             const Array<Index, 1>& kept, Index first, Index count) {
  const auto places = order_of_keys<typename Keys::value_type>(
      label, exec, patterns::evaluate(label, exec, patterns::map(kept, KeyAt<Keys>{keys})));
  const Array<const Index, 1> wanted(places.data() + first, count);
  return patterns::evaluate(label, exec, patterns::map(wanted, Pointed<Index>{kept.data()}));
}

/// A sample gives bounds on the wanted elements, and only those between the bounds are sorted.
template <class Keys>
Array<Index, 1> select_by_sample(const std::string& label, const Exec& exec, const Keys& keys,
                                 Index count, Index first, Index last) {
  using Key = typename Keys::value_type;
  const KeyAt<Keys> key_at{keys};
  Key low = 0;
  Key high = ~Key{0};
  if (count >= 4096) {
    const auto size = static_cast<Index>(std::pow(static_cast<double>(count), 2.0 / 3) / 2);
    const auto sample = sorted_keys<Key>(
        label, exec,
        patterns::evaluate(label, exec, patterns::map(generate(size, Scattered{count}), key_at)));
    // The place in the sample, moved by four standard deviations.
    const auto place = [&](Index wanted, double side) {
      const double share = static_cast<double>(wanted) / static_cast<double>(count);
      const double mean = share * static_cast<double>(size);
      return static_cast<Index>(mean + side * (4 * std::sqrt(mean * (1 - share)) + 6));
    };
    if (const Index k = place(first, -1); k > 0) low = fetch(exec, sample.data() + k);
    if (const Index k = place(last, 1); k < size) high = fetch(exec, sample.data() + k);
  }
  for (;; low = 0, high = ~Key{0}) {
    const Index below =
        low == 0 ? 0
                 : patterns::map_reduce(label, exec, generate(count, key_at), CountBelow<Key>{low});
    const auto kept =
        patterns::filter(label, exec, indices(count), KeyWithin<Keys>{keys, count, low, high});
    // Else the sample has misled.
    if (below <= first && below + size_of(kept) >= last)
      return select_among(label, exec, keys, kept, first - below, last - first);
  }
}

/// The `last`-th least of the runs' least keys bounds all the elements before `last`.
template <class Keys>
Array<Index, 1> select_by_runs(const std::string& label, const Exec& exec, const Keys& keys,
                               Index count, Index first, Index last) {
  using Key = typename Keys::value_type;
  const Index runs = ceil_div(count, tested_together);
  const auto least = patterns::evaluate(label, exec, generate(runs, LeastOfRun<Keys>{keys, count}));
  const auto least_keys = Borrow(exec)(least);
  const Key high =
      runs < 4096
          ? fetch(exec,
                  sorted_keys<Key>(label, exec, patterns::evaluate(label, exec, least)).data() +
                      last - 1)
          : fetch(
                exec,
                least.data() +
                    fetch(exec,
                          select_by_sample(label, exec, least_keys, runs, last - 1, last).data()));
  const auto reaching = patterns::filter(
      label, exec, indices(runs),
      KeyWithin<plait::detail::Plain<decltype(least_keys)>>{least_keys, runs, 0, high});
  const auto kept = patterns::filter(
      label, exec, generate(size_of(reaching) * tested_together, ElementOfRuns{reaching.data()}),
      KeyWithin<Keys>{keys, count, 0, high});
  return select_among(label, exec, keys, kept, first, last - first);
}

}  // namespace detail

/// The entries `first` to `last` − 1 of `argsort`, such as those of the largest few elements or of
/// the median, without sorting the rest.
template <class Input>
Array<Index, 1> select(const std::string& label, const Exec& exec, const Input& input, Index first,
                       Index last, Order order = Order::ascending) {
  const detail::Borrow borrow(exec);
  const auto keys = borrow(patterns::map(input, detail::OrderKeys<ValueOf<Input>>(order, false)));
  const Index count = detail::known_size(label, keys);
  require(0 <= first && first <= last && last <= count, label, " asks for the places [", first,
          ", ", last, ") in the order; expected a range within [0, ", count, ")");
  if (!team_form && last > 0 && last * detail::tested_together < count / 2)
    return detail::select_by_runs(label, exec, keys, count, first, last);
  return detail::select_by_sample(label, exec, keys, count, first, last);
}

}  // namespace plait::patterns
