#include "rounding.hpp"

#include <plait/core/io/warning.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "words.hpp"

namespace plait::io {
namespace {

struct RoundingLoss {
  double lowest = HUGE_VAL;
  double highest = -HUGE_VAL;
  double error = 0;

  void add(double value) {
    if (!(std::abs(value) <= std::numeric_limits<float>::max())) return;
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
    error = std::max(error, std::abs(value - static_cast<float>(value)));
  }

  double span() const { return highest - lowest; }

  /// A span that is only the rounding of doubles holds nothing to lose.
  bool is_grave() const { return span() > 1e-14 * std::abs(highest) && error > span() / 100; }
};

bool fits_in_float(std::string_view type) {
  return type == "bool" || type == "float32" || type.ends_with("int8") || type.ends_with("16");
}

}  // namespace

void warn_of_rounding(const std::string& path, Source& source, const Shape& shape) {
  const Index width = row_size(shape);
  const bool table = shape.size() <= 2;
  if (fits_in_float(source.stored_type) || width > Index{1} << (table ? 17 : 22)) return;
  const Index rows = std::min(shape[0], std::max<Index>((Index{1} << 14) / width, table ? 16 : 1));
  std::vector<double> values(rows * width);
  source.read({0, rows}, std::span(values));
  // The entries of pictures and other arrays share one unit.
  std::vector<RoundingLoss> losses(table ? width : 1);
  for (std::size_t i = 0; i < values.size(); ++i) losses[i % losses.size()].add(values[i]);
  const auto grave =
      std::find_if(losses.begin(), losses.end(), [](auto& loss) { return loss.is_grave(); });
  if (grave == losses.end()) return;
  const Index column = grave - losses.begin();
  const auto& names = source.columns.names;
  const std::string where =
      !table ? "its values"
             : "the values of column " + (names.empty() ? text(column + 1) : shown(names[column]));
  warn(text(path, ": ", where, " span ", grave->span(),
            " in the first rows, and rounding to float moves them by up to ", grave->error,
            "; give --precision double, or subtract their mean"));
}

}  // namespace plait::io
