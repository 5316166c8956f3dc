#include "nearest/groups.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace plait::ml::nearest {

template <class T>
bool Groups<T>::pay(Index rows, const CentreTable<T>& centres) {
  // A lane of doubles holds half as many, so measuring them all costs twice as much.
  const int least_clusters = sizeof(T) == 8 ? 192 : centres.features < 8 ? 512 : 320;
  return !team_form && rows >= 1024 && centres.clusters >= least_clusters;
}

template <class T>
Groups<T>::Groups(const CentreTable<T>& centres) : origin_(centres.features) {
  constexpr int slots = GroupTable<T>::slots;
  constexpr int chunk = GroupTable<T>::chunk;
  const int n = centres.features;
  const int groups = round_up(ceil_div(centres.clusters, slots), chunk);
  table_ = {};
  table_.groups = groups;
  table_.members = round_up(ceil_div(centres.clusters, groups), 2);
  // A point is near about 2^features boxes.
  table_.boxed = 8 * std::exp2(n) <= groups;
  table_.error = static_cast<float>(2 * n + 12) * simd::epsilon<float>;
  sizes_.resize(groups);
  centres_.resize(Index{groups} * slots);
  coordinates_ = allocate<T>(HostExec(), "plait::ml::nearest_grouped", groups, n, slots);
  bounding_ = allocate<float>(HostExec(), "plait::ml::nearest_bounding", groups / chunk,
                              table_.boxed ? n : table_.members, table_.boxed ? 2 : 1 + n, chunk);
}

/// Halves the groups along the feature that spreads the most, as a k-d tree does.
template <class T>
void Groups<T>::split(const CentreTable<T>& centres, std::span<int> part, int first_group,
                      int groups) {
  if (groups == 1) {
    std::sort(part.begin(), part.end());
    std::copy(part.begin(), part.end(), centres_.begin() + first_group * GroupTable<T>::slots);
    sizes_[first_group] = static_cast<int>(part.size());
    return;
  }
  const T* widest = centres.transposed;
  T width = 0;
  for (Index f = 0; f < centres.features; ++f) {
    const T* const feature = centres.transposed + f * centres.stride;
    T low = simd::infinity<T>;
    T high = -low;
    for (const int j : part) {
      low = simd::min(low, feature[j]);
      high = simd::max(high, feature[j]);
    }
    if (high - low > width) widest = feature;
    width = simd::max(width, high - low);
  }
  const int left = groups / 2;
  const Index middle = std::ssize(part) * left / groups;
  std::nth_element(part.begin(), part.begin() + middle, part.end(),
                   [&](int a, int b) { return widest[a] < widest[b]; });
  split(centres, part.first(middle), first_group, left);
  split(centres, part.subspan(middle), first_group + left, groups - left);
}

template <class T>
void Groups<T>::add_bounding(int group, int slot, std::span<const float> scaled) {
  const int chunk = group / GroupTable<T>::chunk;
  const int place = group % GroupTable<T>::chunk;
  float norm = 0;
  for (Index f = 0; f < std::ssize(scaled); ++f) {
    norm += scaled[f] * scaled[f];
    if (table_.boxed) {
      // Wide enough for the rounding of the centre, and of a point beside it.
      const float slack = 8 * simd::epsilon<float> * std::abs(scaled[f]);
      float& low = bounding_(chunk, f, 0, place);
      float& high = bounding_(chunk, f, 1, place);
      low = slot == 0 ? scaled[f] - slack : simd::min(low, scaled[f] - slack);
      high = slot == 0 ? scaled[f] + slack : simd::max(high, scaled[f] + slack);
    } else {
      bounding_(chunk, slot, 1 + f, place) = -2 * scaled[f];
    }
  }
  if (!table_.boxed) bounding_(chunk, slot, 0, place) = norm * (1 - table_.error);
}

template <class T>
GroupTable<T> Groups<T>::follow(const CentreTable<T>& centres, bool regroup) {
  constexpr int slots = GroupTable<T>::slots;
  const int n = centres.features;
  if (regroup) {
    std::vector<int> all(centres.clusters);
    std::iota(all.begin(), all.end(), 0);
    split(centres, all, 0, table_.groups);
  }
  T reach = std::sqrt(simd::smallest_normal<T> / simd::epsilon<T>);
  for (Index f = 0; f < n; ++f) {
    const T* const feature = centres.transposed + f * centres.stride;
    origin_[f] = std::reduce(feature, feature + centres.clusters) / centres.clusters;
    for (int j = 0; j < centres.clusters; ++j)
      reach = simd::max(reach, std::abs(feature[j] - origin_[f]));
  }
  table_.scale = 1 / reach;
  table_.unit = reach * reach;
  std::vector<float> scaled(n);
  for (int group = 0; group < table_.groups; ++group) {
    for (int slot = 0; slot < slots; ++slot) {
      // An empty slot bounds as the last centre does.
      const Index centre = centres_[group * slots + std::min(slot, sizes_[group] - 1)];
      for (int f = 0; f < n; ++f) {
        const T value = centres.positions[centre * n + f];
        coordinates_(group, f, slot) = slot < sizes_[group] ? value : simd::infinity<T>;
        scaled[f] = static_cast<float>((value - origin_[f]) * table_.scale);
      }
      if (slot < table_.members) add_bounding(group, slot, scaled);
    }
  }
  table_.origin = origin_.data();
  table_.centres = centres_.data();
  table_.coordinates = coordinates_.data();
  table_.bounding = bounding_.data();
  return table_;
}

PLAIT_INSTANTIATE_CLASS(Groups);

}  // namespace plait::ml::nearest
