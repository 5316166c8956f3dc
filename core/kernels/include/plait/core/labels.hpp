#pragma once

#include <plait/core/index.hpp>

#include <map>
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
  /// The fractions that a file spelled otherwise than `text_of` does, such as 1.10, since a model
  /// may know them as text.
  std::map<double, std::string> typed{};

  Index size() const { return static_cast<Index>(values.size()); }
  bool is_text() const { return !names.empty(); }
  /// The label of a row as a user would type it.
  std::string text_of(Index row) const;
  bool operator==(const Labels& other) const {
    return values == other.values && names == other.names;
  }
};

/// The distinct labels, sorted: a classifier's classes.
Labels classes_of(const Labels& labels);

/// Each label's position in `classes`, or -1 if it is not there. A word that is not there as it is
/// finds the only class that differs from it in case, and true and false find 1 and 0.
std::vector<int> class_indices(const Labels& labels, const Labels& classes);

/// `classes[i]` for each index: predictions as the user spelled them.
Labels select(const Labels& classes, std::span<const int> indices);

}  // namespace plait::io
