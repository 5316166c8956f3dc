#pragma once

#include <plait/core/io/frames.hpp>
#include <plait/core/io/survey.hpp>
#include <plait/neuro/workflows.hpp>

#include <deque>

namespace plait::neuro::detail {

/// The clips of a file. Of a sequence of frames it holds a window that slides forward. Nothing here
/// communicates.
template <class T>
class ClipSource {
 public:
  explicit ClipSource(const ClipFile& file);

  /// The most frames that a clip can have.
  Index longest_clip() const;
  /// Refuses a length that the file does not have.
  void set_clip_length(Index frames);
  /// Keeps only this part of each frame, and reads from no other.
  void keep_only(const Rectangle& area);

  /// Its samples are the clips.
  BatchShape shape() const { return shape_; }
  bool is_sequence() const { return frames_.has_value(); }
  /// The entry of the file's first axis that holds a clip's last frame.
  Index last_entry(Index clip) const;
  const io::Labels& labels() const { return reader_.labels(); }
  std::string fingerprint();
  /// Of all values of the file. Collective.
  std::string checksum(const Communicator& ranks) { return io::checksum(reader_, ranks); }

  /// Makes these clips ready to be read.
  void hold(Interval clips);
  /// Appends [frames, area, channels].
  void append(Index clip, const Rectangle& area, std::vector<T>& values);

 private:
  ClipFile file_;
  io::DataReader reader_;
  std::optional<io::FrameReader> frames_;
  BatchShape shape_;
  Index length_ = 0;
  Rectangle kept_;
  std::deque<std::vector<T>> window_;
  Index window_start_ = 0;
};

}  // namespace plait::neuro::detail
