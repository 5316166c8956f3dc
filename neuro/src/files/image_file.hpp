#pragma once

#include <plait/neuro/workflows.hpp>

#include "description/preparation.hpp"
#include "files/boxes.hpp"
#include "files/image_share.hpp"

namespace plait::neuro::detail {

/// A data file as [samples, rows, columns, channels]. Its calls are collective over `ranks`, which
/// share the decoding of a folder.
template <class T>
class ImageFile {
 public:
  /// `channels`, if known, settles what three axes mean.
  ImageFile(const DataFile& file, int channels, bool grey, const Communicator& ranks);
  ImageFile(const ImageFile&) = delete;
  ImageFile& operator=(const ImageFile&) = delete;

  BatchShape shape() const { return shape_; }
  io::DataReader& reader() { return reader_; }
  StoredAxes axes() const { return axes_; }
  /// Of a table of signals; else empty.
  io::Columns channel_names() const;
  /// Warns if what is read as one picture looks like a signal.
  void warn_if_table() const;

  /// Refuses any other shape, except one sample or one channel for all if `may_repeat`.
  void require_like(std::string_view role, BatchShape expected, bool may_repeat = false) const;

  std::vector<T> read(Interval samples, const Rectangle& area);
  /// `samples` ascend. Their number may differ between ranks only for a folder.
  std::vector<T> read_each(const std::vector<Index>& samples, const Rectangle& area);
  /// Repeats a lone sample or channel to fill `samples` and `channels`.
  std::vector<T> read_repeated(Interval samples, const Rectangle& area, int channels);
  /// One whole sample, without communicating.
  typename ImageShare<T>::Image decode(Index sample);

 private:
  std::vector<T> as_wanted(std::vector<T> stored) const;

  io::DataReader reader_;
  StoredAxes axes_;
  int stored_channels_;
  BatchShape shape_;
  std::optional<ImageShare<T>> share_;
};

}  // namespace plait::neuro::detail
