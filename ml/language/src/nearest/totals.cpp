#include "nearest/totals.hpp"

#include <algorithm>

#include "points.hpp"

#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>

namespace plait::ml::nearest {
namespace {

constexpr int summed_columns = 256;
constexpr int moves_together = 8;

/// One block per part, strip of columns and range of clusters. It takes its rows in order, so
/// neither the threads nor the ranges change a sum.
template <class Points>
struct FollowMoves {
  Points points;
  Changes changes;
  int clusters;
  bool afresh;
  double* parts;
  Index part_count;
  Index part_size;
  int ranges = 1;

  KOKKOS_FUNCTION int strips() const {
    return Points::sparse ? 1 : ceil_div(points.columns, summed_columns);
  }

  /// Afresh, each row comes from nowhere. So does one from outside the range, and one that leaves
  /// it goes nowhere.
  KOKKOS_FORCEINLINE_FUNCTION Move move_at(Index slot, Interval range) const {
    const Move move =
        afresh ? Move{static_cast<int>(slot), -1, changes.labels[slot]} : changes.moves[slot];
    const auto inside = [&](int j) { return j >= range.begin && j < range.end ? j : -1; };
    return {move.row, inside(move.from), inside(move.to)};
  }

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index part = block.index() / ranges / strips();
    const auto strip = static_cast<int>(block.index() / ranges % strips());
    const Index place = block.index() % ranges;
    const Interval range{clusters * place / ranges, clusters * (place + 1) / ranges};
    const Index blocks = ceil_div(points.rows, changes.block_rows);
    double* const sums = parts + part * part_size;
    double* const counts = sums + Index{clusters} * points.columns;
    int* const own = block.template scratch<int>();
    double moves = 0;
    double searches = 0;
    for (Index b = blocks * part / part_count; b < blocks * (part + 1) / part_count; ++b) {
      const Index first = b * changes.block_rows;
      const BlockTally tally = changes.tallies[b];
      const int slots = afresh ? rows_from(first, changes.block_rows, points.rows) : tally.moves;
      const int count = ranges == 1 ? slots : block.select(slots, own, [&](int i) {
        const Move move = move_at(first + i, range);
        return (move.from & move.to) >= 0;
      });
      const auto move_of = [&](int m) PLAIT_INLINE {
        return move_at(first + (ranges == 1 ? m : own[m]), range);
      };
      add(block, count, move_of, strip * summed_columns, sums);
      if (strip == 0)
        block.single([&] {
          for (int m = 0; m < count; ++m) transfer(move_of(m), 1, 1.0, counts);
        });
      moves += tally.moves;
      searches += tally.searches;
    }
    if (strip != 0 || place != 0) return;
    block.single([&] {
      counts[clusters] = moves;
      counts[clusters + 1] = searches;
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION static void transfer(Move move, Index stride, double value,
                                                   double* sums) {
    if (move.to >= 0) sums[move.to * stride] += value;
    if (move.from >= 0) sums[move.from * stride] -= value;
  }

  template <class Block, class MoveOf>
  KOKKOS_FUNCTION void add(const Block& block, int count, const MoveOf& move_of, int column,
                           double* sums) const {
    const Index n = points.columns;
    if constexpr (Points::sparse) {
      for (int m = 0; m < count; ++m) {
        const Move move = move_of(m);
        const Index start = points.starts[move.row];
        block.for_each(static_cast<int>(points.starts[move.row + 1] - start), [&](int e) {
          transfer(move, n, points.values[start + e], sums + points.features[start + e]);
        });
      }
    } else if (n < moves_together) {
      block.for_each(points.columns, [&](int f) {
        for (int m = 0; m < count; ++m) {
          const Move move = move_of(m);
          transfer(move, n, points.row(move.row)[f], sums + f);
        }
      });
    } else {
      for (int first = 0; first < count; first += moves_together) {
        Move some[moves_together];
        const int taken = rows_from(first, moves_together, count);
        for (int m = 0; m < taken; ++m) some[m] = move_of(first + m);
        add_lanes(block, some, taken, column, sums + column);
      }
    }
  }

  template <class Block>
  KOKKOS_FUNCTION void add_lanes(const Block& block, const Move* moves, int count, int column,
                                 double* sums) const {
    using L = typename Block::template Lane<double>;
    const Index n = points.columns;
    const int columns = simd::min(int{summed_columns}, points.columns - column);
    block.template for_each_slice<double>(columns, [&](auto at) PLAIT_INLINE {
      for (int m = 0; m < count; ++m) {
        const Move move = moves[m];
        const L value = simd::convert<L>(at.load(points.row(move.row) + column));
        if (move.to >= 0) at.store(sums + move.to * n, at.load(sums + move.to * n) + value);
        if (move.from >= 0) at.store(sums + move.from * n, at.load(sums + move.from * n) - value);
      }
    });
  }
};

struct AddParts {
  static constexpr int entries_together = 2048;

  Rows<double> parts;
  int part_count;
  double* totals;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index first = block.index() * entries_together;
    block.template for_each_slice<double>(rows_from(first, entries_together, parts.stride),
                                          [&](auto at) PLAIT_INLINE {
                                            simd::LaneOf<decltype(at)> sum{};
                                            for (int part = 0; part < part_count; ++part)
                                              sum += at.load(parts.row(part) + first);
                                            at.store(totals + first, sum);
                                          });
  }
};

struct CountEmpty {
  int clusters;
  double* counts;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<double>;
    const double empty = block.template sum<double>(
        clusters, [&](auto at) { return at.load(counts) == 0 ? simd::broadcast<L>(1) : L{}; });
    block.single([&] { counts[clusters + 2] = empty; });
  }
};

/// As many parts as keep their sums within a few megabytes.
Index part_count_for(Index blocks, Index part_size) {
  constexpr Index budget = std::min<Index>(work_sizes<>.buffer_entries, 1 << 22);
  return std::max<Index>(1, std::min({blocks, budget / part_size, work_sizes<>.blocks_to_fill}));
}

}  // namespace

template <class T>
Totals<T>::Totals(const Exec& exec, const Samples<T>& samples, int clusters, Changes changes,
                  const Communicator& ranks)
    : samples_(samples),
      clusters_(clusters),
      changes_(changes),
      values_(allocate<double>(exec, "plait::ml::nearest_totals",
                               clusters * (samples.features + 1) + 3)),
      parts_(allocate<double>(
          exec, "plait::ml::nearest_parts",
          part_count_for(ceil_div(samples.rows, changes.block_rows), size_of(values_)),
          values_.size())),
      ranks_(ranks) {}

template <class T>
void Totals<T>::update(const Exec& exec, bool afresh) {
  const Index parts = extent(parts_, 0);
  const Index size = size_of(values_);
  if (afresh) fill(exec, parts_, 0.0);
  with_points(samples_, [&](auto points) {
    FollowMoves<decltype(points)> follow{points,        changes_, clusters_, afresh,
                                         parts_.data(), parts,    size};
    const Index blocks = parts * follow.strips();
    const Index entries = size_of(samples_.dense) + size_of(samples_.values);
    if (team_form || 16 * entries >= least_shared_work) {
      follow.ranges =
          static_cast<int>(std::clamp<Index>(concurrent_blocks(exec) / blocks, 1, clusters_));
    }
    for_each_block("plait::ml::nearest_follow_moves", exec,
                   {.blocks = blocks * follow.ranges,
                    .scratch_bytes = changes_.block_rows * Index{sizeof(int)}},
                   follow);
  });
  for_each_block("plait::ml::nearest_add_parts", exec,
                 {.blocks = ceil_div(size, AddParts::entries_together)},
                 AddParts{{parts_.data(), size}, static_cast<int>(parts), values_.data()});
  all_reduce(exec, ranks_, values_);
  for_each_block("plait::ml::nearest_count_empty", exec, {.blocks = 1},
                 CountEmpty{clusters_, values_.data() + clusters_ * samples_.features});
  plait::copy(exec, std::span<double>(tail_),
              std::span(values_.data() + size - tail_.size(), tail_.size()));
  exec.fence();
}

PLAIT_INSTANTIATE_CLASS(Totals);

}  // namespace plait::ml::nearest
