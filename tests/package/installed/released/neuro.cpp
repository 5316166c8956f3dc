// Learns two atoms from images of horizontal and vertical bars, then codes a new image with them.

#include <plait/core/random.hpp>
#include <plait/core/runtime.hpp>
#include <plait/neuro/learner.hpp>

#include <iostream>

namespace neuro = plait::neuro;

constexpr int side = 32;

/// Each 4 × 4 cell holds a bar along its second row, one along its second column, or nothing.
plait::Array<float, 4> bars(const plait::Exec& exec, const plait::Random& random) {
  std::vector<float> pixels;
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      const plait::Index kind = random.below(3, y / 4 * side + x / 4);
      pixels.push_back((kind == 0 && y % 4 == 1) || (kind == 1 && x % 4 == 1) ? 1 : 0);
    }
  }
  return plait::upload(exec, "bars", pixels, 1, side, side, 1);
}

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  const plait::Exec exec;
  const neuro::Network network{
      {.atoms = 2, .patch = {4, 4}, .stride = {4, 4}, .sparsity = {.lambda = 0.3}}};
  neuro::Learner<float> learner(exec, {.rows = side, .columns = side},
                                neuro::random_layers<float>(exec, network, 1));
  for (std::uint64_t update = 0; update < 100; ++update) {
    learner.coder().set_images(exec, bars(exec, {1, update}));
    learner.coder().settle(exec);
    learner.update(exec);
  }

  const auto result = neuro::encode(exec, bars(exec, {2}), learner.layers().front());
  std::cout << result.settled.active_units << " active units leave a squared error of "
            << result.settled.squared_error << '\n';
  // The image's own sum of squares is about 170.
  return result.settled.squared_error < 10 ? 0 : 1;
}
