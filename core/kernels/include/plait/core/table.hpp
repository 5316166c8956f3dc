#pragma once

#include <plait/core/index.hpp>

#include <optional>
#include <string>
#include <vector>

namespace plait::io {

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
