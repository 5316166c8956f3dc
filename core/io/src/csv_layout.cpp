#include "csv_layout.hpp"

#include <algorithm>

#include "csv_sample.hpp"

namespace plait::io {
namespace {

Sample first_rows(LineReader& lines, LineReader::Position start, char delimiter,
                  const MarkedRows& marked) {
  constexpr std::size_t most_rows = 200;
  constexpr Index most_bytes = 1 << 17;
  lines.seek(start);
  Sample sample{.delimiter = delimiter, .marked = marked};
  CsvRecords records(lines, delimiter);
  records.keep_rows(marked);
  for (LineReader::Position before = start; sample.rows.size() < most_rows;
       before = lines.position()) {
    if ((sample.rows.size() >= 8 && before.offset - start.offset > most_bytes) || !records.next())
      break;
    if (sample.rows.empty()) sample.comment = records.last_comment();
    SampleRow row{.before = before, .after = lines.position()};
    for (const std::string_view cell : records.cells()) {
      row.quoted.push_back(records.is_quoted(row.cells.size()));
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

/// The lines without a comment's mark show what a row of the table is like. If there are none, the
/// first line does.
Sample take_sample(LineReader& lines, LineReader::Position start, char delimiter) {
  Sample plain = first_rows(lines, start, delimiter, {});
  if (plain.rows.empty()) {
    lines.seek(start);
    const std::string first(lines.next().value_or(""));
    LineReader line(InputFile("", "x" + first));
    if (first.find('"') == std::string::npos) plain = first_rows(line, {}, delimiter, {});
    if (plain.rows.empty() || plain.width == 1) return {.delimiter = delimiter};
    plain.rows[0].after.line = std::numeric_limits<Index>::max();
  }
  MarkedRows marked{std::vector<bool>(plain.width), plain.rows[0].after.line};
  for (Index i = 0; i < plain.width; ++i) {
    const auto has = [&](CellKind kind) {
      return std::ranges::any_of(plain.body(), [&](const SampleRow& row) {
        return i < row.size() && row.kinds[i] == kind;
      });
    };
    marked.numeric[i] = has(CellKind::number) && !has(CellKind::text);
  }
  return first_rows(lines, start, delimiter, marked);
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
  records.keep_rows(layout.marked);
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

  const FoundHeader header = find_header(sample, options, file);
  const SampleRow& row = sample.rows[header.row];
  CsvLayout layout{.delimiter = sample.delimiter,
                   .decimal = told.decimal,
                   .width = sample.width,
                   .names = header.names,
                   .marked = sample.marked,
                   .first_record = header.names.empty() ? row.before : row.after};
  if (!header.names.empty()) {
    layout.width = std::ssize(header.names);
  } else if (header.filled < sample.width &&
             !(options.match && options.match->count == sample.width)) {
    layout.width = std::max<Index>(widest_filling(lines, layout, sample.width), 1);
  } else if (header.row == 0 && told.header != false) {
    layout.names = names_in_comment(sample, options);
  }
  return layout;
}

}  // namespace plait::io
