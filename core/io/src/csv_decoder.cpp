#include <plait/core/io/warning.hpp>

#include <algorithm>
#include <array>
#include <map>

#include "csv_layout.hpp"
#include "csv_records.hpp"
#include "decoder.hpp"
#include "row_index.hpp"
#include "scan_number.hpp"
#include "text_columns.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

/// Finds the decimal mark from the first cell that only one of the two can read.
class DecimalSearch {
 public:
  explicit DecimalSearch(const CsvLayout& layout)
      : delimiter_(layout.delimiter), mark_(layout.decimal) {}

  /// Whether this record could tell anything.
  bool wants(std::string_view plain_line) const {
    if (mark_ || (!plain_line.empty() && delimiter_ == ',')) return false;
    return plain_line.empty() || plain_line.find(',') != std::string_view::npos ||
           plain_line.find('.') != std::string_view::npos;
  }

  void note(std::string_view cell, Index line) {
    if (mark_ || cell.find_first_of(".,") == std::string_view::npos) return;
    const bool point = parse_number(cell, '.').has_value();
    const bool comma = parse_number(cell, ',').has_value();
    if (point != comma) mark_ = point ? '.' : ',';
    if (!point || !comma) return;
    std::string& doubt = cell.find(',') != std::string_view::npos ? comma_doubt_ : point_doubt_;
    if (doubt.empty()) doubt = text("line ", line, " has ", shown(cell));
  }

  /// Semicolons are the delimiter of places that write decimal commas, and group by points.
  char result(const InputFile& file) const {
    if (mark_) return *mark_;
    const bool semicolons = delimiter_ == ';';
    if (comma_doubt_.empty() && (point_doubt_.empty() || !semicolons)) return '.';
    if (semicolons && point_doubt_.empty()) return ',';
    file.refuse(
        comma_doubt_.empty() ? point_doubt_ + ", whose point" : comma_doubt_ + ", whose comma",
        " could be a decimal mark or group thousands; give ", spelled("decimal", "text.decimal"),
        " comma or point");
  }

 private:
  char delimiter_;
  std::optional<char> mark_;
  /// The first cell with each mark that both can read.
  std::string comma_doubt_, point_doubt_;
};

/// Opening makes one light pass, for the row count, the labels and the decimal mark; the numbers
/// are parsed straight into the caller's array.
class CsvDecoder : public Decoder {
 public:
  CsvDecoder(LineReader lines, const ReadOptions& options)
      : lines_(std::move(lines)),
        layout_(detect_layout(lines_, options)),
        records_(lines_, layout_.delimiter),

        choice_(choose_columns(lines_.file().path(), layout_.names, layout_.width, options)),
        target_(layout_.width, -1),
        keep_empty_rows_(options.allow_missing && choice_.columns.count == layout_.width) {
    format = layout_.delimiter == '\t' ? "tsv" : "csv";
    stored_type = "text";
    chose_columns = true;
    columns = choice_.columns;
    for (Index i = 0; i < columns.count; ++i) target_[choice_.kept[i]] = i;
    if (layout_.first_column_is_text) records_.allow_hash_in_first_cell(layout_.width);
    survey(options.rows.value_or(std::numeric_limits<Index>::max()));
    if (index_.count() == 0) lines_.file().refuse("holds no rows");
    shape = {index_.count(), columns.count};
    if (reads_text(options)) read_categories(options.match);
    // A file to predict for often has the model's label column, and nothing in it.
    if (options.label_column.empty() &&
        std::any_of(labels.names.begin(), labels.names.end(), is_missing))
      labels = {};
  }

