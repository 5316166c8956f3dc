#include "text_columns.hpp"

#include <plait/core/io/warning.hpp>

#include <algorithm>
#include <cmath>

#include "words.hpp"

namespace plait::io {
namespace {

bool is_word(const std::string& cell) { return cell == "None" || is_text_cell(cell); }

void set_spelling(Columns& columns, Index column, const std::string& spelling) {
  columns.spellings.resize(columns.count);
  columns.spellings[column] = spelling;
}

}  // namespace

bool is_text_cell(std::string_view cell) {
  return !parse_value(cell, '.') && !parse_number(cell, ',');
}

std::string near_twins(const std::vector<std::string>& texts) {
  std::map<std::string, std::string> folded;
  for (const std::string& spelling : texts) {
    std::string key = spelling.size() == 1 ? spelling : lower_case(spelling);
    if (key.ends_with('.')) key.pop_back();
    const auto [like, is_new] = folded.emplace(key, spelling);
    if (!is_new) return shown(like->second) + " and " + shown(spelling);
  }
  return "";
}

void TextColumn::add(std::string_view cell, bool is_quoted) {
  cell = unguard_formula(cell);
  auto found = entries_.find(cell);
  if (found == entries_.end()) found = entries_.emplace(cell, Entry{.is_quoted = is_quoted}).first;
  ++found->second.count;
}

std::vector<std::string> TextColumn::present() const {
  std::vector<std::string> texts;
  for (const auto& entry : entries_) {
    if (!is_missing(entry.first)) texts.push_back(entry.first);
  }
  return texts;
}

/// R writes a missing value as NA without quotes, among texts that have them.
bool TextColumn::keeps_na(const std::vector<std::string>& known) const {
  const auto found = entries_.find("NA");
  if (found == entries_.end()) return false;
  if (std::ranges::count(known, "NA") > 0) return true;
  const std::vector<std::string> others = present();
  return known.empty() && are_short_codes(others) &&
         (found->second.is_quoted || !entries_.at(others[0]).is_quoted);
}

bool TextColumn::holds_categories() const {
  Index words = 0;
  Index numbers = 0;
  bool words_recur = true;
  const std::vector<std::string> cells = present();
  for (const std::string& cell : cells) {
    const Index count = entries_.at(cell).count;
    (is_word(cell) ? words : numbers) += count;
    words_recur = words_recur && (!is_word(cell) || count >= 3);
  }
  const auto is_code = [](const std::string& cell) {
    return is_text_cell(cell) || cell.find_first_of(".,") == std::string::npos;
  };
  if (std::ranges::any_of(cells, is_padded_code) && std::ranges::all_of(cells, is_code))
    return true;
  return std::ranges::any_of(cells, is_text_cell) &&
         (words > numbers || (cells.size() <= 20 && words_recur));
}

bool TextColumn::settle_times(Columns& columns, Index column, const ReadOptions& options,
                              const std::string& operand) {
  const bool is_told = columns.kind(column) == ColumnKind::time;
  const std::string_view of_model = options.match ? options.match->spelling(column) : "";
  const std::vector<std::string> cells = present();
  const auto looks_like_one = [](const std::string& cell) {
    return cell.find_first_of("-/.: ") != std::string::npos &&
           std::ranges::any_of(cell, is_digit) && is_text_cell(cell);
  };
  if (!is_told && 2 * std::ranges::count_if(cells, looks_like_one) <= std::ssize(cells))
    return false;
  const Times times = read_times(
      cells, options.text.date_order ? options.text.date_order : order_of(of_model), operand);
  const auto is_time = [](double seconds) { return !std::isnan(seconds); };
  if (!is_told && 2 * std::ranges::count_if(times.seconds, is_time) <= std::ssize(cells))
    return false;
  columns.set_kind(column, ColumnKind::time);
  set_spelling(columns, column, times.spelling.empty() ? std::string(of_model) : times.spelling);
  // Numbers that the user calls times are seconds.
  if (times.spelling.empty() && of_model.empty()) return false;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (is_time(times.seconds[i])) entries_.at(cells[i]).value = times.seconds[i];
  }
  return true;
}

/// The known ones keep their positions, and stand for other spellings of their numbers: a blank in
/// a column makes pandas write 2 as 2.0.
std::vector<std::string> TextColumn::number_categories(std::vector<std::string> known) {
  const bool with_na = keeps_na(known);
  std::map<std::string, Index> positions;
  std::map<double, Index> of_numbers;
  const auto number_in = [](const std::string& cell) {
    return is_padded_code(cell) || is_missing_number(cell) ? std::nullopt : parse_value(cell, '.');
  };
  for (Index i = 0; i < std::ssize(known); ++i) {
    positions[known[i]] = i;
    const auto number = number_in(known[i]);
    if (number && !of_numbers.emplace(*number, i).second) of_numbers[*number] = -1;
  }
  for (auto& [cell, entry] : entries_) {
    if (is_missing(cell) && !(with_na && cell == "NA")) continue;
    const auto number = number_in(cell);
    if (number && of_numbers.contains(*number) && of_numbers[*number] >= 0)
      positions.emplace(cell, of_numbers[*number]);
    if (positions.emplace(cell, std::ssize(known)).second) known.push_back(cell);
    entry.value = static_cast<double>(positions[cell]);
  }
  return known;
}

/// What suggests that some cells are slips and no categories; else empty.
std::string TextColumn::doubt(const std::vector<std::string>& categories) const {
  if (std::ranges::count(categories, "NA") > 0)
    return "has NA among codes like it, and so as a category; leave a missing one empty";
  if (!std::ranges::all_of(categories, is_word) && std::ranges::any_of(categories, is_word))
    return "mixes numbers and text, and all are taken as categories";
  for (const std::string& spelling : categories) {
    if (lower_case(spelling) == "total" && entries_.at(spelling).count == 1)
      return "has " + shown(spelling) + " once; if that row holds sums, remove it";
  }
  const std::string alike = near_twins(categories);
  return alike.empty() ? "" : "has both " + alike + ", which are two categories";
}

bool TextColumn::settle(Columns& columns, Index column, const ReadOptions& options,
                        const std::string& operand) {
  const ColumnKind kind = columns.kind(column);
  const bool is_open = kind == ColumnKind::open && !options.match;
  if ((is_open || kind == ColumnKind::time) && settle_times(columns, column, options, operand))
    return true;
  const bool of_model = options.match && options.match->is_text(column);
  if (of_model || (!options.match && kind == ColumnKind::category) ||
      (is_open && holds_categories())) {
    require(columns.count <= most_text_columns, operand, " is text among ", columns.count,
            " columns; expected at most ", most_text_columns);
    columns.categories.resize(columns.count);
    const std::vector<std::string>& categories = columns.categories[column] = number_categories(
        of_model ? options.match->categories[column] : std::vector<std::string>());
    if (const std::string slip = is_open ? doubt(categories) : ""; !slip.empty())
      warn(operand + ' ' + slip);
    return true;
  }
  const std::vector<std::string> cells = present();
  if (!cells.empty() && std::ranges::all_of(cells, is_truth_value)) {
    const std::string& word = cells[0];
    set_spelling(columns, column, word[0] >= 'a' ? "true" : word[1] >= 'a' ? "True" : "TRUE");
  }
  return false;
}

std::optional<double> TextColumn::value_of(std::string_view cell) const {
  const auto found = entries_.find(unguard_formula(cell));
  if (found != entries_.end() && found->second.value) return found->second.value;
  return is_missing_number(cell) ? std::optional<double>(NAN) : std::nullopt;
}

}  // namespace plait::io
