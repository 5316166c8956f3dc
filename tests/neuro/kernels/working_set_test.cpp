#include <plait/neuro/learner.hpp>

#include "neuro/reference.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

/// Atoms with a common mean overlap much, as learned ones do.
PlainLayer coherent_layer(const neuro::LayerSpec& spec, neuro::BatchShape batch) {
  PlainLayer layer(spec, batch);
  for (double& weight : layer.atoms) weight = static_cast<float>(weight + 0.1);
  return layer;
}

template <class T>
neuro::Coder<T> started(const PlainLayer& layer, const Doubles& image,
                        const neuro::SolverOptions& options, const Doubles& mask = {}) {
  neuro::Coder<T> coder(Exec(), layer.input, {layer.layer<T>()},
                        neuro::detail::for_codes_alone(options, {layer.spec}));
  coder.set_images(Exec(), on_device<T>(image, layer.input),
                   mask.empty() ? Array<T, 4>() : on_device<T>(mask, layer.input));
  return coder;
}

template <class T>
Doubles code_of(const neuro::Coder<T>& coder) {
  const std::vector<T> code = download(Exec(), coder.codes(Exec()));
  return {code.begin(), code.end()};
}

/// At the minimum the drive is ±lambda where a unit is active, and no more elsewhere.
double worst_violation(const PlainLayer& layer, const Doubles& drives, const Doubles& code) {
  const neuro::Sparsity& sparsity = layer.spec.sparsity;
  double worst = 0;
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (code[i] < 0 && !sparsity.signed_codes) return HUGE_VAL;
    const double silent =
        (sparsity.signed_codes ? std::abs(drives[i]) : drives[i]) - sparsity.lambda;
    const double active = std::abs(drives[i] - std::copysign(sparsity.lambda, code[i]));
    worst = std::max(worst, code[i] == 0 ? silent : active);
  }
  return worst;
}

template <class T>
class WorkingSet : public ::testing::Test {};

using Reals = ::testing::Types<float, double>;
TYPED_TEST_SUITE(WorkingSet, Reals);

TYPED_TEST(WorkingSet, EndsAtTheMinimumOnEveryShape) {
  using T = TypeParam;
  const std::vector<std::pair<neuro::LayerSpec, neuro::BatchShape>> problems{
      {{9, {5, 5}, {1, 1}, {.lambda = 0.8, .signed_codes = true}}, {1, 25, 23, 1}},
      {{3, {4, 5}, {2, 3}, {0.2}, 0.7}, {3, 7, 9, 3}},
      {{150, {3, 8}, {1, 1}, {.lambda = 1.2, .signed_codes = true}}, {1, 3, 10, 5}},
      {{5, {1, 2}, {2, 5}, {0.1}, 3}, {2, 11, 13, 2}},
      {{2, {1, 37}, {1, 1}, {0.5}}, {1, 1, 90, 1}},
      {{3, {6, 6}, {1, 1}, {.lambda = 0.01, .signed_codes = true}}, {1, 1, 1, 1}},
      {{2, {16, 14}, {1, 1}, {.lambda = 1.5, .signed_codes = true}}, {1, 26, 17, 1}}};
  int number = 0;
  for (const auto& [spec, batch] : problems) {
    SCOPED_TRACE(text("problem ", number++));
    const PlainLayer layer = coherent_layer(spec, batch);
    const Doubles image = random_doubles(entries_of(batch), 2);
    Doubles mask(number % 2 == 0 && image.size() > 1 ? image.size() : 0);
    for (std::size_t p = 0; p < mask.size(); ++p) mask[p] = p * p % 7 < 3 ? 1 : 0;
    auto coder = started<T>(layer, image, {.tolerance = 1e-11, .working_set = true}, mask);
    const neuro::Settled settled = coder.settle(Exec());
    const Doubles code = code_of(coder);
    const PlainState state({layer}, image, {code}, mask);
    EXPECT_TRUE(settled.converged);
    EXPECT_GT(settled.active_units, 0);
    EXPECT_EQ(settled.active_units, std::ssize(code) - std::count(code.begin(), code.end(), 0.0));
    EXPECT_NEAR(settled.energy / state.energy, 1, 1e-5);
    EXPECT_LT(worst_violation(layer, state.drives[0], code), sizeof(T) == 4 ? 3e-3 : 1e-4);
  }
}

class WorkingSets : public ::testing::Test {
 public:
  const Exec exec{};
  const PlainLayer layer =
      coherent_layer({6, {5, 5}, {1, 1}, {.lambda = 0.4, .signed_codes = true}}, {2, 9, 8, 1});
  const Doubles image = random_doubles(entries_of(layer.input), 3);

  neuro::Settled settled(const neuro::SolverOptions& options) const {
    return started<double>(layer, image, options).settle(exec);
  }
};

