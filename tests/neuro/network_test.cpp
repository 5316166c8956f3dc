#include <plait/neuro/tiling.hpp>

#include <rapidcheck.h>

#include "support/support.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

TEST(Tiling, PrefersGroupsAndThenSquareTiles) {
  const neuro::Network network{{.atoms = 128}};
  EXPECT_EQ(neuro::choose_grid({8, 256, 256, 3}, network, 4), (GridShape{1, 1, 4}));
  EXPECT_EQ(neuro::choose_grid({1, 1024, 1024, 3}, network, 64), (GridShape{8, 8, 1}));
  EXPECT_EQ(neuro::choose_grid({1, 8, 2048, 3}, network, 6), (GridShape{1, 6, 1}));
  EXPECT_EQ(neuro::choose_grid({3, 512, 512, 3}, network, 2).groups, 1)
      << "three samples split badly";
  EXPECT_EQ(neuro::choose_grid({8, 256, 256, 3}, network, 4, {.rows = 2}), (GridShape{2, 1, 2}));
}

TEST(Tiling, ForecastsAMachineThatIsNotAtHand) {
  const auto forecast = neuro::forecast_traffic({2, 8192, 8192, 3}, {{.atoms = 128}}, 8192);
  ASSERT_EQ(forecast.grid, (GridShape{64, 64, 2}));
  // A tile is 128 pixels wide and shares 6 with each neighbour.
  const neuro::StepCost inner = forecast.steps[65];
  EXPECT_EQ(inner.halo_messages, 8);
  EXPECT_EQ(inner.halo_bytes, (4 * 134 * 6 + 4 * 6 * 6) * 3 * 4);
  EXPECT_EQ(inner.multiply_adds, Index{4096} * 192 * 128);
  EXPECT_EQ(forecast.steps[0].halo_messages, 3);
}

TEST(Tiling, TilesCoverEveryLayerOnce) {
  EXPECT_TRUE(rc::check([] {
    const auto between = [](int low, int high) {
      return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
    };
    const auto plane = [&](int most) { return neuro::Plane{between(1, most), between(1, most)}; };
    const neuro::Network network{{2, plane(5), plane(3)}, {2, plane(3), plane(2)}};
    const neuro::BatchShape batch{between(1, 5), between(100, 130), between(100, 130), 1};
    const GridShape grid = neuro::choose_grid(batch, network, between(1, 7));
    for (std::size_t l = 0; l < 2; ++l) {
      const neuro::BatchShape input = l == 0 ? batch : neuro::code_shape(batch, network[0]);
      std::vector<int> owners(input.samples * input.rows * input.columns);
      for (int rank = 0; rank < grid.ranks(); ++rank) {
        const neuro::Tiling tiling = neuro::tiling_of(batch, network, grid, rank);
        const Rectangle& area = tiling.layers[l].pixels;
        for (Index i = 0; i < tiling.samples.size() * area.size(); ++i) {
          const Index y = area.rows.begin + i % area.size() / area.columns.size();
          ++owners.at(((tiling.samples.begin + i / area.size()) * input.rows + y) * input.columns +
                      area.columns.begin + i % area.columns.size());
        }
      }
      RC_ASSERT(std::count(owners.begin(), owners.end(), 1) == std::ssize(owners));
    }
  }));
}

}  // namespace
}  // namespace plait::test
