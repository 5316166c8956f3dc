#include "files/image_set.hpp"

#include <plait/core/checksum.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/io/picture.hpp>
#include <plait/core/io/survey.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>

namespace plait::neuro::detail {

template <class T>
ImageSet<T>::ImageSet(const DataFile& data, bool grey, bool any_sizes, const Communicator& ranks)
    : grey_(grey),
      ranks_(ranks),
      sharing_(ranks_that_share(data.source, ranks)),
      smallest_(any_sizes && data.source.is_folder() ? open_each_image(data) : open_file(data)),
      share_(sharing_, count(), smallest_.channels, [this](Index image) { return decode(image); }) {
}

template <class T>
BatchShape ImageSet<T>::open_file(const DataFile& data) {
  file_.emplace(data, 0, grey_, sharing_).warn_if_table();
  return file_->shape();
}

template <class T>
BatchShape ImageSet<T>::open_each_image(const DataFile& folder) {
  paths_ = io::images_in(folder.source.name(), folder.options.rows);
  const Index count = std::ssize(paths_);
  std::vector<int> sides(3 * count);
  const Interval own = ranks_.share_of(count);
  for (Index i = own.begin; i < own.end; ++i) {
    const BatchShape shape = ImageFile<T>({paths_[i]}, 0, grey_, {}).shape();
    require(shape.samples == 1, paths_[i], ": has ", shape.samples,
            " pages; expected one picture per file of a folder");
    std::ranges::copy(std::array{shape.rows, shape.columns, shape.channels}, &sides[3 * i]);
  }
  ranks_.all_reduce(std::span(sides));

  BatchShape smallest{count, sides[0], sides[1], sides[2]};
  for (Index i = 0; i < count; ++i) {
    const BatchShape shape{1, sides[3 * i], sides[3 * i + 1], sides[3 * i + 2]};
    require(shape.channels == smallest.channels || shape.channels * smallest.channels == 3,
            paths_[i], ": has ", shape.channels, " channels and ", paths_.front(), " has ",
            smallest.channels, "; expected the same");
    smallest = {count, std::min(smallest.rows, shape.rows),
                std::min(smallest.columns, shape.columns),
                std::max(smallest.channels, shape.channels)};
    shapes_.push_back(shape);
  }
  return smallest;
}

template <class T>
void ImageSet<T>::keep_in_memory() {
  if (file_ && file_->reader().is_seekable()) return;
  double pixels = 0;
  for (Index i = sharing_.rank(); i < count(); i += sharing_.size())
    pixels += static_cast<double>(whole_area(shape(i)).size());
  if (pixels * smallest_.channels * sizeof(T) <= available_host_memory() / 8) share_.keep_all();
}

template <class T>
bool ImageSet<T>::differs_in_size() const {
  return std::any_of(shapes_.begin(), shapes_.end(),
                     [&](BatchShape shape) { return whole_area(shape) != whole_area(smallest_); });
}

template <class T>
std::string ImageSet<T>::fingerprint() {
  if (file_) return file_->reader().fingerprint(ranks_, io::Shares::in_turn);
  std::string first = ranks_.is_root() ? io::DataReader(paths_.front()).fingerprint() : "";
  first.resize(ranks_.reduced(std::ssize(first)));
  ranks_.broadcast(std::span(first));
  return text(paths_.size(), " images from ", first);
}

template <class T>
std::string ImageSet<T>::checksum() {
  if (file_) return io::checksum(file_->reader(), ranks_, io::Shares::in_turn);
  Checksum sum;
  for (Index i = ranks_.rank(); i < count(); i += ranks_.size())
    sum.add_all<T>(i << 32, read(i, whole_area(shape(i))));
  return sum.total(ranks_);
}

template <class T>
std::vector<T> ImageSet<T>::read(Index image, const Rectangle& area) {
  const bool in_parts = file_ && !file_->reader().is_folder() && !share_.keeps_all();
  return in_parts ? file_->read({image, image + 1}, area) : share_.read(image, area);
}

template <class T>
typename ImageShare<T>::Image ImageSet<T>::decode(Index image) {
  if (file_) return file_->decode(image);
  const Rectangle all = whole_area(shapes_[image]);
  return {
      all,
      ImageFile<T>({paths_[image]}, 0, grey_, {}).read_repeated({0, 1}, all, smallest_.channels)};
}

PLAIT_INSTANTIATE_CLASS(ImageSet);

}  // namespace plait::neuro::detail
