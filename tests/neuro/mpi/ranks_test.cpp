#include <plait/neuro/spm.hpp>

#include "neuro/reference.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

/// No grid of up to six ranks divides this evenly.
constexpr neuro::BatchShape shared_batch{3, 37, 29, 2};
const neuro::Network two_layers{{7, {6, 5}, {2, 2}, {0.3}}, {5, {3, 3}, {1, 2}, {0.05}, 0.5}};

/// The part of [samples, frames, rows, columns, channels] that a rank owns.
template <class Values>
Doubles own_part(const Values& whole, neuro::BatchShape shape, Interval samples,
                 const Rectangle& area, Index frames = 1) {
  Doubles part;
  for (Index image = samples.begin * frames; image < samples.end * frames; ++image) {
    for (Index y = area.rows.begin; y < area.rows.end; ++y) {
      const auto row = whole.begin() + (image * shape.rows + y) * shape.columns * shape.channels;
      part.insert(part.end(), row + area.columns.begin * shape.channels,
                  row + area.columns.end * shape.channels);
    }
  }
  return part;
}

template <class T>
Array<T, 4> own_images(const Doubles& whole, const neuro::Tiling& tiling) {
  const Rectangle& area = tiling.pixels();
  return on_device<T>(own_part(whole, shared_batch, tiling.samples, area),
                      {tiling.samples.size(), static_cast<int>(area.rows.size()),
                       static_cast<int>(area.columns.size()), shared_batch.channels});
}

/// Calls `check` on every grid of this run's ranks, idle groups included.
template <class Check>
void on_every_grid(const Check& check) {
  for (const GridShape grid : grids_of(world().size())) {
    SCOPED_TRACE(grid_text(grid));
    check(neuro::Distribution{world(), grid});
  }
}

void expect_codes_of_one_rank(const neuro::Network& network) {
  const Exec exec;
  const Doubles image = random_doubles(entries_of(shared_batch), 1);
  Doubles mask = random_doubles(entries_of(shared_batch), 2);
  for (double& seen : mask) seen = seen > -0.5 ? 1 : 0;
  const auto layers = device_layers<float>(plain_layers(network, shared_batch));
  for (const neuro::SolverOptions& options :
       {neuro::SolverOptions{.steps = 12},
        {.solver = neuro::Solver::lca, .steps = 12, .tau = 8, .adaptive = {{0.5, 0.6}}}}) {
    neuro::Coder<float> alone(exec, shared_batch, layers, options);
    alone.set_images(exec, on_device<float>(image, shared_batch),
                     on_device<float>(mask, shared_batch));
    const neuro::Settled expected = alone.settle(exec);
    on_every_grid([&](const neuro::Distribution& distribution) {
      neuro::Coder<float> coder(exec, shared_batch, layers, options, distribution);
      const neuro::Tiling& tiling = coder.tiling();
      coder.set_images(exec, own_images<float>(image, tiling), own_images<float>(mask, tiling));
      EXPECT_NEAR(coder.settle(exec).energy / expected.energy, 1, 1e-6);
      for (int l = 0; l < 2; ++l) {
        const neuro::LayerTile& tile = tiling.layers[l];
        EXPECT_TRUE(all_close(download(exec, coder.potentials(exec, l)),
                              own_part(download(exec, alone.potentials(exec, l)), tile.code,
                                       tiling.samples, tile.sites),
                              1e-5));
      }
      EXPECT_TRUE(all_close(download(exec, coder.reconstruction(exec)),
                            own_part(download(exec, alone.reconstruction(exec)), shared_batch,
                                     tiling.samples, tiling.pixels()),
                            1e-5));
    });
  }
}

TEST(Ranks, EncodeLikeOneRank) { expect_codes_of_one_rank(two_layers); }

TEST(Ranks, EncodeAcrossBordersLikeOneRank) {
  for (const Border border : {Border::periodic, Border::mirror}) {
    neuro::Network network = two_layers;
    for (neuro::LayerSpec& layer : network) layer.border = border;
    expect_codes_of_one_rank(network);
  }
}

