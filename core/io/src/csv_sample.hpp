#pragma once

#include <algorithm>
#include <map>

#include "csv_records.hpp"
#include "text_columns.hpp"
#include "words.hpp"

namespace plait::io {

enum class CellKind : char { missing, number, text };

struct SampleRow {
  std::vector<std::string> cells;
  std::vector<CellKind> kinds;
  std::vector<bool> quoted;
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

inline CellKind kind_of_cell(std::string_view cell) {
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
  MarkedRows marked;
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

/// What the first rows say of a table's header.
struct FoundHeader {
  /// The first row that is no title.
  std::size_t row;
  /// Empty if that row is data.
  std::vector<std::string> names;
  /// The cells of the body up to the last that ever holds anything.
  Index filled;
};

/// Refuses a row that could be a header or data.
FoundHeader find_header(const Sample& sample, const ReadOptions& options, const InputFile& file);

}  // namespace plait::io
