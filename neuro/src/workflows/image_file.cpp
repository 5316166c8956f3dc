#include "workflows/image_file.hpp"

#include <algorithm>
#include <filesystem>

#include "description/boxes.hpp"
#include "description/local_mean.hpp"

namespace plait::neuro::detail {
namespace {

/// Whether the first axis counts images is known only once the file is open, and a limit on it must
/// not cut the rows of a lone image.
io::DataReader open_images(const DataFile& file, const Communicator& ranks) {
  io::ReadOptions options = file.options;
  if (!std::filesystem::is_directory(file.path)) options.rows.reset();
  return io::DataReader(file.path, options, ranks);
}

}  // namespace

template <class T>
ImageFile<T>::ImageFile(const DataFile& file, int channels, bool grey, const Communicator& ranks)
    : reader_(open_images(file, ranks)) {
  Shape axes = reader_.shape();
  require(axes.size() >= 2 && axes.size() <= 4, file.path, ": has shape ", shape_text(axes),
          "; expected images: [N, H, W, C], [H, W, C], [N, H, W] or [H, W]");
  has_sample_axis_ = axes.size() == 4 || (axes.size() == 3 && axes[2] > 4 && axes[2] != channels);
  if (!has_sample_axis_) axes.insert(axes.begin(), 1);
  axes.resize(4, 1);
  require(std::max({axes[1], axes[2] * axes[3]}) <= 1 << 28, file.path, ": has shape ",
          shape_text(reader_.shape()), "; expected at most 2^28 rows and entries per row");
  stored_channels_ = static_cast<int>(axes[3]);
  shape_ = {std::min(axes[0], file.options.rows.value_or(axes[0])), static_cast<int>(axes[1]),
            static_cast<int>(axes[2]), grey && axes[3] == 3 ? 1 : stored_channels_};
}

template <class T>
void ImageFile<T>::require_like(std::string_view role, BatchShape expected, bool may_repeat) const {
  const bool samples = shape_.samples >= expected.samples || (may_repeat && shape_.samples == 1);
  const bool channels =
      shape_.channels == expected.channels || (may_repeat && shape_.channels == 1);
  require(samples && channels && whole_area(shape_) == whole_area(expected), reader_.path(), ": ",
          role, " has shape ", shape_text(reader_.shape()), "; expected ",
          shape_text(dimensions_of(expected)));
}

template <class T>
std::vector<T> ImageFile<T>::read(Interval samples, const Rectangle& area) {
  io::Box box = box_of(samples, area, stored_channels_);
  std::vector<T> values(io::entry_count(box.extent));
  if (!has_sample_axis_) {
    box.extent[1] *= samples.size();
    box.offset.erase(box.offset.begin());
    box.extent.erase(box.extent.begin());
  }
  box.offset.resize(reader_.shape().size());
  box.extent.resize(reader_.shape().size());
  reader_.read_box(box, std::span(values));
  return stored_channels_ == shape_.channels ? values : luma_of(values);
}

template <class T>
std::vector<T> ImageFile<T>::read_repeated(Interval samples, const Rectangle& area, int channels) {
  const std::vector<T> stored = read(shape_.samples == 1 ? Interval{0, 1} : samples, area);
  const auto copies = static_cast<std::size_t>(channels / shape_.channels);
  std::vector<T> values(samples.size() * area.size() * channels);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = stored[i / copies % stored.size()];
  return values;
}

Rectangle whole_area(BatchShape shape) { return {{0, shape.rows}, {0, shape.columns}}; }

BatchShape shape_of_part(Index samples, const Rectangle& area, int channels) {
  return {samples, static_cast<int>(area.rows.size()), static_cast<int>(area.columns.size()),
          channels};
}

Rectangle with_surround(const Rectangle& area, const Preparation& preparation, BatchShape image) {
  const auto grown = [&](Interval part, Index size) {
    return Interval{std::max<Index>(part.begin - preparation.local_mean, 0),
                    std::min(part.end + preparation.local_mean, size)};
  };
  return {grown(area.rows, image.rows), grown(area.columns, image.columns)};
}

template <class T>
std::vector<T> cut_out(std::span<const T> images, const Rectangle& held, const Rectangle& wanted,
                       int channels) {
  const Index stride = held.columns.size() * channels;
  const Index samples = std::ssize(images) / (held.size() * channels);
  std::vector<T> part;
  part.reserve(samples * wanted.size() * channels);
  for (Index sample = 0; sample < samples; ++sample) {
    for (Index y = wanted.rows.begin; y < wanted.rows.end; ++y) {
      const auto first = images.begin() +
                         (sample * held.rows.size() + y - held.rows.begin) * stride +
                         (wanted.columns.begin - held.columns.begin) * channels;
      part.insert(part.end(), first, first + wanted.columns.size() * channels);
    }
  }
  return part;
}

template <class T>
std::vector<T> luma_of(const std::vector<T>& colours) {
  std::vector<T> luma(colours.size() / 3);
  for (std::size_t i = 0; i < luma.size(); ++i) {
    luma[i] = static_cast<T>(0.299 * colours[3 * i] + 0.587 * colours[3 * i + 1] +
                             0.114 * colours[3 * i + 2]);
  }
  return luma;
}

template <class T>
Prepared<T> prepare(const std::vector<T>& images, const std::vector<T>& mask, const Rectangle& held,
                    const Rectangle& wanted, int channels, const Preparation& preparation) {
  Prepared<T> prepared{cut_out<T>(images, held, wanted, channels), {}};
  if (preparation.local_mean > 0) {
    const BatchShape shape =
        shape_of_part(std::ssize(images) / (held.size() * channels), held, channels);
    prepared.mean = cut_out<T>(local_mean<T>(images, mask, shape, preparation.local_mean), held,
                               wanted, channels);
  }
  for (std::size_t i = 0; i < prepared.mean.size(); ++i) prepared.detail[i] -= prepared.mean[i];
  for (T& value : prepared.detail) value *= static_cast<T>(preparation.scale);
  return prepared;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_INSTANTIATE(T)                                                                    \
  template class ImageFile<T>;                                                                  \
  template std::vector<T> cut_out(std::span<const T>, const Rectangle&, const Rectangle&, int); \
  template std::vector<T> luma_of(const std::vector<T>&);                                       \
  template Prepared<T> prepare(const std::vector<T>&, const std::vector<T>&, const Rectangle&,  \
                               const Rectangle&, int, const Preparation&);
// NOLINTEND(bugprone-macro-parentheses)
PLAIT_INSTANTIATE(float)
PLAIT_INSTANTIATE(double)
#undef PLAIT_INSTANTIATE

}  // namespace plait::neuro::detail
