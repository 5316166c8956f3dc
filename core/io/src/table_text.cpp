// The cells of the tables that Plait writes.
#include <plait/core/io/times.hpp>

#include <cmath>

#include "encoders.hpp"
#include "words.hpp"

namespace plait::io {

char table_delimiter(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == "csv" ? ',' : (extension == "tsv" ? '\t' : ' ');
}

std::string table_header(const std::vector<std::string>& names, char delimiter) {
  std::string line;
  for (const std::string& name : names) line += csv_cell(name) + delimiter;
  if (!line.empty()) line.back() = '\n';
  return line;
}

std::string in_quotes(const std::string& text) {
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string csv_cell(const std::string& text) {
  const std::string guarded = guard_formula(text);
  return guarded.find_first_of(",;|\t \"\r\n#%") == std::string::npos ? guarded
                                                                      : in_quotes(guarded);
}

std::optional<std::string> word_for(const Columns& columns, Index column, double value) {
  if (std::isnan(value))
    return columns.kind(column) == ColumnKind::left_out ? std::optional("") : std::nullopt;
  if (columns.is_text(column)) {
    const std::vector<std::string>& texts = columns.categories[column];
    const bool listed =
        value >= 0 && value < static_cast<double>(texts.size()) && value == std::floor(value);
    if (listed) return texts[static_cast<std::size_t>(value)];
  }
  const std::string_view spelling = columns.spelling(column);
  if (spelling.empty()) return std::nullopt;
  if (!is_truth_value(spelling)) return spell_time(value, spelling);
  if (value >= 0.5) return std::string(spelling);
  return spelling == "true" ? "false" : spelling == "True" ? "False" : "FALSE";
}

}  // namespace plait::io
