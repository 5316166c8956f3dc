#include <plait/core/io/warning.hpp>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>

#include "csv_layout.hpp"
#include "decimal_search.hpp"
#include "decoder.hpp"
#include "row_index.hpp"
#include "scan_number.hpp"
#include "text_columns.hpp"
#include "threads.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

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
    records_.keep_rows(layout_.marked);
    survey(options.rows.value_or(std::numeric_limits<Index>::max()));
    if (index_.count() == 0) lines_.file().refuse("holds no rows");
    if (options.drop_clocks) drop_clocks();
    shape = {index_.count(), columns.count};
    read_texts(options);
    // A file to predict for often has the model's label column, and nothing in it.
    if (options.label_column.empty() && std::ranges::any_of(labels.names, is_missing) &&
        (!are_short_codes(labels.names) || labels.names[0].empty()))
      labels = {};
  }

  void read(Interval rows, const Reals& values) override {
    const auto read_rows = [&](auto target) {
      for_each_row(rows, [&](CsvDecoder& own, Index row) {
        auto* numbers = target.data() + (row - rows.begin) * columns.count;
        if (!texts_.empty() || has_left_out_ || !own.scan_plain_line(numbers))
          own.parse_cells(numbers);
      });
    };
    std::visit(read_rows, values);
  }

  std::string place_of(Index row, Index column) override {
    go_to(row);
    return place_of_cell(row, choice_.kept[column]);
  }

  TableLayout table_layout() const override {
    return {layout_.names, target_, layout_.delimiter, decimal_};
  }

  std::vector<std::string> cells(Index row) override {
    go_to(row);
    std::vector<std::string> texts;
    for (const std::string_view cell : std::span(whole_record()).first(layout_.width))
      texts.emplace_back(unguard_formula(cell));
    return texts;
  }

 private:
  /// Reads the rows of `first` at a position of its own.
  CsvDecoder(const CsvDecoder& first, InputFile file)
      : lines_(std::move(file)),
        layout_(first.layout_),
        records_(lines_, layout_.delimiter),
        choice_(first.choice_),
        target_(first.target_),
        keep_empty_rows_(first.keep_empty_rows_),
        texts_(first.texts_),
        has_left_out_(first.has_left_out_),
        decimal_(first.decimal_),
        index_(first.index_.rewound()) {
    columns = first.columns;
    records_.keep_rows(layout_.marked);
  }

  /// visit(a decoder that stands at the row, row), on several threads if the rows are many.
  template <class Visit>
  void for_each_row(Interval rows, const Visit& visit) {
    const auto walk = [&](CsvDecoder& own, Interval part) {
      for (Index row = part.begin; row < part.end; ++row) {
        own.go_to(row);
        visit(own, row);
      }
    };
    if (!lines_.file().is_plain()) return walk(*this, rows);
    // Parsing a number takes as long as copying several.
    share_among_threads(rows, 4 * layout_.width, [&](Interval part) {
      if (part.size() == rows.size()) return walk(*this, part);
      CsvDecoder own(*this, lines_.file().duplicate());
      walk(own, part);
    });
  }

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
        for (const Index column : choice_.kept) {
          if (may_hold_numbers(column)) decimal.note(cells[column], column, lines_.position().line);
        }
      }
      if (choice_.label < 0) continue;
      const CsvRecords::Cells& cells = records_.cells(choice_.label + 1);
      if (std::ssize(cells) <= choice_.label) whole_record();
      collector.add(unguard_formula(cells[choice_.label]));
    }
    const std::vector<Index> doubtful = decimal.doubtful_columns();
    for_each_record(doubtful.empty() ? 0 : index_.count(), [&](const CsvRecords::Cells& cells) {
      for (const Index column : doubtful) decimal.note_whole(cells[column], column);
    });
    decimal_ = decimal.result(lines_.file());
    labels = collector.finish(decimal_, choice_.label_kind);
  }

  ColumnKind kind_at(Index column) const { return columns.kind(target_[column]); }
  bool may_hold_numbers(Index column) const {
    return kind_at(column) != ColumnKind::category && kind_at(column) != ColumnKind::left_out;
  }

  template <class Visit>
  void for_each_record(Index rows, const Visit& visit) {
    for (Index row = 0; row < rows; ++row) {
      go_to(row);
      visit(whole_record());
    }
  }

  /// A clock holds times, or numbers that rise by even steps or under a name such as "time".
  bool is_clock(Index column) {
    if (kind_at(column) != ColumnKind::open) return kind_at(column) == ColumnKind::time;
    std::vector<std::string> texts;
    std::vector<double> steps;
    double last = NAN;
    for_each_record(std::min<Index>(index_.count(), 1024), [&](const CsvRecords::Cells& cells) {
      const double value = parse_number(texts.emplace_back(cells[column]), decimal_).value_or(NAN);
      if (texts.size() > 1) steps.push_back(value - last);
      last = value;
    });
    if (std::isnan(last)) return !read_times(texts, DateOrder::day_first, "").spelling.empty();
    if (steps.size() < 3 || !std::ranges::all_of(steps, [](double step) { return step > 0; }))
      return false;
    std::string name = layout_.names.empty() ? "" : lower_case(layout_.names[column]);
    name = name.substr(0, name.find_first_of(" _(["));
    const auto [least, most] = std::ranges::minmax(steps);
    return most <= 1.5 * least || name == "t" || name.starts_with("time");
  }

  void drop_clocks() {
    for (Index i = columns.count - 1; i >= 0 && columns.count > 1; --i) {
      const Index column = choice_.kept[i];
      if (!is_clock(column)) continue;
      warn(text(lines_.file().path(), ": ", name_of_column(column),
                " holds the times of the rows, ",
                "and is left out; to keep it, give it the kind real with ",
                spelled("column_kind", "column_kinds")));
      const auto erase = [i](auto& list) {
        if (!list.empty()) list.erase(list.begin() + i);
      };
      erase(choice_.kept);
      erase(columns.names);
      erase(columns.kinds);
      target_[column] = -1;
      for (Index j = i; j < std::ssize(choice_.kept); ++j) target_[choice_.kept[j]] = j;
      --columns.count;
    }
  }

  void find_cells_of_text() {
    std::vector<std::atomic<bool>> has_text(layout_.width);
    for_each_row({0, shape[0]}, [&](CsvDecoder& own, Index /*row*/) {
      if (own.scan_plain_line<double, true>(nullptr)) return;
      const CsvRecords::Cells& cells = own.whole_record();
      for (const Index column : choice_.kept) {
        const std::string_view cell = cells[column];
        if (!has_text[column] &&
            (is_text_cell(cell) || is_padded_code(cell) || is_truth_value(cell)))
          has_text[column] = true;
      }
    });
    for (const Index column : choice_.kept) {
      if (has_text[column]) texts_.try_emplace(column);
    }
  }

  /// It takes one more pass to find the columns of text, and one to list them.
  void read_texts(const ReadOptions& options) {
    if (options.match) columns.spellings = options.match->spellings;
    if (!options.match && options.allow_text) find_cells_of_text();
    for (Index i = 0; i < columns.count; ++i) {
      const ColumnKind kind = columns.kind(i);
      has_left_out_ = has_left_out_ || kind == ColumnKind::left_out;
      if (kind == ColumnKind::time ||
          (options.match ? options.match->is_text(i) : kind == ColumnKind::category))
        texts_.try_emplace(choice_.kept[i]);
    }
    for_each_record(texts_.empty() ? 0 : shape[0], [&](const CsvRecords::Cells& cells) {
      for (auto& [column, texts] : texts_) {
        texts.add(cells[column], records_.is_quoted(column));
        if (texts.size() > TextColumn::most_categories)
          lines_.file().refuse(name_of_column(column), " has over ", TextColumn::most_categories,
                               " distinct texts; expected at most that");
      }
    });
    for (auto entry = texts_.begin(); entry != texts_.end();) {
      const bool is_text =
          entry->second.settle(columns, target_[entry->first], options,
                               lines_.file().path() + ": " + name_of_column(entry->first));
      entry = is_text ? std::next(entry) : texts_.erase(entry);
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

  /// The fast way, for a line with nothing but usual numbers in the kept columns. If it
  /// `OnlyChecks`, it stores nothing, and a leading zero is unusual.
  template <class T, bool OnlyChecks = false>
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
        if (OnlyChecks && end - at > 1 && *at == '0' && is_digit(at[1])) return false;
        double value = 0;
        at = scan_number(at, end, decimal, value);
        if (at == nullptr) return false;
        if constexpr (!OnlyChecks) numbers[target] = static_cast<T>(value);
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
      const auto value = has_left_out_ && kind_at(column) == ColumnKind::left_out ? NAN
                         : texts == texts_.end() ? parse_value(cells[column], decimal_)
                                                 : texts->second.value_of(cells[column]);
      if (!value) refuse_cell(column, cells[column]);
      *numbers++ = static_cast<T>(*value);
    }
  }

  [[noreturn]] void refuse_cell(Index column, std::string_view cell) const {
    if (kind_at(column) == ColumnKind::time)
      lines_.file().refuse(place_of_cell(row_, column), " is ", shown(cell),
                           "; expected a date or a time");
    const bool other_mark = parse_number(cell, decimal_ == '.' ? ',' : '.').has_value();
    lines_.file().refuse(place_of_cell(row_, column), " is ", shown(cell), "; expected a number",
                         other_mark ? text(" with the file's decimal mark '", decimal_, "' (see ",
                                           spelled("decimal", "text.decimal"), ')')
                                    : text(" (a column of text needs ", spelled("label_column"),
                                           ", ", spelled("drop_columns"), " or ",
                                           spelled("column_kind", "column_kinds"), ')'));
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
  bool has_left_out_ = false;
  char decimal_ = '.';
  RowIndex index_;
  Index row_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> open_csv(LineReader lines, const ReadOptions& options) {
  return std::make_unique<CsvDecoder>(std::move(lines), options);
}

}  // namespace plait::io
