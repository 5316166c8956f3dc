#include <plait/core/io/output.hpp>
#include <plait/core/io/picture.hpp>

#include <algorithm>
#include <cstdio>

#include "decoders.hpp"

#ifdef PLAIT_HAS_PNG
#include <png.h>

namespace plait::io {
namespace {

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
                  {'u', png_get_bit_depth(png_, info_) / 8, true}};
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

}  // namespace

Decoded decode_png(InputFile& file, ImagePart part) { return PngDecoder(file).decode(part); }

void require_png_output(const std::string& /*path*/) {}

std::string png_of(const Picture& picture, const std::string& path) {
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
  bytes.resize(size);
  return bytes;
}

}  // namespace plait::io
#else
namespace plait::io {

Decoded decode_png(InputFile& file, ImagePart /*part*/) {
  refuse_without(file.path(), "PNG", "libpng");
}

void require_png_output(const std::string& path) { refuse_without(path, "PNG", "libpng"); }

std::string png_of(const Picture& /*picture*/, const std::string& path) {
  refuse_without(path, "PNG", "libpng");
}

}  // namespace plait::io
#endif

void plait::io::write_png(const std::string& path, const Picture& picture) {
  write_text(path, png_of(picture, path));
}
