#include <plait/core/io/picture.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/io/box.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <cmath>

namespace plait::io {
namespace {

struct GreyScale {
  double black = HUGE_VAL;
  double white = -HUGE_VAL;

  template <class T>
  static GreyScale spanning(std::span<const T> values, bool symmetric) {
    GreyScale scale;
    for (const double value : values) {
      if (!std::isfinite(value)) continue;
      scale.black = std::min(scale.black, symmetric ? -std::abs(value) : value);
      scale.white = std::max(scale.white, symmetric ? std::abs(value) : value);
    }
    return scale;
  }

  std::uint8_t level(double value) const {
    const double share = (value - black) / (white - black);
    return static_cast<std::uint8_t>(
        std::lround(255 * (std::isnan(share) ? 0.5 : std::clamp(share, 0.0, 1.0))));
  }
};

/// Where a tile's samples are, and where they go.
struct TileGeometry {
  Index height, width, channels;
  bool channels_first;

  bool is_colour() const { return channels == 3; }
  Index drawn_width() const { return is_colour() ? width : width * channels; }

  /// The sample that is drawn at row y and column x, in channel c of the picture.
  Index sample(Index y, Index x, Index c) const {
    const Index channel = is_colour() ? c : x / width;
    const Index pixel = y * width + x % width;
    return channels_first ? channel * height * width + pixel : pixel * channels + channel;
  }
};

}  // namespace

template <class T>
Picture tile_sheet(std::span<const T> tiles, const Shape& shape, const SheetOptions& options) {
  require((shape.size() == 3 || shape.size() == 4) && !tiles.empty() &&
              entry_count(shape) == std::ssize(tiles),
          "a sheet got ", tiles.size(), " values of shape ", shape_text(shape),
          "; expected [N, H, W] or [N, H, W, C]");
  require(options.zoom >= 1 && options.zoom <= 1024 && options.gap >= 0 && options.gap <= 1024 &&
              options.columns >= 0,
          "a sheet's zoom is ", options.zoom, " and its gap ", options.gap,
          "; expected 1 and 0 to 1024");
  TileGeometry tile{shape[1], shape[2], shape.size() == 4 ? shape[3] : 1, false};
  if (options.channels_first && shape.size() == 4) tile = {shape[2], shape[3], shape[1], true};
  const Index count = shape[0];
  const Index height = tile.height * options.zoom;
  const Index width = tile.drawn_width() * options.zoom;
  const auto square = static_cast<Index>(
      std::ceil(std::sqrt(static_cast<double>(count * height) / static_cast<double>(width))));
  const Index columns = std::min(count, options.columns > 0 ? options.columns : square);
  Picture sheet{(count + columns - 1) / columns * (height + options.gap) + options.gap,
                columns * (width + options.gap) + options.gap, tile.is_colour() ? 3 : 1};
  const Index bytes = entry_count(Shape{sheet.height, sheet.width, sheet.channels});
  require_host_memory("a sheet of pictures", static_cast<double>(bytes));
  sheet.pixels.assign(bytes, 64);

  GreyScale scale{options.black, options.white};
  if (options.contrast == Contrast::sheet) scale = GreyScale::spanning(tiles, false);
  const Index size = std::ssize(tiles) / count;
  for (Index n = 0; n < count; ++n) {
    const std::span<const T> values = tiles.subspan(n * size, size);
    const bool symmetric = options.contrast == Contrast::tile_symmetric;
    if (symmetric || options.contrast == Contrast::tile)
      scale = GreyScale::spanning(values, symmetric);
    const Index top = options.gap + n / columns * (height + options.gap);
    const Index left = options.gap + n % columns * (width + options.gap);
    for (Index y = 0; y < height; ++y) {
      std::uint8_t* pixel = &sheet.pixels[((top + y) * sheet.width + left) * sheet.channels];
      for (Index i = 0; i < width * sheet.channels; ++i) {
        pixel[i] = scale.level(values[tile.sample(
            y / options.zoom, i / sheet.channels / options.zoom, i % sheet.channels)]);
      }
    }
  }
  return sheet;
}

PLAIT_INSTANTIATE(tile_sheet);

}  // namespace plait::io
