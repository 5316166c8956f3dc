#pragma once

#include "files/image_file.hpp"

namespace plait::neuro::detail {

/// The images of a file, or of a folder in which they may differ in size. The ranks share those of
/// a folder.
template <class T>
class ImageSet {
 public:
  /// Collective.
  ImageSet(const DataFile& data, bool grey, bool any_sizes, const Communicator& ranks);
  ImageSet(const ImageSet&) = delete;
  ImageSet& operator=(const ImageSet&) = delete;

  /// Compressed pixels cannot be reached at random, so this decodes them once, if they fit.
  void keep_in_memory();

  Index count() const { return smallest_.samples; }
  BatchShape smallest() const { return smallest_; }
  BatchShape shape(Index image) const { return file_ ? smallest_ : shapes_[image]; }
  bool differs_in_size() const;

  const std::vector<std::string>& paths() const { return paths_; }
  io::Columns channel_names() const { return file_ ? file_->channel_names() : io::Columns{}; }

  /// Of the first pixels, and of all. Collective.
  std::string fingerprint();
  std::string checksum();

  /// Does not communicate.
  std::vector<T> read(Index image, const Rectangle& area);
  /// See ImageShare::fetch.
  auto fetch(const std::vector<ImagePart>& parts,
             const typename ImageShare<T>::ReadPart& read_part) const {
    return share_.fetch(parts, read_part);
  }

 private:
  BatchShape open_file(const DataFile& data);
  BatchShape open_each_image(const DataFile& folder);
  typename ImageShare<T>::Image decode(Index image);

  bool grey_;
  Communicator ranks_;
  Communicator sharing_;
  /// One file of images alike, or else a file per image.
  std::optional<ImageFile<T>> file_;
  std::vector<std::string> paths_;
  std::vector<BatchShape> shapes_;
  BatchShape smallest_;
  ImageShare<T> share_;
};

}  // namespace plait::neuro::detail
