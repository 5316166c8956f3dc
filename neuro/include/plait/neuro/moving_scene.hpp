#pragma once

#include <plait/core/communicator.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace plait::neuro {

struct SceneOptions {
  int side = 32;
  int frames = 8;
  std::uint64_t seed = 0;
};

void validate(const SceneOptions& options);

/// A textured disc that moves over a background that pans another way, each by a pixel a frame
/// to the right, down, left or up. Every clip has textures of its own.
struct MovingScene {
  /// [frames, side, side], about 128 ± 40.
  std::vector<float> frames;
  /// [side, side]: 1 where the disc is in either of the last two frames.
  std::vector<float> object;
  /// The disc's direction, 0 to 3.
  int direction;
};

MovingScene moving_scene(Index clip, const SceneOptions& options = {});

/// An empty path leaves its file out.
struct SceneFiles {
  /// [count, frames, side, side, 1] and [count, side, side, 1].
  std::string clips, regions;
  std::string labels;
};

/// Collective.
void write_moving_scenes(const SceneFiles& files, Index count, const SceneOptions& options = {},
                         const Communicator& ranks = {});

}  // namespace plait::neuro
