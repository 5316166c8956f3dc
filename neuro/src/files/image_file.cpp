#include "files/image_file.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/io/warning.hpp>

#include <algorithm>
#include <numeric>

namespace plait::neuro::detail {
namespace {

/// Whether the first axis counts images is known only once the file is open, and a limit on it must
/// not cut the rows of a lone image.
io::DataReader open_images(const DataFile& file, const Communicator& ranks) {
  io::ReadOptions options = file.options;
  if (!file.signal && !file.source.is_folder()) options.rows.reset();
  if (file.signal) options.match.reset();
  options.drop_clocks = file.signal;
  io::DataReader reader(file.source, options, ranks);
  // Only a table's columns are channels, and only those with names can be matched.
  const bool matches = file.signal && file.options.match && !file.options.match->names.empty() &&
                       !reader.columns().names.empty() && reader.shape().size() == 2;
  if (matches) return io::DataReader(file.source, file.options, ranks);
  return reader;
}

StoredAxes axes_of_signals(const io::DataReader& reader) {
  const Shape& axes = reader.shape();
  require(axes.size() <= 3 || (axes.size() == 4 && axes[1] == 1), reader.path(), ": has shape ",
          shape_text(axes), "; expected signals: [time, channels], [time] or [N, time, channels]");
  return {axes.size() >= 3, axes.size() == 4};
}

StoredAxes axes_of_images(const io::DataReader& reader, int channels) {
  const Shape& axes = reader.shape();
  require(axes.size() >= 2 && axes.size() <= 4, reader.path(), ": has shape ", shape_text(axes),
          "; expected images: [N, H, W, C], [H, W, C], [N, H, W] or [H, W]",
          axes.size() == 1 ? " (a signal needs " + spelled("signal") + ")" : "");
  if (axes.size() == 4 && !reader.is_channels_last() && axes[3] != channels && axes[3] > 4 &&
      (axes[1] == 3 || (axes[1] == 1 && axes[2] == axes[3]))) {
    io::warn(text(reader.path(), ": its shape ", shape_text(axes),
                  " is read as [N, H, W, C], with ", axes[3],
                  " channels; if it is [N, C, H, W], move the channels last"));
  }
  return {axes.size() == 4 ||
          (axes.size() == 3 && !io::is_one_picture(axes) && axes[2] != channels)};
}

}  // namespace

template <class T>
ImageFile<T>::ImageFile(const DataFile& file, int channels, bool grey, const Communicator& ranks)
    : reader_(open_images(file, ranks)),
      axes_(file.signal ? axes_of_signals(reader_) : axes_of_images(reader_, channels)) {
  Shape axes = reader_.shape();
  if (!axes_.samples) axes.insert(axes.begin(), 1);
  if (!axes_.rows) axes.insert(axes.begin() + 1, 1);
  axes.resize(4, 1);
  require(std::max({axes[1], axes[2] * axes[3]}) <= 1 << 28, file.source, ": has shape ",
          shape_text(reader_.shape()), "; expected at most 2^28 rows and entries per row");
  stored_channels_ = static_cast<int>(axes[3]);
  shape_ = {std::min(axes[0], file.options.rows.value_or(axes[0])), static_cast<int>(axes[1]),
            static_cast<int>(axes[2]), grey && axes[3] == 3 ? 1 : stored_channels_};
  if (reader_.is_folder() && ranks.size() > 1) {
    share_.emplace(ranks, shape_.samples, shape_.channels,
                   [this](Index sample) { return decode(sample); });
  }
}

template <class T>
io::Columns ImageFile<T>::channel_names() const {
  const bool named_table = !axes_.samples && !axes_.rows && !reader_.columns().names.empty();
  return named_table ? reader_.columns() : io::Columns{};
}

template <class T>
void ImageFile<T>::warn_if_table() const {
  const bool narrow =
      std::max(shape_.rows, shape_.columns) > 16 * Index{std::min(shape_.rows, shape_.columns)};
  if (axes_.samples || !axes_.rows || (!narrow && reader_.columns().names.empty())) return;
  io::warn(text(reader_.path(), ": its shape ", shape_text(reader_.shape()),
                " is read as one picture; if it is a signal [time, channels], give ",
                spelled("signal")));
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
  if (share_) {
    std::vector<Index> each(samples.size());
    std::iota(each.begin(), each.end(), samples.begin);
    return read_each(each, area);
  }
  io::Box box = box_of(samples, area, stored_channels_);
  std::vector<T> values(entry_count(box.extent));
  box = axes_.of(box);
  box.offset.resize(reader_.shape().size());
  box.extent.resize(reader_.shape().size());
  reader_.read_box(box, std::span(values));
  return as_wanted(std::move(values));
}

template <class T>
std::vector<T> ImageFile<T>::read_each(const std::vector<Index>& samples, const Rectangle& area) {
  std::vector<T> values;
  values.reserve(samples.size() * area.size() * shape_.channels);
  const auto add = [&](const std::vector<T>& part) {
    values.insert(values.end(), part.begin(), part.end());
  };
  if (share_) {
    for (const std::vector<T>& part : share_->fetch_in_order(samples, area)) add(part);
  } else {
    for (const Index sample : samples) add(read({sample, sample + 1}, area));
  }
  return values;
}

template <class T>
typename ImageShare<T>::Image ImageFile<T>::decode(Index sample) {
  std::vector<T> values(whole_area(shape_).size() * stored_channels_);
  reader_.read(axes_.samples ? Interval{sample, sample + 1} : Interval{0, reader_.rows()},
               std::span(values));
  return {whole_area(shape_), as_wanted(std::move(values))};
}

template <class T>
std::vector<T> ImageFile<T>::as_wanted(std::vector<T> stored) const {
  return stored_channels_ == shape_.channels ? std::move(stored) : luma_of(stored);
}

template <class T>
std::vector<T> ImageFile<T>::read_repeated(Interval samples, const Rectangle& area, int channels) {
  const std::vector<T> stored = read(shape_.samples == 1 ? Interval{0, 1} : samples, area);
  const auto copies = static_cast<std::size_t>(channels / shape_.channels);
  std::vector<T> values(samples.size() * area.size() * channels);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = stored[i / copies % stored.size()];
  return values;
}

PLAIT_INSTANTIATE_CLASS(ImageFile);

}  // namespace plait::neuro::detail
