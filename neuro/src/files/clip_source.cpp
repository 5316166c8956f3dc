#include "files/clip_source.hpp"

#include <plait/core/memory.hpp>

#include "files/image_file.hpp"

namespace plait::neuro::detail {

template <class T>
ClipSource<T>::ClipSource(const ClipFile& file)
    : file_(file), reader_(file.data.path, file.data.options) {
  const std::string& path = file.data.path;
  Shape frame = reader_.shape();
  require(frame.size() >= 3 && frame.size() <= 5, path, ": has shape ", shape_text(frame),
          "; expected frames [T, H, W] or [T, H, W, C], or clips [N, T, H, W, C]");
  require(file.first >= 0 && file.first < reader_.rows(), path, ": the first entry is ", file.first,
          "; expected 0 to ", reader_.rows() - 1);
  if (frame.size() == 5) {
    require(file.shrink == 1, path, ": holds clips, and only a sequence of frames can be shrunk");
    frame = {frame[2], frame[3], file.grey && frame[4] == 3 ? 1 : frame[4]};
  } else {
    frames_.emplace(path, io::FrameOptions{file.data.options.rows, file.grey, file.shrink});
    frame = frames_->frame_shape();
  }
  require(std::max(frame[0], frame[1] * frame[2]) <= 1 << 18, path, ": a frame has shape ",
          shape_text(frame), "; expected at most 2^18 rows and entries per row");
  shape_ = {0, static_cast<int>(frame[0]), static_cast<int>(frame[1]), static_cast<int>(frame[2])};
  kept_ = whole_area(shape_);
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
  return text(reader_.fingerprint(), " from ", file_.first, file_.grey ? ", grey" : "", ", 1/",
              file_.shrink);
}

template <class T>
void ClipSource<T>::hold(Interval clips) {
  if (!frames_) return;
  const Interval wanted{file_.first + clips.begin, file_.first + clips.end + length_ - 1};
  if (wanted.begin < window_start_) window_.clear();
  for (; !window_.empty() && window_start_ < wanted.begin; ++window_start_) window_.pop_front();
  window_start_ = wanted.begin;
  const Index missing = wanted.size() - std::ssize(window_);
  if (missing <= 0) return;
  const Rectangle whole = whole_area(shape_);
  require_host_memory(
      file_.data.path + ": a window of its frames",
      static_cast<double>(missing * kept_.size() + whole.size()) * shape_.channels * sizeof(T));
  std::vector<T> frame(whole.size() * shape_.channels);
  while (std::ssize(window_) < wanted.size()) {
    frames_->read(window_start_ + std::ssize(window_), std::span(frame));
    window_.push_back(cut_out<T>(frame, whole, kept_, shape_.channels));
  }
}

template <class T>
void ClipSource<T>::append(Index clip, const Rectangle& area, std::vector<T>& values) {
  const auto add = [&](const std::vector<T>& part) {
    values.insert(values.end(), part.begin(), part.end());
  };
  if (frames_) {
    for (Index t = 0; t < length_; ++t) {
      add(cut_out<T>(window_.at(file_.first + clip + t - window_start_), kept_, area,
                     shape_.channels));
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
