#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/detail/outer_sum.hpp>

#include <algorithm>

namespace plait::ml::detail {
namespace {

constexpr int strip_width = Strips<float>::widest;
/// Terms that are added up in their own precision before they join the sums in double.
constexpr Index deepest_slab = 1024;

KOKKOS_INLINE_FUNCTION Index strips_in(Index entries) { return ceil_div(entries, strip_width); }

Index tiles_in(Extents shape, bool symmetric) {
  const Index down = strips_in(shape.rows);
  return symmetric ? down * (down + 1) / 2 : down * strips_in(shape.columns);
}

/// A GPU takes shallower slabs where deep ones would leave it with few blocks.
Index slab_depth_for(Index tiles, Index terms) {
  if (!team_form) return deepest_slab;
  const Index even = ceil_div(terms, ceil_div(work_sizes<>.blocks_to_fill / 2, tiles));
  return std::clamp(round_up(even, 16), deepest_slab / 8, deepest_slab);
}

/// No other thread has the total. A GPU's atomic addition merely spares the wait for the old value.
KOKKOS_FORCEINLINE_FUNCTION void add_to(double& total, double term) {
  if constexpr (team_form) {
    Kokkos::atomic_add(&total, term);
  } else {
    total += term;
  }
}

template <class T>
struct AddTileProducts {
  Extents shape;
  bool symmetric;
  Index tiles;
  Index count;
  Index slab_depth;
  Strips<T> left;
  Strips<T> right;
  double* sums;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index slab = block.index() / tiles;
    Index down = 0;
    Index across = block.index() % tiles;
    if (symmetric) {
      // The upper triangle, row by row.
      for (; across >= strips_in(shape.columns) - down; ++down) {
        across -= strips_in(shape.columns) - down;
      }
      across += down;
    } else {
      down = across / strips_in(shape.columns);
      across %= strips_in(shape.columns);
    }
    const Index top = down * strip_width;
    const Index first = across * strip_width;
    const Index term = slab * slab_depth;
    const ProductShape tile{static_cast<int>(simd::min<Index>(strip_width, shape.rows - top)),
                            static_cast<int>(simd::min<Index>(strip_width, shape.columns - first)),
                            static_cast<int>(simd::min(slab_depth, count - term))};
    double* const corner = sums + (slab * shape.rows + top) * shape.columns + first;
    block.multiply(LargeShape{tile}, Transposed<T>{left.strip(down, term), left.width},
                   Rows<T>{right.strip(across, term), right.width},
                   [&](int m, simd::Slice<L> at, L sum) PLAIT_INLINE {
                     double* const totals = corner + m * shape.columns + at.first;
                     for (int n = 0; n < at.count; ++n) add_to(totals[n], simd::entry(sum, n));
                   });
  }
};

template <class U>
struct JoinSlabs {
  Reference<U, 2> target;
  const double* sums;
  Index slabs;
  bool symmetric;

  KOKKOS_FUNCTION void operator()(Index i, Index first, Index last) const {
    for (Index j = first; j < last; ++j) {
      const Index entry = symmetric && j < i ? j * target.columns + i : i * target.columns + j;
      double total = 0;
      for (Index slab = 0; slab < slabs; ++slab) total += sums[slab * target.size() + entry];
      target(i, j) = static_cast<U>(total);
    }
  }
};

}  // namespace

template <class T>
OuterSum<T>::OuterSum(const Exec& exec, Extents shape, Index terms, bool symmetric,
                      const patterns::Workspace& workspace)
    : shape_(shape), symmetric_(symmetric) {
  constexpr Index wanted_blocks = work_sizes<>.blocks_to_fill;
  const Index tiles = std::max<Index>(1, tiles_in(shape, symmetric));
  slab_depth_ = slab_depth_for(tiles, terms);
  const Index vectors = std::clamp<Index>(terms, 1, ceil_div(wanted_blocks, tiles) * slab_depth_);
  slabs_ = ceil_div(vectors, slab_depth_);

  const auto carve = [&](patterns::detail::Scratch scratch) {
    const auto panel = [&](Index entries) {
      const int width = static_cast<int>(std::min<Index>(entries, strip_width));
      return Strips<T>{scratch.take<T>(strips_in(entries) * vectors * width), vectors, width};
    };
    left_ = panel(shape.rows);
    right_ = symmetric ? left_ : panel(shape.columns);
    sums_ = scratch.take<double>(slabs_ * shape.rows * shape.columns);
    return scratch.bytes();
  };
  carve(patterns::detail::Scratch(workspace.reserve(exec, carve(patterns::detail::Scratch()))));
  fill(exec, Array<double, 1>(sums_, slabs_ * shape.rows * shape.columns), 0.0);
}

template <class T>
void OuterSum<T>::add(const Exec& exec, Index count) const {
  const Index tiles = tiles_in(shape_, symmetric_);
  for_each_block(
      "plait::ml::outer_sum", exec, {.blocks = tiles * ceil_div(count, slab_depth_)},
      AddTileProducts<T>{shape_, symmetric_, tiles, count, slab_depth_, left_, right_, sums_});
}

template <class T>
template <class U>
void OuterSum<T>::store(const Exec& exec, const Reference<U, 2>& target) const {
  patterns::for_each_run("plait::ml::outer_sum_store", exec, target.rows, target.columns,
                         JoinSlabs<U>{target, sums_, slabs_, symmetric_});
}

PLAIT_INSTANTIATE_CLASS(OuterSum);
template void OuterSum<float>::store(const Exec&, const Reference<float, 2>&) const;
template void OuterSum<float>::store(const Exec&, const Reference<double, 2>&) const;
template void OuterSum<double>::store(const Exec&, const Reference<float, 2>&) const;
template void OuterSum<double>::store(const Exec&, const Reference<double, 2>&) const;

}  // namespace plait::ml::detail
