#include "files/clip_source.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>

#include "files/image_file.hpp"

namespace plait::neuro::detail {

template <class T>
ClipSource<T>::ClipSource(const ClipFile& file, const Communicator& ranks)
    : file_(file),
      ranks_(ranks),
      reader_(file.data.source, file.data.options, ranks_that_share(file.data.source, ranks)) {
  const io::Source& source = file.data.source;
  const Shape& stored = reader_.shape();
  require(stored.size() >= 3 && stored.size() <= 5, source, ": has shape ", shape_text(stored),
          "; expected frames [T, H, W] or [T, H, W, C], or clips [N, T, H, W, C]");
  require(file.first >= 0 && file.first < reader_.rows(), source, ": the first entry is ",
          file.first, "; expected 0 to ", reader_.rows() - 1);
  const Index channels = stored.size() == 3 ? 1 : stored.back();
  require(channels <= 1 << 18, source, ": has ", channels, " channels; expected at most 2^18");
  shape_.channels = file.grey && channels == 3 ? 1 : static_cast<int>(channels);
}

template <class T>
void ClipSource<T>::shrink_by(Index side) {
  const io::Source& source = file_.data.source;
  const Communicator sharing = ranks_that_share(source, ranks_);
  shrink_ = side;
  window_.clear();
  Shape frame = reader_.shape();
  if (frame.size() == 5) {
    require(side >= 1 && side <= std::min(frame[2], frame[3]), source, ": has frames of ", frame[2],
            " x ", frame[3], ", which cannot be shrunk by ", side);
    frame = {frame[2] / side, frame[3] / side, shape_.channels};
  } else {
    frames_.emplace(source, io::FrameOptions{file_.data.options.rows, file_.grey, side}, sharing);
    frame = frames_->frame_shape();
  }
  require(std::max(frame[0], frame[1] * frame[2]) <= 1 << 18, source, ": a frame has shape ",
          shape_text(frame), "; expected at most 2^18 rows and entries per row");
  shape_ = {0, static_cast<int>(frame[0]), static_cast<int>(frame[1]), static_cast<int>(frame[2])};
  kept_ = whole_area(shape_);
  if (!frames_) return;
  share_.emplace(sharing, frames_->count(), shape_.channels, [this](Index t) {
    std::vector<T> pixels(whole_area(shape_).size() * shape_.channels);
    frames_->read(t, std::span(pixels));
    return typename ImageShare<T>::Image{whole_area(shape_), std::move(pixels)};
  });
}

template <class T>
Index ClipSource<T>::longest_clip() const {
  return frames_ ? reader_.rows() - file_.first : reader_.shape()[1];
}

template <class T>
void ClipSource<T>::set_clip_length(Index frames) {
  require(frames <= longest_clip(), file_.data.source, ": gives clips of ", longest_clip(),
          " frames; expected at least ", frames);
  length_ = frames;
  shape_.samples = reader_.rows() - file_.first - (frames_ ? frames - 1 : 0);
}

template <class T>
void ClipSource<T>::keep_only(const Rectangle& area) {
  kept_ = area;
  window_.clear();
}

template <class T>
Index ClipSource<T>::last_entry(Index clip) const {
  return file_.first + clip + (frames_ ? length_ - 1 : 0);
}

template <class T>
std::string ClipSource<T>::fingerprint() {
  return text(reader_.fingerprint(ranks_, io::Shares::in_turn), " from ", file_.first,
              file_.grey ? ", grey" : "", ", 1/", shrink_);
}

template <class T>
void ClipSource<T>::hold(Interval clips, Index every) {
  if (!share_) return;
  std::map<Index, std::vector<T>> window;
  std::vector<Index> missing;
  for (Index clip = clips.begin, t = 0; clip < clips.end; ++clip) {
    const Index first = file_.first + clip * every;
    for (t = std::max(t, first); t < first + length_; ++t) {
      if (!window.insert(window_.extract(t)).inserted) missing.push_back(t);
    }
  }
  window_ = std::move(window);
  if (!missing.empty()) {
    const Index pixels = std::ssize(missing) * kept_.size() + whole_area(shape_).size();
    require_host_memory(file_.data.source.name() + ": a window of its frames",
                        static_cast<double>(pixels) * shape_.channels * sizeof(T));
  }
  auto frames = share_->fetch_in_order(missing, kept_);
  for (std::size_t i = 0; i < missing.size(); ++i) window_[missing[i]] = std::move(frames[i]);
}

template <class T>
void ClipSource<T>::append(Index clip, const Rectangle& area, std::vector<T>& values) {
  if (frames_) {
    for (Index t = 0; t < length_; ++t) {
      const auto part =
          cut_out<T>(window_.at(file_.first + clip + t), kept_, area, shape_.channels);
      values.insert(values.end(), part.begin(), part.end());
    }
    return;
  }
  const Index channels = reader_.shape()[4];
  const Index rows = area.rows.size() * shrink_;
  const Index columns = area.columns.size() * shrink_;
  const io::Box box{
      {file_.first + clip, 0, area.rows.begin * shrink_, area.columns.begin * shrink_, 0},
      {1, length_, rows, columns, channels}};
  const Index size = length_ * area.size() * shape_.channels;
  values.resize(values.size() + size);
  const std::span<T> added = std::span(values).last(size);
  if (entry_count(box.extent) == size) return reader_.read_box(box, added);
  std::vector<double> stored(entry_count(box.extent));
  reader_.read_box(box, std::span(stored));
  // The frames lie one above another, like one tall frame.
  io::shrink_frame<T>(stored, {length_ * rows, columns, channels}, shape_.channels, shrink_, added);
}

PLAIT_INSTANTIATE_CLASS(ClipSource);

}  // namespace plait::neuro::detail
