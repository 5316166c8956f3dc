#pragma once

#include <plait/core/io/reader.hpp>

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace plait::io {

struct FrameOptions {
  /// Keeps the first frames only.
  std::optional<Index> frames;
  /// Turns three channels into their luma.
  bool grey = false;
  /// Averages squares of this side into one pixel; a remainder at the edges is dropped.
  Index shrink = 1;
};

/// Averages squares of this side in a frame of the `shape` [H, W, C]. If the result has fewer
/// `channels`, it is the luma of three.
template <class T>
void shrink_frame(std::span<const double> stored, const Shape& shape, Index channels, Index side,
                  std::span<T> pixels);

/// A video, a folder of images or an array [T, H, W] or [T, H, W, C], one frame at a time.
/// Values are as stored: 0 to 255 for video.
class FrameReader {
 public:
  explicit FrameReader(const Source& source, const FrameOptions& options = {},
                       const Communicator& ranks = {});

  Index count() const { return reader_.rows(); }
  /// [H, W, C], after the options.
  const Shape& frame_shape() const { return frame_shape_; }
  std::string stored_type() const { return reader_.stored_type(); }
  std::string fingerprint() { return reader_.fingerprint(); }

  /// T is float or double. Going back in a video decodes it again from its start.
  template <class T>
  void read(Index frame, std::span<T> pixels);

 private:
  DataReader reader_;
  Index shrink_;
  Shape frame_shape_;
  std::vector<double> stored_;
};

}  // namespace plait::io
