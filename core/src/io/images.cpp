// PNG and JPEG. Both libraries report errors by longjmp, so the calls into them are wrapped in
// `guarded`, between whose setjmp and the jump nothing with a destructor may be made.
#include <plait/core/io/output.hpp>
#include <plait/core/io/picture.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <filesystem>

#include <jpeglib.h>
#include <png.h>

// It needs jpeglib.h first.
#include <jerror.h>

#include "io/elements.hpp"
#include "io/words.hpp"

namespace plait::io {
namespace {

/// [height, width, channels] samples of 1 or 2 bytes, big-endian.
struct Decoded {
  Shape shape;
  Index sample_bytes = 1;
  std::vector<char> samples;

  Index row_bytes() const { return shape[1] * shape[2] * sample_bytes; }

  void make_room(const InputFile& file) {
    require_host_memory(text(file.path(), ": an image of shape ", shape_text(shape)),
                        static_cast<double>(shape[0] * row_bytes()));
    samples.resize(shape[0] * row_bytes());
  }
};

enum class ImagePart { header, pixels };

struct ImageTrap {
  std::jmp_buf jump;
  std::array<char, JMSG_LENGTH_MAX> message{};

  template <class Calls>
  void guarded(const InputFile& file, const Calls& calls) {
    if (setjmp(jump) != 0) file.refuse("is a truncated or corrupt image: ", message.data());
    calls();
  }
};

class PngDecoder {
 public:
  explicit PngDecoder(InputFile& file)
      : file_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error,
                                    [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, this, on_read);
  }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Decoded decode(ImagePart part) {
    trap_.guarded(file_, [&] { read_header(); });
    Decoded image{{png_get_image_height(png_, info_), png_get_image_width(png_, info_),
                   png_get_channels(png_, info_)},
                  png_get_bit_depth(png_, info_) / 8};
    // Deflate packs at most 1032 bytes, of 8 pixels each, into one.
    if (image.shape[0] * image.shape[1] / (8 * 1032) > file_.size_bound()) {
      file_.refuse("is truncated or corrupt: its shape ", shape_text(image.shape),
                   " is more than the file holds");
    }
    if (part == ImagePart::header) return image;
    image.make_room(file_);
    std::vector<png_bytep> rows(image.shape[0]);
    for (Index y = 0; y < image.shape[0]; ++y) {
      rows[y] = reinterpret_cast<png_bytep>(&image.samples[y * image.row_bytes()]);
    }
    trap_.guarded(file_, [&] {
      png_read_image(png_, rows.data());
      png_read_end(png_, nullptr);
    });
    return image;
  }

 private:
  void read_header() {
    png_read_info(png_, info_);
    png_colorp palette = nullptr;
    int colours = 0;
    if (png_get_color_type(png_, info_) == PNG_COLOR_TYPE_PALETTE) {
      png_get_PLTE(png_, info_, &palette, &colours);
      const auto grey = [](const png_color& c) { return c.red == c.green && c.green == c.blue; };
      if (std::all_of(palette, palette + colours, grey)) png_set_rgb_to_gray_fixed(png_, 1, -1, -1);
    }
    png_set_expand(png_);
    png_set_strip_alpha(png_);
    png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
  }

  static void on_error(png_structp png, png_const_charp message) {
    ImageTrap& trap = static_cast<PngDecoder*>(png_get_error_ptr(png))->trap_;
    std::snprintf(trap.message.data(), trap.message.size(), "%s", message);
    std::longjmp(trap.jump, 1);
  }

  static void on_read(png_structp png, png_bytep target, std::size_t count) {
    auto& self = *static_cast<PngDecoder*>(png_get_io_ptr(png));
    if (!self.fill(target, static_cast<Index>(count))) png_error(png, "it ends early");
  }

