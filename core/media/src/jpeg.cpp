#include <plait/core/io/warning.hpp>

#include <algorithm>
#include <cstdio>

#include "decoders.hpp"

#ifdef PLAIT_HAS_JPEG
#include <jpeglib.h>

// It needs jpeglib.h first.
#include <jerror.h>

#ifdef PLAIT_HAS_EXIF
#include <libexif/exif-data.h>
#endif

namespace plait::io {
namespace {

static_assert(sizeof ImageTrap::message >= JMSG_LENGTH_MAX);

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
      jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xffff);
      jpeg_read_header(&jpeg_, TRUE);
      jpeg_calc_output_dimensions(&jpeg_);
    });
    const Index stored_channels = jpeg_.output_components;
    if (stored_channels == 2 || stored_channels > 4)
      file_.refuse("has ", stored_channels, " channels");
    Decoded image{{jpeg_.output_height, jpeg_.output_width, std::min<Index>(stored_channels, 3)}};
    image.orientation = orientation();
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
  int orientation() const {
    for (const auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      if (!std::string_view(reinterpret_cast<char*>(marker->data), marker->data_length)
               .starts_with("Exif"))
        continue;
#ifdef PLAIT_HAS_EXIF
      const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
          exif_data_new_from_data(marker->data, marker->data_length), exif_data_unref);
      const ExifEntry* tag =
          exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
      if (tag != nullptr && tag->format == EXIF_FORMAT_SHORT && tag->size >= 2)
        return exif_get_short(tag->data, exif_data_get_byte_order(exif.get()));
#else
      warn(
          "photographs are read as stored, and not turned as their EXIF tags say: this Plait was "
          "built without libexif");
#endif
    }
    return 1;
  }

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

}  // namespace

Decoded decode_jpeg(InputFile& file, ImagePart part) { return JpegDecoder(file).decode(part); }

}  // namespace plait::io
#else
namespace plait::io {

Decoded decode_jpeg(InputFile& file, ImagePart /*part*/) {
  refuse_without(file.path(), "JPEG", "libjpeg");
}

}  // namespace plait::io
#endif
