#pragma once

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "input_file.hpp"

namespace plait::io {

/// Whether the line is a remark: it starts with #, % or //, and not with a spreadsheet's #N/A.
bool is_comment(std::string_view line);

/// The records of a delimited text file, past blank lines and comments.
class CsvRecords {
 public:
  using Cells = std::vector<std::string_view>;

  /// `lines` must outlive this. A `delimiter` of ' ' stands for any run of blanks.
  CsvRecords(LineReader& lines, char delimiter);
  CsvRecords(const CsvRecords&) = delete;
  CsvRecords& operator=(const CsvRecords&) = delete;

  /// For a file whose first column is text: "#f00" starts a record, if it has this many cells.
  void allow_hash_in_first_cell(Index width) { hash_width_ = width; }

  /// False at the end of the file.
  bool next();
  /// The record as it stands in the file, if it has no quotes; else empty.
  std::string_view plain_line() const { return plain_; }
  bool starts_with_quote() const { return starts_with_quote_; }
  /// Whether no cell holds anything, as a spreadsheet saves an empty row.
  bool is_empty();
  /// Trimmed, and valid until `next`. It may stop after the first `most`.
  const Cells& cells(std::size_t most = std::numeric_limits<std::size_t>::max());
  /// The last comment that was passed over, without its mark.
  const std::string& last_comment() const { return last_comment_; }

 private:
  bool is_remark(std::string_view line);
  void split_quoted(std::string_view line);
  bool unquote(std::string_view line, bool in_quotes);

  LineReader& lines_;
  char delimiter_;
  Index hash_width_ = 0;

  std::string_view plain_;
  bool starts_with_quote_ = false;
  Cells cells_;
  std::string last_comment_;
  /// The cells without their quotes, one after another, and where each ends.
  std::string unquoted_;
  std::vector<std::size_t> ends_;
};

}  // namespace plait::io
