// Matrix Market: a banner, a line of sizes, and then entries with their places or column by column.
#include <plait/core/memory.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "decoder.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

/// Entries come in any order, so all are held.
class MatrixMarketDecoder : public SparseDecoder {
 public:
  explicit MatrixMarketDecoder(LineReader lines) : lines_(std::move(lines)) {
    format = "matrix-market";
    stored_type = "text";
    read_banner();
    const Index listed = read_sizes();
    Index row = 0;
    Index column = 0;
    for (Index done = 0; done < listed; ++done) {
      if (!next_line()) lines_.file().refuse("has ", done, " entries; expected ", listed);
      if (has_places_) {
        row = take_whole(1, shape[0]) - 1;
        column = take_whole(1, shape[1]) - 1;
      } else if (done == 0 || ++row == shape[0]) {
        column += done == 0 ? 0 : 1;
        row = mirror_ == 0 ? 0 : column + (mirror_ < 0 ? 1 : 0);
      }
      const double value = has_values_ ? take_number() : 1;
      if (!trimmed(rest_).empty()) lines_.refuse(" goes on after its entry");
      entries_.push_back({row, {static_cast<int>(column), value}});
      if (mirror_ != 0 && row != column)
        entries_.push_back({column, {static_cast<int>(row), mirror_ * value}});
    }
    if (next_line()) lines_.refuse(" is past the ", listed, " entries that the file announces");
    std::ranges::stable_sort(entries_, {},
                             [](const Placed& e) { return std::pair(e.row, e.entry.column); });
    if (has_places_) non_zeros = std::ssize(entries_);
  }

  /// Entries in one place are added, as SciPy adds them.
  void read_entries(Index row, std::vector<SparseEntry>& entries) override {
    entries.clear();
    const auto from = [&](Index first) {
      return std::ranges::lower_bound(entries_, first, {}, &Placed::row);
    };
    for (const Placed& placed : std::span(from(row), from(row + 1))) {
      if (entries.empty() || entries.back().column != placed.entry.column)
        entries.push_back({placed.entry.column, 0});
      entries.back().value += placed.entry.value;
    }
  }

 private:
  struct Placed {
    Index row;
    SparseEntry entry;
  };

  void read_banner() {
    const std::string banner = lower_case(lines_.next().value_or(""));
    std::string_view rest = banner;
    take_word(rest);
    const auto choice = [&](const Names& names, const char* part) {
      return position_of_name(
          names, std::string(take_word(rest)),
          text(lines_.file().path(), ": the ", part, " of this Matrix Market file"));
    };
    choice({"matrix"}, "object");
    has_places_ = choice({"coordinate", "array"}, "format") == 0;
    has_values_ = choice({"pattern", "real", "double", "integer"}, "field") > 0 || !has_places_;
    mirror_ = static_cast<int>(choice({"skew-symmetric", "general", "symmetric"}, "symmetry")) - 1;
  }

  /// Returns the number of entries that follow.
  Index read_sizes() {
    if (!next_line()) lines_.file().refuse("has no line of sizes");
    constexpr Index most = std::numeric_limits<int>::max() - 1;
    shape = {take_whole(0, most), take_whole(0, most)};
    if (mirror_ != 0 && shape[0] != shape[1])
      lines_.refuse(" has two sizes, for a symmetric matrix");
    const Index listed = has_places_    ? take_whole(0, Index{1} << 53)
                         : mirror_ == 0 ? shape[0] * shape[1]
                                        : shape[0] * (shape[0] + mirror_) / 2;
    if (listed > lines_.file().size_bound()) lines_.refuse(" announces more than the file holds");
    require_host_memory(lines_.file().path() + ": its entries",
                        (mirror_ == 0 ? 2.0 : 4.0) * sizeof(Placed) * static_cast<double>(listed));
    return listed;
  }

  bool next_line() {
    while (const auto line = lines_.next()) {
      rest_ = trimmed(*line);
      if (!rest_.empty() && rest_[0] != '%') return true;
    }
    return false;
  }

  double take_number() {
    const std::string_view word = take_word(rest_);
    const auto value = parse_value(word, '.');
    if (!value || word.empty()) lines_.refuse(" has ", shown(word), "; expected a number");
    return *value;
  }

  Index take_whole(Index least, Index most) {
    const double value = take_number();
    if (!(value >= static_cast<double>(least) && value <= static_cast<double>(most)) ||
        value != std::floor(value))
      lines_.refuse(" has ", value, "; expected a whole number from ", least, " to ", most);
    return static_cast<Index>(value);
  }

  LineReader lines_;
  std::string_view rest_;
  bool has_places_ = false;
  bool has_values_ = true;
  /// The factor of an entry's mirror image; 0 if it has none.
  int mirror_ = 0;
  std::vector<Placed> entries_;
};

}  // namespace

std::unique_ptr<Decoder> open_matrix_market(LineReader lines) {
  return std::make_unique<MatrixMarketDecoder>(std::move(lines));
}

}  // namespace plait::io