TEST(Ranks, TakeTheCallersOwnDivision) {
  const Exec exec;
  const Doubles image = random_doubles(entries_of(shared_batch), 1);
  Doubles mask = random_doubles(entries_of(shared_batch), 2);
  for (double& seen : mask) seen = seen > -0.5 ? 1 : 0;
  const auto layers = device_layers<double>(plain_layers(two_layers, shared_batch));
  neuro::Coder<double> alone(exec, shared_batch, layers, {.steps = 12});
  alone.set_images(exec, on_device<double>(image, shared_batch),
                   on_device<double>(mask, shared_batch));
  const double energy = alone.settle(exec).energy;
  const Doubles whole = download(exec, alone.reconstruction(exec));

  // From the last rank to the first: no row, one row, and then ever more.
  const int last = world().size() - 1;
  const auto start = [&](Index part) {
    return part > last ? 37 : (part - 1) * (part - 1) * std::min<Index>(part, 1);
  };
  const Rectangle own{{start(last - world().rank()), start(last - world().rank() + 1)}, {0, 29}};
  const auto part_of = [&](const Doubles& all) {
    return on_device<double>(own_part(all, shared_batch, {0, 3}, own),
                             {3, static_cast<int>(own.rows.size()), 29, 2});
  };
  on_every_grid([&](neuro::Distribution distribution) {
    distribution.pixels = own;
    neuro::Coder<double> coder(exec, shared_batch, layers, {.steps = 12}, distribution);
    coder.set_images(exec, part_of(image), part_of(mask));
    EXPECT_NEAR(coder.settle(exec).energy / energy, 1, 1e-12);
    EXPECT_TRUE(all_close(download(exec, coder.reconstruction(exec)),
                          download(exec, part_of(whole)), 1e-10));
  });

  const auto refusal = [&](Interval columns) {
    return error_of([&] {
      const neuro::Coder<double> coder(exec, shared_batch, layers, {},
                                       {.ranks = world(), .pixels = Rectangle{own.rows, columns}});
    });
  };
  EXPECT_THAT(refusal({0, 28}), HasSubstr("no rank has some of the rows"));
  EXPECT_THAT(refusal({0, 30}), HasSubstr("expected a part of the images"));
}

// With so many atoms the analysis takes four sites at a time, in runs that halos cut short.
TEST(Ranks, EncodeWideLayersLikeOneRank) {
  expect_codes_of_one_rank({{192, {6, 6}, {2, 2}, {0.3}}, {48, {1, 3}, {1, 1}, {0.05}, 0.5}});
}

TEST(Ranks, EncodeWithTallPatchesLikeOneRank) {
  const Exec exec;
  constexpr neuro::BatchShape batch{1, 130, 12, 2};
  const Doubles image = random_doubles(entries_of(batch), 1);
  const auto layers = device_layers<double>(plain_layers({{3, {20, 9}, {1, 1}, {0.3}}}, batch));
  const auto energy_on = [&](const neuro::Distribution& distribution) {
    neuro::Coder<double> coder(exec, batch, layers, {.steps = 12}, distribution);
    const Rectangle& area = coder.tiling().pixels();
    coder.set_images(exec, on_device<double>(own_part(image, batch, {0, 1}, area),
                                             {1, static_cast<int>(area.rows.size()), batch.columns,
                                              batch.channels}));
    return coder.settle(exec).energy;
  };
  EXPECT_NEAR(energy_on({world(), {world().size(), 1, 1}}) / energy_on({}), 1, 1e-12);
}

TEST(Ranks, KeepTheWorkingSetOfOneRank) {
  const Exec exec;
  const Doubles image = random_doubles(entries_of(shared_batch), 1);
  Doubles mask = random_doubles(entries_of(shared_batch), 2);
  for (double& seen : mask) seen = seen > -0.5 ? 1 : 0;
  const auto layers = device_layers<double>(
      plain_layers({{5, {4, 5}, {1, 2}, {.lambda = 0.6, .signed_codes = true}}}, shared_batch));
  const auto settled = [&](const neuro::Distribution& distribution) {
    neuro::Coder<double> coder(exec, shared_batch, layers, {.working_set = true}, distribution);
    const neuro::Tiling& tiling = coder.tiling();
    coder.set_images(exec, own_images<double>(image, tiling), own_images<double>(mask, tiling));
    const neuro::Settled result = coder.settle(exec);
    return std::tuple(result, download(exec, coder.codes(exec)), tiling);
  };
  const auto expected = settled({});
  EXPECT_TRUE(std::get<0>(expected).converged);
  on_every_grid([&](const neuro::Distribution& distribution) {
    const auto [result, code, tiling] = settled(distribution);
    const neuro::LayerTile& tile = tiling.layers.front();
    EXPECT_EQ(result.steps, std::get<0>(expected).steps);
    EXPECT_EQ(result.active_units, std::get<0>(expected).active_units);
    EXPECT_TRUE(all_close(
        code, own_part(std::get<1>(expected), tile.code, tiling.samples, tile.sites), 1e-10));
  });
}

TEST(Ranks, LearnLikeOneRank) {
  const Exec exec;
  auto plain = plain_layers(two_layers, shared_batch);
  // A dead atom, so that a renewal crosses the ranks.
  std::fill_n(plain[0].atoms.begin(), 60, 0);
  const auto learned = [&](const neuro::Distribution& distribution) {
    neuro::Learner<double> learner(exec, shared_batch, device_layers<double>(plain), {.steps = 6},
                                   {.renew_after = 1}, distribution);
    for (int update = 0; update < 3; ++update) {
      const Doubles image = random_doubles(entries_of(shared_batch), update);
      learner.coder().set_images(exec, own_images<double>(image, learner.coder().tiling()));
      learner.coder().settle(exec);
      learner.update(exec);
    }
    return std::array{download(exec, learner.layers()[0].dictionary),
                      download(exec, learner.layers()[1].dictionary)};
  };
  const auto expected = learned({});
  EXPECT_NE(expected[0][30], 0);
  on_every_grid([&](const neuro::Distribution& distribution) {
    const auto got = learned(distribution);
    EXPECT_TRUE(all_close(got[0], expected[0], 1e-10));
    EXPECT_TRUE(all_close(got[1], expected[1], 1e-10));
  });
}

