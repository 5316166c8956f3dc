#pragma once

#include <plait/core/io/reader.hpp>

#include <map>
#include <string>
#include <vector>

namespace plait::io {

/// The widest table that may hold text.
inline constexpr Index most_text_columns = Index{1} << 20;

/// Whether these options read text as categories.
inline bool reads_text(const ReadOptions& options) {
  return options.match ? !options.match->categories.empty() : options.allow_text;
}

/// The texts of one column, and their positions.
class TextColumn {
 public:
  /// Positions stay exact in float.
  static constexpr Index most_categories = Index{1} << 24;

  TextColumn() = default;
  /// These keep their positions, whether they occur or not.
  explicit TextColumn(const std::vector<std::string>& known);

  /// Notes a cell, unless it is missing.
  void add(std::string_view cell);
  Index size() const { return std::ssize(entries_); }

  /// Whether the cells are categories, and not numbers with some faults among them: most are text,
  /// or they are a few values that all recur, as in 1, 2, 3, more.
  bool holds_categories() const;
  /// What suggests that some cells are slips and no categories; else empty.
  std::string doubt() const;

  /// Numbers the texts, and returns them by position.
  std::vector<std::string> finish();
  /// NaN if the cell is missing, and nothing if it was never added.
  std::optional<double> position_of(std::string_view cell) const;

 private:
  struct Entry {
    Index position = -1;
    Index count = 0;
    bool is_number = false;
  };

  std::map<std::string, Entry, std::less<>> entries_;
  std::vector<std::string> known_;
  Index numbers_ = 0;
  Index texts_ = 0;
};

/// Whether a cell is text under either decimal mark.
bool is_text_cell(std::string_view cell);

}  // namespace plait::io
