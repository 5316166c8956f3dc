#include "csv_layout.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "csv_records.hpp"
#include "text_columns.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

enum class CellKind : char { missing, number, text };

struct SampleRow {
  std::vector<std::string> cells;
  std::vector<CellKind> kinds;
  bool starts_with_quote = false;
  LineReader::Position before;
  LineReader::Position after;

  Index size() const { return std::ssize(cells); }
  Index count(CellKind kind) const { return std::count(kinds.begin(), kinds.end(), kind); }
  /// The cells up to the last that holds anything.
  Index filled() const {
    return cells.rend() - std::find_if(cells.rbegin(), cells.rend(),
                                       [](const auto& cell) { return !cell.empty(); });
  }
};

CellKind kind_of_cell(std::string_view cell) {
  if (is_missing_number(cell)) return CellKind::missing;
  return is_text_cell(cell) ? CellKind::text : CellKind::number;
}

/// The first records under one delimiter. Titles and headers come early, so its later half, the
/// body, shows what the data look like.
struct Sample {
  char delimiter = ',';
  std::vector<SampleRow> rows;
  /// The comment just above the first record.
  std::string comment;
  /// The commonest number of cells in the body.
  Index width = 0;
  /// The characters of the body that read as numbers, per row.
  double numeric_share = 0;

  std::span<const SampleRow> body() const { return std::span(rows).subspan(rows.size() / 2); }

  void measure() {
    std::map<Index, Index> votes;
    double characters = 0;
    for (const SampleRow& row : body()) {
      if (++votes[row.size()] >= votes[width]) width = row.size();
    }
    for (const SampleRow& row : body()) {
      for (Index i = 0; i < row.size(); ++i) {
        if (row.kinds[i] != CellKind::text) characters += static_cast<double>(row.cells[i].size());
      }
    }
    numeric_share = characters / static_cast<double>(std::max<std::size_t>(body().size(), 1));
  }
};

Sample take_sample(LineReader& lines, LineReader::Position start, char delimiter) {
  constexpr std::size_t most_rows = 200;
  constexpr Index most_bytes = 1 << 17;
  lines.seek(start);
  Sample sample{delimiter};
  CsvRecords records(lines, delimiter);
  for (LineReader::Position before = start; sample.rows.size() < most_rows;
       before = lines.position()) {
    if ((sample.rows.size() >= 8 && before.offset - start.offset > most_bytes) || !records.next())
      break;
    if (sample.rows.empty()) sample.comment = records.last_comment();
    SampleRow row{.starts_with_quote = records.starts_with_quote(),
                  .before = before,
                  .after = lines.position()};
    for (const std::string_view cell : records.cells()) {
      row.cells.emplace_back(unguard_formula(cell));
      row.kinds.push_back(kind_of_cell(cell));
    }
    sample.rows.push_back(std::move(row));
  }
  // Empty rows at the end say nothing about the data.
  while (sample.rows.size() > 1 && sample.rows.back().filled() == 0) sample.rows.pop_back();
  sample.measure();
  return sample;
}

bool body_is_numeric(const Sample& sample) {
  return std::all_of(sample.body().begin(), sample.body().end(),
                     [](const SampleRow& row) { return row.count(CellKind::text) == 0; });
}

/// The delimiter that leaves the most numbers whole. Blanks also occur inside cells, so they win
/// only where nothing else splits the rows, or where they alone leave nothing but numbers.
Sample best_sample(LineReader& lines, LineReader::Position start, bool may_be_text) {
  std::optional<Sample> best;
  std::optional<std::string> failure;
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    try {
      Sample sample = take_sample(lines, start, delimiter);
      const bool splits = best && best->width > 1;
      const bool better =
          delimiter == ' ' ? sample.numeric_share > 0 &&
                                 (!splits || (body_is_numeric(sample) && !body_is_numeric(*best)))
                           : !splits || sample.numeric_share > best->numeric_share;
      if (sample.width > 1 ? better : delimiter == ',' && !splits) best = std::move(sample);
    } catch (const Error& error) {
      failure = error.what();
    }
  }
  if (failure && (!best || (best->numeric_share == 0 && !(may_be_text && best->width > 1))))
    throw Error(*failure);
  return std::move(*best);
}

