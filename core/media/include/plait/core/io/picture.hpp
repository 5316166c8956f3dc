#pragma once

#include <plait/core/error.hpp>
#include <plait/core/labels.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace plait::io {

/// [height, width, channels] bytes, with 1 channel (grey) or 3 (RGB).
struct Picture {
  Index height = 0;
  Index width = 0;
  Index channels = 1;
  std::vector<std::uint8_t> pixels;
};

/// The PNG, JPEG and TIFF files of a folder, or of its subfolders if it has none, in natural order:
/// at least one and at most `most`. It warns of what it leaves out.
std::vector<std::string> images_in(const std::string& folder, std::optional<Index> most = {});

/// The subfolder of each of those files as its label; empty if they lie in the folder itself.
Labels folder_labels(const std::string& folder, const std::vector<std::string>& images);

/// The bytes of its file. `path` names it in messages.
std::string png_of(const Picture& picture, const std::string& path = "a picture");

/// Atomically.
void write_png(const std::string& path, const Picture& picture);

/// Which values become black and white.
enum class Contrast {
  /// The lowest and highest of the sheet, or of each tile.
  sheet,
  tile,
  /// Each tile's largest magnitude, with zero as mid grey: for dictionaries and weights.
  tile_symmetric,
  /// `SheetOptions::black` and `white`.
  fixed
};

struct SheetOptions {
  /// Tiles per row; 0 makes the sheet about square.
  Index columns = 0;
  Index zoom = 1;
  Index gap = 1;
  Contrast contrast = Contrast::sheet;
  double black = 0;
  double white = 255;
  /// The tiles are [N, C, H, W].
  bool channels_first = false;
};

/// Lays out tiles of shape [N, H, W] or [N, H, W, C]. Three channels are RGB; any other number
/// are drawn side by side in grey. NaN is mid grey. T is float or double.
template <class T>
Picture tile_sheet(std::span<const T> tiles, const Shape& shape, const SheetOptions& options = {});

/// The picture in colour, beneath a title for each of as many equal columns.
Picture with_titles(const Picture& picture, const std::vector<std::string>& titles);

struct Curve {
  std::string name;
  /// Empty for 0, 1, 2, ...
  std::vector<double> x;
  std::vector<double> y;
};

struct PlotOptions {
  std::string title;
  std::string x_label;
  std::string y_label;
  bool log_y = false;
  Index width = 800;
  Index height = 500;
};

/// Lines on numbered axes, with a legend. Points that are not finite are left out.
Picture plot_curves(const std::vector<Curve>& curves, const PlotOptions& options = {});

/// Lays out signals of shape [N, time, channels] as panels. A panel's channels lie one below the
/// other, on one scale that its largest magnitude fills.
Picture curve_sheet(std::span<const double> signals, const Shape& shape);

}  // namespace plait::io
