#pragma once

#include <plait/core/operands.hpp>

namespace plait::detail {

/// The columns of one register tile.
template <class T>
inline constexpr int panel_columns = architecture.tile_lanes* simd::width<simd::Lane<T>>;

/// The sums of a group of so many rows stay in cache across the whole depth.
inline constexpr int group_rows = 96;

/// Tiles of few lanes take more rows, to keep enough multiply-adds in flight.
inline constexpr int most_tile_rows = architecture.tile_rows > 8 ? architecture.tile_rows : 8;

/// Whether a row's last, partial lane loads about as fast as a whole one.
inline constexpr bool masked_loads = architecture.lane_bytes >= 32;

/// What is left of the memory that is fetched a few lines before each register tile.
struct PrefetchCursor {
  Upcoming rest;
  Index bytes_per_tile;
  /// Below zero after a tile that took a whole line for less.
  Index credit = 0;
};

/// sums[rows, columns] (+)= left[rows, first_k : first_k + depth] · right[depth, columns], in whole
/// lanes.
template <class T, class LeftEntry = T, class RightEntry = T>
struct PanelProduct {
  const LeftEntry* const* left_rows;
  DepthLayout layout;
  int rows;
  int first_k;
  int depth;
  const RightEntry* right;
  Index right_stride;
  /// The entries of `right` that may be read in each row.
  int columns;
  T* sums;
  Index sums_stride;
  bool accumulate;
  Multiply multiply;
  /// If not null, each column of the product is multiplied by its factor first.
  const T* factors;
};

/// The micro-kernels, compiled once for all callers.
template <class T>
void micro_kernel(const PanelProduct<T>& panel, PrefetchCursor& prefetch);
/// Each entry of both operands is a pair of Bf16 along the depth, and `columns` is whole lanes.
void pair_micro_kernel(const PanelProduct<float>& pairs, PrefetchCursor& prefetch);
/// Rounds and packs both operands as `panel.multiply` says, for one of the two above. It takes up
/// to `group_rows` rows and any number of columns, which share the packing of those rows.
template <class LeftEntry, class RightEntry>
void rounding_micro_kernel(const PanelProduct<float, LeftEntry, RightEntry>& panel,
                           PrefetchCursor& prefetch);

template <class T>
void transpose_on_host(int rows, int columns, Rows<T> source, StoreRows<T> target);

}  // namespace plait::detail