/// "1,5" is two whole numbers, unless the file shows that it may be one with a decimal comma.
bool may_be_one_column(const Sample& sample) {
  if (sample.delimiter != ',' || sample.width > 2) return false;
  bool odd_split = false;
  bool any_comma = false;
  for (std::size_t i = 0; i < sample.rows.size(); ++i) {
    const SampleRow& row = sample.rows[i];
    const bool is_text = row.count(CellKind::text) > 0;
    if (row.size() > 2 || (is_text && (i > 0 || row.size() > 1))) return false;
    if (row.size() == 2 &&
        (row.cells[1].empty() || !parse_number(row.cells[0] + "," + row.cells[1], ',')))
      return false;
    any_comma = any_comma || row.size() == 2;
    odd_split = odd_split || row.size() == 1 || (row.cells[1].size() > 1 && row.cells[1][0] == '0');
  }
  return any_comma && odd_split;
}

/// Tells titles, the header and the data apart.
class HeaderSearch {
 public:
  HeaderSearch(const Sample& sample, const ReadOptions& options, const InputFile& file)
      : sample_(sample),
        rows_(sample.rows),
        options_(options),
        file_(file),
        text_votes_(sample.width) {
    for (const SampleRow& row : sample.body()) {
      if (row.size() != sample.width) continue;
      filled_ = std::max(filled_, row.filled());
      for (Index i = 0; i < sample.width; ++i) {
        // Categories may be numbers too.
        const int against = row.kinds[i] == CellKind::number && !reads_text(options) ? -1 : 0;
        text_votes_[i] += row.kinds[i] == CellKind::text ? 1 : against;
      }
    }
  }

  bool is_text_column(Index column) const {
    return column < sample_.width && text_votes_[column] > 0;
  }
  Index filled() const { return filled_; }

  /// The first row that is no title, and whether it is the header.
  std::pair<std::size_t, bool> run() const {
    const std::optional<bool> told = options_.text.header;
    std::optional<std::size_t> header;
    for (std::size_t i = 0; told != false && i < rows_.size(); ++i) {
      const SampleRow& row = rows_[i];
      if (fits(row) && is_named(row)) return {i, true};
      if (row.count(CellKind::number) > 0 && stray_texts(row) == 0) break;
      if (is_header(row) && !(header && reads_text(options_))) header = i;
    }
    if (header) return {*header, true};
    std::size_t first = 0;
    for (std::size_t i = 0; i + 1 < rows_.size() && (rows_[i].filled() == 0 || is_title(rows_[i]));
         ++i) {
      if (rows_[i].filled() > 0 || first > 0) first = i + 1;
    }
    return {first, told ? *told : is_header_with_numbers(first)};
  }

  /// R's write.table has no name above its column of row names.
  bool lacks_first_name(const SampleRow& row) const {
    return row.starts_with_quote && row.size() == sample_.width - 1 && row.size() == filled_ - 1 &&
           row.size() > 1 && rows_.back().starts_with_quote;
  }

 private:
  bool fits(const SampleRow& row) const {
    return (row.size() >= filled_ && row.filled() <= sample_.width) || lacks_first_name(row);
  }

  /// Text where the body has numbers.
  Index stray_texts(const SampleRow& row) const {
    Index count = 0;
    for (Index i = 0; i < row.size(); ++i)
      count += row.kinds[i] == CellKind::text && !is_text_column(i) && !is_category(row.cells[i])
                   ? 1
                   : 0;
    return count;
  }

  bool is_title(const SampleRow& row) const {
    if (row.count(CellKind::text) == 0) return false;
    const bool padded = sample_.width > 1 && row.filled() == 1;
    const bool like_data = row.count(CellKind::number) > 0 &&
                           (stray_texts(row) == 0 || row.kinds[0] == CellKind::number);
    return padded || (!fits(row) && !like_data);
  }

  bool is_header(const SampleRow& row) const {
    return fits(row) && !is_title(row) && stray_texts(row) > row.count(CellKind::number);
  }

  /// Whether it has a name that the user or the model gave.
  bool is_named(const SampleRow& row) const {
    const auto in_row = [&](const std::string& name) {
      return std::find(row.cells.begin(), row.cells.end(), name) != row.cells.end();
    };
    const auto has = [&](const std::string& name) {
      return kind_of_cell(name) == CellKind::text && in_row(name);
    };
    if (options_.match && options_.match->names == row.cells) return true;

    if (options_.match && reads_text(options_) && !options_.match->names.empty() &&
        std::all_of(options_.match->names.begin(), options_.match->names.end(), in_row))
      return true;
    return !is_title(row) &&
           (has(options_.label_column) || (options_.match && has(options_.match->label)) ||
            std::any_of(options_.drop_columns.begin(), options_.drop_columns.end(), has));
  }

