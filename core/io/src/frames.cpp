#include <plait/core/io/frames.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>

#include "boxes.hpp"

namespace plait::io {

FrameReader::FrameReader(const Source& source, const FrameOptions& options,
                         const Communicator& ranks)
    : reader_(source, {.rows = options.frames}, ranks), shrink_(options.shrink) {
  const Shape& shape = reader_.shape();
  require(shape.size() == 3 || shape.size() == 4, source, ": has shape ", shape_text(shape),
          "; expected frames [T, H, W] or [T, H, W, C]");
  const Index side = std::min(shape[1], shape[2]);
  require(shrink_ >= 1 && shrink_ <= side, source, ": the shrink factor is ", shrink_,
          "; expected 1 to ", side);
  const Index channels = shape.size() == 4 ? shape[3] : 1;
  require(!options.grey || channels == 1 || channels == 3, source, ": has ", channels,
          " channels; expected 1 or 3 to make grey");
  frame_shape_ = {shape[1] / shrink_, shape[2] / shrink_, options.grey ? 1 : channels};
  if (entry_count(frame_shape_) == row_size(shape)) return;
  require_host_memory(source.name() + ": one frame",
                      static_cast<double>(row_size(shape)) * sizeof(double));
  stored_.resize(row_size(shape));
}

template <class T>
void FrameReader::read(Index frame, std::span<T> pixels) {
  if (stored_.empty()) return reader_.read({frame, frame + 1}, pixels);
  require_box(reader_.path(), frame_shape_, {{0, 0, 0}, frame_shape_}, std::ssize(pixels));
  reader_.read({frame, frame + 1}, std::span(stored_));
  const Shape& shape = reader_.shape();
  shrink_frame<T>(stored_, {shape[1], shape[2], shape.size() == 4 ? shape[3] : 1}, frame_shape_[2],
                  shrink_, pixels);
}

template <class T>
void shrink_frame(std::span<const double> stored, const Shape& shape, Index channels, Index side,
                  std::span<T> pixels) {
  const bool to_luma = channels != shape[2];
  const auto mean_of_square = [&](Index top, Index left, Index channel) {
    double sum = 0;
    for (Index y = top; y < top + side; ++y) {
      for (Index x = left; x < left + side; ++x) {
        const double* pixel = &stored[(y * shape[1] + x) * shape[2]];
        sum += to_luma ? 0.299 * pixel[0] + 0.587 * pixel[1] + 0.114 * pixel[2] : pixel[channel];
      }
    }
    return static_cast<T>(sum / static_cast<double>(side * side));
  };
  auto target = pixels.begin();
  for (Index y = 0; y < shape[0] / side; ++y) {
    for (Index x = 0; x < shape[1] / side; ++x) {
      for (Index c = 0; c < channels; ++c) *target++ = mean_of_square(y * side, x * side, c);
    }
  }
}

PLAIT_INSTANTIATE(shrink_frame);
PLAIT_INSTANTIATE_AS(FrameReader::read, void(Index, std::span<T>));

}  // namespace plait::io
