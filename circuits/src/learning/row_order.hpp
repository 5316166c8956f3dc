#pragma once

#include <plait/core/index.hpp>

#include <functional>

namespace plait::circuits::detail {

/// Some rows of the data in an order, of which a rank can look up its part without making the rest.
struct RowOrder {
  static constexpr Index left_out = -1;

  Index size = 0;
  std::function<Index(Index)> row_at;
  /// Of any row of the data.
  std::function<Index(Index)> position_of;
  /// Else the rows ascend.
  bool is_shuffled = false;
};

/// Rows that ascend come from one holder after another. This deals out each batch of them, so that
/// all holders have some of each `piece`.
RowOrder interleaved(RowOrder order, Index batch, Index piece, int holders);

}  // namespace plait::circuits::detail
