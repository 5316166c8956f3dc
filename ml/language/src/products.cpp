#include <plait/ml/products.hpp>

#include <plait/core/ceilings.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/fused_product.hpp>
#include <plait/core/simd_fma.hpp>

#include "lines.hpp"

namespace plait::ml::detail {
namespace {

constexpr const char* product_label = "plait::ml::product";

template <class T>
using Factor = Reference<const T, 2>;

template <class T>
Factor<T> turned(const Factor<T>& a) {
  return {{}, a.data, a.columns, a.rows, a.step, a.stride};
}

template <class T>
bool has_rows(const Factor<T>& a) {
  return a.step == 1 || a.columns == 1;
}

/// A factor whose rows are contiguous: itself, or a copy.
template <class T>
struct ByRows {
  Matrix<const T> copy;
  Factor<T> entries;

  ByRows(const Exec& exec, const Factor<T>& factor) : entries(factor) {
    if (has_rows(factor)) return;
    copy = Matrix<const T>(exec, factor).clone();
    entries = copy.local();
  }
  StoredLines<T> lines() const {
    return {entries.data, entries.stride, entries.rows, entries.columns};
  }
};

template <class T>
struct TimesAlong {
  const T* vector;

  template <class L>
  L operator()(L entries, Index /*line*/, Index first, simd::Slice<L> at) const {
    return entries * at.load(vector + first);
  }
};

template <class T>
struct TimesLine {
  const T* vector;
  Index stride;

  template <class L>
  L operator()(L entries, Index line, Index /*first*/, simd::Slice<L> /*at*/) const {
    return entries * vector[line * stride];
  }
};

/// The columns of a product that are so few that lanes had better run along the depth.
template <class T>
constexpr Index most_thin = std::max(1, simd::width<simd::Lane<T>> / 2);

constexpr Index most_small_depth = 32;

template <class T>
bool is_small(const Factor<T>& b) {
  return b.rows <= most_small_depth && b.columns <= simd::width<simd::Lane<T>>;
}

/// The instructions for one row of a product: with lanes along the depth, and along the row.
template <class T>
double thin_cost(const Factor<T>& b) {
  constexpr Index width = simd::width<simd::Lane<T>>;
  return static_cast<double>(b.columns) * (1.3 * static_cast<double>(ceil_div(b.rows, width)) + 5);
}
template <class T>
double tiles_cost(const Factor<T>& b) {
  constexpr Index width = simd::width<simd::Lane<T>>;
  if (is_small(b)) return static_cast<double>(b.rows + 2);
  return static_cast<double>(b.rows + 10) *
         std::max(1.5, static_cast<double>(ceil_div(b.columns, width)));
}

template <class T>
bool is_thin(const Factor<T>& a, const Factor<T>& b) {
  return has_rows(a) &&
         (b.columns == 1 || (b.columns <= most_thin<T> && thin_cost(b) < tiles_cost(b)));
}

template <class T>
void multiply_thin(const Exec& exec, const Factor<T>& a, const Factor<T>& b, T* product) {
  const ByRows<T> columns(exec, turned(b));
  TimesAlong<T> terms[most_thin<T>];
  for (Index n = 0; n < b.columns; ++n) terms[n] = {&columns.entries(n, 0)};
  along_lines<patterns::Sum>(product_label, exec, ByRows<T>(exec, a).lines(),
                             std::span<const TimesAlong<T>>(terms, b.columns), product);
}

/// For a right factor whose rows are a few single lanes. The engine would spend longer on a tile
/// than in it.
template <class T>
void multiply_by_small(const Exec& exec, const Factor<T>& a, const Factor<T>& b, T* product) {
  using L = simd::Lane<T>;
  constexpr int together = 8;
  const simd::Slice<L> at{0, static_cast<int>(b.columns)};
  L right[most_small_depth];
  for (Index k = 0; k < b.rows; ++k)
    right[k] = simd::from_entries<L>(at.count, [&](int n) { return b(k, n); });
  const auto multiply_rows = [=, &right](Index top, Index end) {
    // A whole lane is stored where the next rows will overwrite what is too much.
    for (; (end - top - together + 1) * at.count >= simd::width<L>; top += together) {
      L sums[together] = {};
      const T* column = &a(top, 0);
      for (Index k = 0; k < a.columns; ++k, column += a.step) {
        for (int m = 0; m < together; ++m)
          sums[m] = simd::multiply_add(simd::broadcast<L>(column[m * a.stride]), right[k], sums[m]);
      }
      for (int m = 0; m < together; ++m) simd::store(product + (top + m) * at.count, sums[m]);
    }
    for (; top < end; ++top) {
      L sum{};
      for (Index k = 0; k < a.columns; ++k)
        sum = simd::multiply_add(simd::broadcast<L>(a(top, k)), right[k], sum);
      at.store(product + top * at.count, sum);
    }
  };
  share_items(product_label, exec, a.rows, 8.0 * static_cast<double>(a.rows * (a.columns + 2)),
              multiply_rows);
}

template <class T>
struct LeftOperand {
  const T* data;
  Index stride;
  Index step;

