#include <plait/core/io/labels.hpp>

#include <cmath>
#include <map>

#include "decoder.hpp"
#include "words.hpp"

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

Labels LabelCollector::finish(char decimal, ColumnKind kind) {
  std::vector<double> value_of(seen_->ids.size());
  bool numbers = kind != ColumnKind::category;
  // Targets of a regression hardly recur.
  const bool may_be_classes = kind == ColumnKind::open &&
                              value_of.size() <= std::max<std::size_t>(20, seen_->rows.size() / 2);
  std::map<double, std::string> fractions;
  for (const auto& [label, id] : seen_->ids) {
    const auto number =
        kind == ColumnKind::open ? label_number(label, decimal) : parse_number(label, decimal);
    numbers = numbers && number;
    value_of[id] = number.value_or(0);
    if (may_be_classes && numbers && value_of[id] != std::trunc(value_of[id]))
      numbers = fractions.emplace(value_of[id], label).second;
  }
  Labels labels{.values = std::move(seen_->rows)};
  std::erase_if(fractions,
                [](const auto& entry) { return entry.second == spell_number(entry.first); });
  if (numbers) labels.typed = std::move(fractions);
  if (!numbers) {
    for (const auto& [label, id] : seen_->ids) {
      value_of[id] = static_cast<double>(labels.names.size());
      labels.names.push_back(label);
    }
  }
  for (double& value : labels.values) value = value_of[static_cast<std::size_t>(value)];
  return labels;
}

Labels labels_from_text(std::span<const std::string> texts) {
  LabelCollector collector;
  for (const std::string& label : texts) collector.add(label);
  return collector.finish();
}

}  // namespace plait::io
