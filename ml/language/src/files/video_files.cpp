#include <plait/ml/image.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>

namespace plait::ml {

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

PLAIT_INSTANTIATE_CLASS(Video);

}  // namespace plait::ml
