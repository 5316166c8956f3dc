#include <plait/core/halo.hpp>
#include <plait/core/neighbour_exchange.hpp>

#include "support/support.hpp"

namespace plait::test {
namespace {

constexpr Index halo_samples = 2;
constexpr Index halo_channels = 3;

/// A rank's part of a 23 × 19 image, grown by 1 + 2 rows and 2 + 0 columns.
Rectangle box_with_halo(GridShape grid, int rank) {
  const GridPosition at = grid.position_of(rank);
  const Interval rows = share_of(23, at.row, grid.rows);
  const Interval columns = share_of(19, at.column, grid.columns);
  return {{rows.begin - 1, rows.end + 2}, {columns.begin - 2, columns.end}};
}

/// Over the box of `rank`: what the listed ranks hold there, summed.
std::vector<double> sum_over_holders(GridShape grid, int rank, Interval holders) {
  const Rectangle box = box_with_halo(grid, rank);
  std::vector<double> sums(halo_samples * box.size() * halo_channels);
  for (Index holder = holders.begin; holder < holders.end; ++holder) {
    const Rectangle held = box_with_halo(grid, static_cast<int>(holder));
    for (Index i = 0; i < static_cast<Index>(sums.size()); ++i) {
      const Index pixel = i / halo_channels % box.size();
      const Index y = box.rows.begin + pixel / box.columns.size();
      const Index x = box.columns.begin + pixel % box.columns.size();
      if (y >= held.rows.begin && y < held.rows.end && x >= held.columns.begin &&
          x < held.columns.end) {
        const Index sample = i / halo_channels / box.size();
        sums[i] += static_cast<double>(
            (holder + 1) * (((sample * 30 + y + 2) * 30 + x + 2) * 3 + i % halo_channels));
      }
    }
  }
  return sums;
}

TEST(Halo, SumsWhatNeighboursHoldOnEveryGrid) {
  const int rank = world().rank();
  for (const GridShape shape : grids_of(world().size())) {
    for (const bool gpu_aware : {false, on_host<>}) {
      SCOPED_TRACE(grid_text(shape));
      const ProcessGrid grid(world(), shape);
      const Rectangle box = box_with_halo(shape, rank);
      const HaloShape halo{halo_samples, box.rows.size(), box.columns.size(), halo_channels, 3, 2};
      const auto tile = upload(Exec(), "tile", sum_over_holders(shape, rank, {rank, rank + 1}),
                               halo.samples, halo.rows, halo.columns, halo.channels);
      HaloExchange<double> exchange(Exec(), grid, halo, {.gpu_aware_mpi = gpu_aware});
      const Index sent_before = world().log()[Phase::halo_wait].messages;
      exchange.start(Exec(), tile);
      exchange.finish(Exec());
      exchange.finish(Exec());

      const Index first = grid.position().group * shape.tiles();
      EXPECT_EQ(download(Exec(), tile),
                sum_over_holders(shape, rank, {first, first + shape.tiles()}));
      EXPECT_EQ(world().log()[Phase::halo_wait].messages - sent_before,
                static_cast<Index>(overlaps_of(shape, grid.position(), halo).size()));
    }
  }
}

TEST(Halo, OneThinTileFailsOnEveryRank) {
  const ProcessGrid grid(world(), {.rows = world().size()});
  const HaloShape halo{1, world().is_root() ? 5 : 9, 8, 1, 3, 0};
  EXPECT_EQ(error_of([&] { const HaloExchange<float> exchange(Exec(), grid, halo); }),
            world().size() == 1 ? "" : "a tile with its halo is 5 x 8; expected at least 6 x 0");
}

/// Every pair of ranks swaps another number of entries, too many for MPI to send eagerly.
std::vector<Neighbour> all_other_ranks() {
  std::vector<Neighbour> others;
  for (int rank = world().size() - 1; rank >= 0; --rank) {
    if (rank != world().rank()) others.push_back({rank, Index{9000} * (rank + world().rank())});
  }
  return others;
}

TEST(NeighbourExchange, SwapsUnevenMessagesAlsoAfterARankHasFailed) {
  std::vector<double> sent;
  std::vector<double> expected;
  for (const auto [rank, entries] : all_other_ranks()) {
    for (Index i = 0; i < entries; ++i) {
      sent.push_back(static_cast<double>(100 * i + 10 * world().rank() + rank));
      expected.push_back(static_cast<double>(100 * i + 10 * rank + world().rank()));
    }
  }
  const auto swap = [&](int failing_rank) {
    return world().fail_together([&] {
      NeighbourExchange<double> exchange(Exec(), world(), all_other_ranks());
      plait::copy(Exec(), exchange.outgoing(), sent);
      for (int round = 0; round < 3; ++round) {
        require(round == 0 || world().rank() != failing_rank, "gone");
        exchange.start(Exec());
        exchange.advance();
        exchange.finish(Exec());
      }
      return download(Exec(), exchange.incoming());
    });
  };
  EXPECT_EQ(error_of([&] { swap(world().size() - 1); }), "gone");
  EXPECT_EQ(swap(-1), expected);
  EXPECT_THAT(error_of([] {
                NeighbourExchange<float>(Exec(), world(), {{world().rank(), 1}});
              }),
              ::testing::HasSubstr("expected another of the"));
}

TEST(ProcessGrid, ListsGridsAndNeighbours) {
  EXPECT_EQ(grids_of(12).size(), 18U);
  EXPECT_EQ(grids_of(12, {.rows = 2, .groups = 3}), (std::vector<GridShape>{{2, 2, 3}}));
  EXPECT_THAT(error_of([] { grids_of(12, {.rows = 5}); }), ::testing::HasSubstr("5 x any tiles"));
  const HaloShape halo{1, 10, 10, 1, 2, 2};
  EXPECT_EQ(overlaps_of({3, 3, 1}, {1, 1, 0}, halo).size(), 8U);
  EXPECT_EQ(overlaps_of({3, 3, 1}, {0, 2, 0}, halo).size(), 3U);
}

}  // namespace
}  // namespace plait::test
