#include "io/csv_records.hpp"

#include <algorithm>
#include <array>

#include "io/words.hpp"

namespace plait::io {
namespace {

constexpr std::size_t longest_quoted_run = std::size_t{1} << 20;
constexpr std::size_t most_cells = std::size_t{1} << 24;

}  // namespace

bool is_comment(std::string_view line) {
  line = trimmed(line);
  if (!line.starts_with('#')) return line.starts_with('%') || line.starts_with("//");
  constexpr std::array<std::string_view, 7> spreadsheet_errors{
      "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"};
  return std::none_of(spreadsheet_errors.begin(), spreadsheet_errors.end(),
                      [&](std::string_view error) { return line.starts_with(error); });
}

CsvRecords::CsvRecords(LineReader& lines, char delimiter) : lines_(lines), delimiter_(delimiter) {
  csv_init(&parser_, 0);
  csv_set_delim(&parser_, delimiter);
  csv_set_blk_size(&parser_, 4096);
}

CsvRecords::~CsvRecords() { csv_free(&parser_); }

bool CsvRecords::is_remark(std::string_view line) {
  if (!is_comment(line)) return false;
  if (hash_width_ > 0 && line.size() > 1 && !is_blank(line[1]) && line[1] != '#' &&
      std::count(line.begin(), line.end(), delimiter_) + 1 == hash_width_) {
    return false;
  }
  last_comment_ = line.substr(std::min(line.find_first_not_of("#%/ \t"), line.size()));
  return true;
}

bool CsvRecords::next() {
  while (const auto line = lines_.next()) {
    const std::string_view content = trimmed(*line);
    const bool only_tabs = delimiter_ == '\t' && line->find('\t') != std::string_view::npos;
    if ((content.empty() && !only_tabs) || is_remark(*line)) continue;
    starts_with_quote_ = content.starts_with('"');
    plain_ = line->find('"') == std::string_view::npos ? *line : std::string_view();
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

void CsvRecords::split_quoted(std::string_view line) {
  const auto on_cell = [](void* cell, std::size_t size, void* records) {
    auto& self = *static_cast<CsvRecords*>(records);
    if (size > 0) self.unquoted_.append(static_cast<const char*>(cell), size);
    if (self.ends_.size() < most_cells) self.ends_.push_back(self.unquoted_.size());
  };
  const auto on_record = [](int, void* records) {
    static_cast<CsvRecords*>(records)->record_ended_ = true;
  };
  unquoted_.clear();
  ends_.clear();
  record_ended_ = false;
  const Index first_line = lines_.position().line;
  for (std::size_t run = 0;; run += line.size() + 1) {
    csv_parse(&parser_, line.data(), line.size(), on_cell, on_record, this);
    csv_parse(&parser_, "\n", 1, on_cell, on_record, this);
    if (csv_error(&parser_) != CSV_SUCCESS) throw std::bad_alloc();
    if (record_ended_) break;
    const auto more = lines_.next();
    if (!more || run > longest_quoted_run + unquoted_.size()) {
      csv_fini(&parser_, nullptr, nullptr, nullptr);
      lines_.file().refuse("line ", first_line, " opens a quote that is never closed");
    }
    line = *more;
  }
  cells_.clear();
  std::size_t begin = 0;
  for (const std::size_t end : ends_) {
    cells_.push_back(trimmed(std::string_view(unquoted_).substr(begin, end - begin)));
    begin = end;
  }
}

}  // namespace plait::io
