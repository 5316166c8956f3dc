#pragma once

#include <plait/patterns/detail/plan.hpp>

namespace plait::patterns::detail {

/// A GPU's stable radix sort of positions by their keys, which are from 0 to `largest`.
class KeySort {
 public:
  KeySort(Index count, int largest) : count_(count), largest_(largest) {}

  void carve(Scratch& scratch);
  /// Returns the number of kernels.
  Index launch(const std::string& label, const Exec& exec);

  /// To be filled before the launch, and sorted after it.
  int* keys() const { return keys_[0]; }
  /// After the launch: where each key was.
  const Index* origins() const { return origins_[0]; }

  /// After the launch: offsets[g] = the number of keys below g, for g up to `largest`.
  Index find_offsets(const std::string& label, const Exec& exec, Index* offsets) const;

 private:
  Index count_;
  int largest_;
  int* keys_[2]{};
  Index* origins_[2]{};
  Index* digit_counts_ = nullptr;
  Index* scan_carries_ = nullptr;
};

/// A key outside the groups becomes their number, which sorts last.
template <class Keys>
struct BoundedKeys {
  Keys keys;
  int groups;

  KOKKOS_FORCEINLINE_FUNCTION int operator()(Index i) const {
    const auto group = static_cast<Index>(keys(i));
    return group >= 0 && group < groups ? static_cast<int>(group) : groups;
  }
};

template <class V, class Source>
struct StoreAt {
  V* target;
  Source source;
  KOKKOS_FUNCTION void operator()(Index i) const { target[i] = source(i); }
};

/// The number of the first `count` sorted values that are below `bound`.
template <class T>
KOKKOS_INLINE_FUNCTION Index count_below(const T* sorted, Index count, Index bound) {
  Index low = 0;
  while (low < count) {
    const Index middle = (low + count) / 2;
    if (sorted[middle] < bound) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

}  // namespace plait::patterns::detail