  /// The first of the row's numbers, if they are whole and go up by one.
  static std::optional<Index> counts_from(const SampleRow& row) {
    std::optional<Index> first;
    Index seen = 0;
    for (Index i = 0; i < row.size(); ++i) {
      if (row.kinds[i] != CellKind::number) continue;
      const std::string& cell = row.cells[i];
      if (cell.size() > 9 || !std::all_of(cell.begin(), cell.end(), is_digit)) return std::nullopt;
      if (!first) first = std::stoll(cell);
      if (std::stoll(cell) != *first + seen++) return std::nullopt;
    }
    return seen > 1 ? first : std::nullopt;
  }

  /// The numbers of a column, below the row `index`, of which `holds` is true.
  template <class Holds>
  Index count_below(std::size_t index, Index column, const Holds& holds) const {
    return std::count_if(rows_.begin() + static_cast<Index>(index) + 1, rows_.end(),
                         [&](const SampleRow& row) {
                           return column < row.size() && row.kinds[column] == CellKind::number &&
                                  holds(row.cells[column]);
                         });
  }

  /// Whether a whole number stands above a column in which every number has a decimal mark, or all
  /// of them above a row of such numbers.
  bool heads_reals(std::size_t index) const {
    const auto is_real = [](const std::string& cell) {
      return cell.find_first_of(".,") != std::string::npos;
    };
    const SampleRow& row = rows_[index];
    const SampleRow& below = rows_[index + 1];
    for (Index i = 0; i < row.size(); ++i) {
      if (row.kinds[i] == CellKind::number && count_below(index, i, is_real) > 0 &&
          count_below(index, i, std::not_fn(is_real)) == 0)
        return true;
    }
    return std::count_if(below.cells.begin(), below.cells.end(), is_real) ==
           row.count(CellKind::number);
  }

  /// Whether each of the row's numbers comes again in its column.
  bool recurs_below(std::size_t index) const {
    const SampleRow& row = rows_[index];
    for (Index i = 0; i < row.size(); ++i) {
      const auto same = [&](const std::string& cell) { return cell == row.cells[i]; };
      if (row.kinds[i] == CellKind::number && count_below(index, i, same) == 0) return false;
    }
    return true;
  }

  /// Above nothing but text, a header is a row whose words are no categories: the model's, or else
  /// those of the rows below, if these leave little room for new ones.
  bool heads_text(std::size_t index) const {
    const SampleRow& row = rows_[index];
    Index known = 0;
    double chance_of_all_new = 1;
    for (Index i = 0; i < row.size(); ++i) {
      if (row.kinds[i] != CellKind::text) continue;
      std::map<std::string_view, Index> counts;
      for (std::size_t below = index + 1; below < rows_.size(); ++below) {
        if (i < rows_[below].size()) ++counts[rows_[below].cells[i]];
      }
      known += counts.contains(row.cells[i]) || is_category(row.cells[i]) ? 1 : 0;
      const auto singles = std::count_if(counts.begin(), counts.end(),
                                         [](const auto& entry) { return entry.second == 1; });
      chance_of_all_new *=
          (static_cast<double>(singles) + 0.5) / static_cast<double>(rows_.size() - index);
    }
    if (2 * known >= row.count(CellKind::text)) return false;
    if (known == 0 && (options_.match || chance_of_all_new < 0.1)) return true;
    if (options_.match) return false;
    file_.refuse("line ", row.after.line,
                 " could be a header or data, since all columns are text; say which with ",
                 spelled("header", "text.header"));
  }

  bool is_category(const std::string& cell) const {
    const auto has = [&](const auto& texts) {
      return std::find(texts.begin(), texts.end(), cell) != texts.end();
    };
    return options_.match &&
           std::any_of(options_.match->categories.begin(), options_.match->categories.end(), has);
  }

  /// Names may be numbers: years, or the 0, 1, 2 that pandas writes.
  bool is_header_with_numbers(std::size_t index) const {
    const SampleRow& row = rows_[index];
    if (!fits(row)) return false;
    if (reads_text(options_) && row.count(CellKind::text) > 0 && row.count(CellKind::number) == 0)
      return heads_text(index);
    if (index + 1 == rows_.size()) return false;
    const std::optional<Index> from = counts_from(row);
    if (stray_texts(row) > 0) {
      if (from) return true;
    } else {
      if (from != 0) return false;
      const SampleRow& below = rows_[index + 1];
      if (row.cells[0].empty() && below.cells[0] == "0") return true;
      if (heads_reals(index)) return true;
      if (row.count(CellKind::number) < 3 || counts_from(below)) return false;
      if (row.count(CellKind::number) == 3 && recurs_below(index)) return false;
    }
    const auto stray =
        std::find(row.kinds.begin(), row.kinds.end(), CellKind::text) - row.kinds.begin();
    file_.refuse("line ", row.after.line, " could be a header or data, since it ",
                 stray_texts(row) > 0 ? "has both numbers and the text " + shown(row.cells[stray])
                                      : "counts 0, 1, 2, ...",
                 "; say whether it is a header with ", spelled("header", "text.header"));
  }

