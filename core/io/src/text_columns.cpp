#include "text_columns.hpp"

#include <algorithm>
#include <limits>

#include "words.hpp"

namespace plait::io {

bool is_text_cell(std::string_view cell) {
  return !parse_value(cell, '.') && !parse_number(cell, ',');
}

TextColumn::TextColumn(const std::vector<std::string>& known) : known_(known) {
  for (Index i = 0; i < std::ssize(known); ++i) entries_[known[i]].position = i;
}

void TextColumn::add(std::string_view cell) {
  if (is_missing(cell)) return;
  cell = unguard_formula(cell);
  auto found = entries_.find(cell);
  if (found == entries_.end()) {
    found = entries_.emplace(cell, Entry{.is_number = cell != "None" && !is_text_cell(cell)}).first;
  }
  ++found->second.count;
  ++(found->second.is_number ? numbers_ : texts_);
}

bool TextColumn::holds_categories() const {
  const auto recurs = [](const auto& entry) {
    return entry.second.is_number || entry.second.count >= 3;
  };
  return texts_ > numbers_ ||
         (size() <= 20 && std::all_of(entries_.begin(), entries_.end(), recurs));
}

std::string TextColumn::doubt() const {
  if (numbers_ > 0) return "mixes numbers and text, and all are taken as categories";
  std::map<std::string, std::string> folded;
  for (const auto& [spelling, entry] : entries_) {
    std::string key = lower_case(spelling);
    if (key.ends_with('.')) key.pop_back();
    if (key == "total" && entry.count == 1)
      return "has " + shown(spelling) + " once; if that row holds sums, remove it";
    const auto [like, is_new] = folded.emplace(key, spelling);
    if (!is_new)
      return "has both " + shown(like->second) + " and " + shown(spelling) +
             ", which are two categories";
  }
  return "";
}

std::vector<std::string> TextColumn::finish() {
  std::vector<std::string> texts = known_;
  for (auto& [spelling, entry] : entries_) {
    if (entry.position >= 0) continue;
    entry.position = std::ssize(texts);
    texts.push_back(spelling);
  }
  return texts;
}

std::optional<double> TextColumn::position_of(std::string_view cell) const {
  if (is_missing(cell)) return std::numeric_limits<double>::quiet_NaN();
  const auto found = entries_.find(unguard_formula(cell));
  if (found == entries_.end()) return std::nullopt;
  return static_cast<double>(found->second.position);
}

}  // namespace plait::io
