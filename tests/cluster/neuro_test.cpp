#include <plait/neuro/learner.hpp>
#include <plait/neuro/spm.hpp>

#include "cluster/growth.hpp"

namespace plait::neuro {
namespace {

constexpr int tile_side = 8;

GridShape tiles_of(const Communicator& ranks) { return {5, ranks.size() / 5, 1}; }

TEST(ThousandRanks, LearningAndForecastsOnTiles) {
  test::expect_growth([](const Exec& exec, const Communicator& ranks) {
    const Network network{{.atoms = 3, .patch = {4, 4}, .sparsity = {.lambda = 0.05}}};
    const auto model = random_spm<float>(exec, network, 1, {.past = 2}, {.values = {0, 1}});
    const Distribution tiles{ranks, tiles_of(ranks)};
    const BatchShape frames{2, tile_side * tiles.grid.rows, tile_side * tiles.grid.columns, 1};
    const SolverOptions solver{.steps = 6, .tolerance = 0};
    SpmLearner<float> learner(exec, frames, model, solver, {}, {}, tiles);
    const Rectangle tile = learner.tiling().pixels();
    const auto clips = upload(
        exec, "clips", test::uniform_values<float>(6 * tile.rows.size() * tile.columns.size(), 1),
        2, 3, tile.rows.size(), tile.columns.size(), 1);
    learner.settle(exec, clips, std::vector<int>{0, 1});
    learner.update(exec);
    Forecaster<float>(exec, frames, learner.model(), solver, tiles).predict(exec, clips);
  });
}

TEST(ThousandRanks, LearningOnTheUsersOwnDivision) {
  // A rank compares its part with those of all others.
  test::expect_growth(
      [](const Exec& exec, const Communicator& ranks) {
        const LayerSpec layer{
            .atoms = 3, .patch = {4, 4}, .sparsity = {0.1}, .border = Border::periodic};
        const int rows = tile_side * ranks.size();
        // The first rank has fewer rows than Plait would give it, and the last more.
        const auto start = [&](int rank) {
          return rank % ranks.size() == 0 ? tile_side * rank : tile_side * rank - 3;
        };
        const Rectangle own{{start(ranks.rank()), start(ranks.rank() + 1)}, {0, tile_side}};
        Learner<float> learner(exec, {1, rows, tile_side, 1},
                               random_layers<float>(exec, {layer}, 1), {.steps = 6, .tolerance = 0},
                               {}, {.ranks = ranks, .pixels = own});
        learner.coder().set_images(
            exec, upload(exec, "field", test::uniform_values<float>(own.size(), 1), 1,
                         own.rows.size(), tile_side, 1));
        learner.coder().settle(exec);
        learner.update(exec);
      },
      {.bytes_allocated = 1800});
}

}  // namespace
}  // namespace plait::neuro
