#include <numeric>

#include "neuro/reference.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

class Solving : public ::testing::Test {
 public:
  const Exec exec{};
  const neuro::BatchShape batch{2, 11, 10, 2};
  const Doubles image = random_doubles(entries_of(batch), 4);

  static neuro::LayerSpec spec(neuro::Sparsity sparsity = {0.3}) {
    return {12, {4, 3}, {2, 2}, sparsity};
  }

  neuro::Coder<double> started(const std::vector<PlainLayer>& layers,
                               const neuro::SolverOptions& options) const {
    neuro::Coder<double> coder(exec, batch, device_layers<double>(layers), options);
    coder.set_images(exec, on_device<double>(image, batch));
    return coder;
  }
};

/// The minimiser of (a − z)²/2 + step·φ(a) over a grid and the candidates 0 and z.
double searched_proximal(double z, double step, const neuro::Sparsity& sparsity) {
  const auto cost = [&](double a) {
    const double knee = sparsity.lambda + sparsity.width;
    const double size = std::min(std::abs(a), knee);
    const double penalty = sparsity.threshold == neuro::Threshold::firm
                               ? sparsity.lambda * (size - size * size / (2 * knee))
                               : (a == 0 ? 0 : sparsity.lambda * sparsity.lambda / 2);
    return (a - z) * (a - z) / 2 + step * penalty;
  };
  double best = 0;
  for (int i = 1; i <= 2000; ++i) {
    const double a = z * i / 2000;
    if (cost(a) < cost(best) && (a > 0 || sparsity.signed_codes)) best = a;
  }
  return best;
}

TEST_F(Solving, FistaIsBeckAndTeboullesIteration) {
  const auto layers = plain_layers({spec({.lambda = 0.3, .signed_codes = true})}, batch);
  std::vector<Doubles> ahead = empty_codes(layers);
  Doubles code = ahead[0];
  double t = 1;
  for (int step = 0; step < 9; ++step) {
    const Doubles drive = PlainState(layers, image, ahead).drives[0];
    const double next_t = (1 + std::sqrt(1 + 4 * t * t)) / 2;
    for (std::size_t i = 0; i < code.size(); ++i) {
      const double next = layers[0].shrink(ahead[0][i] + drive[i] / 8, 0.3 / 8);
      ahead[0][i] = next + (t - 1) / next_t * (next - code[i]);
      code[i] = next;
    }
    t = next_t;
  }
  auto coder = started(layers, {.steps = 9, .tau = 8});
  EXPECT_EQ(coder.settle(exec).steps, 9);
  EXPECT_TRUE(all_close(download(exec, coder.codes(exec)), code, 1e-12));
}

TEST_F(Solving, HardAndFirmStepsAreProximalMaps) {
  for (const neuro::Sparsity sparsity :
       {neuro::Sparsity{0.3, neuro::Threshold::hard, 0, true},
        neuro::Sparsity{0.3, neuro::Threshold::firm, 0.1, false}}) {
    for (const double tau : {4.0, 0.5}) {
      const auto layers = plain_layers({spec(sparsity)}, batch);
      Doubles expected = layers[0].analyse(image);
      for (double& a : expected) a = searched_proximal(a / tau, 1 / tau, sparsity);
      auto coder = started(layers, {.steps = 1, .tau = tau});
      coder.settle(exec);
      EXPECT_TRUE(all_close(download(exec, coder.codes(exec)), expected, 1e-3));
    }
  }
}

TEST_F(Solving, DefaultStepsReachTheMinimumOfADeepNetwork) {
  const auto layers = plain_layers({spec(), {6, {3, 3}, {2, 2}, {0.05}, 0.5}}, batch);
  for (const auto solver : {neuro::Solver::fista, neuro::Solver::lca, neuro::Solver::ista}) {
    auto coder = started(layers, {.solver = solver, .steps = 20000, .tolerance = 1e-13});
    EXPECT_TRUE(coder.settle(exec).converged);
    const std::vector codes{download(exec, coder.codes(exec, 0)),
                            download(exec, coder.codes(exec, 1))};
    const PlainState state(layers, image, codes);
    for (int l = 0; l < 2; ++l) {
      // The conditions for a minimum: the drive is lambda where a unit is active, and less
      // elsewhere.
      for (std::size_t i = 0; i < codes[l].size(); ++i) {
        const double excess = state.drives[l][i] - layers[l].spec.sparsity.lambda;
        ASSERT_LT(codes[l][i] > 0 ? std::abs(excess) : excess, 1e-4) << name_of(solver);
      }
    }
  }
}