  void read(Interval rows, const Reals& values) override {
    const auto read_rows = [&](auto target) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        go_to(row);
        auto* numbers = target.data() + (row - rows.begin) * columns.count;
        if (!texts_.empty() || !scan_plain_line(numbers)) parse_cells(numbers);
      }
    };
    std::visit(read_rows, values);
  }

  std::string place_of(Index row, Index column) override {
    go_to(row);
    return place_of_cell(row, choice_.kept[column]);
  }

 private:
  bool next_row() {
    while (records_.next()) {
      if (keep_empty_rows_ || layout_.width == 1 || !records_.is_empty()) return true;
    }
    return false;
  }

  void go_to(Index row) {
    index_.go_to(row, lines_, [&] { return next_row(); });
    row_ = row;
  }

  void survey(Index most_rows) {
    LabelCollector collector;
    DecimalSearch decimal(layout_);
    lines_.seek(layout_.first_record);
    for (auto before = lines_.position(); index_.count() < most_rows && next_row();
         before = lines_.position()) {
      index_.add(before);
      // This bounds the array by the file's size, before anything is allocated for it.
      if (lines_.position().offset - before.offset < layout_.width) whole_record();
      if (decimal.wants(records_.plain_line())) {
        const CsvRecords::Cells& cells = whole_record();
        for (const Index column : choice_.kept) decimal.note(cells[column], lines_.position().line);
      }
      if (choice_.label < 0) continue;
      const CsvRecords::Cells& cells = records_.cells(choice_.label + 1);
      if (std::ssize(cells) <= choice_.label) whole_record();
      collector.add(unguard_formula(cells[choice_.label]));
    }
    decimal_ = decimal.result(lines_.file());
    labels = collector.finish(decimal_);
  }

  void find_cells_of_text() {
    std::vector<double> numbers(columns.count);
    for (Index row = 0; row < shape[0]; ++row) {
      go_to(row);
      if (scan_plain_line(numbers.data())) continue;
      const CsvRecords::Cells& cells = whole_record();
      for (const Index column : choice_.kept) {
        if (!texts_.contains(column) && is_text_cell(cells[column])) texts_.try_emplace(column);
      }
    }
  }

  /// It takes one more pass to find the columns of text, and one to list them.
  void read_categories(const std::optional<Columns>& model) {
    if (!model) find_cells_of_text();
    for (Index i = 0; model && i < columns.count; ++i) {
      if (model->is_text(i)) texts_.try_emplace(choice_.kept[i], model->categories[i]);
    }
    for (Index row = 0; !texts_.empty() && row < shape[0]; ++row) {
      go_to(row);
      const CsvRecords::Cells& cells = whole_record();
      for (auto& [column, texts] : texts_) {
        texts.add(cells[column]);
        if (texts.size() > TextColumn::most_categories)
          lines_.file().refuse(name_of_column(column), " has over ", TextColumn::most_categories,
                               " distinct texts; expected at most that");
      }
    }
    if (!model)
      std::erase_if(texts_, [](const auto& entry) { return !entry.second.holds_categories(); });
    if (texts_.empty()) return;
    if (columns.count > most_text_columns)
      lines_.file().refuse("has text among ", columns.count, " columns; expected at most ",
                           most_text_columns);
    columns.categories.resize(columns.count);
    for (auto& [column, texts] : texts_) {
      columns.categories[target_[column]] = texts.finish();
      const std::string doubt = model ? "" : texts.doubt();
      if (!doubt.empty())
        warn(text(lines_.file().path(), ": ", name_of_column(column), ' ', doubt));
    }
  }

  const CsvRecords::Cells& whole_record() {
    const CsvRecords::Cells& cells = records_.cells();
    const auto holds = [](std::string_view cell) { return !cell.empty(); };
    if (std::ssize(cells) < layout_.width ||
        std::any_of(cells.begin() + layout_.width, cells.end(), holds)) {
      lines_.refuse(" has ", cells.size(), cells.size() == 1 ? " cell" : " cells", "; expected ",
                    layout_.width);
    }
    return cells;
  }

  std::string name_of_column(Index column) const {
    return text("column ", column + 1,
                layout_.names.empty() ? "" : " (" + shown(layout_.names[column]) + ")");
  }

  std::string place_of_cell(Index row, Index column) const {
    return text("row ", row + 1, " (line ", lines_.position().line, "), ", name_of_column(column));
  }

  /// The fast way, for a line with nothing but usual numbers in the kept columns.
  template <class T>
  bool scan_plain_line(T* numbers) const {
    const std::string_view line = records_.plain_line();
    const char delimiter = layout_.delimiter;
    const char decimal = decimal_ == delimiter ? '.' : decimal_;
    if (line.empty() || decimal != decimal_) return false;
    const char* at = line.data();
    const char* const end = at + line.size();
    const auto skip_spaces = [&] {
      while (at != end && *at == ' ') ++at;
    };
    for (const Index& target : target_) {
      skip_spaces();
      if (target < 0) {
        const char* cell = std::exchange(at, std::find(at, end, delimiter));
        if (delimiter == ' ' && (at == cell || std::find(cell, at, '\t') != at)) return false;
      } else {
        double value = 0;
        at = scan_number(at, end, decimal, value);
        if (at == nullptr) return false;
        numbers[target] = static_cast<T>(value);
      }
      if (at == end) return &target == &target_.back();
      if (*at++ != delimiter) return false;
    }
    skip_spaces();
    return at == end;
  }

  template <class T>
  void parse_cells(T* numbers) {
    const CsvRecords::Cells& cells = whole_record();
    for (const Index column : choice_.kept) {
      const auto texts = texts_.find(column);
      const auto value = texts == texts_.end() ? parse_value(cells[column], decimal_)
                                               : texts->second.position_of(cells[column]);
      if (!value) refuse_cell(column, cells[column]);
      *numbers++ = static_cast<T>(*value);
    }
  }

  [[noreturn]] void refuse_cell(Index column, std::string_view cell) const {
    const bool other_mark = parse_number(cell, decimal_ == '.' ? ',' : '.').has_value();
    lines_.file().refuse(place_of_cell(row_, column), " is ", shown(cell), "; expected a number",
                         other_mark ? text(" with the file's decimal mark '", decimal_, "' (see ",
                                           spelled("decimal", "text.decimal"), ')')
                                    : text(" (a column of text needs ", spelled("label_column"),
                                           " or ", spelled("drop_columns"), ')'));
  }

  LineReader lines_;
  CsvLayout layout_;
  CsvRecords records_;

  ColumnChoice choice_;
  /// Where each cell goes in a row of the result, or -1.
  std::vector<Index> target_;
  /// A row of empty cells is all missing values where those are allowed, unless it should have had
  /// a label or a row number. Otherwise it is a blank line.
  bool keep_empty_rows_;
  /// By their position in a record.
  std::map<Index, TextColumn> texts_;
  char decimal_ = '.';
  RowIndex index_;
  Index row_ = 0;
};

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

std::unique_ptr<Decoder> open_csv(LineReader lines, const ReadOptions& options) {
  return std::make_unique<CsvDecoder>(std::move(lines), options);
}

Labels read_label_lines(LineReader lines, const TextOptions& options,
                        std::optional<Index> expected) {
  skip_first_lines(lines, options);
  CsvRecords records(lines, options.delimiter.value_or(options.decimal == ',' ? ';' : ','));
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
