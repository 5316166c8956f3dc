#pragma once

#include <plait/core/block.hpp>

#include "inference/semirings.hpp"
#include "inference/tiling.hpp"

namespace plait::ml::exact {

/// A lane of a walk's entries, which lie at `columns` from `row`.
template <Walk::Columns Kind, class L>
KOKKOS_FORCEINLINE_FUNCTION L read_lane(const double* row, const int* columns, simd::Slice<L> at) {
  if constexpr (Kind == Walk::Columns::contiguous) {
    return at.load(row);
  } else if constexpr (Kind == Walk::Columns::constant) {
    return simd::broadcast<L>(*row);
  } else {
    return simd::generate<L>([&](int i) { return row[columns[at.first + i]]; });
  }
}

/// Calls `visit` with the kind as a constant, so that no loop asks for it.
template <class Visit>
KOKKOS_FORCEINLINE_FUNCTION void with_kind(Walk::Columns kind, const Visit& visit) {
  using Kind = Walk::Columns;
  switch (kind) {
    case Kind::contiguous:
      return visit(std::integral_constant<Kind, Kind::contiguous>());
    case Kind::constant:
      return visit(std::integral_constant<Kind, Kind::constant>());
    case Kind::scattered:
      return visit(std::integral_constant<Kind, Kind::scattered>());
  }
}

/// What the two kernels of a large step share.
struct TiledStep {
  Step step;
  Tiling tiling;
  const int* ints;
  const Axis* axes;
  double* workspace;
  /// [parts, entries of out], if there are several parts.
  double* partial;
  /// Of each block's sums.
  double* totals;
};

/// One part of one tile's sums.
template <class Ring>
struct ContractTile : TiledStep {
  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index part = block.index() % tiling.parts;
    const Axis tile = offsets_of(axes, tiling.outer, block.index() / tiling.parts);
    double* const sums = block.template scratch<double>();
    const Index first = tiling.depth_tiles * part / tiling.parts;
    for (Index d = first; d < tiling.depth_tiles * (part + 1) / tiling.parts; ++d) {
      const Axis depth = offsets_of(axes, tiling.outer_depth, d);
      const double* const left = workspace + step.left.start + tile.left + depth.left;
      const double* const right = workspace + step.right.start + tile.right + depth.right;
      if constexpr (Ring::is_scaled) {
        if (tiling.products > 0) {
          multiply(block, left, right, sums, d > first);
          continue;
        }
      }
      add_terms(block, left, right, sums, d > first);
    }
    if constexpr (Ring::is_scaled) {
      const double total = block.template sum<double>(
          tiling.out.entries * tiling.spread, [&](auto at) PLAIT_INLINE { return at.load(sums); });
      block.single([&] { totals[block.index()] = total; });
    }
    const bool is_whole = tiling.parts == 1;
    const double scale = Ring::scale_of(Lanes<double>{workspace, 1}, step);
    double* const out = is_whole ? workspace + step.out.start : partial + part * step.out.entries;
    move(block, tiling.out.scratch, sums, tiling.out.table, out + tile.out, tiling.spread,
         [&](auto sum) PLAIT_INLINE {
           return is_whole ? Ring::finish(sum, simd::broadcast<decltype(sum)>(scale)) : sum;
         });
  }

  /// Each entry of the target is `finish` of the sum of `spread` adjacent ones of the source.
  template <class Block, class Finish>
  KOKKOS_FUNCTION void move(const Block& block, const Walk& from, const double* source,
                            const Walk& to, double* target, int spread,
                            const Finish& finish) const {
    const int* const from_rows = ints + from.rows.first;
    const int* const from_columns = ints + from.columns.first;
    const int* const to_rows = ints + to.rows.first;
    const int* const to_columns = ints + to.columns.first;
    const bool scatters = to.kind != Walk::Columns::contiguous;
    with_kind(from.kind, [&](auto kind) {
      block.template for_each_slice<double>(
          from.rows.count, from.columns.count, [=](int m, auto at) PLAIT_INLINE {
            constexpr Walk::Columns from_kind = decltype(kind)::value;
            const double* const row = source + from_rows[m];
            auto sum = read_lane<from_kind>(row, from_columns, at);
            for (int i = 1; i < spread; ++i)
              sum = Ring::plus(sum, read_lane<from_kind>(row + i, from_columns, at));
            sum = finish(sum);
            double* const out = target + to_rows[m];
            if (!scatters) return at.store(out, sum);
            for (int i = 0; i < at.count; ++i) out[to_columns[at.first + i]] = simd::entry(sum, i);
          });
    });
  }

