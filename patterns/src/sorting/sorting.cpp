#include <plait/patterns/sorting.hpp>

#include <algorithm>
#include <bit>

#ifdef PLAIT_HAS_HIGHWAY
#include <hwy/contrib/sort/vqsort.h>
#endif

namespace plait::patterns::detail {
namespace {

/// A key and its position, laid out as one number of 128 bits.
struct alignas(16) PlacedKey {
  std::uint64_t position;
  std::uint64_t key;

  bool operator<(const PlacedKey& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

template <class Key>
void sort_here(Key* keys, Index count) {
#ifdef PLAIT_HAS_HIGHWAY
  using Lanes = std::conditional_t<std::is_same_v<Key, PlacedKey>, hwy::uint128_t, Key>;
  hwy::Sorter()(reinterpret_cast<Lanes*>(keys), count, hwy::SortAscending());
#else
  std::sort(keys, keys + count);
#endif
}

/// The number of splitters below a key. They are one fewer than a power of two.
template <class Key>
struct BucketOf {
  const Key* splitters;
  int half;

  int operator()(const Key& key) const {
    int below = 0;
    for (int step = half; step > 0; step /= 2)
      below += splitters[below + step - 1] < key ? step : 0;
    return below;
  }
};

/// A sample sort: each thread sorts the keys between two splitters.
template <class Key>
Array<Key, 1> sort_on_host(const std::string& label, const Exec& exec, const Array<Key, 1>& keys) {
  constexpr Index least_per_thread = 1 << 15;
  constexpr Index samples_per_bucket = 1024;
  const Index count = size_of(keys);
  const auto threads =
      static_cast<unsigned>(std::min<Index>(exec.concurrency(), count / least_per_thread));
  if (threads <= 1) {
    sort_here(keys.data(), count);
    return keys;
  }
  const Index buckets = std::has_single_bit(threads) ? threads : 4 * std::bit_floor(threads);
  std::vector<Key> sample(buckets * samples_per_bucket);
  for (Index k = 0; k < std::ssize(sample); ++k) sample[k] = keys(Scattered{count}(k));
  sort_here(sample.data(), std::ssize(sample));
  for (Index b = 1; b < buckets; ++b) sample[b - 1] = sample[b * samples_per_bucket];
  const Groups<Key> groups = patterns::group_by(
      label, exec, patterns::map(keys, BucketOf<Key>{sample.data(), static_cast<int>(buckets / 2)}),
      keys, buckets);
  const auto sort_buckets = [](const void* held, Index first, Index last) {
    const auto& [offsets, values] = *static_cast<const Groups<Key>*>(held);
    for (Index b = first; b < last; ++b)
      sort_here(values.data() + offsets(b), offsets(b + 1) - offsets(b));
  };
  run_on_threads(label, HostExec(), buckets, Partitioning::balanced, sort_buckets, &groups);
  return groups.values;
}

/// With its position in the low half, no two keys are equal, so the order is stable.
template <class Placed, class Key>
Array<Index, 1> order_on_host(const std::string& label, const Exec& exec,
                              const Array<Key, 1>& keys) {
  constexpr bool is_wide = std::is_same_v<Placed, PlacedKey>;
  const auto place = [](Key key, Index i) {
    if constexpr (is_wide) {
      return PlacedKey{static_cast<std::uint64_t>(i), key};
    } else {
      return std::uint64_t{key} << 32U | static_cast<std::uint64_t>(i);
    }
  };
  const auto position = [](const Placed& placed) {
    if constexpr (is_wide) {
      return static_cast<Index>(placed.position);
    } else {
      return static_cast<Index>(placed & 0xffffffffU);
    }
  };
  const auto placed =
      patterns::evaluate(label, exec, patterns::zip(keys, indices(size_of(keys)), place));
  return patterns::evaluate(label, exec,
                            patterns::map(sort_on_host<Placed>(label, exec, placed), position));
}

/// `KeySort` takes keys below 2^31, so a GPU sorts by one digit of so many bits after another.
constexpr int digit_bits = 16;

template <class Key>
struct DigitAt {
  const Key* keys;
  int shift;
  KOKKOS_FUNCTION int operator()(Index i) const {
    return static_cast<int>(keys[i] >> shift & ((1U << digit_bits) - 1));
  }
};

template <class Key>
Array<Index, 1> order_on_device(const std::string& label, const Exec& exec,
                                const Array<Key, 1>& keys) {
  const Index count = size_of(keys);
  Array<Index, 1> order = patterns::evaluate(label, exec, indices(count));
  Array<Index, 1> next = allocate<Index>(exec, label, count);
  if (count == 0) return order;
  KeySort sort(count, (1 << digit_bits) - 1);
  const Workspace workspace;
  Scratch scratch(workspace.reserve(exec, scratch_bytes(sort)));
  sort.carve(scratch);
  for (int shift = 0; shift < static_cast<int>(8 * sizeof(Key)); shift += digit_bits) {
    patterns::store(label, exec, Array<int, 1>(sort.keys(), count),
                    patterns::map(order, DigitAt<Key>{keys.data(), shift}));
    sort.launch(label, exec);
    patterns::store(
        label, exec, next,
        patterns::map(Array<const Index, 1>(sort.origins(), count), Pointed<Index>{order.data()}));
    std::swap(order, next);
  }
  exec.fence();
  return order;
}

}  // namespace

template <class Key>
Array<Key, 1> sorted_keys(const std::string& label, const Exec& exec, const Array<Key, 1>& keys) {
  if constexpr (!team_form) {
    return sort_on_host<Key>(label, exec, keys);
  } else {
    return patterns::evaluate(
        label, exec,
        patterns::map(order_on_device<Key>(label, exec, keys), Pointed<Key>{keys.data()}));
  }
}

template <class Key>
Array<Index, 1> order_of_keys(const std::string& label, const Exec& exec,
                              const Array<Key, 1>& keys) {
  if constexpr (team_form) {
    return order_on_device<Key>(label, exec, keys);
  } else {
    if constexpr (sizeof(Key) == 4) {
      if (keys.size() >> 32U == 0) return order_on_host<std::uint64_t, Key>(label, exec, keys);
    }
    return order_on_host<PlacedKey, Key>(label, exec, keys);
  }
}

template decltype(sorted_keys<std::uint32_t>) sorted_keys<std::uint32_t>;
template decltype(sorted_keys<std::uint64_t>) sorted_keys<std::uint64_t>;
template decltype(order_of_keys<std::uint32_t>) order_of_keys<std::uint32_t>;
template decltype(order_of_keys<std::uint64_t>) order_of_keys<std::uint64_t>;

}  // namespace plait::patterns::detail