TEST(Ranks, PredictLikeOneRank) {
  const Exec exec;
  const auto start =
      neuro::random_spm<double>(exec, two_layers, 2, {.past = 2}, {.values = {0, 1}});
  const Doubles clips = random_doubles(3 * entries_of(shared_batch), 7);
  const std::vector<int> labels{1, 0, 1};
  const auto own_clips = [&](const neuro::Tiling& tiling) {
    const Rectangle& area = tiling.pixels();
    return upload(exec, "clips", own_part(clips, shared_batch, tiling.samples, area, 3),
                  tiling.samples.size(), 3, area.rows.size(), area.columns.size(), 2);
  };
  struct Outcome {
    neuro::Tiling tiling;
    double energy;
    Doubles readout, forecast;
  };
  const auto run = [&](const neuro::Distribution& distribution) {
    neuro::SpmLearner<double> learner(exec, shared_batch, start, {.steps = 5}, {}, {},
                                      distribution);
    const neuro::Tiling& tiling = learner.tiling();
    double energy = 0;
    for (int update = 0; update < 3; ++update) {
      energy = learner
                   .settle(exec, own_clips(tiling),
                           std::span(labels).subspan(tiling.samples.begin, tiling.samples.size()))
                   .energy;
      learner.update(exec);
    }
    neuro::Forecaster<double> forecaster(exec, shared_batch, learner.model(), {.steps = 5},
                                         distribution);
    return Outcome{tiling, energy, download(exec, learner.model().readout),
                   download(exec, forecaster.predict(exec, own_clips(tiling)).frames)};
  };
  const Outcome expected = run({});
  on_every_grid([&](const neuro::Distribution& distribution) {
    const Outcome got = run(distribution);
    EXPECT_NEAR(got.energy / expected.energy, 1, 1e-12);
    EXPECT_TRUE(all_close(got.readout, expected.readout, 1e-10));
    EXPECT_TRUE(all_close(
        got.forecast,
        own_part(expected.forecast, shared_batch, got.tiling.samples, got.tiling.pixels()), 1e-10));
  });
}

TEST(Ranks, SendWhatTheForecastSays) {
  const Exec exec;
  constexpr int steps = 23;
  const auto layers = device_layers<float>(plain_layers(two_layers, shared_batch));
  const Doubles image = random_doubles(entries_of(shared_batch), 1);
  const auto check = [&](const neuro::Distribution& distribution) {
    const auto forecast =
        neuro::forecast_traffic(shared_batch, two_layers, world().size(), 4, distribution.grid);
    neuro::Learner<float> learner(exec, shared_batch, layers, {.steps = steps, .tolerance = 0}, {},
                                  distribution);
    EXPECT_EQ(learner.coder().tiling().grid, forecast.grid);
    learner.coder().set_images(exec, own_images<float>(image, learner.coder().tiling()));
    PhaseLog& log = world().log();
    log = {};
    learner.coder().settle(exec);
    const neuro::StepCost& step = forecast.steps[world().rank()];
    EXPECT_EQ(log[Phase::halo_wait].messages, steps * step.halo_messages);
    EXPECT_EQ(log[Phase::halo_wait].bytes, steps * step.halo_bytes);
    EXPECT_EQ(log[Phase::halo_wait].seconds > 0, step.halo_messages > 0);
    if (world().size() == 1) return;
    EXPECT_EQ(log[Phase::all_reduce].messages, neuro::forecast_all_reduces(steps).messages);
    EXPECT_EQ(log[Phase::all_reduce].bytes, neuro::forecast_all_reduces(steps).bytes);
    log = {};
    learner.update(exec);
    EXPECT_EQ(log[Phase::all_reduce].bytes, forecast.update_bytes);
  };
  on_every_grid(check);
  check({world()});
}

TEST(Ranks, AllRefuseWhatOneCannotTake) {
  const Exec exec;
  const auto layers = device_layers<float>(plain_layers(two_layers, shared_batch));
  Doubles image = random_doubles(entries_of(shared_batch), 1);
  image.back() = HUGE_VAL;
  on_every_grid([&](const neuro::Distribution& distribution) {
    neuro::Coder<float> coder(exec, shared_batch, layers, {.tau = 10}, distribution);
    EXPECT_THAT(error_of([&] { coder.set_images(exec, own_images<float>(image, coder.tiling())); }),
                HasSubstr("row 36, column 28 of image 2 of the batch is inf"));
  });
  const auto refusal = [&](neuro::BatchShape batch) {
    return error_of([&] { const neuro::Coder<float> coder(exec, batch, layers, {}, {world()}); });
  };
  EXPECT_THAT(refusal({3, 37, 29, 1}), HasSubstr("the dictionary of layer 1 has shape"));
  if (world().size() > 1) {
    EXPECT_THAT(refusal({1, 4, 4, 2}), HasSubstr("smaller than its halo"));
  }
}

}  // namespace
}  // namespace plait::test
