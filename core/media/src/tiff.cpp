#include <algorithm>
#include <cstdint>
#include <cstdio>

#include "decoders.hpp"

#ifdef PLAIT_HAS_TIFF
#include <tiffio.h>
#include <cstdlib>

namespace plait::io {
namespace {

class TiffDecoder {
 public:
  explicit TiffDecoder(InputFile& file) : file_(file) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_message, &message_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_message, nullptr);
    tiff_.reset(TIFFOpenExt(file.path().c_str(), "rm", options.get()));
    check(tiff_ != nullptr);
  }

  std::vector<Page> pages() {
    const Index frames = imagej_frames();
    std::vector<Page> starts;
    for (bool more = true; more;) {
      if (starts.empty() ||
          (field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) == 0) {
        starts.push_back({static_cast<Index>(TIFFCurrentDirOffset(tiff_.get()))});
      }
      more = TIFFLastDirectory(tiff_.get()) == 0;
      if (more) check(TIFFReadDirectory(tiff_.get()) != 0);
    }
    if (starts.size() > 1 || frames <= 1) return starts;
    const Decoded first = decode(starts[0], ImagePart::header);
    const Index bytes = std::max<Index>(first.shape[0] * first.row_bytes(), 1);
    if (field<std::uint16_t>(TIFFTAG_COMPRESSION) != COMPRESSION_NONE ||
        frames > (file_.size_bound() - first_pixel()) / bytes)
      file_.refuse("is an ImageJ stack of ", frames, " frames that is truncated or compressed");
    for (Index frame = 1; frame < frames; ++frame) starts.push_back({starts[0].directory, frame});
    return starts;
  }

  Decoded decode(Page page, ImagePart part) {
    check(TIFFSetSubDirectory(tiff_.get(), page.directory) != 0);
    const int model = field<std::uint16_t>(TIFFTAG_PHOTOMETRIC);
    const int bits = field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
    const int stored_channels = field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    const bool grey = model == PHOTOMETRIC_MINISBLACK || model == PHOTOMETRIC_MINISWHITE;
    const bool plain = (grey || model == PHOTOMETRIC_RGB) && bits >= 8;
    Decoded image{{field<std::uint32_t>(TIFFTAG_IMAGELENGTH),
                   field<std::uint32_t>(TIFFTAG_IMAGEWIDTH), grey ? 1 : 3}};
    image.orientation = field<std::uint16_t>(TIFFTAG_ORIENTATION);
    if (plain) {
      // Further bands are channels, unless they are alpha.
      image.shape[2] = std::max(grey ? 1 : 3, stored_channels - (has_alpha() ? 1 : 0));
      image.type = element_type(bits);
      if (stored_channels < image.shape[2]) file_.refuse("is corrupt: it has too few channels");
    }
    if (std::max(image.shape[0], image.shape[1]) > 1'000'000)
      file_.refuse("has shape ", shape_text(image.shape),
                   "; expected at most 1,000,000 pixels a side");
    if (part == ImagePart::header) return image;
    image.make_room(file_);
    if (page.frame > 0) {
      if (!plain)
        file_.refuse("is an ImageJ stack with a palette and one directory; save it in grey");
      image.type.big_endian = TIFFIsBigEndian(tiff_.get()) != 0;
      file_.read(first_pixel() + page.frame * std::ssize(image.samples), image.samples.data(),
                 std::ssize(image.samples));
    } else {
      plain ? read_samples(image, stored_channels) : read_colours(image);
    }
    // White is the largest value, as in every other picture. Real numbers have no largest.
    if (plain && model == PHOTOMETRIC_MINISWHITE && image.type.kind != 'f') {
      for (char& byte : image.samples) byte = static_cast<char>(~byte);
    }
    return image;
  }

