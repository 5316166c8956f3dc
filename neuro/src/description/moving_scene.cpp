#include <plait/neuro/moving_scene.hpp>

#include <plait/core/error.hpp>
#include <plait/core/random.hpp>

#include <array>

#include "description/images.hpp"

namespace plait::neuro {
namespace {

/// White noise blurred over about two pixels.
std::vector<float> blurred_noise(const Random& random, int side) {
  std::vector<float> noise(static_cast<std::size_t>(side) * side);
  for (std::size_t i = 0; i < noise.size(); ++i) noise[i] = 128 + 170 * random.normal<float>(i);
  const auto image = detail::Images<float>::of(Exec(), 1, noise, {{0, side}, {0, side}}, 1);
  return image.local_mean(2).samples.to_vector();
}

}  // namespace

void validate(const SceneOptions& scene) {
  require(scene.side >= 4 && scene.side <= 1024 && scene.frames >= 2 && scene.frames <= 64,
          "a scene has ", scene.frames, " frames of side ", scene.side,
          "; expected 2 to 64 frames of side 4 to 1024");
}

MovingScene moving_scene(Index clip, const SceneOptions& options) {
  validate(options);
  const int side = options.side;
  const int frames = options.frames;
  const Random random = Random{options.seed}.at_step(clip);
  constexpr std::array<std::array<int, 2>, 4> steps{{{0, 1}, {1, 0}, {0, -1}, {-1, 0}}};
  const auto direction = static_cast<int>(random.below(4, 0));
  const auto& moves = steps[direction];
  const auto& pans = steps[(direction + 1 + random.below(3, 1)) % 4];
  const Index last_row = 3 * side / 8 + random.below(side / 4, 2);
  const Index last_column = 3 * side / 8 + random.below(side / 4, 3);

  const int wide = side + 2 * frames;
  const std::vector<float> background = blurred_noise(random.stream(0), wide);
  const std::vector<float> disc = blurred_noise(random.stream(1), wide);
  MovingScene scene{{}, std::vector<float>(static_cast<std::size_t>(side) * side), direction};
  for (int ahead = frames - 1; ahead >= 0; --ahead) {
    for (int y = 0; y < side; ++y) {
      for (int x = 0; x < side; ++x) {
        const Index down = y + ahead * moves[0] - last_row;
        const Index across = x + ahead * moves[1] - last_column;
        const bool on_disc = 16 * (down * down + across * across) <= Index{side} * side;
        const auto& step = on_disc ? moves : pans;
        const int texel = (frames + y + ahead * step[0]) * wide + frames + x + ahead * step[1];
        scene.frames.push_back((on_disc ? disc : background)[texel]);
        if (on_disc && ahead < 2) scene.object[y * side + x] = 1;
      }
    }
  }
  return scene;
}

}  // namespace plait::neuro
