#pragma once

#include <map>

#include "csv_layout.hpp"

namespace plait::io {

/// Finds the decimal mark from the first cell that only one of the two can read.
class DecimalSearch {
 public:
  explicit DecimalSearch(const CsvLayout& layout)
      : delimiter_(layout.delimiter), mark_(layout.decimal) {}

  /// Whether this record could tell anything.
  bool wants(std::string_view plain_line) const;
  void note(std::string_view cell, Index column, Index line);

  /// The columns that have cells like 1.500, if it takes `note_whole` of all their cells to tell.
  std::vector<Index> doubtful_columns() const;
  void note_whole(std::string_view cell, Index column);

  /// Refuses a file that has two readings.
  char result(const InputFile& file) const;

 private:
  char delimiter_;
  std::optional<char> mark_;
  /// The first cell with each mark that both can read.
  std::string comma_doubt_;
  std::map<Index, std::string> point_doubts_;
  /// One of those whose column also has whole numbers.
  std::string beside_whole_;
};

}  // namespace plait::io