 private:
  template <class Value>
  Value field(std::uint32_t tag) const {
    Value value{};
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  Index imagej_frames() const {
    const char* const description = field<const char*>(TIFFTAG_IMAGEDESCRIPTION);
    const std::string_view lines = description == nullptr ? "" : description;
    const std::size_t at = lines.find("\nimages=");
    return lines.starts_with("ImageJ=") && at != std::string_view::npos
               ? std::strtoll(description + at + 8, nullptr, 10)
               : 1;
  }

  Index first_pixel() const { return static_cast<Index>(TIFFGetStrileOffset(tiff_.get(), 0)); }

  bool has_alpha() const {
    std::uint16_t count = 0;
    std::uint16_t* kinds = nullptr;
    TIFFGetFieldDefaulted(tiff_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
    return count > 0 && kinds[count - 1] != EXTRASAMPLE_UNSPECIFIED;
  }

  ElementType element_type(int bits) const {
    const int format = field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
    const ElementType type{
        format == SAMPLEFORMAT_IEEEFP ? 'f' : (format == SAMPLEFORMAT_INT ? 'i' : 'u'), bits / 8};
    if (bits % 8 != 0 || bits > 64 || format > SAMPLEFORMAT_VOID || !type.is_supported()) {
      file_.refuse("has samples of ", bits, " bits; expected real or whole numbers of 8 to 64");
    }
    return type;
  }

  /// The numbers as stored, from tiles or strips, with the channels together or in planes.
  void read_samples(Decoded& image, int stored_channels) {
    TIFF* const tiff = tiff_.get();
    const bool tiled = TIFFIsTiled(tiff) != 0;
    const bool planar = field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    const Index height =
        tiled ? field<std::uint32_t>(TIFFTAG_TILELENGTH)
              : std::min<Index>(field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), image.shape[0]);
    const Index width = tiled ? field<std::uint32_t>(TIFFTAG_TILEWIDTH) : image.shape[1];
    const Index bytes = image.type.bytes;
    const Index pixel = bytes * (planar ? 1 : stored_channels);
    const Index kept = bytes * (planar ? 1 : image.shape[2]);
    require_host_memory(file_.path() + ": one tile",
                        static_cast<double>(height) * static_cast<double>(width * pixel));
    std::vector<char> piece(height * width * pixel);
    check(!piece.empty());
    for (Index plane = 0; plane < (planar ? image.shape[2] : 1); ++plane) {
      for (Index top = 0; top < image.shape[0]; top += height) {
        for (Index left = 0; left < image.shape[1]; left += width) {
          const Index rows = std::min(height, image.shape[0] - top);
          const Index got =
              tiled ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane),
                                          piece.data(), std::ssize(piece))
                    : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), piece.data(),
                                           std::ssize(piece));
          check(got >= rows * width * pixel);
          for (Index y = 0; y < rows; ++y) {
            char* const row = &image.samples[(top + y) * image.row_bytes() + plane * bytes];
            for (Index x = 0; x < std::min(width, image.shape[1] - left); ++x) {
              std::copy_n(&piece[(y * width + x) * pixel], kept,
                          row + (left + x) * image.shape[2] * bytes);
            }
          }
        }
      }
    }
  }

  /// Palettes, inks, luma and chroma, and fewer than 8 bits, as bytes.
  void read_colours(Decoded& image) {
    require_host_memory(file_.path() + ": its colours",
                        4.0 * static_cast<double>(image.shape[0] * image.shape[1]));
    std::vector<std::uint32_t> pixels(image.shape[0] * image.shape[1]);
    check(TIFFReadRGBAImageOriented(tiff_.get(), image.shape[1], image.shape[0], pixels.data(),
                                    image.orientation, 1) != 0);
    auto target = image.samples.begin();
    for (const std::uint32_t rgba : pixels) {
      for (Index c = 0; c < image.shape[2]; ++c) *target++ = static_cast<char>(rgba >> (8 * c));
    }
  }

  void check(bool succeeded) const {
    if (!succeeded)
      file_.refuse("is a TIFF that is truncated, corrupt or of a kind that libtiff does not read: ",
                   message_.data());
  }

  using Message = std::array<char, 256>;

  [[gnu::format(printf, 4, 0)]] static int on_message(TIFF* /*tiff*/, void* kept,
                                                      const char* /*module*/, const char* format,
                                                      va_list values) {
    if (kept != nullptr)
      std::vsnprintf(static_cast<Message*>(kept)->data(), sizeof(Message), format, values);
    return 1;
  }

  InputFile& file_;
  Message message_{};
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

}  // namespace

std::vector<Page> tiff_pages(InputFile& file) { return TiffDecoder(file).pages(); }

Decoded decode_tiff(InputFile& file, Page page, ImagePart part) {
  return TiffDecoder(file).decode(page, part);
}

}  // namespace plait::io
#else
namespace plait::io {

std::vector<Page> tiff_pages(InputFile& file) { refuse_without(file.path(), "TIFF", "libtiff"); }

Decoded decode_tiff(InputFile& file, Page /*page*/, ImagePart /*part*/) {
  refuse_without(file.path(), "TIFF", "libtiff");
}

}  // namespace plait::io
#endif