  template <class Block>
  KOKKOS_FUNCTION void multiply(const Block& block, const double* left, const double* right,
                                double* sums, bool adds) const {
    double* const packed_right = sums + tiling.out.entries;
    double* const packed_left = packed_right + tiling.right.entries;
    const auto same = [](auto lane) PLAIT_INLINE { return lane; };
    move(block, tiling.left.table, left, tiling.left.scratch, packed_left, 1, same);
    move(block, tiling.right.table, right, tiling.right.scratch, packed_right, 1, same);
    const ProductShape shape = tiling.shape;
    for (int p = 0; p < tiling.products; ++p) {
      double* const own = sums + p * shape.rows * shape.columns;
      block.multiply(shape, Rows<double>{packed_left + p * shape.rows * shape.depth, shape.depth},
                     Rows<double>{packed_right + p * shape.depth * shape.columns, shape.columns},
                     [=](int m, auto at, auto sum) PLAIT_INLINE {
                       double* const row = own + m * shape.columns;
                       at.store(row, adds ? at.load(row) + sum : sum);
                     });
    }
  }

  template <class Block>
  KOKKOS_FUNCTION void add_terms(const Block& block, const double* left, const double* right,
                                 double* sums, bool adds) const {
    with_kind(tiling.left.table.kind, [&](auto left_kind) {
      with_kind(tiling.right.table.kind, [&](auto right_kind) {
        add_terms<decltype(left_kind)::value, decltype(right_kind)::value>(block, left, right, sums,
                                                                           adds);
      });
    });
  }

  template <Walk::Columns LeftKind, Walk::Columns RightKind, class Block>
  KOKKOS_FUNCTION void add_terms(const Block& block, const double* left, const double* right,
                                 double* sums, bool adds) const {
    const int* const left_rows = ints + tiling.left.table.rows.first;
    const int* const left_columns = ints + tiling.left.table.columns.first;
    const int* const right_rows = ints + tiling.right.table.rows.first;
    const int* const right_columns = ints + tiling.right.table.columns.first;
    const int* const terms = ints + tiling.terms.first;
    const int depth = tiling.terms.count;
    const int columns = tiling.left.table.columns.count;
    block.template for_each_slice<double>(
        tiling.left.table.rows.count, columns, [=](int m, auto at) PLAIT_INLINE {
          const double* const left_row = left + left_rows[m];
          const double* const right_row = right + right_rows[m];
          const auto term = [&](int k) PLAIT_INLINE {
            return Ring::times(
                read_lane<LeftKind>(left_row + terms[2 * k], left_columns, at),
                read_lane<RightKind>(right_row + terms[2 * k + 1], right_columns, at));
          };
          auto sum = term(0);
          for (int k = 1; k < depth; ++k) sum = Ring::plus(sum, term(k));
          double* const row = sums + m * columns;
          at.store(row, adds ? Ring::plus(sum, at.load(row)) : sum);
        });
  }
};

/// Adds the parts up, if there are several, and keeps the table's books.
template <class Ring>
struct CloseTiles : TiledStep {
  static constexpr int entries_per_block = 1024;

  Index blocks() const {
    return tiling.parts == 1 ? 1 : ceil_div(step.out.entries, entries_per_block);
  }

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Lanes<double> books{workspace, 1};
    if (Ring::is_scaled && block.index() == 0) {
      const double total =
          block.template sum<double>(static_cast<int>(tiling.tiles * tiling.parts),
                                     [&](auto at) PLAIT_INLINE { return at.load(totals); });
      block.single([&] { Ring::close(books, step, total); });
    }
    if (tiling.parts == 1) return;
    const Index first = block.index() * entries_per_block;
    const Index rest = step.out.entries - first;
    const double scale = Ring::scale_of(books, step);
    block.template for_each_slice<double>(
        rest < entries_per_block ? static_cast<int>(rest) : entries_per_block,
        [&](auto at) PLAIT_INLINE {
          auto sum = at.load(partial + first);
          for (Index part = 1; part < tiling.parts; ++part)
            sum = Ring::plus(sum, at.load(partial + part * step.out.entries + first));
          at.store(workspace + step.out.start + first,
                   Ring::finish(sum, simd::broadcast<decltype(sum)>(scale)));
        });
  }
};

}  // namespace plait::ml::exact
