// Usage: tutorial_circuits [FASHION_MNIST_FOLDER]. It writes to the current folder.
// Learns a density of Fashion-MNIST and queries it; docs/tutorials/circuits.md explains it.

#include <plait/circuits/files.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/core/io/picture.hpp>
#include <plait/core/runtime.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>

namespace io = plait::io;
namespace pc = plait::circuits;

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  const plait::Exec exec;
  const std::string data = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist";
  const auto train = io::read_data<float>(data + "/train-images-idx3-ubyte.gz", {.rows = 10000});
  const auto test = io::read_data<float>(data + "/t10k-images-idx3-ubyte.gz", {.rows = 1000});

  const pc::Input grey_level = pc::categorical(256, {.initializer = pc::Initializer::bumps});
  const pc::Circuit circuit =
      pc::image_circuit({1, 28, 28}, pc::ImageGraph::quad_graph,
                        {.units = 16, .inputs = {grey_level}, .weights = {.scale = 2}});
  const pc::ParameterStore<float> store(exec, circuit, /*seed=*/0);

  pc::train(exec, circuit, store, train.values,
            {.optimizer = pc::Optimizer::em,
             .epochs = 1,
             .learning_rate = 0.9,
             .final_learning_rate = 0.1});
  pc::save_model<float>(exec, "model.h5", {circuit, store});

  pc::Queries<float> queries(circuit, store);
  const std::vector<float> logs = plait::download(exec, queries.log_marginal(exec, test.values));
  const double bits =
      pc::bits_per_dimension(pc::score_of<float>(logs, 1).log_likelihood / 1000, 784);
  std::cout << bits << " bits per pixel\n";

  const std::vector<float> samples = plait::download(exec, queries.sample(exec, 32));
  io::write_png("circuits-samples.png",
                io::tile_sheet<float>(samples, {32, 28, 28}, {.columns = 16, .zoom = 2}));

  const std::vector<float> whole(test.values.data(), test.values.data() + 16 * 784);
  std::vector<float> halves = whole;
  for (int i = 0; i < 16; ++i) std::fill_n(&halves[i * 784 + 392], 392, std::nanf(""));
  const auto observed = plait::upload(exec, "upper halves", halves, 16, 784);
  const std::vector<float> means = plait::download(exec, queries.expectation(exec, observed));
  const std::vector<float> draws = plait::download(exec, queries.sample(exec, observed));

  std::vector<float> tiles;
  for (const auto& row : {halves, means, draws, whole})
    tiles.insert(tiles.end(), row.begin(), row.end());
  io::write_png("circuits-completions.png",
                io::tile_sheet<float>(tiles, {64, 28, 28}, {.columns = 16, .zoom = 2}));

  // Knowing the upper half must beat the average training image.
  double error = 0;
  double blind_error = 0;
  for (int pixel = 392; pixel < 784; ++pixel) {
    double average = 0;
    for (int i = 0; i < 10000; ++i) average += train.values(i, pixel) / 10000;
    for (int i = 0; i < 16; ++i) {
      error += std::pow(means[i * 784 + pixel] - test.values(i, pixel), 2) / (16 * 392);
      blind_error += std::pow(average - test.values(i, pixel), 2) / (16 * 392);
    }
  }
  std::cout << "RMS error of the lower halves " << std::sqrt(error) << ", and of the average image "
            << std::sqrt(blind_error) << '\n';
  return bits < 3.8 && error < 0.8 * blind_error ? 0 : 1;
}
