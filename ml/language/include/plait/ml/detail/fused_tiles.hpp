#pragma once

#include <plait/core/fused_product.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/ml/detail/fused_parts.hpp>
#include <plait/ml/samples.hpp>

/// The kernel of `fuse`: a block makes one tile of the product and runs the statements on it.
namespace plait::ml::detail {

template <class T>
struct CompressedRows : Expression<CompressedRows<T>> {
  using value_type = T;
  static constexpr Axes axes = Axes::matrix;
  static constexpr bool in_kernel = false;
  Array<const Index, 1> offsets;
  Array<const int, 1> columns;
  Array<const T, 1> values;
  Index width;

  KOKKOS_FORCEINLINE_FUNCTION Extents extents() const { return {size_of(offsets) - 1, width}; }
  KOKKOS_FUNCTION T at(Index i, Index j) const {
    for (Index e = offsets(i); e < offsets(i + 1); ++e) {
      if (columns(e) == j) return values(e);
    }
    return 0;
  }
  KOKKOS_FUNCTION CompressedRows local() const { return *this; }
  KOKKOS_FUNCTION bool same_as(const CompressedRows& other) const {
    return values.data() == other.values.data();
  }
  void inspect(Inspection& /*inspection*/) const {}
};

/// Row i times the columns `at` of a matrix.
template <class T, class Right, class L>
KOKKOS_FORCEINLINE_FUNCTION L compressed_row_times(const CompressedRows<T>& left, Index i,
                                                   const Right& right, simd::Slice<L> at) {
  L total{};
  for (Index e = left.offsets(i); e < left.offsets(i + 1); ++e) {
    total += left.values(e) * detail::lane_of(right, left.columns(e), at);
  }
  return total;
}
template <class T, class List, class Right, class L>
KOKKOS_FORCEINLINE_FUNCTION L
compressed_row_times(const Node<PickRows, CompressedRows<T>, List>& left, Index i,
                     const Right& right, simd::Slice<L> at) {
  return compressed_row_times(left.a, left.b.at(i, 0), right, at);
}

template <class E>
inline constexpr bool is_compressed = false;
template <class T>
inline constexpr bool is_compressed<CompressedRows<T>> = true;
template <class T, class List>
inline constexpr bool is_compressed<Node<PickRows, CompressedRows<T>, List>> = true;

template <class E>
inline constexpr bool is_stored_matrix = false;
template <class T>
inline constexpr bool is_stored_matrix<Reference<T, 2>> = true;

/// A stored matrix, or listed rows of one, as a left operand.
template <class Stored>
struct LeftRows {
  const Stored& stored;

