// Images and folders of them as sources.
#include <plait/core/io/output.hpp>
#include <plait/core/io/picture.hpp>

#include <algorithm>
#include <filesystem>

#include "decoders.hpp"
#include "elements.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

Decoded decode_image(InputFile& file, ImagePart part) {
  const std::string head = file.head(4);
  if (!is_image(head)) file.refuse("is corrupt, or neither PNG nor JPEG");
  return is_png(head) ? decode_png(file, part) : decode_jpeg(file, part);
}

/// Images of one size. If any has colour, the grey ones get three equal channels.
class ImageSource : public Source {
 public:
  explicit ImageSource(InputFile file) : single_(std::move(file)) {
    format = "image";
    add(*single_);
  }

  explicit ImageSource(std::vector<std::string> paths) : paths_(std::move(paths)) {
    format = "image folder";
    for (const std::string& path : paths_) {
      InputFile file(path);
      add(file);
    }
  }

  void read(Interval rows, const Reals& values) override {
    const Index size = row_size(shape);
    for (Index row = rows.begin; row < rows.end; ++row) {
      std::optional<InputFile> opened;
      InputFile& file = single_ ? *single_ : opened.emplace(paths_[row]);
      Decoded image = decode_image(file, ImagePart::pixels);
      require_like_first(file, image);
      if (image.shape[2] > shape[3]) file.refuse("changed while it was being read");
      const Reals target = part_of(values, (row - rows.begin) * size, size);
      convert_elements({'u', image.sample_bytes, true}, image.samples.data(),
                       part_of(target, 0, entry_count(image.shape)));
      const auto triple = [](auto pixels) {
        for (std::size_t i = pixels.size(); i-- > 0;) pixels[i] = pixels[i / 3];
      };
      if (image.shape[2] < shape[3]) std::visit(triple, target);
    }
  }

 private:
  void add(InputFile& file) {
    const Decoded image = decode_image(file, ImagePart::header);
    if (shape.empty()) {
      shape = {0, image.shape[0], image.shape[1], 1};
      stored_type = ElementType{'u', image.sample_bytes}.name();
    }
    require_like_first(file, image);
    shape[3] = std::max(shape[3], image.shape[2]);
    ++shape[0];
  }

  void require_like_first(const InputFile& file, const Decoded& image) const {
    const std::string type = ElementType{'u', image.sample_bytes}.name();
    if (image.shape[0] == shape[1] && image.shape[1] == shape[2] && type == stored_type) return;
    file.refuse("is ", image.shape[1], 'x', image.shape[0], ' ', type, "; expected ", shape[2], 'x',
                shape[1], ' ', stored_type, " like the first image");
  }

  std::optional<InputFile> single_;
  std::vector<std::string> paths_;
};

/// Sorts as people count: numbers are padded to one width, and case is ignored.
std::string natural_key(const std::string& name) {
  std::string key;
  const std::string lower = lower_case(name);
  for (auto at = lower.begin(); at != lower.end();) {
    const auto end = is_digit(*at) ? std::find_if_not(at, lower.end(), is_digit) : at + 1;
    if (is_digit(*at)) key.append(std::max<Index>(0, 24 - (end - at)), '0');
    key.append(at, end);
    at = end;
  }
  return key;
}

}  // namespace

std::unique_ptr<Source> open_image(InputFile file) {
  return std::make_unique<ImageSource>(std::move(file));
}

std::vector<std::string> images_in(const std::string& folder, std::optional<Index> most) {
  std::vector<std::pair<std::string, std::string>> found;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    const std::string extension = extension_of(name);
    if (!name.starts_with('.') &&
        (extension == "png" || extension == "jpg" || extension == "jpeg")) {
      found.emplace_back(natural_key(name), entry.path().string());
    }
  }
  require(!error, folder, ": cannot be read: ", error.message());
  require(!found.empty(), folder, ": is a folder with no PNG or JPEG images");
  std::sort(found.begin(), found.end());
  std::vector<std::string> paths(std::min(std::ssize(found), most.value_or(std::ssize(found))));
  for (std::size_t i = 0; i < paths.size(); ++i) paths[i] = std::move(found[i].second);
  return paths;
}

std::unique_ptr<Source> open_image_folder(const std::string& path, std::optional<Index> rows) {
  return std::make_unique<ImageSource>(images_in(path, rows));
}

}  // namespace plait::io