  const T* row(Index m) const { return data + m * stride; }
  DepthLayout depth_layout() const { return {.step = step}; }
};

/// By the engine of the fused product. Few tiles cannot occupy all threads, so slabs of the depth
/// then have sums of their own. Of a matrix times its transpose, one half is computed.
template <class T>
void multiply_tiles(const Exec& exec, const Factor<T>& a, const Factor<T>& b, T* product) {
  const ByRows<T> right(exec, b);
  const Index entries = a.rows * b.columns;
  const bool symmetric = a.same_as(turned(b)) && a.rows == b.columns;
  const auto tiling = product_tiling<T, KernelForm::host_simd>(a.rows, static_cast<int>(b.columns));
  const Index tiles = tiling.blocks();
  const Index most_slabs =
      std::max<Index>(work_sizes<KernelForm::host_simd>.blocks_to_fill / (4 * tiles),
                      a.columns >> 30 > 0 ? 1024 : 1);
  const Index wanted =
      std::clamp<Index>(a.columns / 1024, 1, std::max(most_slabs, 16384 / entries));
  const auto slabs = patterns::detail::chunks_of_size(a.columns, ceil_div(a.columns, wanted));
  const auto partials =
      slabs.count > 1 ? allocate<T>(exec, product_label, slabs.count * entries) : Array<T, 1>();
  const auto is_skipped = [&](const ProductTile& tile) {
    return symmetric && tile.first + tile.columns <= tile.top;
  };
  const auto multiply_some = [&](Index item, Index end) {
    for (; item < end; ++item) {
      const ProductTile tile = tiling[item % tiles];
      const Index k = slabs.first(item / tiles);
      T* const corner = (slabs.count > 1 ? &partials(item / tiles * entries) : product) +
                        tile.top * b.columns + tile.first;
      const auto depth = static_cast<int>(is_skipped(tile) ? 0 : slabs.last(item / tiles) - k);
      // Short rows of the next tile, in which the processor sees no stream.
      Upcoming upcoming;
      if (a.step == 1 && a.stride <= 256 && tile.first == 0 && tile.top + 2 * tile.rows <= a.rows)
        upcoming = {&a(tile.top + tile.rows, 0), tile.rows * a.stride * Index{sizeof(T)}};
      plait::detail::SimdEngine<T>::multiply(
          {tile.rows, tile.columns, depth}, LeftOperand<T>{&a(tile.top, k), a.stride, a.step},
          Rows<T>{&right.entries(k, tile.first), right.entries.stride},
          StoreRows<T>{corner, b.columns}, upcoming, Multiply::full);
    }
  };
  const double work = static_cast<double>(a.rows * round_up(b.columns, 16)) *
                      static_cast<double>(a.columns + 8) * sizeof(T) / 10;
  share_items(product_label, exec, slabs.count * tiles, work, multiply_some,
              patterns::detail::Partitioning::balanced);
  if (slabs.count > 1)
    reduce_across<T, patterns::Sum>(exec, {partials.data(), entries, slabs.count, entries},
                                    product);
  if (!symmetric) return;
  share_items(product_label, exec, tiles, static_cast<double>(entries), [&](Index item, Index end) {
    for (; item < end; ++item) {
      const ProductTile tile = tiling[item];
      if (!is_skipped(tile)) continue;
      plait::detail::transpose_on_host<T>(tile.columns, tile.rows,
                                          {product + tile.first * b.columns + tile.top, b.columns},
                                          {product + tile.top * b.columns + tile.first, b.columns});
    }
  });
}

template <class T>
double cost_of_product(const Factor<T>& a, const Factor<T>& b) {
  const double copying = has_rows(b) ? 0 : static_cast<double>(b.size());
  return static_cast<double>(a.rows) * (is_thin(a, b) ? thin_cost(b) : tiles_cost(b)) + copying;
}

template <class T>
void multiply_as_given(const Exec& exec, const Factor<T>& a, const Factor<T>& b, T* product) {
  if (is_thin(a, b)) return multiply_thin(exec, a, b, product);
  if (b.columns > 1 && is_small(b)) return multiply_by_small(exec, a, b, product);
  if (b.columns > 1) return multiply_tiles(exec, a, b, product);
  const ByRows<T> columns(exec, turned(a));
  across_lines<patterns::Sum>(product_label, exec, columns.lines(), TimesLine<T>{b.data, b.stride},
                              product);
}

template <class T>
void multiply_by_blas(const Exec& exec, const Factor<T>& a, const Factor<T>& b, T* product) {
  const auto packed = [&](const Factor<T>& factor) {
    const bool turns = !has_rows(factor);
    return std::pair(Matrix<const T>(exec, turns ? turned(factor) : factor).packed(), turns);
  };
  const auto [left, turns_left] = packed(a);
  const auto [right, turns_right] = packed(b);
  gemm(exec, left.view(), right.view(), Array<T, 2>(product, a.rows, b.columns),
       {.transpose_a = turns_left, .transpose_b = turns_right});
}

/// Whether the BLAS, which picks its kernels when it runs, has wider lanes than this build.
template <class T>
bool prefers_blas(const Factor<T>& a, const Factor<T>& b) {
  constexpr Index least_side = 64;
  return processor_lane_bytes() > architecture.lane_bytes &&
         std::min({a.rows, a.columns, b.columns}) >= least_side;
}

}  // namespace

void require_conformable(Extents left, Extents right) {
  if (left.columns == right.rows) return;
  fail("the right factor is ", describe(right), "; expected ", left.columns,
       " rows, as the left is ", describe(left));
}

template <class T>
void multiply(const Exec& exec, Reference<const T, 2> a, Reference<const T, 2> b, T* product) {
  const Index entries = a.rows * b.columns;
  if (entries == 0) return;
  if (a.columns == 0) return fill(exec, Array<T, 1>(product, entries), T{});
  if (a.rows == 1 && b.columns > 1) return multiply(exec, turned(b), turned(a), product);
  require(b.columns <= simd::largest<int>, "a product has ", b.columns,
          " columns; expected fewer than 2^31");
  if constexpr (team_form) {
    if (b.columns > 1) return multiply_by_blas(exec, a, b, product);
    const Reference<const T, 1> x{{}, b.data, b.rows, 1, b.stride};
    reduce_axis(exec, ml::times(a, ml::transpose(x)), Axes::column, patterns::Sum{}, product);
  } else {
    if (prefers_blas(a, b)) return multiply_by_blas(exec, a, b, product);
    if (b.columns == 1 || a.rows > simd::largest<int> ||
        cost_of_product(a, b) <=
            cost_of_product(turned(b), turned(a)) + static_cast<double>(entries))
      return multiply_as_given(exec, a, b, product);
    const auto transpose = Matrix<T>::uninitialized(exec, b.columns, a.rows);
    multiply_as_given(exec, turned(b), turned(a), transpose.data());
    Matrix<T>(exec, Array<T, 2>(product, a.rows, b.columns)).assign(transpose.transposed());
  }
}

PLAIT_INSTANTIATE(multiply);

}  // namespace plait::ml::detail
