#include <plait/neuro/spm.hpp>

#include "support/collective_calls.hpp"

#ifdef PLAIT_ENABLE_MPI

namespace plait::neuro {
namespace {

TEST(CollectiveCalls, OfLearningAndForecastsDoNotGrowWithTheTiles) {
  const Exec exec;
  const Network network{{.atoms = 3, .patch = {4, 4}, .sparsity = {.lambda = 0.05}}};
  const auto model = random_spm<double>(exec, network, 1, {.past = 2}, {.values = {0, 1}});
  test::expect_no_more_calls_on_more_ranks([&](const Communicator& ranks) {
    const BatchShape frames{2, 24, 24, 1};
    const SolverOptions solver{.steps = 6, .tolerance = 0};
    const Distribution tiles{ranks, {.groups = 1}};
    SpmLearner<double> learner(exec, frames, model, solver, {}, {}, tiles);
    const Rectangle tile = learner.tiling().pixels();
    const auto clips = upload(
        exec, "clips", test::uniform_values<double>(6 * tile.rows.size() * tile.columns.size(), 1),
        2, 3, tile.rows.size(), tile.columns.size(), 1);
    learner.settle(exec, clips, std::vector<int>{0, 1});
    learner.update(exec);
    Forecaster<double>(exec, frames, learner.model(), solver, tiles).predict(exec, clips);
  });
}

}  // namespace
}  // namespace plait::neuro

#endif
