// Images and folders of them as sources.
#include <plait/core/io/picture.hpp>

#include <algorithm>

#include "decoders.hpp"

namespace plait::io {

Decoded upright(Decoded stored) {
  const int orientation = stored.orientation;
  if (orientation < 2 || orientation > 8) return stored;
  const bool transposed = orientation >= 5;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  Decoded image{stored.shape, stored.type, std::vector<char>(stored.samples.size())};
  if (transposed) std::swap(image.shape[0], image.shape[1]);
  const Index pixel = image.shape[2] * image.type.bytes;
  for (Index i = 0; i * pixel < std::ssize(image.samples); ++i) {
    Index y = i / image.shape[1];
    Index x = i % image.shape[1];
    if (transposed) std::swap(y, x);
    if (from_bottom) y = stored.shape[0] - 1 - y;
    if (from_right) x = stored.shape[1] - 1 - x;
    std::copy_n(&stored.samples[y * stored.row_bytes() + x * pixel], pixel,
                &image.samples[i * pixel]);
  }
  return image;
}

namespace {

std::vector<Page> pages_of(InputFile& file) {
  const std::string head = file.head(4);
  if (!is_image(head)) file.refuse("is not a PNG, JPEG or TIFF image");
  return is_tiff(head) ? tiff_pages(file) : std::vector<Page>(1);
}

Page only_page_of(InputFile& file) {
  const std::vector<Page> starts = pages_of(file);
  if (starts.size() > 1)
    file.refuse("has ", starts.size(), " pages; expected one picture per file of a folder");
  return starts[0];
}

Decoded decode_image(InputFile& file, Page page, ImagePart part) {
  if (page.directory > 0) return upright(decode_tiff(file, page, part));
  return upright(is_png(file.head(4)) ? decode_png(file, part) : decode_jpeg(file, part));
}

/// Images of one size. If any has colour, the grey ones get three equal channels.
class ImageDecoder : public Decoder {
 public:
  explicit ImageDecoder(InputFile file) : single_(std::move(file)), pages_(pages_of(*single_)) {
    format = "image";
    for (const Page page : pages_) include(*single_, page);
    shape[0] = std::ssize(pages_);
  }

  /// Each rank checks the headers of its share against the first.
  ImageDecoder(const std::string& folder, std::vector<std::string> paths, const Communicator& ranks)
      : paths_(std::move(paths)) {
    format = "image folder";
    const auto include_file = [&](Index row) {
      InputFile file(paths_[row]);
      include(file, only_page_of(file));
    };
    include_file(0);
    const Interval own = ranks.share_of(std::ssize(paths_));
    for (Index row = std::max<Index>(own.begin, 1); row < own.end; ++row) include_file(row);
    shape[0] = std::ssize(paths_);
    shape[3] = ranks.reduced(shape[3], Reduction::max);
    labels = folder_labels(folder, paths_);
  }

  void read(Interval rows, const Reals& values) override {
    const Index size = row_size(shape);
    for (Index row = rows.begin; row < rows.end; ++row) {
      std::optional<InputFile> opened;
      InputFile& file = single_ ? *single_ : opened.emplace(paths_[row]);
      Decoded image =
          decode_image(file, single_ ? pages_[row] : only_page_of(file), ImagePart::pixels);
      require_like_first(file, image);
      if (image.shape[2] > shape[3]) file.refuse("changed while it was being read");
      const Reals target = part_of(values, (row - rows.begin) * size, size);
      convert_elements(image.type, image.samples.data(),
                       part_of(target, 0, entry_count(image.shape)));
      const auto triple = [](auto pixels) {
        for (std::size_t i = pixels.size(); i-- > 0;) pixels[i] = pixels[i / 3];
      };
      if (image.shape[2] < shape[3]) std::visit(triple, target);
    }
  }

 private:
  void include(InputFile& file, Page page) {
    const Decoded image = decode_image(file, page, ImagePart::header);
    if (shape.empty()) {
      shape = {0, image.shape[0], image.shape[1], image.shape[2]};
      stored_type = image.type.name();
      channels_last = true;
    }
    require_like_first(file, image);
    shape[3] = std::max(shape[3], image.shape[2]);
  }

  void require_like_first(const InputFile& file, const Decoded& image) const {
    if (image.shape[2] != shape[3] && image.shape[2] * shape[3] != 3)
      file.refuse("has ", image.shape[2], " channels; expected ", shape[3],
                  " like the images before");
    const std::string type = image.type.name();
    if (image.shape[0] == shape[1] && image.shape[1] == shape[2] && type == stored_type) return;
    file.refuse("is ", image.shape[1], 'x', image.shape[0], ' ', type, "; expected ", shape[2], 'x',
                shape[1], ' ', stored_type, " like the first image");
  }

  std::optional<InputFile> single_;
  std::vector<Page> pages_;
  std::vector<std::string> paths_;
};

}  // namespace

std::unique_ptr<Decoder> open_image(InputFile file) {
  return std::make_unique<ImageDecoder>(std::move(file));
}

std::unique_ptr<Decoder> open_image_folder(const std::string& path, std::optional<Index> rows,
                                           const Communicator& ranks) {
  return std::make_unique<ImageDecoder>(path, images_in(path, rows), ranks);
}

}  // namespace plait::io