TEST_F(Solving, DefaultStepIsJustUnderTheInverseSquaredNorm) {
  const neuro::BatchShape wide{1, 40, 40, 1};
  for (const double shared_mean : {0.0, 0.2}) {
    PlainLayer plain({6, {4, 4}, {2, 2}, {.lambda = 0, .signed_codes = true}}, wide);
    for (double& weight : plain.atoms) weight += shared_mean;
    const Doubles pixels = random_doubles(entries_of(wide), 5);
    Doubles vector = pixels;
    double squared_norm = 0;
    for (int i = 0; i < 200; ++i) {
      vector = plain.synthesise(plain.analyse(vector));
      squared_norm =
          std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
      for (double& value : vector) value /= squared_norm;
    }
    const auto one_step =
        neuro::encode(exec, on_device<double>(pixels, wide), plain.layer<double>(), {.steps = 1});
    const double step = download(exec, one_step.codes)[0] / plain.analyse(pixels)[0];
    EXPECT_THAT(step * squared_norm, ::testing::AllOf(::testing::Gt(0.8), ::testing::Le(1.0)));
  }
}

TEST_F(Solving, LcaDoesNotStopWhilePotentialsCharge) {
  const auto layers = plain_layers({spec({0.8})}, batch);
  const double least = started(layers, {.tolerance = 1e-9}).settle(exec).energy;
  const neuro::Settled slow =
      started(layers, {.solver = neuro::Solver::lca, .tau = 100}).settle(exec);
  EXPECT_TRUE(slow.converged);
  EXPECT_NEAR(slow.energy / least, 1, 2e-3);
}

TEST_F(Solving, WarmStartsKeepTheMinimum) {
  const auto layers = plain_layers({spec()}, batch);
  for (const auto solver : {neuro::Solver::fista, neuro::Solver::lca}) {
    auto coder = started(layers, {.solver = solver, .tolerance = 1e-9, .warm_start = true});
    const neuro::Settled cold = coder.settle(exec);
    coder.set_images(exec, on_device<double>(image, batch));
    EXPECT_LT(coder.settle(exec).steps, cold.steps);

    auto other = started(layers, {.solver = solver, .steps = 1});
    other.start_from(exec, coder.codes(exec));
    EXPECT_NEAR(other.settle(exec).energy / cold.energy, 1, 1e-7);
  }
}

TEST_F(Solving, HiddenPixelsMayHoldAnything) {
  const auto layers = plain_layers({spec()}, batch);
  Doubles mask(image.size(), 1);
  Doubles holed = image;
  mask[25] = 0;
  holed[25] = std::nan("");
  auto coder = started(layers, {.steps = 20});
  const auto codes_of = [&](const Doubles& pixels) {
    coder.set_images(exec, on_device<double>(pixels, batch), on_device<double>(mask, batch));
    coder.settle(exec);
    return download(exec, coder.codes(exec));
  };
  EXPECT_EQ(codes_of(holed), codes_of(image));
  mask[25] = 1;
  EXPECT_THAT(error_of([&] { codes_of(holed); }), HasSubstr("row 1, column 2 of image 0"));
  EXPECT_THAT(error_of([&] { coder.settle(exec); }), HasSubstr("set_images"));
}

TEST_F(Solving, DivergenceStopsWithAMessage) {
  for (const bool signed_codes : {false, true}) {
    const auto layers = plain_layers({spec({.lambda = 0.1, .signed_codes = signed_codes})}, batch);
    for (const auto solver : {neuro::Solver::fista, neuro::Solver::lca}) {
      auto coder = started(layers, {.solver = solver, .steps = 200, .tau = 0.5});
      EXPECT_THAT(error_of([&] { coder.settle(exec); }), HasSubstr("diverged"));
    }
  }
}

TEST_F(Solving, NamesWhatDoesNotFit) {
  const auto refusal = [&](const PlainLayer& layer, const neuro::SolverOptions& options = {}) {
    return error_of([&] { started({layer}, options); });
  };
  EXPECT_EQ(refusal({spec(), {2, 11, 10, 3}}),
            "the dictionary has shape [12, 4, 3, 3]; expected 2 on its last axis, the channels of "
            "the images");
  PlainLayer infinite(spec(), batch);
  infinite.atoms[3] = HUGE_VAL;
  EXPECT_THAT(refusal(infinite), HasSubstr("the dictionary holds inf"));
  EXPECT_THAT(refusal({spec({-1}), batch}), HasSubstr("lambda"));
  EXPECT_THAT(refusal({spec({1, neuro::Threshold::firm}), batch}), HasSubstr("width"));
  EXPECT_THAT(refusal({spec(), batch}, {.momentum = 0.5}), HasSubstr("settings of lca"));
  auto coder = started({{spec(), batch}}, {});
  EXPECT_THAT(error_of([&] { coder.set_images(exec, zeros<double>(exec, "x", 2, 10, 11, 2)); }),
              HasSubstr("[2, 10, 11, 2]; expected [2, 11, 10, 2]"));
  EXPECT_THAT(error_of([&] { coder.codes(exec, 1); }), HasSubstr("the layer is 1"));
}

}  // namespace
}  // namespace plait::test
