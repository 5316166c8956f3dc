#include <plait/neuro/spm.hpp>

#include "support/support.hpp"
#include "support/tools.hpp"

namespace plait::neuro {
namespace {

template <class... Extents>
auto own_values(const Exec& exec, Extents... extents) {
  return test::world().fail_together([&] {
    return upload(exec, "own", test::uniform_values<double>((extents * ...), 1), extents...);
  });
}

const Network one_layer{{.atoms = 3, .patch = {4, 4}, .sparsity = {.lambda = 0.05}}};
const BatchShape tiled_batch{2, 24, 24, 1};

TEST(OneRankOutOfMemory, EndsDictionaryLearningOnAllRanks) {
  const Exec exec;
  const auto layers = random_layers<double>(exec, one_layer, 1);
  test::expect_all_ranks_to_fail_together([&] {
    Learner<double> learner(exec, tiled_batch, layers, {.steps = 12}, {},
                            {test::world(), {.groups = 1}});
    const Rectangle tile = learner.coder().tiling().pixels();
    learner.coder().set_images(exec, own_values(exec, 2, tile.rows.size(), tile.columns.size(), 1));
    const Settled settled = learner.coder().settle(exec);
    learner.update(exec);
    learner.coder().reconstruction(exec);
    return settled.energy;
  });
}

TEST(OneRankOutOfMemory, EndsThePredictionMachineOnAllRanks) {
  const Exec exec;
  const auto model = random_spm<double>(exec, one_layer, 1, {.past = 2}, {.values = {0, 1}});
  const Distribution tiles{test::world(), {.groups = 1}};
  test::expect_all_ranks_to_fail_together([&] {
    SpmLearner<double> learner(exec, tiled_batch, model, {.steps = 3}, {}, {}, tiles);
    const Rectangle tile = learner.tiling().pixels();
    const auto clips = own_values(exec, 2, 3, tile.rows.size(), tile.columns.size(), 1);
    learner.settle(exec, clips, std::vector<int>{0, 1});
    learner.update(exec);
    return Forecaster<double>(exec, tiled_batch, learner.model(), {.steps = 3}, tiles)
        .predict(exec, clips)
        .settled.energy;
  });
}

}  // namespace
}  // namespace plait::neuro
