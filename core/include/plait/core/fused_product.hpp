#pragma once

#include <plait/core/block.hpp>

namespace plait {
namespace detail {

template <class Left>
struct RowsFrom {
  const Left& left;
  int top;

  KOKKOS_FORCEINLINE_FUNCTION const ScalarOfOperand<Left>* row(int m) const {
    return left.row(top + m);
  }
  KOKKOS_FORCEINLINE_FUNCTION DepthLayout depth_layout() const { return left.depth_layout(); }
};

template <class Left, class Right, class Epilogue>
struct ProductTiles {
  ProductShape shape;
  int tile_rows;
  int tile_columns;
  Left left;
  Right right;
  Epilogue epilogue;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using T = ScalarOfOperand<Left>;
    using L = typename Block::template Lane<T>;
    const int across = ceil_div(shape.columns, tile_columns);
    const int top = static_cast<int>(block.index() / across) * tile_rows;
    const int first = static_cast<int>(block.index() % across) * tile_columns;
    const ProductShape tile{simd::min(tile_rows, shape.rows - top),
                            simd::min(tile_columns, shape.columns - first), shape.depth};
    const auto finish = [&](int m, simd::Slice<L> at, L sum) PLAIT_INLINE {
      epilogue(top + m, simd::Slice<L>{first + at.first, at.count}, sum);
    };
    const auto pack = [&](int k, simd::Slice<L> at) PLAIT_INLINE {
      return right(k, simd::Slice<L>{first + at.first, at.count});
    };
    if constexpr (std::is_same_v<Right, Rows<T>>) {
      block.multiply(tile, RowsFrom<Left>{left, top}, Rows<T>{right.data + first, right.stride},
                     finish);
    } else {
      block.multiply(tile, RowsFrom<Left>{left, top}, pack, finish);
    }
  }
};

}  // namespace detail

/// One product, spread over the whole execution space: `epilogue(m, at, lane)` receives
/// Σ_k left[m, k] · right[k, at] without its ever reaching main memory.
template <KernelForm Form, class Space, class Left, class Right, class Epilogue>
void fused_product(const std::string& label, const Space& exec, ProductShape shape,
                   const Left& left, const Right& right, const Epilogue& epilogue) {
  if (shape.rows <= 0) return;
  constexpr bool teams = Form == KernelForm::portable;
  const int rows = teams ? detail::TeamTile::side : ceil_div(shape.rows, ceil_div(shape.rows, 96));
  const int columns = teams ? detail::TeamTile::side : 128;
  for_each_block<Form>(
      label, exec, {.blocks = Index{ceil_div(shape.rows, rows)} * ceil_div(shape.columns, columns)},
      detail::ProductTiles<Left, Right, Epilogue>{shape, rows, columns, left, right, epilogue});
}

template <class Space, class Left, class Right, class Epilogue>
void fused_product(const std::string& label, const Space& exec, ProductShape shape,
                   const Left& left, const Right& right, const Epilogue& epilogue) {
  fused_product<default_form<Space>>(label, exec, shape, left, right, epilogue);
}

}  // namespace plait
