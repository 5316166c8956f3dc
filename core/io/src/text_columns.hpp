#pragma once

#include <plait/core/io/reader.hpp>

#include <map>
#include <string>
#include <vector>

namespace plait::io {

/// The widest table that may hold text.
inline constexpr Index most_text_columns = Index{1} << 20;

/// Whether these options read text as categories and times.
inline bool reads_text(const ReadOptions& options) {
  if (!options.match) return options.allow_text;
  return !options.match->categories.empty() || !options.match->kinds.empty();
}

/// The distinct cells of a column that is not plain numbers, and the value of each.
class TextColumn {
 public:
  /// Positions stay exact in float.
  static constexpr Index most_categories = Index{1} << 24;

  void add(std::string_view cell, bool is_quoted);
  Index size() const { return std::ssize(entries_); }

  /// Decides what the column is, unless `columns` says so, and enters that there. It is
  ///  - times, if most cells are;
  ///  - categories, if most cells are text, if one is a code such as 007, or if they are a few
  ///    values that all recur, as in 1, 2, 3, more;
  ///  - and else numbers, perhaps true and false, for which this returns false.
  /// `operand` names it in messages.
  bool settle(Columns& columns, Index column, const ReadOptions& options,
              const std::string& operand);

  /// NaN if the cell is missing, and nothing if it has no value.
  std::optional<double> value_of(std::string_view cell) const;

 private:
  struct Entry {
    std::optional<double> value{};
    Index count = 0;
    bool is_quoted = false;
  };

  std::vector<std::string> present() const;
  bool keeps_na(const std::vector<std::string>& known) const;
  bool holds_categories() const;
  bool settle_times(Columns& columns, Index column, const ReadOptions& options,
                    const std::string& operand);
  std::vector<std::string> number_categories(std::vector<std::string> known);
  std::string doubt(const std::vector<std::string>& categories) const;

  std::map<std::string, Entry, std::less<>> entries_;
};

/// Whether a cell is text under either decimal mark.
bool is_text_cell(std::string_view cell);

/// Two words that differ only in case or a final full stop, for a message; else empty.
std::string near_twins(const std::vector<std::string>& texts);

}  // namespace plait::io
