#include <plait/ml/image.hpp>

#include <plait/core/memory.hpp>

namespace plait::ml {

Shape detail::window_counts(const Window& window, Index frames, Index height, Index width) {
  const Shape size{window.frames, window.height, window.width};
  const Shape whole{frames, height, width};
  require(window.stride > 0, "the stride of a window is ", window.stride, "; expected at least 1");
  Shape counts;
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    require(size[axis] > 0 && size[axis] <= whole[axis], "a window has frames, height and width ",
            shape_text(size), "; expected from 1 to ", shape_text(whole));
    counts.push_back((whole[axis] - size[axis]) / (axis == 0 ? 1 : window.stride) + 1);
  }
  return counts;
}

template <class T>
Video<T> Video<T>::read(const Exec& exec, const std::string& path, io::FrameOptions options) {
  options.grey = true;
  io::FrameReader reader(path, options);
  const Shape& shape = reader.frame_shape();
  require(shape[2] == 1, path, ": the frames have ", shape[2], " channels; expected 1 or 3");
  require_memory(path, sizeof(T) * static_cast<double>(reader.count()) *
                           static_cast<double>(shape[0] * shape[1]));
  Video video(Matrix<T>::uninitialized(exec, reader.count() * shape[0], shape[1]), reader.count());
  std::vector<T> pixels(shape[0] * shape[1]);
  for (Index t = 0; t < video.frames(); ++t) {
    reader.read<T>(t, pixels);
    plait::copy(exec, video.frame(t).view(), pixels);
    exec.fence();
  }
  return video;
}

template class Video<float>;
template class Video<double>;

}  // namespace plait::ml