TEST_F(WorkingSets, ServeLongRunsByDefaultAndNeedFewerSteps) {
  const neuro::Settled all_units = settled({.tolerance = 1e-9, .working_set = false});
  const neuro::Settled by_default = settled({.tolerance = 1e-9});
  EXPECT_NEAR(by_default.energy / all_units.energy, 1, 1e-6);
  EXPECT_LT(2 * by_default.steps, all_units.steps);
  EXPECT_EQ(settled({.steps = 63}).energy, settled({.steps = 63, .working_set = false}).energy);
  EXPECT_EQ(settled({.steps = 64}).energy, settled({.steps = 64, .working_set = true}).energy);
}

TEST_F(WorkingSets, ServeEncodeByDefaultAndLeaveACoderItsPotentials) {
  const auto pixels = on_device<double>(image, layer.input);
  EXPECT_EQ(neuro::encode<double>(exec, pixels, layer.layer<double>()).settled.energy,
            settled({.working_set = true}).energy);
  neuro::Coder<double> coder(exec, layer.input, {layer.layer<double>()});
  coder.set_images(exec, pixels);
  EXPECT_EQ(coder.settle(exec).energy, settled({.working_set = false}).energy);
  EXPECT_NE(download(exec, coder.potentials(exec)), code_of(coder));
}

TEST_F(WorkingSets, NeverRaiseTheEnergy) {
  double last = settled({.steps = 0, .working_set = true}).energy;
  const double first = last;
  for (int steps = 1; steps < 16; ++steps) {
    const neuro::Settled now = settled({.steps = steps, .tolerance = 0, .working_set = true});
    EXPECT_EQ(now.steps, steps);
    EXPECT_LE(now.energy, last);
    last = now.energy;
  }
  EXPECT_LT(last, 0.9 * first);
}

TEST_F(WorkingSets, StayAtTheMinimumLongAfterRoundingHidesAllProgress) {
  auto coder = started<float>(layer, image, {.steps = 400, .tolerance = 0});
  EXPECT_NEAR(coder.settle(exec).energy / settled({.tolerance = 1e-10}).energy, 1, 1e-6);
}

TEST_F(WorkingSets, DoNotDependOnTheUnitsOfAtomsOrImages) {
  const double expected = settled({.tolerance = 1e-8}).energy;
  for (const double scale : {1e-8, 1e8}) {
    PlainLayer scaled = layer;
    Doubles pixels = image;
    for (double& weight : scaled.atoms) weight *= scale;
    for (double& pixel : pixels) pixel /= scale;
    const double energy = started<float>(scaled, pixels, {.tolerance = 1e-7}).settle(exec).energy;
    EXPECT_NEAR(energy * scale * scale / expected, 1, 1e-4) << scale;
  }
}

TEST_F(WorkingSets, RecoverFromABadStartAndADeadAtom) {
  PlainLayer positive = layer;
  positive.spec.sparsity.signed_codes = false;
  std::fill_n(positive.atoms.begin(), 25, 0);
  auto coder = started<double>(positive, image, {.tolerance = 1e-11});
  coder.start_from(exec,
                   on_device<double>(random_doubles(entries_of(layer.code()), 4), layer.code()));
  EXPECT_TRUE(coder.settle(exec).converged);
  const Doubles code = code_of(coder);
  EXPECT_LT(worst_violation(positive, PlainState({positive}, image, {code}).drives[0], code), 1e-4);
}

TEST_F(WorkingSets, LeaveABlankImageSilent) {
  const neuro::Settled blank = started<float>(layer, Doubles(image.size()), {}).settle(exec);
  EXPECT_TRUE(blank.converged);
  EXPECT_EQ(blank.active_units, 0);
}

TEST_F(WorkingSets, GoOnAfterTheDictionaryHasChanged) {
  neuro::Learner<double> learner(exec, layer.input, {layer.layer<double>()},
                                 {.tolerance = 1e-11, .working_set = true});
  learner.coder().set_images(exec, on_device<double>(image, layer.input));
  learner.coder().settle(exec);
  learner.update(exec);
  learner.coder().settle(exec);
  PlainLayer learned = layer;
  learned.atoms = download(exec, learner.layers()[0].dictionary);
  const Doubles code = code_of(learner.coder());
  EXPECT_NE(learned.atoms, layer.atoms);
  EXPECT_LT(worst_violation(learned, PlainState({learned}, image, {code}).drives[0], code), 1e-4);
}

TEST_F(WorkingSets, AreRefusedWhereTheyCannotServe) {
  EXPECT_THAT(error_of([&] { settled({.tau = 9, .working_set = true}); }),
              HasSubstr("a working set does not go with a given tau"));
  EXPECT_THAT(error_of([&] { settled({.solver = neuro::Solver::lca, .working_set = true}); }),
              HasSubstr("a solver other than fista"));
  EXPECT_THAT(error_of([&] {
                const neuro::Learner<double> learner(exec, layer.input, {layer.layer<double>()},
                                                     {.working_set = true},
                                                     {.lagged_residual = true});
              }),
              HasSubstr("a lagged residual"));
}

}  // namespace
}  // namespace plait::test
