#pragma once

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "input_file.hpp"

namespace plait::io {

/// A line that starts with #, % or // is a remark, unless it is a row of the table: it has the
/// table's width, and no text where the table has numbers.
struct MarkedRows {
  /// Which columns hold numbers. Empty if every such line is a remark.
  std::vector<bool> numeric;
  /// Up to this line, where unmarked ones start, a blank after the mark also makes a remark.
  Index first_plain_line = 0;
};

/// The records of a delimited text file, past blank lines and comments.
class CsvRecords {
 public:
  using Cells = std::vector<std::string_view>;

  /// `lines` must outlive this. A `delimiter` of ' ' stands for any run of blanks.
  CsvRecords(LineReader& lines, char delimiter);
  CsvRecords(const CsvRecords&) = delete;
  CsvRecords& operator=(const CsvRecords&) = delete;

  void keep_rows(MarkedRows rows) { marked_ = std::move(rows); }

  /// False at the end of the file.
  bool next();
  /// The record as it stands in the file, if it has no quotes; else empty.
  std::string_view plain_line() const { return plain_; }
  bool is_quoted(std::size_t cell) const {
    return plain_.empty() && cell < quoted_.size() && quoted_[cell];
  }
  /// Whether no cell holds anything, as a spreadsheet saves an empty row.
  bool is_empty();
  /// Trimmed, and valid until `next`. It may stop after the first `most`.
  const Cells& cells(std::size_t most = std::numeric_limits<std::size_t>::max());
  /// The last comment that was passed over, without its mark.
  const std::string& last_comment() const { return last_comment_; }

 private:
  bool is_remark(std::string_view line);
  bool is_marked_row(std::string_view line);
  void split_quoted(std::string_view line);
  void start_quoted();
  void end_quoted();
  bool unquote(std::string_view line, bool in_quotes);

  LineReader& lines_;
  char delimiter_;
  MarkedRows marked_;

  std::string_view plain_;
  Cells cells_;
  std::string last_comment_;
  /// The cells without their quotes, one after another, and where each ends.
  std::string unquoted_;
  std::vector<std::size_t> ends_;
  std::vector<bool> quoted_;
};

}  // namespace plait::io
