#pragma once

#include <plait/core/io/frames.hpp>
#include <plait/core/io/survey.hpp>
#include <plait/neuro/workflows.hpp>

#include <map>

#include "files/image_share.hpp"

namespace plait::neuro::detail {

/// The clips of a file. Of a sequence of frames it holds a window that slides forward. The ranks
/// share the decoding of a folder.
template <class T>
class ClipSource {
 public:
  /// Collective.
  ClipSource(const ClipFile& file, const Communicator& ranks);
  ClipSource(const ClipSource&) = delete;
  ClipSource& operator=(const ClipSource&) = delete;

  /// Averages squares of this side. Until this is called, only the channels are known. Collective.
  void shrink_by(Index side);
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
  /// Of the first values of the file, and of all. Collective.
  std::string fingerprint();
  std::string checksum() { return io::checksum(reader_, ranks_, io::Shares::in_turn); }

  /// Makes the clips `every` · i ready to be read, for i in `clips`. Collective.
  void hold(Interval clips, Index every = 1);
  /// Appends [frames, area, channels].
  void append(Index clip, const Rectangle& area, std::vector<T>& values);

 private:
  ClipFile file_;
  Communicator ranks_;
  io::DataReader reader_;
  std::optional<io::FrameReader> frames_;
  BatchShape shape_;
  Index shrink_ = 1;
  Index length_ = 0;
  Rectangle kept_;
  std::optional<ImageShare<T>> share_;
  /// By frame.
  std::map<Index, std::vector<T>> window_;
};

}  // namespace plait::neuro::detail
