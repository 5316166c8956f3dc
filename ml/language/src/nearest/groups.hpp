#pragma once

#include <vector>

#include "nearest/centres.hpp"

namespace plait::ml::nearest {

/// Centres of few features in groups of neighbours, on the host. What bounds a point's distance
/// from a group is in float, on coordinates less `origin` and times `scale`.
template <class T>
struct GroupTable {
  static constexpr int slots = 16;
  /// The groups whose bounds one lane holds.
  static constexpr int chunk = simd::width<simd::Lane<float>>;

  /// Whole chunks.
  int groups;
  /// Even, and no group has more.
  int members;
  /// Boxes give the bounds, and not products.
  bool boxed;
  const T* origin;
  T scale;
  /// 1 / scale².
  T unit;
  /// The most that a product is off by, as a share of the two squared lengths.
  float error;
  /// [groups, slots]: each group's centres, in ascending order.
  const int* centres;
  /// [groups, features, slots], and infinity in empty slots.
  const T* coordinates;
  /// By chunk. Boxes: [features, low and high, chunk]. Products: [members, 1 + features, chunk],
  /// which are |c|² less its error, and −2c.
  const float* bounding;
};

/// Owns the table.
template <class T>
class Groups {
 public:
  /// Whether searching by groups costs less than measuring every centre.
  static bool pay(Index rows, const CentreTable<T>& centres);

  explicit Groups(const CentreTable<T>& centres);

  /// The table for the centres as they now lie. The first call must `regroup`.
  GroupTable<T> follow(const CentreTable<T>& centres, bool regroup);

 private:
  void split(const CentreTable<T>& centres, std::span<int> part, int first_group, int groups);
  void add_bounding(int group, int slot, std::span<const float> scaled);

  GroupTable<T> table_;
  std::vector<int> sizes_;
  std::vector<int> centres_;
  std::vector<T> origin_;
  HostArray<T, 3> coordinates_;
  HostArray<float, 4> bounding_;
};

}  // namespace plait::ml::nearest