  const Sample& sample_;
  const std::vector<SampleRow>& rows_;
  const ReadOptions& options_;
  const InputFile& file_;
  std::vector<Index> text_votes_;
  /// The cells of the body up to the last that ever holds anything.
  Index filled_ = 0;
};

/// numpy.savetxt writes its header as a comment. With blanks as the delimiter any remark could pass
/// for one, so there it counts only if the user or the model knows a name in it.
std::vector<std::string> names_in_comment(const Sample& sample, const ReadOptions& options) {
  LineReader line(InputFile("", sample.comment));
  if (sample.comment.find('"') != std::string::npos) return {};
  const Sample split = take_sample(line, {}, sample.delimiter);
  if (split.rows.size() != 1 || split.rows[0].count(CellKind::text) != sample.width) return {};
  const std::vector<std::string>& names = split.rows[0].cells;
  if (std::ssize(names) != sample.width) return {};
  const auto has = [&](const std::string& name) {
    return std::find(names.begin(), names.end(), name) != names.end();
  };
  const bool known = has(options.label_column) || (options.match && !options.match->names.empty() &&
                                                   has(options.match->names[0]));
  const bool plain = sample.delimiter != ' ' && sample.width > 1 &&
                     std::none_of(names.begin(), names.end(), [](const std::string& name) {
                       return name.find(' ') != std::string::npos;
                     });
  return known || plain ? names : std::vector<std::string>();
}

/// The cells up to the last that any record fills: a delimiter at the end of each line adds none.
Index widest_filling(LineReader& lines, const CsvLayout& layout, Index most) {
  lines.seek(layout.first_record);
  CsvRecords records(lines, layout.delimiter);
  Index widest = 0;
  while (widest < most && records.next()) {
    const CsvRecords::Cells& cells = records.cells(most);
    for (Index i = widest; i < std::min(std::ssize(cells), most); ++i)
      widest = cells[i].empty() ? widest : i + 1;
  }
  return widest;
}

}  // namespace

void skip_first_lines(LineReader& lines, const TextOptions& options) {
  lines.seek({});
  while (lines.position().line < options.skip_lines && lines.next()) {
  }
}

CsvLayout detect_layout(LineReader& lines, const ReadOptions& options) {
  const InputFile& file = lines.file();
  const TextOptions& told = options.text;
  require(!told.decimal || told.decimal == '.' || told.decimal == ',', "the decimal mark is ",
          told.decimal.value_or('.'), "; expected a point or a comma");
  skip_first_lines(lines, told);
  const LineReader::Position start = lines.position();
  Sample sample = told.delimiter ? take_sample(lines, start, *told.delimiter)
                                 : best_sample(lines, start, reads_text(options));
  if (sample.rows.empty()) file.refuse("holds no rows");
  if (!told.delimiter && sample.delimiter == ',') {
    Sample whole = told.decimal == ',' ? take_sample(lines, start, ';') : Sample();
    if (!whole.rows.empty() && body_is_numeric(whole)) {
      sample = std::move(whole);
    } else if (!told.decimal && may_be_one_column(sample)) {
      file.refuse("its commas could part two columns or be the decimal marks of one; give ",
                  spelled("delimiter", "text.delimiter"), " or ",
                  spelled("decimal", "text.decimal"));
    }
  }

  const HeaderSearch search(sample, options, file);
  const auto [first, is_header] = search.run();
  const SampleRow& row = sample.rows[first];
  CsvLayout layout{.delimiter = sample.delimiter,
                   .decimal = told.decimal,
                   .width = sample.width,
                   .first_column_is_text = search.is_text_column(0),
                   .first_record = is_header ? row.after : row.before};
  if (is_header) {
    layout.names = row.cells;
    if (search.lacks_first_name(row)) layout.names.insert(layout.names.begin(), "");
    layout.width = std::max({search.filled(), row.filled(), Index{1}});
    layout.names.resize(layout.width);
  } else if (search.filled() < sample.width &&
             !(options.match && options.match->count == sample.width)) {
    layout.width = std::max<Index>(widest_filling(lines, layout, sample.width), 1);
  } else if (first == 0 && told.header != false) {
    layout.names = names_in_comment(sample, options);
  }
  return layout;
}

}  // namespace plait::io
