#include "files/clip_source.hpp"

#include <plait/core/memory.hpp>

#include "files/image_file.hpp"

namespace plait::neuro::detail {

template <class T>
ClipSource<T>::ClipSource(const ClipFile& file, const Communicator& ranks)
    : file_(file),
      ranks_(ranks),
      reader_(file.data.path, file.data.options, ranks_that_share(file.data.path, ranks)) {
  const std::string& path = file.data.path;
  const Communicator sharing = ranks_that_share(path, ranks);
  Shape frame = reader_.shape();
  require(frame.size() >= 3 && frame.size() <= 5, path, ": has shape ", shape_text(frame),
          "; expected frames [T, H, W] or [T, H, W, C], or clips [N, T, H, W, C]");
  require(file.first >= 0 && file.first < reader_.rows(), path, ": the first entry is ", file.first,
          "; expected 0 to ", reader_.rows() - 1);
  if (frame.size() == 5) {
    require(file.shrink == 1, path, ": holds clips, and only a sequence of frames can be shrunk");
    frame = {frame[2], frame[3], file.grey && frame[4] == 3 ? 1 : frame[4]};
  } else {
    frames_.emplace(path, io::FrameOptions{file.data.options.rows, file.grey, file.shrink},
                    sharing);
    frame = frames_->frame_shape();
  }
  require(std::max(frame[0], frame[1] * frame[2]) <= 1 << 18, path, ": a frame has shape ",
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
  require(frames <= longest_clip(), file_.data.path, ": gives clips of ", longest_clip(),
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
              file_.grey ? ", grey" : "", ", 1/", file_.shrink);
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
    require_host_memory(file_.data.path + ": a window of its frames",
                        static_cast<double>(pixels) * shape_.channels * sizeof(T));
  }
  auto frames = share_->fetch_in_order(missing, kept_);
  for (std::size_t i = 0; i < missing.size(); ++i) window_[missing[i]] = std::move(frames[i]);
}

template <class T>
void ClipSource<T>::append(Index clip, const Rectangle& area, std::vector<T>& values) {
  const auto add = [&](const std::vector<T>& part) {
    values.insert(values.end(), part.begin(), part.end());
  };
  if (frames_) {
    for (Index t = 0; t < length_; ++t) {
      add(cut_out<T>(window_.at(file_.first + clip + t), kept_, area, shape_.channels));
    }
    return;
  }
  const Index stored_channels = reader_.shape()[4];
  std::vector<T> part(length_ * area.size() * stored_channels);
  reader_.read_box({{file_.first + clip, 0, area.rows.begin, area.columns.begin, 0},
                    {1, length_, area.rows.size(), area.columns.size(), stored_channels}},
                   std::span(part));
  add(stored_channels == shape_.channels ? part : luma_of(part));
}

template class ClipSource<float>;
template class ClipSource<double>;

}  // namespace plait::neuro::detail
