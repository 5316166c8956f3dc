#include <plait/core/io/labels.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include "io/source.hpp"
#include "io/words.hpp"

namespace plait::io {
namespace {

/// A code such as 007 is text, since as a number it would come back spelled otherwise.
std::optional<double> label_number(std::string_view label, char decimal) {
  if (label.size() > 1 && label[0] == '0' && is_digit(label[1])) return std::nullopt;
  const auto number = parse_number(label, decimal);
  return number && std::abs(*number) < 0x1p53 ? number : std::nullopt;
}

}  // namespace

struct LabelCollector::Seen {
  std::map<std::string, Index, std::less<>> ids;
  std::vector<double> rows;
};

LabelCollector::LabelCollector() : seen_(std::make_unique<Seen>()) {}
LabelCollector::~LabelCollector() = default;

void LabelCollector::add(std::string_view label) {
  auto found = seen_->ids.find(label);
  if (found == seen_->ids.end()) found = seen_->ids.emplace(label, seen_->ids.size()).first;
  seen_->rows.push_back(static_cast<double>(found->second));
}

Labels LabelCollector::finish(char decimal) {
  std::vector<double> value_of(seen_->ids.size());
  bool numbers = true;
  for (const auto& [label, id] : seen_->ids) {
    const auto number = label_number(label, decimal);
    numbers = numbers && number;
    value_of[id] = number.value_or(0);
  }
  Labels labels{.values = std::move(seen_->rows)};
  if (!numbers) {
    for (const auto& [label, id] : seen_->ids) {
      value_of[id] = static_cast<double>(labels.names.size());
      labels.names.push_back(label);
    }
  }
  for (double& value : labels.values) value = value_of[static_cast<std::size_t>(value)];
  return labels;
}

std::string Labels::text_of(Index row) const {
  const double value = values.at(row);
  if (is_text()) return names.at(static_cast<std::size_t>(value));
  if (value == std::trunc(value) && std::abs(value) < 0x1p63) {
    return std::to_string(static_cast<Index>(value));
  }
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
}

Labels labels_from_text(std::span<const std::string> texts) {
  LabelCollector collector;
  for (const std::string& label : texts) collector.add(label);
  return collector.finish();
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
  for (int i = 0; i < classes.size(); ++i) by_text.emplace(classes.text_of(i), i);
  std::map<double, int> by_value;
  std::vector<int> indices(labels.values.size());
  for (Index row = 0; row < labels.size(); ++row) {
    const auto [known, is_new] = by_value.try_emplace(labels.values[row], -1);
    if (is_new) {
      const auto found = by_text.find(labels.text_of(row));
      if (found != by_text.end()) known->second = found->second;
    }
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
