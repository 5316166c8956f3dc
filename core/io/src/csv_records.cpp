#include "csv_records.hpp"

#include <algorithm>
#include <array>

#include "text_columns.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

constexpr std::size_t longest_quoted_run = std::size_t{1} << 20;
constexpr std::size_t most_cells = std::size_t{1} << 24;

/// Such a character is no blank, and starts no remark.
bool starts_a_value(char c) { return c > '%' && c <= '~' && c != '/'; }

/// A spreadsheet's #N/A is no mark.
bool has_comment_mark(std::string_view line) {
  line = trimmed(line);
  if (!line.starts_with('#')) return line.starts_with('%') || line.starts_with("//");
  constexpr std::array<std::string_view, 7> spreadsheet_errors{
      "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"};
  return std::none_of(spreadsheet_errors.begin(), spreadsheet_errors.end(),
                      [&](std::string_view error) { return line.starts_with(error); });
}

}  // namespace

CsvRecords::CsvRecords(LineReader& lines, char delimiter) : lines_(lines), delimiter_(delimiter) {}

bool CsvRecords::is_marked_row(std::string_view line) {
  const std::vector<bool>& numeric = marked_.numeric;
  const std::size_t mark = trimmed(line).starts_with('/') ? 2 : 1;
  if (numeric.empty() || trimmed(line).size() == mark) return false;
  plain_ = line;
  if (line.find('"') != std::string_view::npos) {
    plain_ = {};
    start_quoted();
    if (unquote(line, false)) return false;
    end_quoted();
  }
  const Cells& all = cells(numeric.size() + 1);
  if (all.size() != numeric.size()) return false;
  const bool is_above = lines_.position().line < marked_.first_plain_line;
  // The name of a column, as in "#,kind,x".
  if (all[0].size() == mark && delimiter_ != ' ' && is_above) return true;
  const bool set_off = all[0].size() == mark || is_blank(all[0][mark]) || all[0][mark] == all[0][0];
  if (set_off && (is_above || numeric[0] || all.size() == 1 || delimiter_ == ' ')) return false;
  bool has_number = false;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::string_view cell = all[i].substr(i == 0 ? mark : 0);
    if (numeric[i] && is_text_cell(cell) && (i > 0 || is_above || all.size() == 1)) return false;
    has_number = has_number || numeric[i];
  }
  return !is_above || has_number || all.size() == 1;
}

bool CsvRecords::is_remark(std::string_view line) {
  if (!has_comment_mark(line) || is_marked_row(line)) return false;
  last_comment_ = line.substr(std::min(line.find_first_not_of("#%/ \t"), line.size()));
  return true;
}

bool CsvRecords::next() {
  while (const auto line = lines_.next()) {
    if (line->empty() || !starts_a_value(line->front())) {
      const bool only_tabs = delimiter_ == '\t' && line->find('\t') != std::string_view::npos;
      if ((trimmed(*line).empty() && !only_tabs) || is_remark(*line)) continue;
    }
    const bool quotes = lines_.may_have_quotes() && line->find('"') != std::string_view::npos;
    // By its parts: a copy of the whole would wait for the two stores that made it.
    plain_ = {line->data(), quotes ? 0 : line->size()};
    if (plain_.empty()) split_quoted(*line);
    return true;
  }
  return false;
}

bool CsvRecords::is_empty() {
  if (plain_.empty()) {
    return std::all_of(cells_.begin(), cells_.end(), [](auto cell) { return cell.empty(); });
  }
  return std::all_of(plain_.begin(), plain_.end(),
                     [&](char c) { return c == delimiter_ || is_blank(c); });
}

const CsvRecords::Cells& CsvRecords::cells(std::size_t most) {
  if (plain_.empty()) return cells_;
  cells_.clear();
  for (std::string_view rest = plain_; cells_.size() < most;) {
    if (cells_.size() == most_cells)
      lines_.refuse(" has more than the limit of ", most_cells, " cells");
    if (delimiter_ == ' ') {
      const std::string_view word = take_word(rest);
      if (word.empty()) break;
      cells_.push_back(word);
    } else {
      const auto end = std::find(rest.begin(), rest.end(), delimiter_);
      cells_.push_back(trimmed({rest.begin(), end}));
      if (end == rest.end()) break;
      rest = {end + 1, rest.end()};
    }
  }
  return cells_;
}

/// Adds a line's cells, and returns whether it ends inside quotes. As in RFC 4180, a doubled quote
/// stands for one. A quote that neither opens a cell nor closes it is text, as spreadsheets have
/// it.
bool CsvRecords::unquote(std::string_view line, bool in_quotes) {
  const auto past_blanks = [&](std::size_t at, bool delimiters_too) {
    while (at < line.size() && is_blank(line[at]) && (delimiters_too || line[at] != delimiter_))
      ++at;
    return at;
  };
  for (std::size_t at = 0; at <= line.size(); ++at) {
    if (!in_quotes) {
      at = past_blanks(at, delimiter_ == ' ');
      if (at == line.size() && delimiter_ == ' ') break;
      in_quotes = at < line.size() && line[at] == '"';
      const std::size_t end = in_quotes ? at + 1 : std::min(line.find(delimiter_, at), line.size());
      if (!in_quotes) unquoted_.append(line, at, end - at);
      if (quoted_.size() < most_cells) quoted_.push_back(in_quotes);
      at = end;
    }
    while (in_quotes) {
      const std::size_t quote = line.find('"', at);
      unquoted_.append(line, at, quote - at);
      if (quote == std::string_view::npos) return true;
      const std::size_t next = past_blanks(quote + 1, false);
      in_quotes = next < line.size() && line[next] != delimiter_;
      if (in_quotes) unquoted_ += '"';
      at = !in_quotes ? next : quote + (line[quote + 1] == '"' ? 2 : 1);
    }
    if (ends_.size() < most_cells) ends_.push_back(unquoted_.size());
  }
  return false;
}

void CsvRecords::start_quoted() {
  unquoted_.clear();
  ends_.clear();
  quoted_.clear();
}

void CsvRecords::split_quoted(std::string_view line) {
  start_quoted();
  const Index first_line = lines_.position().line;
  for (bool in_quotes = false; unquote(line, in_quotes); in_quotes = true) {
    unquoted_ += '\n';
    const auto more = lines_.next();
    if (!more || unquoted_.size() - (ends_.empty() ? 0 : ends_.back()) > longest_quoted_run) {
      lines_.file().refuse("line ", first_line, " opens a quote that is never closed");
    }
    line = *more;
  }
  end_quoted();
}

void CsvRecords::end_quoted() {
  cells_.clear();
  std::size_t begin = 0;
  for (const std::size_t end : ends_) {
    cells_.push_back(trimmed(std::string_view(unquoted_).substr(begin, end - begin)));
    begin = end;
  }
}

}  // namespace plait::io
