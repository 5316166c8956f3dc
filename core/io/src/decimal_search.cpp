#include "decimal_search.hpp"

#include <algorithm>

#include "words.hpp"

namespace plait::io {

bool DecimalSearch::wants(std::string_view plain_line) const {
  if (mark_ || (!plain_line.empty() && delimiter_ == ',')) return false;
  return plain_line.empty() || plain_line.find(',') != std::string_view::npos ||
         plain_line.find('.') != std::string_view::npos;
}

void DecimalSearch::note(std::string_view cell, Index column, Index line) {
  if (mark_ || cell.find_first_of(".,") == std::string_view::npos) return;
  const bool point = parse_number(cell, '.').has_value();
  const bool comma = parse_number(cell, ',').has_value();
  if (point != comma) mark_ = point ? '.' : ',';
  if (!point || !comma) return;
  std::string& doubt =
      cell.find(',') != std::string_view::npos ? comma_doubt_ : point_doubts_[column];
  if (doubt.empty()) doubt = text("line ", line, " has ", shown(cell));
}

std::vector<Index> DecimalSearch::doubtful_columns() const {
  std::vector<Index> columns;
  if (mark_ || (delimiter_ != '\t' && delimiter_ != '|')) return columns;
  for (const auto& doubt : point_doubts_) columns.push_back(doubt.first);
  return columns;
}

/// Where points group thousands, 900 has none, and 9000 does not occur.
void DecimalSearch::note_whole(std::string_view cell, Index column) {
  if (cell.starts_with('-')) cell.remove_prefix(1);
  if (cell.empty() || cell == "0" || !std::ranges::all_of(cell, is_digit)) return;
  if (cell.size() > 3) mark_ = '.';
  beside_whole_ = point_doubts_.at(column);
}

/// Semicolons are the delimiter of places that write decimal commas, and group by points.
char DecimalSearch::result(const InputFile& file) const {
  if (mark_) return *mark_;
  const bool semicolons = delimiter_ == ';';
  const std::string& point_doubt =
      semicolons && !point_doubts_.empty() ? point_doubts_.begin()->second : beside_whole_;
  if (comma_doubt_.empty() && point_doubt.empty()) return '.';
  if (semicolons && point_doubt.empty()) return ',';
  file.refuse(comma_doubt_.empty() ? point_doubt + ", whose point" : comma_doubt_ + ", whose comma",
              " could be a decimal mark or group thousands; give ",
              spelled("decimal", "text.decimal"), " comma or point");
}

}  // namespace plait::io
