#include <plait/ml/image.hpp>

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

}  // namespace plait::ml