  KOKKOS_FORCEINLINE_FUNCTION const typename Stored::value_type* row(Index i) const {
    return detail::row_of(stored, i);
  }
  KOKKOS_FORCEINLINE_FUNCTION DepthLayout depth_layout() const { return {.step = step_of(stored)}; }
};

template <class T, class A>
KOKKOS_FORCEINLINE_FUNCTION auto left_factor(const A& a) {
  if constexpr (is_stored_transpose<A>) {
    return Transposed<T>{a.a.data, a.a.stride};
  } else {
    return LeftRows<A>{a};
  }
}

/// Calls `use(m, at, lane)` with each lane of a tile of the product; with zeros if there is none.
template <class T, class Block, class Product, class Use>
KOKKOS_FORCEINLINE_FUNCTION void for_each_lane(const Block& block,
                                               [[maybe_unused]] const Product& product,
                                               const ProductTile& tile, const Use& use) {
  using L = typename Block::template Lane<T>;
  using At = simd::Slice<L>;
  if constexpr (!is_product<Product>) {
    block.template for_each_slice<T>(tile.rows, tile.columns,
                                     [&](int m, At at) PLAIT_INLINE { use(m, at, L{}); });
  } else if constexpr (is_compressed<decltype(product.a)>) {
    const auto& left = product.a;
    const auto& right = product.b;
    block.template for_each_slice<T>(tile.rows, tile.columns, [&](int m, At at) PLAIT_INLINE {
      use(m, at, detail::compressed_row_times(left, tile.top + m, right, tile.in_row(at)));
    });
  } else {
    const auto& right = product.b;
    const auto depth = static_cast<int>(right.extents().rows);
    const auto left = left_factor<T>(product.a);
    if constexpr (is_stored_matrix<decltype(product.b)>) {
      plait::multiply_tile(block, tile, depth, left, Rows<T>{right.data, right.stride}, use);
    } else {
      const auto pack = [&](int k, At at) PLAIT_INLINE { return detail::lane_of(right, k, at); };
      plait::multiply_tile(block, tile, depth, left, pack, use);
    }
  }
}

template <class Target, class Source>
struct Statement {
  Target target;
  Source source;
};

struct End {};

template <class First, class Rest>
struct Sequence {
  First first;
  Rest rest;

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION void run(Index i, simd::Slice<L> at, L product) const {
    detail::store_in_row(first.target, i, at, detail::lane_of(first.source, i, at, product));
    if constexpr (!std::is_same_v<Rest, End>) rest.run(i, at, product);
  }
};

inline End in_sequence() { return {}; }

template <class Target, class Source, class... Rest>
auto in_sequence(const Statement<Target, Source>& first, const Rest&... rest) {
  using Local = Statement<LocalOf<Target>, LocalOf<Source>>;
  return Sequence<Local, decltype(in_sequence(rest...))>{
      {first.target.local(), first.source.local()}, in_sequence(rest...)};
}

template <class T, class Product, class Statements>
struct FusedTiles {
  /// A transposed target is written from a tile in scratch, so that writes fill cache lines.
  static constexpr bool transposes = is_flipped<decltype(Statements::first.target)>;
  static constexpr int most_rows = tile_sizes<T>.scratch_rows;
  static constexpr int most_columns = team_form ? most_rows : tile_sizes<T>.block_columns;
  static constexpr Index scratch_bytes = transposes ? 2 * most_rows * most_columns * sizeof(T) : 0;

  ProductTiling tiling;
  Product product;
  Statements statements;

  static ProductTiling tiling_of(Extents shape) {
    const auto columns = static_cast<int>(shape.columns);
    return transposes ? ProductTiling{shape.rows, columns, most_rows, most_columns}
                      : product_tiling<T>(shape.rows, columns);
  }

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const ProductTile tile = tiling[block.index()];
    if constexpr (transposes) {
      write_transposed(block, tile);
    } else {
      // A copy, which no store can change, stays in registers.
      const Statements own = statements;
      for_each_lane<T>(block, product, tile, [&](int m, simd::Slice<L> at, L sum) PLAIT_INLINE {
        own.run(tile.top + m, tile.in_row(at), sum);
      });
    }
  }

  template <class Block>
  KOKKOS_FUNCTION void write_transposed(const Block& block, const ProductTile& tile) const {
    using L = typename Block::template Lane<T>;
    const auto own = statements.first;
    T* const values = block.template scratch<T>();
    T* const transposed = values + most_rows * most_columns;
    for_each_lane<T>(block, product, tile, [&](int m, simd::Slice<L> at, L sum) PLAIT_INLINE {
      at.store(values + m * most_columns,
               detail::lane_of(own.source, tile.top + m, tile.in_row(at), sum));
    });
    block.transpose(tile.rows, tile.columns, Rows<T>{values, most_columns},
                    StoreRows<T>{transposed, most_rows});
    block.template for_each_slice<T>(
        tile.columns, tile.rows, [&](int n, simd::Slice<L> at) PLAIT_INLINE {
          detail::store_in_row(own.target.a, tile.first + n, at,
                               at.load(transposed + n * most_rows), tile.top);
        });
  }
};

}  // namespace plait::ml::detail
