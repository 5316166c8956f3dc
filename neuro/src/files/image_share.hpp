#pragma once

#include <plait/core/io/source.hpp>
#include <plait/core/process_grid.hpp>

#include <functional>
#include <string>
#include <vector>

namespace plait::neuro::detail {

/// `ranks` for a folder, whose images they share. Any other file a rank reads by itself.
Communicator ranks_that_share(const io::Source& source, const Communicator& ranks);

struct ImagePart {
  Index image;
  Rectangle area;
};

/// A rank's share of images that can only be decoded whole. The ranks own them in turn
/// (io::Shares::in_turn), and each sends the others the parts of its own that they ask for.
template <class T>
class ImageShare {
 public:
  struct Image {
    Rectangle area;
    std::vector<T> pixels;
  };
  using Parts = std::vector<std::vector<T>>;
  using ReadPart = std::function<std::vector<T>(Index image, const Rectangle& area)>;

  ImageShare(Communicator ranks, Index count, int channels, std::function<Image(Index)> decode);

  /// Decodes this rank's images now. Otherwise only the last that was read is kept.
  void keep_all();
  bool keeps_all() const { return !kept_.empty(); }

  /// Here, whoever owns it.
  std::vector<T> read(Index image, const Rectangle& area);

  /// Each part as its owner's `read_part` gives it. Collective.
  Parts fetch(const std::vector<ImagePart>& parts, const ReadPart& read_part) const;

  /// For a pass through the images in their order. A call may ask for fewer than there are ranks,
  /// so the idle ones decode their next. Collective.
  Parts fetch_in_order(const std::vector<Index>& images, const Rectangle& area);

 private:
  const Image& decoded(Index image);
  Parts exchange(const std::vector<ImagePart>& parts, const ReadPart& read_part,
                 const std::function<void()>& before_sending) const;

  Communicator ranks_;
  Index count_;
  int channels_;
  std::function<Image(Index)> decode_;
  std::vector<Image> kept_;
  Index last_ = -1;
  Image last_image_;
};

}  // namespace plait::neuro::detail
