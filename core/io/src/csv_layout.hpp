#pragma once

#include <plait/core/io/reader.hpp>

#include <string>
#include <vector>

#include "csv_records.hpp"

namespace plait::io {

/// How a table lies in a text file.
struct CsvLayout {
  char delimiter = ',';
  /// Set if the options or the layout leave no doubt.
  std::optional<char> decimal;
  /// Cells per record; further ones must be empty.
  Index width = 0;
  /// Empty, or one per cell.
  std::vector<std::string> names;
  MarkedRows marked;
  LineReader::Position first_record;
};

/// Finds the layout from the first records, and refuses a file that has two readings.
CsvLayout detect_layout(LineReader& lines, const ReadOptions& options);

/// Goes to the line after those that the options skip.
void skip_first_lines(LineReader& lines, const TextOptions& options);

}  // namespace plait::io
