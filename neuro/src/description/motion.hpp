#pragma once

#include <plait/neuro/network.hpp>

#include <span>
#include <vector>

/// How things move in a few frames [rows, columns, channels] on the host.
namespace plait::neuro::detail {

struct Frames {
  std::span<const double> values;
  BatchShape shape;

  Index frame_size() const { return Index{shape.rows} * shape.columns * shape.channels; }
  /// The mean over the channels.
  std::vector<double> grey(Index frame) const;
};

/// In pixels a frame, at the places of three frames that change most and can be followed.
std::vector<double> speeds_in(const Frames& three);

/// For each pixel, whether around it the second of two frames moves unlike the picture as a whole.
std::vector<bool> foreground_of(const Frames& two);

}  // namespace plait::neuro::detail