  bool fill(void* target, Index count) noexcept {
    try {
      file_.read(std::exchange(offset_, offset_ + count), target, count);
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  InputFile& file_;
  Index offset_ = 0;
  ImageTrap trap_;
  png_structp png_;
  png_infop info_;
};

class JpegDecoder {
 public:
  explicit JpegDecoder(InputFile& file) : file_(file), bytes_(file.whole()) {
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    jpeg_.client_data = &trap_;
    trap_.guarded(file_, [&] { jpeg_create_decompress(&jpeg_); });
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  Decoded decode(ImagePart part) {
    trap_.guarded(file_, [&] {
      jpeg_mem_src(&jpeg_, reinterpret_cast<unsigned char*>(bytes_.data()), bytes_.size());
      jpeg_read_header(&jpeg_, TRUE);
      jpeg_calc_output_dimensions(&jpeg_);
    });
    const Index stored_channels = jpeg_.output_components;
    if (stored_channels == 2 || stored_channels > 4)
      file_.refuse("has ", stored_channels, " channels");
    Decoded image{{jpeg_.output_height, jpeg_.output_width, std::min<Index>(stored_channels, 3)}};
    // Huffman codes spend at least a bit on each 8×8 block.
    if (!jpeg_.arith_code && image.shape[0] * image.shape[1] / (64 * 8) > std::ssize(bytes_)) {
      file_.refuse("is truncated or corrupt: its shape ", shape_text(image.shape),
                   " is more than the file holds");
    }
    if (part == ImagePart::header) return image;
    image.make_room(file_);
    std::vector<JSAMPLE> line(image.shape[1] * stored_channels);
    trap_.guarded(file_, [&] {
      jpeg_start_decompress(&jpeg_);
      for (Index y = 0; y < image.shape[0]; ++y) {
        JSAMPROW row = line.data();
        jpeg_read_scanlines(&jpeg_, &row, 1);
        if (stored_channels == 4) inks_to_rgb(line);
        std::copy_n(line.begin(), image.row_bytes(), &image.samples[y * image.row_bytes()]);
      }
      jpeg_finish_decompress(&jpeg_);
    });
    return image;
  }

 private:
  /// CMYK is stored inverted.
  static void inks_to_rgb(std::vector<JSAMPLE>& line) {
    for (std::size_t x = 0; x < line.size() / 4; ++x) {
      const int key = line[4 * x + 3];
      for (int c = 0; c < 3; ++c)
        line[3 * x + c] = static_cast<JSAMPLE>((line[4 * x + c] * key + 127) / 255);
    }
  }

  static void on_error(j_common_ptr jpeg) {
    auto& trap = *static_cast<ImageTrap*>(jpeg->client_data);
    jpeg->err->format_message(jpeg, trap.message.data());
    std::longjmp(trap.jump, 1);
  }

  /// After most warnings libjpeg would go on with made-up pixels.
  static void on_message(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                          code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless) on_error(jpeg);
  }

  InputFile& file_;
  std::string bytes_;
  ImageTrap trap_;
  jpeg_error_mgr errors_{};
  jpeg_decompress_struct jpeg_{};
};

Decoded decode_image(InputFile& file, ImagePart part) {
  const std::string head = file.head(4);
  if (!is_image(head)) file.refuse("is corrupt, or neither PNG nor JPEG");
  return head == "\x89PNG" ? PngDecoder(file).decode(part) : JpegDecoder(file).decode(part);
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

bool is_image(std::string_view head) {
  return head.starts_with("\x89PNG") || head.starts_with("\xff\xd8\xff");
}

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

void write_png(const std::string& path, const Picture& picture) {
  const Shape shape{picture.height, picture.width, picture.channels};
  require((picture.channels == 1 || picture.channels == 3) && !picture.pixels.empty() &&
              entry_count(shape) == std::ssize(picture.pixels) &&
              std::max(picture.height, picture.width) <= PNG_USER_WIDTH_MAX,
          path, ": got ", picture.pixels.size(), " bytes for a picture of shape ",
          shape_text(shape), "; expected 1 or 3 channels and sides of 1 to ", PNG_USER_WIDTH_MAX);
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(picture.width);
  image.height = static_cast<png_uint_32>(picture.height);
  image.format = picture.channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, picture.pixels.data(), 0,
                                nullptr) == 0) {
    fail(path, ": cannot be written: ", image.message);
  }
  write_text(path, std::string_view(bytes).substr(0, size));
}

}  // namespace plait::io
