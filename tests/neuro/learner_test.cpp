#include <plait/neuro/learner.hpp>

#include <numeric>

#include "neuro/reference.hpp"

namespace plait::test {
namespace {

TEST(Learner, RecoversTheAtomsThatMadeTheImages) {
  const Exec exec;
  const neuro::BatchShape batch{8, 16, 16, 1};
  const neuro::LayerSpec spec{4, {4, 4}, {4, 4}, {0.3}};
  const PlainLayer truth(spec, batch);
  // Twice as many atoms as needed, one of which can never become active.
  PlainLayer start({8, spec.patch, spec.stride, spec.sparsity}, batch, 5);
  std::fill_n(start.atoms.begin(), 16, 0);
  neuro::Learner<float> learner(exec, batch, {start.layer<float>()}, {.steps = 30});
  for (int update = 0; update < 100; ++update) {
    Doubles code = random_doubles(entries_of(truth.code()), update);
    for (double& a : code) a = a > 0.7 ? 2 * a : 0;
    learner.coder().set_images(exec, on_device<float>(truth.synthesise(code), batch));
    learner.coder().settle(exec);
    learner.update(exec);
  }
  const std::vector<float> learned = download(exec, learner.layers()[0].dictionary);
  for (auto atom = learned.begin(); atom != learned.end(); atom += 16) {
    EXPECT_NEAR(std::inner_product(atom, atom + 16, atom, 0.0), 1, 1e-5);
  }
  for (auto wanted = truth.atoms.begin(); wanted != truth.atoms.end(); wanted += 16) {
    double closest = 0;
    for (auto atom = learned.begin(); atom != learned.end(); atom += 16) {
      closest = std::max(closest, std::inner_product(wanted, wanted + 16, atom, 0.0));
    }
    EXPECT_GT(closest / std::sqrt(std::inner_product(wanted, wanted + 16, wanted, 0.0)), 0.97);
  }
}

TEST(Learner, LeavesTheGivenDictionaryAloneAndRefusesCallsOutOfTurn) {
  const Exec exec;
  const neuro::BatchShape batch{1, 8, 8, 1};
  const auto layers = neuro::random_layers<double>(exec, {{3, {4, 4}, {2, 2}, {0.1}}}, 1);
  const Doubles before = download(exec, layers[0].dictionary);
  neuro::Learner<double> learner(exec, batch, layers);
  EXPECT_THAT(error_of([&] { learner.update(exec); }), ::testing::HasSubstr("set_images"));
  learner.coder().set_images(exec, on_device<double>(random_doubles(64, 1), batch));
  learner.coder().settle(exec);
  EXPECT_THAT(error_of([&] { learner.finish_update(exec); }), ::testing::HasSubstr("start_update"));
  learner.update(exec);
  EXPECT_EQ(learner.updates(), 1);
  EXPECT_EQ(download(exec, layers[0].dictionary), before);
  EXPECT_NE(download(exec, learner.layers()[0].dictionary), before);
}

}  // namespace
}  // namespace plait::test
