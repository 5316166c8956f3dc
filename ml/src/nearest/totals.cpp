#include "nearest/totals.hpp"

#include <algorithm>

#include "points.hpp"

#include <plait/core/collectives.hpp>

namespace plait::ml::nearest {
namespace {

constexpr int summed_columns = 256;
constexpr int moves_together = 8;

/// One block per part and strip of columns. It takes its rows in order, whatever the threads.
template <class Points>
struct FollowMoves {
  Points points;
  Changes changes;
  int clusters;
  bool afresh;
  double* parts;
  Index part_count;
  Index part_size;

  KOKKOS_FUNCTION int strips() const {
    return Points::sparse ? 1 : ceil_div(points.columns, summed_columns);
  }

  /// Afresh, each row comes from nowhere.
  KOKKOS_FORCEINLINE_FUNCTION Move move_at(Index slot) const {
    return afresh ? Move{static_cast<int>(slot), -1, changes.labels[slot]} : changes.moves[slot];
  }

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index part = block.index() / strips();
    const auto strip = static_cast<int>(block.index() % strips());
    const Index blocks = ceil_div(points.rows, changes.block_rows);
    double* const sums = parts + part * part_size;
    double* const counts = sums + Index{clusters} * points.columns;
    double moves = 0;
    double searches = 0;
    for (Index b = blocks * part / part_count; b < blocks * (part + 1) / part_count; ++b) {
      const Index first = b * changes.block_rows;
      const BlockTally tally = changes.tallies[b];
      const Index end =
          first + (afresh ? rows_from(first, changes.block_rows, points.rows) : tally.moves);
      add(block, first, end, strip * summed_columns, sums);
      if (strip == 0) block.single([&] { count(first, end, counts); });
      moves += tally.moves;
      searches += tally.searches;
    }
    if (strip != 0) return;
    block.single([&] {
      counts[clusters] = moves;
      counts[clusters + 1] = searches;
    });
  }

  KOKKOS_FUNCTION void count(Index first, Index end, double* counts) const {
    for (Index slot = first; slot < end; ++slot) {
      const Move move = move_at(slot);
      counts[move.to] += 1;
      if (move.from >= 0) counts[move.from] -= 1;
    }
  }

  template <class Block>
  KOKKOS_FUNCTION void add(const Block& block, Index first, Index end, int column,
                           double* sums) const {
    const Index n = points.columns;
    const auto transfer = [&](Move move, Index feature, double value) PLAIT_INLINE {
      sums[move.to * n + feature] += value;
      if (move.from >= 0) sums[move.from * n + feature] -= value;
    };
    if constexpr (Points::sparse) {
      for (Index slot = first; slot < end; ++slot) {
        const Move move = move_at(slot);
        const Index start = points.starts[move.row];
        block.for_each(static_cast<int>(points.starts[move.row + 1] - start), [&](int e) {
          transfer(move, points.features[start + e], points.values[start + e]);
        });
      }
    } else if (n < moves_together) {
      block.for_each(points.columns, [&](int f) {
        for (Index slot = first; slot < end; ++slot) {
          const Move move = move_at(slot);
          transfer(move, f, points.row(move.row)[f]);
        }
      });
    } else {
      for (; first < end; first += moves_together) {
        add_lanes(block, first, simd::min(first + moves_together, end), column, sums + column);
      }
    }
  }

  template <class Block>
  KOKKOS_FUNCTION void add_lanes(const Block& block, Index first, Index end, int column,
                                 double* sums) const {
    using L = typename Block::template Lane<double>;
    const Index n = points.columns;
    const int columns = simd::min(int{summed_columns}, points.columns - column);
    block.template for_each_slice<double>(columns, [&](auto at) PLAIT_INLINE {
      for (Index slot = first; slot < end; ++slot) {
        const Move move = move_at(slot);
        const L value = simd::convert<L>(at.load(points.row(move.row) + column));
        at.store(sums + move.to * n, at.load(sums + move.to * n) + value);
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
                               clusters * (samples.features + 1) + 2)),
      parts_(allocate<double>(
          exec, "plait::ml::nearest_parts",
          part_count_for(ceil_div(samples.rows, changes.block_rows), size_of(values_)),
          values_.size())),
      ranks_(ranks),
      tail_(clusters + 2) {}

template <class T>
void Totals<T>::update(const Exec& exec, bool afresh) {
  const Index parts = extent(parts_, 0);
  const Index size = size_of(values_);
  if (afresh) fill(exec, parts_, 0.0);
  with_points(samples_, [&](auto points) {
    const FollowMoves<decltype(points)> follow{points,        changes_, clusters_, afresh,
                                               parts_.data(), parts,    size};
    for_each_block("plait::ml::nearest_follow_moves", exec, {.blocks = parts * follow.strips()},
                   follow);
  });
  for_each_block("plait::ml::nearest_add_parts", exec,
                 {.blocks = ceil_div(size, AddParts::entries_together)},
                 AddParts{{parts_.data(), size}, static_cast<int>(parts), values_.data()});
  all_reduce(exec, ranks_, values_);
  plait::copy(exec, tail_, std::span(values_.data() + size - tail_.size(), tail_.size()));
  exec.fence();
}

template class Totals<float>;
template class Totals<double>;

}  // namespace plait::ml::nearest
