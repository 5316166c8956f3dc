#pragma once

#include <plait/ml/detail/expression.hpp>

namespace plait::ml::detail {

/// A panel of vectors, cut into strips of entries so that a tile of the product reads two
/// contiguous ranges: [strip][vector][entry].
template <class T>
struct Strips {
  static constexpr int widest = team_form ? tile_sizes<float>.block_rows : 64;
  T* data;
  Index vectors;
  int width;

  KOKKOS_FORCEINLINE_FUNCTION T* strip(Index number, Index vector) const {
    return data + (number * vectors + vector) * width;
  }

  /// Stores the entries `first` to `last` − 1 of one vector.
  template <class E>
  KOKKOS_FORCEINLINE_FUNCTION void put(Index vector, const E& entries, Index first,
                                       Index last) const {
    while (first < last) {
      const Index number = first / widest;
      const Index count = simd::min(last, (number + 1) * widest) - first;
      T* __restrict const target = strip(number, vector) + first % widest;
      if (count == widest) {
        for (Index j = 0; j < widest; ++j) target[j] = entries.at(first + j, first + j);
      } else {
        for (Index j = 0; j < count; ++j) target[j] = entries.at(first + j, first + j);
      }
      first += count;
    }
  }
};

/// Σ a_i b_iᵀ as the product AᵀB, a panel of terms at a time. Panels are added up in double.
template <class T>
class OuterSum {
 public:
  /// If symmetric, b_i is a_i and half of the product is computed.
  OuterSum(const Exec& exec, Extents shape, Index terms, bool symmetric,
           const patterns::Workspace& workspace);

  const Strips<T>& left() const { return left_; }
  const Strips<T>& right() const { return right_; }

  /// Adds the first `count` vectors of the panels.
  void add(const Exec& exec, Index count) const;

  template <class U>
  void store(const Exec& exec, const Reference<U, 2>& target) const;

 private:
  Extents shape_;
  bool symmetric_;
  /// Few tiles cannot occupy all threads, so slabs of the panel then have sums of their own.
  Index slabs_;
  Index slab_depth_;
  Strips<T> left_;
  Strips<T> right_;
  double* sums_;
};

}  // namespace plait::ml::detail
