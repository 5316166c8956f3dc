// Usage: tutorial_ml [FASHION_MNIST_FOLDER]. It writes to the current folder.
// Clusters and classifies Fashion-MNIST; docs/tutorials/ml.md explains it.

#include <plait/core/io/picture.hpp>
#include <plait/core/runtime.hpp>
#include <plait/ml/cross_validation.hpp>
#include <plait/ml/files.hpp>

#include <algorithm>
#include <iostream>

namespace io = plait::io;
namespace ml = plait::ml;

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  const plait::Exec exec;
  const std::string data = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist";
  const auto train = ml::read_samples<float>(
      exec, data + "/train-images-idx3-ubyte.gz",
      {.rows = 5000, .labels = data + "/train-labels-idx1-ubyte.gz"}, {.divide_by = 255});

  const auto clusters = ml::KMeans<float>::fit(exec, train.samples, {.clusters = 32});
  std::cout << "inertia " << clusters.inertia << " after " << clusters.iterations << " rounds\n";
  io::write_png("ml-centres.png",
                io::tile_sheet<float>(plait::download(exec, clusters.model.centres), {32, 28, 28},
                                      {.columns = 16, .zoom = 2}));

  const ml::Targets targets = ml::encode_labels(exec, train.data.labels);
  const std::vector<ml::SvmOptions> grid{{.c = 0.5}, {.c = 10}};
  const auto search =
      ml::cross_validate<ml::Svm<float>>(exec, train.samples, targets, grid, {.folds = 3});
  for (std::size_t i = 0; i < grid.size(); ++i)
    std::cout << "C = " << grid[i].c << ": held-out accuracy " << search.scores[i].mean << '\n';
  search.model.save(exec, "svm.h5");

  const auto svm = ml::Svm<float>::load(exec, "svm.h5");
  const auto test = ml::read_samples_for<float>(exec, svm.info, data + "/t10k-images-idx3-ubyte.gz",
                                                {.labels = data + "/t10k-labels-idx1-ubyte.gz"});
  const auto predicted = svm.predict(exec, test.samples);
  const double accuracy = ml::accuracy(exec, predicted, svm.info.classes, test.data.labels);
  std::cout << "test accuracy " << accuracy << '\n';

  const io::Labels guesses = ml::decode_labels(exec, predicted, svm.info.classes);
  std::vector<float> mistakes(10 * 16 * 784);
  std::vector<int> found(10);
  for (plait::Index i = 0; i < guesses.size(); ++i) {
    const auto guess = static_cast<int>(guesses.values[i]);
    if (guess == test.data.labels.values[i] || found[guess] == 16) continue;
    std::copy_n(&test.data.values(i, 0), 784, &mistakes[(guess * 16 + found[guess]++) * 784]);
  }
  io::write_png("ml-mistakes.png",
                io::tile_sheet<float>(mistakes, {160, 28, 28}, {.columns = 16, .zoom = 2}));

  return clusters.converged && accuracy > 0.84 ? 0 : 1;
}
