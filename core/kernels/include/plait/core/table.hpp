#pragma once

#include <plait/core/index.hpp>
#include <plait/core/names.hpp>

#include <optional>
#include <string>
#include <vector>

namespace plait::io {

enum class ColumnKind {
  open,      ///< not decided yet
  category,  ///< texts, or without those the codes 0, 1, 2, ...
  count,     ///< whole numbers
  real,
  time,      ///< seconds since 1970 began in UTC
  left_out,  ///< no part of the model: identifiers, or a column that was empty
};
inline Names names_of(ColumnKind /*any*/) {
  return {"open", "category", "count", "real", "time", "left-out"};
}

/// What a model keeps of its training file, so that later files line up with it.
struct Columns {
  /// Entries per row, all axes but the first flattened.
  Index count = 0;
  /// Empty if the file named none.
  std::vector<std::string> names;
  /// The name of the label column, if it had one.
  std::string label;
  /// Whether the features of a LIBSVM file counted from 0; unset for other formats.
  std::optional<bool> zero_based;
  /// Empty if all columns hold numbers. Else for each column its texts, or none: a value is a
  /// position among them.
  std::vector<std::vector<std::string>> categories{};
  /// Empty, or one for each column.
  std::vector<ColumnKind> kinds{};
  /// Empty, or for each column how its values are written: a pattern of `strftime` for times, the
  /// word for 1 if they are true and false, and else nothing.
  std::vector<std::string> spellings{};

  ColumnKind kind(Index column) const { return kinds.empty() ? ColumnKind::open : kinds[column]; }
  void set_kind(Index column, ColumnKind kind) {
    kinds.resize(count);
    kinds[column] = kind;
  }
  std::string_view spelling(Index column) const {
    return spellings.empty() ? std::string_view() : spellings[column];
  }
  bool is_category(Index column) const {
    return is_text(column) || kind(column) == ColumnKind::category;
  }
  bool is_text(Index column) const { return !categories.empty() && !categories[column].empty(); }

  bool operator==(const Columns&) const = default;
};

/// Compressed sparse rows, with the columns of a row in ascending order.
template <class T>
struct SparseRows {
  std::vector<Index> offsets{0};
  std::vector<int> columns;
  std::vector<T> values;
};

}  // namespace plait::io
