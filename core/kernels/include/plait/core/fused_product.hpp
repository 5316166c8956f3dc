#pragma once

#include <plait/core/block.hpp>

namespace plait {

/// The part of a product's result that one block takes.
struct ProductTile {
  Index top;
  int first;
  int rows;
  int columns;

  /// A slice of the tile's rows as one of the result's.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION simd::Slice<L> in_row(simd::Slice<L> at) const {
    return {first + at.first, at.count};
  }
};

/// A result of `rows` × `columns`, cut into one tile for each block.
struct ProductTiling {
  Index rows;
  int columns;
  int tile_rows;
  int tile_columns;

  KOKKOS_FUNCTION int across() const { return ceil_div(columns, tile_columns); }
  Index blocks() const { return ceil_div(rows, tile_rows) * across(); }

  KOKKOS_FUNCTION ProductTile operator[](Index block) const {
    const Index top = block / across() * tile_rows;
    const int first = static_cast<int>(block % across()) * tile_columns;
    return {top, first, static_cast<int>(simd::min<Index>(tile_rows, rows - top)),
            simd::min(tile_columns, columns - first)};
  }
};

/// At most the engine's sizes. A thread can take any number of rows, so there the tiles are made
/// even. A team's are halved until every multiprocessor has one.
template <class T, KernelForm Form = default_form<>>
ProductTiling product_tiling(Index rows, int columns) {
  constexpr TileSizes sizes = tile_sizes<T, Form>;
  ProductTiling tiling{rows, columns, sizes.block_rows, sizes.block_columns};
  if constexpr (Form == KernelForm::host_simd) {
    if (rows > 0)
      tiling.tile_rows = static_cast<int>(ceil_div(rows, ceil_div(rows, sizes.block_rows)));
  } else {
    constexpr int least_side = 32;
    while (tiling.blocks() < work_sizes<Form>.blocks_to_fill / 4 && tiling.tile_rows > least_side) {
      (tiling.tile_columns >= tiling.tile_rows ? tiling.tile_columns : tiling.tile_rows) /= 2;
    }
  }
  return tiling;
}

namespace detail {

template <class Left>
struct RowsFrom {
  const Left& left;
  Index top;

  KOKKOS_FORCEINLINE_FUNCTION const EntryOfOperand<Left>* row(int m) const {
    return left.row(top + m);
  }
  KOKKOS_FORCEINLINE_FUNCTION DepthLayout depth_layout() const { return left.depth_layout(); }
};

}  // namespace detail

/// A step of a block: one tile of the product of whole operands. The epilogue's rows and slices
/// count from the tile's corner.
template <class Block, class Left, class Right, class Epilogue>
KOKKOS_FORCEINLINE_FUNCTION void multiply_tile(const Block& block, const ProductTile& tile,
                                               int depth, const Left& left, const Right& right,
                                               const Epilogue& epilogue) {
  using T = ScalarOfOperand<Left>;
  using L = typename Block::template Lane<T>;
  const LargeShape shape{{tile.rows, tile.columns, depth}};
  const detail::RowsFrom<Left> rows{left, tile.top};
  if constexpr (std::is_same_v<Right, Rows<T>> || std::is_same_v<Right, Rows<Bf16>>) {
    block.multiply(shape, rows, Right{right.data + tile.first, right.stride}, epilogue);
  } else if constexpr (std::is_same_v<Right, Transposed<T>>) {
    block.multiply(shape, rows, Right{right.column(tile.first), right.stride}, epilogue);
  } else {
    const auto pack = [&](int k, simd::Slice<L> at)
                          PLAIT_INLINE { return right(k, tile.in_row(at)); };
    block.multiply(shape, rows, pack, epilogue);
  }
}

namespace detail {

template <class Left, class Right, class Epilogue>
struct MultiplyTiles {
  ProductTiling tiling;
  int depth;
  Left left;
  Right right;
  Epilogue epilogue;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<ScalarOfOperand<Left>>;
    const ProductTile tile = tiling[block.index()];
    const auto top = static_cast<int>(tile.top);
    plait::multiply_tile(block, tile, depth, left, right,
                         [&](int m, simd::Slice<L> at, L sum)
                             PLAIT_INLINE { epilogue(top + m, tile.in_row(at), sum); });
  }
};

}  // namespace detail

/// One product, spread over the whole execution space: `epilogue(m, at, lane)` receives
/// Σ_k left[m, k] · right[k, at] without its ever reaching main memory.
template <KernelForm Form, class Space, class Left, class Right, class Epilogue>
void fused_product(const std::string& label, const Space& exec, ProductShape shape,
                   const Left& left, const Right& right, const Epilogue& epilogue,
                   Multiply multiply = Multiply::full) {
  if (shape.rows <= 0) return;
  const auto tiling = product_tiling<ScalarOfOperand<Left>, Form>(shape.rows, shape.columns);
  for_each_block<Form>(
      label, exec,
      {.blocks = tiling.blocks(), .multiply = holds_bf16<Right> ? Multiply::bf16 : multiply},
      detail::MultiplyTiles<Left, Right, Epilogue>{tiling, shape.depth, left, right, epilogue});
}

template <class Space, class Left, class Right, class Epilogue>
void fused_product(const std::string& label, const Space& exec, ProductShape shape,
                   const Left& left, const Right& right, const Epilogue& epilogue,
                   Multiply multiply = Multiply::full) {
  fused_product<default_form<Space>>(label, exec, shape, left, right, epilogue, multiply);
}

}  // namespace plait
