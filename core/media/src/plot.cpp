#include <plait/core/io/box.hpp>
#include <plait/core/io/picture.hpp>
#include <plait/core/memory.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "words.hpp"

namespace plait::io {
namespace {

using Colour = std::array<std::uint8_t, 3>;

constexpr Colour plot_ink{40, 40, 40};
constexpr Colour plot_grid{225, 225, 225};
constexpr std::array<Colour, 5> curve_colours{
    {{0, 114, 178}, {213, 94, 0}, {0, 158, 115}, {204, 121, 167}, {230, 159, 0}}};

/// A font of 3×5 dots: a character, then its rows as octal digits.
constexpr std::string_view plot_font =
    "025552 126227 261247 361216 455711 574616 634757 771222 875757 975716 a25755 b65656 c34443 "
    "d65556 e74647 f74644 g34553 h55755 i72227 j11152 k55655 l44447 m57755 n65555 o75557 p65644 "
    "q25563 r65655 s34216 t72222 u55557 v55552 w55775 x55255 y55222 z71247 .00002 ,00024 -00700 "
    "+02720 (12221 )42224 /11244 :02020 =07070 %51245 _00007 ";
constexpr Index letter_width = 8;
constexpr Index letter_height = 10;

class Canvas {
 public:
  Canvas(Index width, Index height) : picture_{height, width, 3} {
    picture_.pixels.assign(3 * height * width, 255);
  }

  void dot(Index left, Index top, Index side, const Colour& colour) {
    for (Index y = std::max<Index>(top, 0); y < std::min(top + side, picture_.height); ++y) {
      for (Index x = std::max<Index>(left, 0); x < std::min(left + side, picture_.width); ++x) {
        std::copy(colour.begin(), colour.end(), &picture_.pixels[3 * (y * picture_.width + x)]);
      }
    }
  }

  void line(Index x0, Index y0, Index x1, Index y1, Index weight, const Colour& colour) {
    const Index steps = std::max({std::abs(x1 - x0), std::abs(y1 - y0), Index{1}});
    for (Index i = 0; i <= steps; ++i)
      dot(x0 + (x1 - x0) * i / steps, y0 + (y1 - y0) * i / steps, weight, colour);
  }

  /// `anchor` is the share of the text that lies left of x.
  void write(const std::string& words, Index x, Index y, double anchor,
             const Colour& colour = plot_ink) {
    x -= std::lround(anchor * static_cast<double>(letter_width * words.size()));
    for (const char letter : lower_case(words)) {
      for (std::size_t at = 0; at < plot_font.size(); at += 7) {
        for (int i = 0; plot_font[at] == letter && i < 15; ++i) {
          if ((plot_font[at + 1 + i / 3] & (4 >> i % 3)) != 0)
            dot(x + 2 * (i % 3), y + 2 * (i / 3), 2, colour);
        }
      }
      x += letter_width;
    }
  }

  Picture take() { return std::move(picture_); }

 private:
  Picture picture_;
};

/// Maps values from `low` to `high` onto pixels from `from` to `to`.
struct PlotAxis {
  Index from;
  Index to;
  double low = HUGE_VAL;
  double high = -HUGE_VAL;

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }

  /// Widens the range to round numbers and returns them.
  std::vector<double> round_out() {
    if (low > high) include(0);
    if (const double least = std::max(1e-9 * std::abs(high), 1e-200); high - low < least) {
      include(low - std::max(0.1 * std::abs(low), 0.5));
      include(high + std::max(0.1 * std::abs(high), 0.5));
    }
    const double rough = (high - low) / 7;
    double step = std::pow(10.0, std::floor(std::log10(rough)));
    step *= rough > 5 * step ? 10 : (rough > 2 * step ? 5 : 2);
    std::vector<double> ticks;
    for (Index i = std::llround(std::floor(low / step)); i <= std::llround(std::ceil(high / step));
         ++i) {
      ticks.push_back(static_cast<double>(i) * step);
    }
    low = ticks.front();
    high = ticks.back();
    return ticks;
  }

  Index pixel(double value) const {
    return from + std::lround((value - low) / (high - low) * static_cast<double>(to - from));
  }
};

std::vector<std::array<double, 2>> points_of(const Curve& curve, bool log_y) {
  require(curve.x.empty() || curve.x.size() == curve.y.size(), "the curve ", shown(curve.name),
          " has ", curve.x.size(), " x values; expected ", curve.y.size());
  std::vector<std::array<double, 2>> points;
  for (std::size_t i = 0; i < curve.y.size(); ++i) {
    const double x = curve.x.empty() ? static_cast<double>(i) : curve.x[i];
    const double y = log_y ? std::log10(curve.y[i]) : curve.y[i];
    if (std::abs(x) < 1e300 && std::abs(y) < 1e300) points.push_back({x, y});
  }
  return points;
}

void draw_axes(Canvas& canvas, PlotAxis& x, PlotAxis& y, const PlotOptions& options) {
  for (const double tick : x.round_out()) {
    canvas.line(x.pixel(tick), y.from, x.pixel(tick), y.to, 1, plot_grid);
    canvas.write(fmt::format("{:.6g}", tick), x.pixel(tick), y.from + 8, 0.5);
  }
  for (const double tick : y.round_out()) {
    canvas.line(x.from, y.pixel(tick), x.to, y.pixel(tick), 1, plot_grid);
    canvas.write(
        options.log_y ? fmt::format("{:.3g}", std::pow(10.0, tick)) : fmt::format("{:.6g}", tick),
        x.from - 6, y.pixel(tick) - letter_height / 2, 1);
  }
  canvas.line(x.from, y.from, x.to, y.from, 1, plot_ink);
  canvas.line(x.from, y.from, x.from, y.to, 1, plot_ink);
  canvas.write(options.title, (x.from + x.to) / 2, letter_height, 0.5);
  canvas.write(options.x_label, (x.from + x.to) / 2, y.from + 3 * letter_height, 0.5);
  canvas.write(options.y_label, letter_width, y.to - 2 * letter_height - 4, 0);
}

}  // namespace

