#include <algorithm>
#include <array>

#include "csv_layout.hpp"
#include "decoder.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

bool is_usual_label_name(const std::string& word) {
  constexpr std::array<std::string_view, 8> usual{"label", "labels", "class",    "classes",
                                                  "y",     "target", "category", "prediction"};
  return std::find(usual.begin(), usual.end(), lower_case(word)) != usual.end();
}

/// Nothing but its standing alone marks a header above text.
bool starts_with_header(const std::vector<std::string>& texts, std::optional<Index> expected) {
  if (texts.size() < 2) return false;
  if (expected == std::ssize(texts) && !is_usual_label_name(texts[0])) return false;
  const bool alone = std::count(texts.begin(), texts.end(), texts[0]) == 1;
  // pandas calls a column without a name "0".
  if (expected == std::ssize(texts) - 1)
    return texts[0] == "0" || (alone && !parse_number(texts[0]));
  const auto is_number = [](const std::string& word) { return parse_number(word).has_value(); };
  return alone && !is_number(texts[0]) && !is_missing(texts[0]) &&
         (is_usual_label_name(texts[0]) || std::all_of(texts.begin() + 1, texts.end(), is_number));
}

}  // namespace

Labels read_label_lines(LineReader lines, const TextOptions& options,
                        std::optional<Index> expected) {
  skip_first_lines(lines, options);
  CsvRecords records(lines, options.delimiter.value_or(options.decimal == ',' ? ';' : ','));
  records.keep_rows({{false}});
  std::vector<std::string> texts;
  // pandas writes its row numbers before the labels, under an empty name.
  bool numbered = false;
  for (Index line = 0; records.next(); ++line) {
    const CsvRecords::Cells& cells = records.cells();
    if (line == 0) numbered = cells.size() == 2 && cells[0].empty() && !cells[1].empty();
    const auto filled =
        std::count_if(cells.begin(), cells.end(), [](auto cell) { return !cell.empty(); });
    if (numbered ? cells.size() != 2 : filled > (cells[0].empty() ? 0 : 1)) {
      lines.refuse(" has ", cells.size(),
                   " cells; expected one label (for a column of a table use ",
                   spelled("label_column"), ", and for decimal commas ",
                   spelled("decimal", "text.decimal"), ')');
    }
    if (!numbered || line > 0) texts.emplace_back(unguard_formula(cells[numbered ? 1 : 0]));
  }
  const bool header = !numbered && options.header.value_or(starts_with_header(texts, expected));
  if (texts.size() <= (header ? 1 : 0)) lines.file().refuse("holds no labels");
  LabelCollector collector;
  for (std::size_t i = header ? 1 : 0; i < texts.size(); ++i) collector.add(texts[i]);
  return collector.finish(options.decimal.value_or('.'));
}

}  // namespace plait::io
