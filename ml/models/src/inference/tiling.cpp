#include "inference/tiling.hpp"

#include <plait/core/machine.hpp>

#include <algorithm>
#include <array>
#include <limits>

namespace plait::ml::exact {
namespace {

using Axes = std::vector<Axis>;
using Stride = int Axis::*;

constexpr std::array<Stride, 3> strides{&Axis::left, &Axis::right, &Axis::out};
/// Of each table's share of a tile: three fit the second-level cache. A GPU needs more blocks.
constexpr Index most_tile_entries = team_form ? 1 << 11 : 1 << 14;
/// Adjacent entries that a tile should take from each table.
constexpr Index least_run = 32;
/// A lane may read this far past the end of a list of columns.
constexpr int padding = 16;

/// The part that an axis plays in a batch of matrix products.
enum class Role { batch, row, column, depth };

Role role_of(const Axis& axis) {
  if (axis.out == 0) return Role::depth;
  if ((axis.left == 0) == (axis.right == 0)) return Role::batch;
  return axis.left == 0 ? Role::column : Role::row;
}

template <class Keep>
Axes axes_where(const Axes& axes, const Keep& keep) {
  Axes kept;
  std::ranges::copy_if(axes, std::back_inserter(kept), keep);
  return kept;
}

Axes with_role(const Axes& axes, Role role) {
  return axes_where(axes, [&](const Axis& axis) { return role_of(axis) == role; });
}

/// Those of one table, from its slowest to its fastest.
Axes of_table(const Axes& axes, Stride stride) {
  Axes own = axes_where(axes, [&](const Axis& axis) { return axis.*stride != 0; });
  std::ranges::sort(own, std::greater(), stride);
  return own;
}

Index count_of(const Axes& axes) {
  Index count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

/// So that a tile can hold a part of a variable with many states.
Axes in_prime_factors(const Axes& axes) {
  Axes factors;
  for (Axis axis : axes) {
    for (int prime = 2; axis.size > 1; ++prime) {
      for (; axis.size % prime == 0; axis.size /= prime) {
        const int rest = axis.size / prime;
        factors.push_back({prime, axis.left * rest, axis.right * rest, axis.out * rest});
      }
    }
  }
  return factors;
}

void append_offsets(std::vector<int>& ints, std::span<const Axis> axes,
                    std::span<const Stride> wanted) {
  const std::size_t first = ints.size();
  ints.resize(first + wanted.size());
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const std::size_t done = ints.size() - first;
    ints.resize(first + done * axis->size);
    int* const list = ints.data() + first;
    for (std::size_t which = 0; which < wanted.size(); ++which) {
      const int stride = *axis.*wanted[which];
      for (std::size_t i = which + done; i < done * axis->size; i += wanted.size())
        list[i] = list[i - done] + stride;
    }
  }
}

Walk::Columns kind_of(std::span<const Axis> columns, Stride stride) {
  bool is_contiguous = true;
  bool is_constant = true;
  int expected = 1;
  for (auto axis = columns.rbegin(); axis != columns.rend(); expected *= axis++->size) {
    is_contiguous &= *axis.*stride == expected;
    is_constant &= *axis.*stride == 0;
  }
  if (is_contiguous) return Walk::Columns::contiguous;
  return is_constant ? Walk::Columns::constant : Walk::Columns::scattered;
}

/// Walks over `axes` by their `left` and by their `right`, cut alike into rows and columns.
std::pair<Walk, Walk> walks_over(std::span<const Axis> axes, Lists& lists) {
  const auto kinds = [&](std::size_t count) {
    return std::pair(kind_of(axes.last(count), &Axis::left),
                     kind_of(axes.last(count), &Axis::right));
  };
  std::size_t count = 0;
  for (int columns = 1; count < axes.size() && columns < 256;) {
    if (columns >= 8 && kinds(count + 1) != kinds(count)) break;
    columns *= axes[axes.size() - ++count].size;
  }
  const auto walk = [&](Stride stride) {
    const auto list = [&](std::span<const Axis> part) {
      const Index first = std::ssize(lists.ints);
      append_offsets(lists.ints, part, std::span(&stride, 1));
      return List{first, static_cast<int>(std::ssize(lists.ints) - first)};
    };
    const Walk made{list(axes.first(axes.size() - count)), list(axes.last(count)),
                    kind_of(axes.last(count), stride)};
    lists.ints.resize(lists.ints.size() + padding);
    return made;
  };
  return {walk(&Axis::left), walk(&Axis::right)};
}

/// Between a table, in its order, and scratch that is row-major over `packed`.
Transfer transfer_of(const Axes& packed, Stride stride, int spread, Lists& lists) {
  Axes both(packed.size());
  int entries = 1;
  for (Index i = std::ssize(packed) - 1; i >= 0; entries *= packed[i--].size)
    both[i] = {packed[i].size, packed[i].*stride, entries * spread};
  std::ranges::stable_sort(both, std::greater(), &Axis::left);
  const auto [table, scratch] = walks_over(both, lists);
  return {table, scratch, entries};
}

Axes joined(std::initializer_list<Axes> parts) {
  Axes all;
  for (const Axes& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

/// Moves axes into a tile while each table's share of it stays within a limit.
class TileChoice {
 public:
  TileChoice(Axes axes, Index limit) : outside_(std::move(axes)), limit_(limit) {
    const auto finest = [](const Axis& axis) {
      int least = std::numeric_limits<int>::max();
      for (const Stride stride : strides) {
        if (axis.*stride != 0) least = std::min(least, axis.*stride);
      }
      return least;
    };
    std::ranges::stable_sort(outside_, {}, finest);
  }

  /// Takes the finest axis that `wanted` holds for and that fits.
  template <class Wanted>
  bool take(const Wanted& wanted) {
    const auto axis = std::find_if(outside_.begin(), outside_.end(), [&](const Axis& candidate) {
      return wanted(candidate) && fits(candidate);
    });
    if (axis == outside_.end()) return false;
    for (int table = 0; table < 3; ++table)
      shares_[table] *= *axis.*strides[table] != 0 ? axis->size : 1;
    inside_.insert(inside_.begin(), *axis);
    outside_.erase(axis);
    return true;
  }

  template <class Wanted>
  void take_all(const Wanted& wanted) {
    while (take(wanted)) {
    }
  }

  /// Each entry of `out` will have so many sums.
  void spread_by(Index count) { shares_[2] *= count; }

  const Axes& inside() const { return inside_; }
  const Axes& outside() const { return outside_; }

 private:
  bool fits(const Axis& axis) const {
    for (int table = 0; table < 3; ++table) {
      if (axis.*strides[table] != 0 && shares_[table] * axis.size > limit_) return false;
    }
    return true;
  }

  Axes inside_;
  Axes outside_;
  Index limit_;
  std::array<Index, 3> shares_{1, 1, 1};
};

void take_runs(TileChoice& choice) {
  for (Index run = 8; run <= least_run; run *= 2) {
    for (const Stride stride : strides)
      choice.take_all([&](const Axis& axis) { return axis.*stride != 0 && axis.*stride < run; });
  }
}

/// Grows the shortest side of the products, so that each packed entry is used often.
void balance_products(TileChoice& choice) {
  std::vector sides{Role::row, Role::column, Role::depth};
  while (!sides.empty()) {
    const auto side = std::ranges::min_element(
        sides, {}, [&](Role role) { return count_of(with_role(choice.inside(), role)); });
    if (!choice.take([&](const Axis& axis) { return role_of(axis) == *side; })) sides.erase(side);
  }
}

bool suits_engine(const Axes& axes) {
  const Index rows = count_of(with_role(axes, Role::row));
  const Index columns = count_of(with_role(axes, Role::column));
  const Index depth = count_of(with_role(axes, Role::depth));
  return std::min(rows, depth) >= 4 && columns >= 8 && rows * columns * depth >= 1024;
}

void plan_products(Tiling& tiling, const Axes& tile, Lists& lists) {
  const Axes batch = of_table(with_role(tile, Role::batch), &Axis::out);
  const Axes rows = of_table(with_role(tile, Role::row), &Axis::out);
  const Axes columns = of_table(with_role(tile, Role::column), &Axis::out);
  Axes depth = with_role(tile, Role::depth);
  std::ranges::sort(depth, std::greater(), &Axis::left);
  tiling.products = static_cast<int>(count_of(batch));
  tiling.shape = {static_cast<int>(count_of(rows)), static_cast<int>(count_of(columns)),
                  static_cast<int>(count_of(depth))};
  tiling.left = transfer_of(joined({batch, rows, depth}), &Axis::left, 1, lists);
  tiling.right = transfer_of(joined({batch, depth, columns}), &Axis::right, 1, lists);
  tiling.out = transfer_of(joined({batch, rows, columns}), &Axis::out, 1, lists);
}

template <class IsSpread>
void plan_loops(Tiling& tiling, const Axes& tile, const IsSpread& is_spread, Lists& lists) {
  const Axes kept = of_table(tile, &Axis::out);
  const Axes spread = of_table(axes_where(tile, is_spread), &Axis::right);
  tiling.spread = static_cast<int>(count_of(spread));
  tiling.out = transfer_of(kept, &Axis::out, tiling.spread, lists);
  std::tie(tiling.left.table, tiling.right.table) = walks_over(joined({kept, spread}), lists);
  tiling.terms = lists.add_offset_pairs(
      axes_where(tile, [&](const Axis& axis) { return axis.out == 0 && !is_spread(axis); }));
}

}  // namespace

List Lists::add_axes(const Axes& more) {
  axes.insert(axes.end(), more.begin(), more.end());
  return {std::ssize(axes) - std::ssize(more), static_cast<int>(more.size())};
}

List Lists::add_offset_pairs(const Axes& over) {
  const Index first = std::ssize(ints);
  append_offsets(ints, over, std::span(strides).first(2));
  return {first, static_cast<int>((std::ssize(ints) - first) / 2)};
}

Tiling tiling_of(const Axes& whole_axes, bool multiplies, Lists& lists) {
  const Axes axes = in_prime_factors(whole_axes);
  Index largest = 0;
  for (const Stride stride : strides) largest = std::max(largest, count_of(of_table(axes, stride)));
  const Index limit = std::clamp<Index>(largest / 4, 1024, most_tile_entries);
  const auto any = [](const Axis& /*axis*/) { return true; };
  Tiling tiling;
  TileChoice choice(axes, limit);
  take_runs(choice);
  balance_products(choice);
  choice.take_all(any);
  if (multiplies && suits_engine(choice.inside())) {
    plan_products(tiling, choice.inside(), lists);
  } else {
    const bool is_deep = count_of(with_role(axes, Role::depth)) >= 256;
    const auto is_spread = [&](const Axis& axis) {
      return is_deep && axis.out == 0 && axis.right != 0 && axis.right < 16;
    };
    choice = TileChoice(axes, limit);
    choice.take_all(is_spread);
    choice.spread_by(count_of(choice.inside()));
    take_runs(choice);
    // Terms inside the tile are summed in registers.
    choice.take_all([&](const Axis& axis) {
      return axis.out == 0 && count_of(with_role(choice.inside(), Role::depth)) < 16;
    });
    choice.take_all(any);
    plan_loops(tiling, choice.inside(), is_spread, lists);
  }
  const Axes outer = of_table(choice.outside(), &Axis::out);
  Axes outer_depth = with_role(choice.outside(), Role::depth);
  std::ranges::reverse(outer_depth);
  tiling.outer = lists.add_axes(outer);
  tiling.outer_depth = lists.add_axes(outer_depth);
  tiling.tiles = count_of(outer);
  tiling.depth_tiles = count_of(outer_depth);
  tiling.parts = static_cast<int>(std::min(ceil_div(tiling.depth_tiles, 4),
                                           ceil_div(work_sizes<>.blocks_to_fill, tiling.tiles)));
  return tiling;
}

}  // namespace plait::ml::exact
