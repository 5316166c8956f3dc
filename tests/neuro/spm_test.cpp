#include <plait/neuro/moving_scene.hpp>
#include <plait/neuro/spm.hpp>

#include "neuro/reference.hpp"

namespace plait::test {
namespace {

/// Two clips of three raw frames, whose stacking is a plain transposition.
struct SmallSpm {
  static constexpr neuro::BatchShape frames{2, 6, 5, 1};
  static constexpr Index pixels = 30;
  std::vector<PlainLayer> layers =
      plain_layers({{6, {3, 3}, {1, 1}, {0.2}}, {4, {2, 2}, {2, 2}, {0.03}, 0.5}}, {2, 6, 5, 3});
  Doubles clips = random_doubles(pixels * 2 * 3, 8);
  Doubles readout = random_doubles(Index{3} * 4, 9);

  neuro::SpmModel<double> model() const {
    return {device_layers<double>(layers),
            {.past = 2, .differences = false},
            upload(Exec(), "readout", readout, 3, 4),
            {.values = {0, 1, 2}}};
  }
  Array<double, 5> on_device() const { return upload(Exec(), "clips", clips, 2, 3, 6, 5, 1); }
};

TEST(Spm, SettlesAtTheMinimumOfTheDocumentedEnergy) {
  const Exec exec;
  const SmallSpm spm;
  const double rho = 0.7;
  const double kappa = 0.4;
  const double label_weight = 0.3;
  const Index top_sites = 9;
  const std::vector<int> labels{2, 0};
  neuro::SpmLearner<double> learner(exec, SmallSpm::frames, spm.model(),
                                    {.steps = 20000, .tolerance = 1e-14}, {},
                                    {rho, kappa, label_weight});
  const double reported = learner.settle(exec, spm.on_device(), labels).energy;

  Doubles stacked(spm.clips.size());
  Doubles past(spm.clips.size());
  for (Index i = 0; i < std::ssize(stacked); ++i) {
    stacked[i] = spm.clips[(i / 3 / SmallSpm::pixels * 3 + i % 3) * SmallSpm::pixels +
                           i / 3 % SmallSpm::pixels];
    past[i] = i % 3 < 2 ? 1 : 0;
  }
  std::vector<Doubles> oracle;
  std::vector<Doubles> muggle;
  for (int l = 0; l < 2; ++l) {
    const Doubles both = download(exec, learner.codes(exec, l));
    oracle.emplace_back(both.begin(), both.begin() + std::ssize(both) / 2);
    muggle.emplace_back(both.begin() + std::ssize(both) / 2, both.end());
  }
  const auto energy = [&] {
    double sum = PlainState(spm.layers, stacked, oracle).energy +
                 rho * PlainState(spm.layers, stacked, muggle, past).energy;
    for (int l = 0; l < 2; ++l) {
      for (std::size_t i = 0; i < oracle[l].size(); ++i)
        sum += kappa / 2 * std::pow(oracle[l][i] - muggle[l][i], 2);
    }
    for (Index n = 0; n < 2; ++n) {
      for (Index c = 0; c < 3; ++c) {
        double error = c == labels[n] ? 1 : 0;
        for (Index i = 0; i < top_sites * 4; ++i)
          error -= spm.readout[c * 4 + i % 4] * oracle[1][n * top_sites * 4 + i] / top_sites;
        sum += label_weight * top_sites / 2 * error * error;
      }
    }
    return sum;
  };
  const double least = energy();
  EXPECT_NEAR(reported / least, 1, 1e-12);
  // The energy is convex, so it is least where no single unit can lower it.
  for (Doubles* code : {&oracle[0], &oracle[1], &muggle[0], &muggle[1]}) {
    EXPECT_GT(*std::max_element(code->begin(), code->end()), 0.01);
    for (double& unit : *code) {
      const double settled = unit;
      for (const double nudge : {-1e-4, 1e-4}) {
        unit = std::max(0.0, settled + nudge);
        ASSERT_GE(energy(), least - 1e-12);
      }
      unit = settled;
    }
  }
}

TEST(Spm, TheFutureLeavesTheForecastBitIdentical) {
  const Exec exec;
  for (const bool differences : {false, true}) {
    SmallSpm spm;
    const auto model = neuro::random_spm<double>(exec, {{6, {3, 3}, {1, 1}, {0.1}}}, 1,
                                                 {.past = 2, .differences = differences});
    neuro::Forecaster<double> forecaster(exec, SmallSpm::frames, model);
    const auto forecast = [&] {
      return download(exec, forecaster.predict(exec, spm.on_device()).frames);
    };
    const Doubles before = forecast();
    std::fill_n(spm.clips.begin() + 2 * SmallSpm::pixels, SmallSpm::pixels, std::nan(""));
    std::fill_n(spm.clips.begin() + 5 * SmallSpm::pixels, SmallSpm::pixels, 1e6);
    EXPECT_EQ(forecast(), before);
    spm.clips[7] += 1;
    EXPECT_NE(forecast(), before);
  }
}

TEST(Spm, AnAtomOfSteadyChangeExtrapolatesSeveralFrames) {
  const Exec exec;
  const neuro::SpmModel<double> model{{{on_device<double>({1, 1, 1, 1}, {1, 1, 1, 4}),
                                        {1, 1},
                                        {.lambda = 0, .signed_codes = true}}},
                                      {.past = 3, .future = 2, .scale = 3}};
  neuro::Forecaster<double> forecaster(exec, {1, 1, 2, 1}, model, {.steps = 200, .tolerance = 0});
  const auto clip = upload(exec, "clip", Doubles{1, 9, 3, 8, 5, 7}, 1, 3, 1, 2, 1);
  EXPECT_TRUE(
      all_close(download(exec, forecaster.predict(exec, clip).frames), Doubles{7, 6, 9, 5}, 1e-9));
}

TEST(Spm, ScenesMoveAsTheirLabelsSay) {
  for (Index clip = 0; clip < 8; ++clip) {
    const neuro::MovingScene scene = neuro::moving_scene(clip);
    const int shift = std::array{1, 32, -1, -32}[scene.direction];
    int on_object = 0;
    int elsewhere = 0;
    for (int p = 33; p < 990; ++p) {
      const bool moved = scene.frames[7 * 1024 + p] == scene.frames[6 * 1024 + p - shift];
      (scene.object[p] != 0 ? on_object : elsewhere) += moved ? 1 : 0;
    }
    EXPECT_EQ(on_object, 197) << "the pixels of a disc of radius 8";
    EXPECT_EQ(elsewhere, 0);
  }
}

TEST(Spm, AContrastTurnsTheMugglesPartOfAnUpdateAround) {
  const Exec exec;
  const SmallSpm spm;
  constexpr double rate = 1e-6;
  std::optional<double> distance;
  const auto atoms_after = [&](const neuro::Coupling& coupling) {
    neuro::SpmLearner<double> learner(exec, SmallSpm::frames, spm.model(),
                                      {.steps = 50, .tolerance = 0, .tau = 40},
                                      {.rate = rate, .scale = neuro::UpdateScale::none}, coupling);
    learner.settle(exec, spm.on_device(), std::vector{2, 0});
    distance = learner.code_distance(exec);
    learner.update(exec);
    Doubles atoms = download(exec, learner.model().layers[0].dictionary);
    for (double& weight : atoms) weight /= rate;
    return atoms;
  };
  const Doubles alone = atoms_after({0, 0, 0});
  EXPECT_FALSE(distance);
  Doubles added = atoms_after({0.5, 0, 0});
  Doubles taken = atoms_after({0.5, 0, 0, 1, 0.5});
  for (std::size_t i = 0; i < alone.size(); ++i) {
    added[i] -= alone[i];
    taken[i] = alone[i] - taken[i];
  }
  EXPECT_GT(*std::max_element(added.begin(), added.end()), 0.01);
  EXPECT_TRUE(all_close(taken, added, 1e-4));
  const double free = distance.value_or(0);
  atoms_after({0.5, 5, 0});
  EXPECT_LT(distance.value_or(free), free / 2);
}

}  // namespace
}  // namespace plait::test
