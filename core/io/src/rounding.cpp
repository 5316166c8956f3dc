#include "rounding.hpp"

#include <plait/core/io/warning.hpp>
#include <plait/core/precision.hpp>

#include <algorithm>

#include "words.hpp"

namespace plait::io {

bool fits_in_float(std::string_view type) {
  return type == "bool" || type == "float32" || type.ends_with("int8") || type.ends_with("16");
}

void warn_of_rounding(const std::string& path, Decoder& source, const Shape& shape) {
  const Index width = row_size(shape);
  const bool table = shape.size() <= 2;
  if (fits_in_float(source.stored_type) || width > Index{1} << (table ? 17 : 22)) return;
  const Index rows = std::min(shape[0], std::max<Index>((Index{1} << 14) / width, table ? 16 : 1));
  std::vector<double> values(rows * width);
  source.read({0, rows}, std::span(values));
  PrecisionSurvey survey(table);
  survey.add_rows(values, width);
  const std::optional<Index> column = survey.finding();
  if (!column) return;
  const auto& names = source.columns.names;
  const std::string where =
      !table
          ? "its values"
          : "the values of column " + (names.empty() ? text(*column + 1) : shown(names[*column]));
  warn(text(path, ": float is too coarse for ", where, "; compute in double"));
}

}  // namespace plait::io
