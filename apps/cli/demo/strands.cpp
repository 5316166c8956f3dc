#include <plait/circuits/plan.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/circuits/training.hpp>
#include <plait/ml/kmeans.hpp>
#include <plait/neuro/learner.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "demo.hpp"

namespace plait::cli {
namespace {

constexpr Index shown_images = 16;
constexpr io::SheetOptions byte_sheet{
    .columns = shown_images, .zoom = 2, .contrast = io::Contrast::fixed};

Report table_row(const std::string& step, const std::string& result, double value, double seconds,
                 Index images) {
  return {{"step", step},
          {"result", result},
          {"value", value},
          {"seconds", seconds},
          {"images_per_second", static_cast<double>(images) / seconds}};
}

Array<const float, 2> images_in(const Array<const float, 2>& images, Interval rows) {
  return Array<const float, 2>(images.data() + rows.begin * Demo::pixels, rows.size(),
                               Demo::pixels);
}

/// This rank's share of a batch, in the shape that a coder takes.
Array<const float, 4> coder_images(const Demo& demo, const Array<const float, 2>& images,
                                   Index first, Index batch) {
  const Interval own = demo.world.share_of(batch);
  return reshape(images_in(images, {first + own.begin, first + own.end}), own.size(), Demo::side,
                 Demo::side, 1);
}

void append(std::vector<float>& tiles, const std::vector<float>& more, Index count) {
  tiles.insert(tiles.end(), more.begin(), more.begin() + count * Demo::pixels);
}

}  // namespace

Report demo_clustering(const Demo& demo) {
  const Exec exec;
  const Index count = extent(demo.training, 0);
  const Stopwatch watch;
  const auto fit =
      ml::KMeans<float>::fit(exec, images_in(demo.training, demo.world.share_of(count)),
                             {.clusters = 64, .max_iterations = 50, .seed = demo.seed}, demo.world);
  const double error = std::sqrt(fit.inertia / static_cast<double>(size_of(demo.training)));
  const Report row =
      table_row(text("k-means, 64 clusters, ", fit.iterations, " rounds"),
                "RMS error in grey levels", error, watch.seconds(), count * fit.iterations);
  demo.draw("centres.png", download(exec, fit.model.centres), Demo::side, byte_sheet);
  return Report::array({row});
}

Report demo_circuit(const Demo& demo) {
  using namespace circuits;
  const Exec exec;
  const Input grey_levels = categorical(256, {.initializer = Initializer::bumps});
  const Circuit circuit =
      image_circuit({1, Demo::side, Demo::side}, ImageGraph::quad_graph,
                    {.units = 16, .inputs = {grey_levels}, .weights = {.scale = 2}});
  const ParameterStore<float> store(exec, circuit, demo.seed);
  const TrainResult trained = train(exec, circuit, store, demo.training,
                                    {.optimizer = Optimizer::em,
                                     .epochs = 1,
                                     .learning_rate = 0.5,
                                     .final_learning_rate = 0.02,
                                     .seed = demo.seed,
                                     .score = false},
                                    {}, demo.world);

  Plan<float> plan(exec, circuit, store);
  const Stopwatch scoring;
  const std::vector<float> scores = download(exec, plan.evaluate(exec, demo.test));
  const double scoring_seconds = scoring.seconds();
  const Score score = score_of<float>(scores, 1);

  Queries<float> queries(circuit, store, {.seed = demo.seed});
  demo.draw("samples.png", download(exec, queries.sample(exec, 4 * shown_images)), Demo::side,
            byte_sheet);
  std::vector<float> tiles = download(exec, images_in(demo.test, {0, shown_images}));
  std::vector<float> upper_halves = tiles;
  for (Index i = 0; i < shown_images * Demo::pixels; ++i) {
    if (i % Demo::pixels >= Demo::pixels / 2) upper_halves[i] = std::nanf("");
  }
  const auto hidden =
      upload(exec, "plait::demo::upper_halves", upper_halves, shown_images, Demo::pixels);
  append(tiles, upper_halves, shown_images);
  append(tiles, download(exec, queries.expectation(exec, hidden)), shown_images);
  append(tiles, download(exec, queries.sample(exec, hidden)), shown_images);
  demo.draw("completions.png", tiles, Demo::side, byte_sheet);

  return {table_row("circuit, 16 units, 1 epoch of EM", "training bits per pixel",
                    bits_per_dimension(-trained.epochs.back().training, Demo::pixels),
                    trained.seconds, std::ssize(trained.epochs) * extent(demo.training, 0)),
          table_row("circuit, scoring", "test bits per pixel",
                    bits_per_dimension(score.log_likelihood / static_cast<double>(score.rows),
                                       Demo::pixels),
                    scoring_seconds, score.rows)};
}

Report demo_sparse_coding(const Demo& demo) {
  using namespace neuro;
  const Exec exec;
  constexpr Index batch = 64;
  const Index batches = extent(demo.training, 0) / batch;
  const Index updates = std::min<Index>(200, 2 * batches);
  const Distribution by_images{.ranks = demo.world, .grid = {.groups = demo.world.size()}};
  const LayerSpec layer{.atoms = 64, .stride = {4, 4}, .sparsity = {.lambda = 30}};

  const Stopwatch learning;
  Learner<float> learner(exec, {batch, Demo::side, Demo::side, 1},
                         random_layers<float>(exec, {layer}, 1, demo.seed), {.steps = 100},
                         {.seed = demo.seed}, by_images);
  Settled settled;
  for (Index update = 0; update < updates; ++update) {
    const Index first = update % batches * batch;
    learner.coder().set_images(exec, coder_images(demo, demo.training, first, batch));
    settled = learner.coder().settle(exec);
    learner.update(exec);
  }
  const double learning_seconds = learning.seconds();
  demo.draw("atoms.png", download(exec, learner.layers().front().dictionary), layer.patch.rows,
            {.columns = shown_images, .zoom = 6, .contrast = io::Contrast::tile_symmetric});

  const Index count = std::min<Index>(1024, extent(demo.test, 0));
  const auto images = coder_images(demo, demo.test, 0, count);
  const Stopwatch coding;
  Coder<float> coder(exec, {count, Demo::side, Demo::side, 1}, learner.layers(), {.steps = 300},
                     by_images);
  coder.set_images(exec, images);
  const Settled coded = coder.settle(exec);
  const double coding_seconds = coding.seconds();
  const Index shown = std::min(shown_images, extent(images, 0));
  std::vector<float> tiles;
  append(tiles, download(exec, images), shown);
  append(tiles, download(exec, coder.reconstruction(exec)), shown);
  demo.draw("reconstructions.png", tiles, Demo::side, byte_sheet);

  const double mean_error = coded.squared_error / static_cast<double>(count * Demo::pixels);
  return {table_row("sparse coding, learning 64 atoms", "per cent of units active",
                    100 * settled.active_fraction(), learning_seconds, updates * batch),
          table_row("sparse coding, encoding", "test PSNR in dB",
                    10 * std::log10(255 * 255 / mean_error), coding_seconds, count)};
}

}  // namespace plait::cli
