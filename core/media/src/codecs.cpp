#include "codecs.hpp"

#include <plait/core/io/picture.hpp>

#include "decoders.hpp"

#include <algorithm>
#include <cmath>

namespace plait::io {
namespace {

Names writable_media() {
  Names names;
#ifdef PLAIT_HAS_PNG
  names.emplace_back("png");
#endif
  return names;
}

Names readable_media() {
  Names names = writable_media();
#ifdef PLAIT_HAS_JPEG
  names.emplace_back("jpeg");
#endif
#ifdef PLAIT_HAS_TIFF
  names.emplace_back("tiff");
#endif
#ifdef PLAIT_HAS_FFMPEG
  names.emplace_back("video");
#endif
  return names;
}

void write_sheet(const std::string& path, std::span<const float> tiles, const Shape& shape) {
  const auto is_byte = [](float value) {
    return value >= 0 && value <= 255 && value == std::floor(value);
  };
  const bool bytes = std::ranges::all_of(tiles, is_byte) && std::ranges::max(tiles) > 1;
  write_png(path,
            tile_sheet(tiles, shape, {.contrast = bytes ? Contrast::fixed : Contrast::sheet}));
}

}  // namespace

}  // namespace plait::io

const plait::io::Codecs* plait_media_codecs() {
  using namespace plait::io;
  static constexpr Codecs codecs{readable_media, writable_media,     open_image, open_image_folder,
                                 open_video,     require_png_output, write_sheet};
  return &codecs;
}
