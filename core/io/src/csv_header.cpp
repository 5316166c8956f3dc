#include <cmath>
#include <functional>

#include "csv_sample.hpp"

namespace plait::io {
namespace {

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
      if (fits(row) && (is_named(row) || is_quoted_above_numbers(i))) return {i, true};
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
    return row.quoted[0] && row.size() == sample_.width - 1 && row.size() == filled_ - 1 &&
           row.size() > 1 && rows_.back().quoted[0];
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

  /// As programs write a table that quote its texts: names in quotes are text, also "400".
  bool is_quoted_above_numbers(std::size_t index) const {
    const SampleRow& row = rows_[index];
    if (is_title(row)) return false;
    bool heads_numbers = false;
    for (Index i = 0; i < row.filled(); ++i) {
      if (!row.quoted[i] && !row.cells[i].empty()) return false;
      const auto has_number = [&](bool quoted) {
        return std::any_of(rows_.begin() + static_cast<Index>(index) + 1, rows_.end(),
                           [&](const SampleRow& below) {
                             return i < below.size() && below.kinds[i] == CellKind::number &&
                                    below.quoted[i] == quoted;
                           });
      };
      // A decimal comma, or one between thousands, needs its quotes.
      const bool is_bare = row.cells[i].find(',') == std::string::npos;
      if (row.kinds[i] == CellKind::number && is_bare && has_number(false) && !has_number(true))
        heads_numbers = true;
    }
    return heads_numbers && row.filled() > 1 && index == first_after_titles();
  }

  std::size_t first_after_titles() const {
    return std::ranges::find_if(
               rows_, [this](const SampleRow& row) { return row.filled() > 0 && !is_title(row); }) -
           rows_.begin();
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

}  // namespace

FoundHeader find_header(const Sample& sample, const ReadOptions& options, const InputFile& file) {
  const HeaderSearch search(sample, options, file);
  const auto [first, is_header] = search.run();
  FoundHeader found{first, {}, search.filled()};
  if (!is_header) return found;
  const SampleRow& row = sample.rows[first];
  found.names = row.cells;
  if (search.lacks_first_name(row)) found.names.insert(found.names.begin(), "");
  found.names.resize(std::max({search.filled(), row.filled(), Index{1}}));
  return found;
}

}  // namespace plait::io
