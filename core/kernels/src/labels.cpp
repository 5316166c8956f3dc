#include <plait/core/labels.hpp>

#include <plait/core/error.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

namespace plait::io {
namespace {

/// A single letter keeps its case, which is all that tells a from A among handwritten letters.
std::string meaning_of(std::string label) {
  if (label.size() == 1) return label;
  for (char& c : label) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return label == "true" ? "1" : label == "false" ? "0" : label;
}

}  // namespace

std::string Labels::text_of(Index row) const {
  const double value = values.at(row);
  if (is_text()) return names.at(static_cast<std::size_t>(value));
  if (value == std::trunc(value) && std::abs(value) < 0x1p63) {
    return std::to_string(static_cast<Index>(value));
  }
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
}

Labels classes_of(const Labels& labels) {
  Labels classes = labels;
  std::sort(classes.values.begin(), classes.values.end());
  classes.values = {classes.values.begin(),
                    std::unique(classes.values.begin(), classes.values.end())};
  return classes;
}

std::vector<int> class_indices(const Labels& labels, const Labels& classes) {
  // Text is the common ground: one file may have met only the classes that look like numbers.
  std::map<std::string, int> by_text;
  std::map<std::string, int> by_meaning;
  for (int i = 0; i < classes.size(); ++i) {
    by_text.emplace(classes.text_of(i), i);
    const auto [place, is_new] = by_meaning.emplace(meaning_of(classes.text_of(i)), i);
    if (!is_new) place->second = -1;
  }
  const auto index_of = [&](Index row) {
    const auto typed = labels.typed.find(labels.values[row]);
    if (typed != labels.typed.end() && by_text.contains(typed->second))
      return by_text[typed->second];
    const std::string label = labels.text_of(row);
    if (by_text.contains(label)) return by_text[label];
    return by_meaning.contains(meaning_of(label)) ? by_meaning[meaning_of(label)] : -1;
  };
  std::map<double, int> by_value;
  std::vector<int> indices(labels.values.size());
  for (Index row = 0; row < labels.size(); ++row) {
    const auto [known, is_new] = by_value.try_emplace(labels.values[row], -1);
    if (is_new) known->second = index_of(row);
    indices[row] = known->second;
  }
  return indices;
}

Labels select(const Labels& classes, std::span<const int> indices) {
  Labels labels{.names = classes.names};
  labels.values.reserve(indices.size());
  for (const int index : indices) {
    require(index >= 0 && index < classes.size(), "a class index is ", index,
            "; expected one below ", classes.size());
    labels.values.push_back(classes.values[index]);
  }
  return labels;
}

}  // namespace plait::io
