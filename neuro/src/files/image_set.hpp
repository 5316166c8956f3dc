#pragma once

#include <plait/core/checksum.hpp>
#include <plait/core/io/picture.hpp>
#include <plait/core/io/survey.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <filesystem>

#include "files/image_file.hpp"

namespace plait::neuro::detail {

/// The images of a file, or of a folder in which they may differ in size. Only the checksum
/// communicates.
template <class T>
class ImageSet {
 public:
  ImageSet(const DataFile& data, bool grey, bool any_sizes) : grey_(grey) {
    if (any_sizes && std::filesystem::is_directory(data.path)) {
      open_each_image(data);
    } else {
      file_.emplace(data, 0, grey, Communicator());
      smallest_ = file_->shape();
      fingerprint_ = file_->reader().fingerprint();
      entries_ = static_cast<double>(io::entry_count(dimensions_of(smallest_)));
      file_->warn_if_table();
    }
  }

  /// Compressed pixels cannot be reached at random, so this decodes them once, if they fit.
  void keep_in_memory() {
    const bool seekable = file_ && !file_->reader().path().ends_with(".gz") &&
                          (file_->reader().format() == "npy" || file_->reader().format() == "hdf5");
    if (seekable || entries_ * sizeof(T) > available_host_memory() / 8) return;
    for (Index i = 0; i < count(); ++i) kept_.push_back(read_stored(i, whole_area(shape(i))));
  }

  Index count() const { return smallest_.samples; }
  BatchShape smallest() const { return smallest_; }
  BatchShape shape(Index image) const { return file_ ? smallest_ : shapes_[image]; }
  const std::string& fingerprint() const { return fingerprint_; }

  const std::vector<std::string>& paths() const { return paths_; }
  io::Columns channel_names() const { return file_ ? file_->channel_names() : io::Columns{}; }

  bool differs_in_size() const {
    return std::any_of(shapes_.begin(), shapes_.end(), [&](BatchShape shape) {
      return whole_area(shape) != whole_area(smallest_);
    });
  }

  /// Of all pixels. Collective.
  std::string checksum(const Communicator& ranks) {
    if (file_) return io::checksum(file_->reader(), ranks);
    Checksum sum;
    const Interval own = ranks.share_of(count());
    for (Index i = own.begin; i < own.end; ++i)
      sum.add_all<T>(i << 32, read(i, whole_area(shape(i))));
    return sum.total(ranks);
  }

  std::vector<T> read(Index image, const Rectangle& area) {
    if (kept_.empty()) return read_stored(image, area);
    return cut_out<T>(kept_[image], whole_area(shape(image)), area, smallest_.channels);
  }

 private:
  void open_each_image(const DataFile& folder) {
    paths_ = io::images_in(folder.path, folder.options.rows);
    for (const std::string& path : paths_) {
      ImageFile<T> image({path}, 0, grey_, {});
      const BatchShape shape = shapes_.emplace_back(image.shape());
      if (shapes_.size() == 1) {
        smallest_ = shape;
        fingerprint_ = text(paths_.size(), " images from ", image.reader().fingerprint());
      }
      require(shape.samples == 1, path, ": has ", shape.samples,
              " pages; expected one picture per file of a folder");
      require(shape.channels == smallest_.channels || shape.channels * smallest_.channels == 3,
              path, ": has ", shape.channels, " channels and ", paths_.front(), " has ",
              smallest_.channels, "; expected the same");
      smallest_ = {std::ssize(shapes_), std::min(smallest_.rows, shape.rows),
                   std::min(smallest_.columns, shape.columns),
                   std::max(smallest_.channels, shape.channels)};
      entries_ += static_cast<double>(whole_area(shape).size());
    }
    entries_ *= smallest_.channels;
  }

  std::vector<T> read_stored(Index image, const Rectangle& area) {
    if (file_) return file_->read({image, image + 1}, area);
    return ImageFile<T>({paths_[image]}, 0, grey_, {})
        .read_repeated({0, 1}, area, smallest_.channels);
  }

  bool grey_;
  /// One file of images alike, or else a file per image.
  std::optional<ImageFile<T>> file_;
  std::vector<std::string> paths_;
  std::vector<BatchShape> shapes_;
  BatchShape smallest_;
  double entries_ = 0;
  std::string fingerprint_;
  std::vector<std::vector<T>> kept_;
};

}  // namespace plait::neuro::detail
