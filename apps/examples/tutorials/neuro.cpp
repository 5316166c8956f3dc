// Usage: tutorial_neuro [FASHION_MNIST_FOLDER]. It writes to the current folder.
// Learns a dictionary of Fashion-MNIST and inpaints with it; docs/tutorials/neuro.md explains it.

#include <plait/core/io/data.hpp>
#include <plait/core/runtime.hpp>
#include <plait/neuro/learner.hpp>
#include <plait/neuro/model.hpp>

#include <cmath>
#include <iostream>

namespace io = plait::io;
namespace neuro = plait::neuro;

/// Sixteen images, from row `first` on, as [images, rows, columns, channels].
plait::HostArray<const float, 4> batch_of(const io::Data<float>& images, int first) {
  return plait::HostArray<const float, 4>(&images.values(first, 0), 16, 28, 28, 1);
}

double psnr(const std::vector<float>& images, const std::vector<float>& truth) {
  double error = 0;
  for (std::size_t i = 0; i < truth.size(); ++i) error += std::pow(images[i] - truth[i], 2);
  return 10 * std::log10(255.0 * 255 * static_cast<double>(truth.size()) / error);
}

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  const plait::Exec exec;
  const std::string data = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist";
  const auto train = io::read_data<float>(data + "/train-images-idx3-ubyte.gz", {.rows = 1600});
  const auto test = io::read_data<float>(data + "/t10k-images-idx3-ubyte.gz", {.rows = 16});

  const neuro::BatchShape shape{.samples = 16, .rows = 28, .columns = 28};
  const neuro::LayerSpec spec{
      .atoms = 64, .patch = {8, 8}, .stride = {4, 4}, .sparsity = {.lambda = 30}};
  neuro::Learner<float> learner(exec, shape, neuro::random_layers<float>(exec, {spec}, 1),
                                {.steps = 100, .tolerance = 0}, {.rate_half_life = 70});
  for (int update = 0; update < 100; ++update) {
    learner.coder().set_images(exec, batch_of(train, 16 * update));
    learner.coder().settle(exec);
    learner.update(exec);
  }
  neuro::Layer<float> layer = learner.layers().front();
  neuro::save_model<float>(exec, "model.h5", {.layers = {layer}});
  io::write_png("neuro-atoms.png", neuro::atom_sheet(exec, layer));

  neuro::Coder<float> coder(exec, shape, {layer}, {.working_set = true});
  coder.set_images(exec, batch_of(test, 0));
  const neuro::Settled settled = coder.settle(exec);
  const std::vector<float> coded = plait::download(exec, coder.reconstruction(exec));

  std::vector<float> mask(16 * 784);
  for (int i = 0; i < 16 * 784; ++i) mask[i] = (i % 28 + i / 28 % 28) % 5 >= 2 ? 1 : 0;
  layer.sparsity.lambda = 10;
  neuro::Coder<float> mender(exec, shape, {layer}, {.working_set = true});
  mender.set_images(exec, batch_of(test, 0), plait::upload(exec, "mask", mask, 16, 28, 28, 1));
  mender.settle(exec);
  const std::vector<float> mended = plait::download(exec, mender.reconstruction(exec));

  const std::vector<float> whole = plait::download(exec, test.values);
  std::vector<float> damaged = whole;
  for (int i = 0; i < 16 * 784; ++i) damaged[i] *= mask[i];
  std::vector<float> tiles;
  for (const auto& row : {whole, coded, damaged, mended})
    tiles.insert(tiles.end(), row.begin(), row.end());
  io::write_png("neuro-mended.png",
                io::tile_sheet<float>(tiles, {64, 28, 28},
                                      {.columns = 16, .zoom = 2, .contrast = io::Contrast::fixed}));

  std::cout << 100 * settled.active_fraction() << "% of the units are active\nPSNR: coded "
            << psnr(coded, whole) << ", damaged " << psnr(damaged, whole) << ", mended "
            << psnr(mended, whole) << '\n';
  return settled.active_fraction() < 0.1 && psnr(mended, whole) > 20 ? 0 : 1;
}
