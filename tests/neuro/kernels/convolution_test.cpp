#include <plait/neuro/learner.hpp>

#include "neuro/reference.hpp"

namespace plait::test {
namespace {

struct Geometry {
  neuro::BatchShape batch;
  int atoms;
  neuro::Plane patch, stride;
};

/// Counts that fit no tile, patches below, at and above the stride, and ragged image sizes. Five
/// go four sites at a time: with a partial tap, several groups of taps, taps of more than
/// a lane, and rows that end in one, two or three sites. The last three are tall enough for the
/// Fourier method, with ragged segments and strips, strides, and a patch taller than the image.
const std::vector<Geometry> odd_geometries{
    {{1, 16, 16, 3}, 128, {8, 8}, {2, 2}},   {{3, 7, 9, 1}, 1, {3, 3}, {1, 1}},
    {{17, 5, 6, 3}, 3, {4, 5}, {2, 3}},      {{1, 9, 7, 17}, 17, {3, 2}, {2, 1}},
    {{2, 6, 5, 100}, 100, {1, 3}, {1, 2}},   {{100, 3, 3, 1}, 17, {17, 3}, {3, 3}},
    {{2, 11, 13, 2}, 5, {1, 2}, {2, 5}},     {{1, 9, 10, 1}, 200, {4, 4}, {4, 4}},
    {{1, 70, 400, 3}, 2, {3, 4}, {2, 3}},    {{1, 1, 1, 1}, 3, {6, 6}, {1, 1}},
    {{1, 14, 14, 3}, 20, {12, 12}, {4, 4}},  {{2, 2, 120, 1}, 3, {1, 100}, {1, 7}},
    {{2, 6, 33, 3}, 150, {5, 7}, {2, 2}},    {{1, 5, 18, 5}, 130, {3, 8}, {1, 1}},
    {{1, 4, 23, 19}, 70, {2, 3}, {1, 1}},    {{3, 9, 41, 7}, 97, {4, 22}, {3, 3}},
    {{1, 40, 64, 1}, 256, {16, 16}, {4, 4}}, {{1, 65, 101, 1}, 3, {21, 19}, {1, 1}},
    {{2, 47, 20, 2}, 19, {50, 9}, {2, 3}},   {{2, 25, 9, 3}, 5, {40, 8}, {1, 1}}};

template <class T>
class Convolution : public ::testing::Test {
 public:
  static constexpr double tolerance = 400 * std::numeric_limits<T>::epsilon();
};

using Reals = ::testing::Types<float, double>;
TYPED_TEST_SUITE(Convolution, Reals);

TYPED_TEST(Convolution, StepsAndLearnsLikePlainLoopsOnEveryShape) {
  using T = TypeParam;
  const Exec exec;
  int number = 0;
  for (const Geometry& shape : odd_geometries) {
    SCOPED_TRACE(text("geometry ", number++));
    const neuro::Sparsity sparsity{.lambda = shape.batch.rows > 1 ? 0.02 : 1e-4,
                                   .signed_codes = number % 2 == 0};
    const auto layers =
        plain_layers({{shape.atoms, shape.patch, shape.stride, sparsity}}, shape.batch);
    const PlainLayer& plain = layers.front();
    const Doubles image = random_doubles(entries_of(shape.batch), 2);
    Doubles mask(image.size(), 1);
    const bool masked = number % 3 == 0;
    for (std::size_t p = 0; masked && p < mask.size(); ++p) mask[p] = p * p % 7 < 3 ? 1 : 0;

    neuro::Learner<T> learner(exec, shape.batch, device_layers<T>(layers),
                              {.solver = neuro::Solver::lca, .steps = 3, .tau = 25},
                              {.rate = 0.01, .momentum = 0});
    neuro::Coder<T>& coder = learner.coder();
    coder.set_images(exec, on_device<T>(image, shape.batch),
                     masked ? on_device<T>(mask, shape.batch) : Array<T, 4>());
    const neuro::Settled settled = coder.settle(exec);
    const auto codes = plain_lca(layers, image, 25, 3, mask);
    const std::vector<T> got = download(exec, coder.codes(exec));
    EXPECT_GT(settled.active_units, 0);
    EXPECT_TRUE(all_close(got, codes[0], this->tolerance));
    EXPECT_TRUE(all_close(download(exec, coder.reconstruction(exec)), plain.synthesise(codes[0]),
                          this->tolerance));
    EXPECT_NEAR(settled.energy / PlainState(layers, image, codes, mask).energy, 1, this->tolerance);

    // The update is ill-conditioned in small activities, so it is checked on the solver's own.
    const Doubles code(got.begin(), got.end());
    const Doubles sums = plain.correlate(code, plain.residual(image, code, mask), 1);
    const Doubles divisors = plain.correlate(code, mask, 2);
    Doubles atoms = plain.atoms;
    const std::size_t depth = atoms.size() / shape.atoms;
    for (std::size_t first = 0; first < atoms.size(); first += depth) {
      double squares = 0;
      for (std::size_t w = first; w < first + depth; ++w) {
        if (divisors[w] > 0) atoms[w] += 0.01 * sums[w] / divisors[w];
        squares += atoms[w] * atoms[w];
      }
      for (std::size_t w = first; w < first + depth; ++w) atoms[w] /= std::sqrt(squares);
    }
    learner.update(exec);
    EXPECT_TRUE(all_close(download(exec, learner.layers()[0].dictionary), atoms, this->tolerance));
  }
}

TYPED_TEST(Convolution, LayersSettleTogetherLikePlainLoops) {
  using T = TypeParam;
  const Exec exec;
  const neuro::BatchShape batch{2, 13, 11, 2};
  const auto layers =
      plain_layers({{17, {4, 4}, {2, 2}, {0.05}},
                    {9, {3, 2}, {2, 1}, {.lambda = 0.005, .signed_codes = true}, 0.7},
                    {4, {3, 3}, {1, 2}, {0.001}, 1.5}},
                   batch);
  const Doubles image = random_doubles(entries_of(batch), 3);
  neuro::Coder<T> coder(exec, batch, device_layers<T>(layers),
                        {.solver = neuro::Solver::lca, .steps = 15, .tau = 12});
  coder.set_images(exec, on_device<T>(image, batch));
  const double energy = coder.settle(exec).energy;
  const auto codes = plain_lca(layers, image, 12, 15);
  for (int l = 0; l < 3; ++l) {
    EXPECT_GT(*std::max_element(codes[l].begin(), codes[l].end()), 1e-3);
    EXPECT_TRUE(all_close(download(exec, coder.codes(exec, l)), codes[l], this->tolerance));
  }
  EXPECT_NEAR(energy / PlainState(layers, image, codes).energy, 1, this->tolerance);
}

}  // namespace
}  // namespace plait::test
