#pragma once

#include <plait/ml/sum.hpp>

#ifdef PLAIT_ENABLE_IO
#include <plait/core/io/frames.hpp>
#endif

#include <string>

namespace plait::ml {

/// One channel of a picture, as [height, width].
template <class T>
using Image = Matrix<T>;

/// Windows lie wholly inside the picture, `stride` pixels apart. Those of a video start at every
/// frame.
struct Window {
  Index height = 3;
  Index width = 3;
  Index stride = 1;
  Index frames = 1;
};

/// A window on a video, inside a kernel.
template <class T>
struct Clip {
  Reference<T, 2> first;
  Index frames;
  Index frame_stride;

  KOKKOS_FORCEINLINE_FUNCTION Reference<T, 2> operator()(Index t) const {
    return {{}, first.data + t * frame_stride, first.rows, first.columns, first.stride, first.step};
  }
};

/// Frames of one size. Like a Matrix it is a handle.
template <class T>
class Video {
 public:
  /// `stacked` has the frames one below the other.
  Video(const Matrix<T>& stacked, Index frames) : stacked_(stacked), frames_(frames) {
    require(frames > 0 && stacked.rows() % frames == 0, "a video has ", frames, " frames in ",
            stacked.rows(), " rows; expected at least one frame, and all of one height");
  }

#ifdef PLAIT_ENABLE_IO
  /// A video, an image, a folder of images or an array, in grey. T is float or double.
  static Video read(const Exec& exec, const std::string& path, io::FrameOptions options = {});
#endif

  Index frames() const { return frames_; }
  Index height() const { return stacked_.rows() / frames_; }
  Index width() const { return stacked_.columns(); }
  const Matrix<T>& stacked() const { return stacked_; }

  /// The frames from `first` to `last` − 1. Writes to a slice or a frame reach the video.
  Video slice(Index first, Index last) const {
    detail::require_within("frames", first, last, frames_);
    return {stacked_.slice(first * height(), last * height()), last - first};
  }
  Image<T> frame(Index t) const { return slice(t, t + 1).stacked(); }

 private:
  Matrix<T> stacked_;
  Index frames_;
};

#ifdef PLAIT_ENABLE_IO
template <class T>
Image<T> read_image(const Exec& exec, const std::string& path) {
  return Video<T>::read(exec, path, {.frames = 1}).frame(0);
}
#endif

namespace detail {

/// How many windows fit along the frames, the height and the width. Refuses none.
Shape window_counts(const Window& window, Index frames, Index height, Index width);

template <class T, class Body>
struct AtWindow {
  Body body;
  Reference<T, 2> stacked;
  Window window;
  Index height;
  Index windows_down;

  KOKKOS_FORCEINLINE_FUNCTION auto operator()(Index i, Index j) const {
    const Index top = i / windows_down * height + i % windows_down * window.stride;
    const Reference<T, 2> first{
        {},          &stacked(top, j * window.stride), window.height, window.width, stacked.stride,
        stacked.step};
    return body(Clip<T>{first, window.frames, height * stacked.stride});
  }
};

template <class Body>
struct OnFirstFrame {
  Body body;
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION auto operator()(const Clip<T>& clip) const {
    return body(clip.first);
  }
};

template <class T>
struct WeightedSum {
  Reference<const T, 2> weights;
  template <class Pixel>
  KOKKOS_FORCEINLINE_FUNCTION T operator()(const Reference<Pixel, 2>& window) const {
    return ml::dot(window, weights);
  }
};

}  // namespace detail

/// The video of body(clip), for a `Clip<T>` at every place.
template <class T, class Body, class Result = detail::ResultOf<Body, Clip<T>>>
Video<Result> map_windows(const Video<T>& video, const Window& window, const Body& body) {
  const Shape counts = detail::window_counts(window, video.frames(), video.height(), video.width());
  const detail::AtWindow<T, Body> at{body, video.stacked().local(), window, video.height(),
                                     counts[1]};
  return {make_matrix(video.stacked().exec(), counts[0] * counts[1], counts[2], at), counts[0]};
}

/// The image of body(window), for a matrix `Reference<T, 2>` at every place.
template <class T, class Body, class Result = detail::ResultOf<Body, Reference<T, 2>>>
Image<Result> map_windows(const Image<T>& image, const Window& window, const Body& body) {
  return ml::map_windows(Video<T>(image, 1), window, detail::OnFirstFrame<Body>{body}).stacked();
}

/// Each window's sum of pixels times weights: MATLAB's `filter2(weights, image, "valid")`.
template <class T>
auto correlate(const Image<T>& image, const std::type_identity_t<Matrix<const T>>& weights,
               Index stride = 1) {
  return ml::map_windows(image, {weights.rows(), weights.columns(), stride},
                         detail::WeightedSum<std::remove_const_t<T>>{weights.local()});
}

}  // namespace plait::ml
