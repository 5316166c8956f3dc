#pragma once

#include <plait/core/index.hpp>

#include <span>
#include <string>
#include <vector>

namespace plait::io {

/// One number or one text per row.
struct Labels {
  /// The numbers as stored or, for text, positions in `names`.
  std::vector<double> values;
  /// The distinct texts of the whole file, sorted. Empty if the labels are numbers.
  std::vector<std::string> names;

  Index size() const { return static_cast<Index>(values.size()); }
  bool is_text() const { return !names.empty(); }
  /// The label of a row as a user would type it.
  std::string text_of(Index row) const;
  bool operator==(const Labels&) const = default;
};

/// The distinct labels, sorted: a classifier's classes.
Labels classes_of(const Labels& labels);

/// Each label's position in `classes`, or -1 if it is not there.
std::vector<int> class_indices(const Labels& labels, const Labels& classes);

/// `classes[i]` for each index: predictions as the user spelled them.
Labels select(const Labels& classes, std::span<const int> indices);

}  // namespace plait::io