Picture plot_curves(const std::vector<Curve>& curves, const PlotOptions& options) {
  require(std::min(options.width, options.height) >= 200 &&
              std::max(options.width, options.height) <= 10000,
          "a plot is ", options.width, 'x', options.height, "; expected sides of 200 to 10000");
  PlotAxis x{12 * letter_width, options.width - 4 * letter_width};
  PlotAxis y{options.height - 5 * letter_height, 5 * letter_height};
  for (const Curve& curve : curves) {
    for (const auto& point : points_of(curve, options.log_y)) {
      x.include(point[0]);
      y.include(point[1]);
    }
  }
  Canvas canvas(options.width, options.height);
  draw_axes(canvas, x, y, options);
  for (std::size_t n = 0; n < curves.size(); ++n) {
    const Colour& colour = curve_colours[n % curve_colours.size()];
    const auto points = points_of(curves[n], options.log_y);
    for (std::size_t i = 0; i < points.size(); ++i) {
      const auto& before = points[i > 0 ? i - 1 : 0];
      canvas.line(x.pixel(before[0]), y.pixel(before[1]), x.pixel(points[i][0]),
                  y.pixel(points[i][1]), 2, colour);
    }
    canvas.write(curves[n].name, x.to - letter_width,
                 y.to + static_cast<Index>(2 * n + 1) * letter_height, 1, colour);
  }
  return canvas.take();
}

Picture curve_sheet(std::span<const double> signals, const Shape& shape) {
  require(shape.size() == 3 && !signals.empty() && std::ssize(signals) == entry_count(shape),
          "there are ", signals.size(), " values of shape ", shape_text(shape),
          "; expected [signals, time, channels]");
  constexpr Index width = 160;
  constexpr Index gap = 12;
  const Index steps = shape[1];
  const Index channels = shape[2];
  const Index band = std::clamp<Index>(240 / channels, 6, 64) / 2 * 2;
  const Index height = band * channels;
  const Index columns = std::clamp<Index>(
      std::lround(std::sqrt(static_cast<double>(shape[0] * height) / width)), 1, shape[0]);
  const Index rows = (shape[0] + columns - 1) / columns;
  require_host_memory("a sheet of curves",
                      3.0 * static_cast<double>(columns * (width + gap) * rows * (height + gap)));
  Canvas canvas(columns * (width + gap) + gap, rows * (height + gap) + gap);
  for (Index n = 0; n < shape[0]; ++n) {
    const auto values = signals.subspan(n * steps * channels, steps * channels);
    double peak = 1e-300;
    for (const double value : values)
      peak = std::isfinite(value) ? std::max(peak, std::abs(value)) : peak;
    const Index left = gap + n % columns * (width + gap);
    const Index top = gap + n / columns * (height + gap);
    canvas.line(left - 2, top, left - 2, top + height, 1, plot_ink);
    for (Index c = 0; c < channels; ++c) {
      const Index zero = top + c * band + band / 2;
      const auto x = [&](Index t) { return left + t * width / std::max<Index>(steps - 1, 1); };
      const auto y = [&](Index t) {
        const double value = values[t * channels + c];
        return zero - (std::isfinite(value)
                           ? std::lround(value / peak * static_cast<double>(band) / 2)
                           : 0);
      };
      canvas.line(left, zero, left + width, zero, 1, plot_grid);
      for (Index t = 0; t < steps; ++t) {
        const Index before = std::max<Index>(t - 1, 0);
        canvas.line(x(before), y(before), x(t), y(t), band > 16 ? 2 : 1,
                    curve_colours[c % curve_colours.size()]);
      }
    }
  }
  return canvas.take();
}

Picture with_titles(const Picture& picture, const std::vector<std::string>& titles) {
  constexpr Index top = letter_height + 8;
  Canvas canvas(picture.width, picture.height + top);
  const Index count = std::ssize(titles);
  for (Index i = 0; i < count; ++i)
    canvas.write(titles[i], (2 * i + 1) * picture.width / count / 2, 4, 0.5);
  Picture all = canvas.take();
  for (Index i = 0; i < 3 * picture.height * picture.width; ++i)
    all.pixels[3 * top * picture.width + i] = picture.pixels[picture.channels == 3 ? i : i / 3];
  return all;
}

}  // namespace plait::io
