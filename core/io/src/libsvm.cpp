// LIBSVM: "label index:value index:value ...", one sample to a line.
#include <plait/core/io/output.hpp>

#include <algorithm>
#include <limits>

#include "csv_layout.hpp"
#include "decoder.hpp"
#include "row_index.hpp"
#include "scan_number.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

constexpr int highest_feature = std::numeric_limits<int>::max() - 1;

/// Without its comment; nothing at the end of the file.
std::optional<std::string_view> next_sample(LineReader& lines) {
  while (const auto line = lines.next()) {
    const std::string_view content = trimmed(line->substr(0, line->find('#')));
    if (!content.empty()) return content;
  }
  return std::nullopt;
}

/// With the index as written.
std::optional<SparseEntry> parse_feature(std::string_view word) {
  SparseEntry entry{};
  const char* end = word.data() + word.size();
  const auto index = std::from_chars(word.data(), end, entry.column);
  if (index.ec != std::errc() || index.ptr == end || *index.ptr != ':' || entry.column < 0 ||
      entry.column > highest_feature) {
    return std::nullopt;
  }
  if (scan_number(index.ptr + 1, end, '.', entry.value) == end) return entry;
  const std::string_view typed(index.ptr + 1, end);
  const auto value = parse_value(typed, '.');
  if (!value || typed.empty() || typed.find(',') != std::string_view::npos) return std::nullopt;
  entry.value = *value;
  return entry;
}

class LibsvmDecoder : public SparseDecoder {
 public:
  LibsvmDecoder(LineReader lines, const ReadOptions& options) : lines_(std::move(lines)) {
    format = "libsvm";
    stored_type = "text";
    chose_columns = true;
    if (!options.label_column.empty() || !options.drop_columns.empty()) {
      lines_.file().refuse("is LIBSVM, which has its own labels; ", spelled("label_column"),
                           " and ", spelled("drop_columns"), " do not apply");
    }
    skip_first_lines(lines_, options.text);
    const Interval used = survey();
    first_feature_ = is_zero_based(used, options) ? 0 : 1;
    columns.zero_based = first_feature_ == 0;
    const Index needed = std::max<Index>(used.end - first_feature_, 0);
    // A model from LIBSVM has met no later feature; one from a dense file has no such features.
    if (options.match && !options.match->zero_based && needed > options.match->count) {
      lines_.file().refuse("has ", needed, " features; the model expects ", options.match->count);
    }
    shape = {index_.count(), options.match ? options.match->count : needed};
  }

  void read_entries(Index row, std::vector<SparseEntry>& entries) override {
    go_to(row);
    parse(entries);
    for (SparseEntry& entry : entries) entry.column -= first_feature_;
    std::erase_if(entries, [&](const SparseEntry& entry) {
      return entry.column < 0 || entry.column >= shape[1];
    });
  }

  std::string place_of(Index row, Index column) override {
    go_to(row);
    return text("row ", row + 1, " (line ", lines_.position().line, "), column ", column + 1,
                " (feature ", column + first_feature_, ")");
  }

 private:
  bool advance() {
    sample_ = next_sample(lines_).value_or("");
    return !sample_.empty();
  }

  void go_to(Index row) {
    index_.go_to(row, lines_, [&] { return advance(); });
  }

  /// Returns the label, which is empty if the line starts with a feature.
  std::string_view parse(std::vector<SparseEntry>& entries) const {
    entries.clear();
    std::string_view rest = sample_;
    std::string_view word = take_word(rest);
    std::string_view label;
    if (word.find(':') == std::string_view::npos) label = std::exchange(word, take_word(rest));
    if (word.starts_with("qid:")) word = take_word(rest);
    for (; !word.empty(); word = take_word(rest)) {
      const auto entry = parse_feature(word);
      if (!entry)
        lines_.refuse(" has ", shown(word), "; expected index:value, with an index below 2^31 - 1");
      entries.push_back(*entry);
    }
    if (!put_in_order(entries)) lines_.refuse(" has one feature twice");
    return label;
  }

  /// Returns the range of the indices that appear.
  Interval survey() {
    Interval used{highest_feature, 0};
    LabelCollector collector;
    std::vector<SparseEntry> entries;
    bool any_label = false;
    non_zeros = 0;
    for (auto before = lines_.position(); advance(); before = lines_.position()) {
      index_.add(before);
      const std::string_view label = parse(entries);
      if (label.find(',') != std::string_view::npos)
        lines_.refuse(" has the labels ", shown(label),
                      "; Plait reads LIBSVM with one label a row");
      collector.add(label);
      any_label = any_label || !label.empty();
      if (entries.empty()) continue;
      non_zeros += std::ssize(entries);
      used = {std::min<Index>(used.begin, entries.front().column),
              std::max<Index>(used.end, entries.back().column + 1)};
    }
    if (any_label) labels = collector.finish();
    return used;
  }

  bool is_zero_based(Interval used, const ReadOptions& options) const {
    if (options.text.zero_based == false && used.begin == 0) {
      lines_.file().refuse("has a feature 0, but ", spelled("first_feature", "text.zero_based"),
                           " says that they count from 1");
    }
    if (options.text.zero_based) return *options.text.zero_based;
    if (!options.match) return used.begin == 0;
    if (options.match->zero_based) return *options.match->zero_based;
    if (used.begin == 0 || used.end > options.match->count || used.end == 0) return used.begin == 0;
    lines_.file().refuse("has neither feature 0 nor feature ", options.match->count,
                         ", so it could count from 0 or from 1; give ",
                         spelled("first_feature", "text.zero_based"));
  }

  LineReader lines_;
  RowIndex index_;
  std::string_view sample_;
  int first_feature_ = 1;
};

}  // namespace

bool is_libsvm(LineReader& lines, const TextOptions& options) {
  const std::string extension = extension_of(lines.file().path());
  if (extension == "libsvm" || extension == "svm" || extension == "svmlight") return true;
  if (options.delimiter || extension == "csv") return false;
  skip_first_lines(lines, options);
  // A sample may be all zeros, and then shows only its label.
  for (int seen = 0; seen < 1000; ++seen) {
    auto rest = next_sample(lines);
    if (!rest ||
        (rest->find(',') != std::string_view::npos && rest->find(':') == std::string_view::npos))
      break;
    const std::string_view first = take_word(*rest);
    const std::string_view second = take_word(*rest);
    // Not a date and a time of day.
    if (first.find_first_of("-/", 1) != std::string_view::npos && !parse_number(first) &&
        is_digit(first[0]))
      break;
    if (!second.empty()) return second.starts_with("qid:") || parse_feature(second);
    if (parse_feature(first)) return true;
  }
  return false;
}

std::unique_ptr<Decoder> open_libsvm(LineReader lines, const ReadOptions& options) {
  return std::make_unique<LibsvmDecoder>(std::move(lines), options);
}

}  // namespace plait::io
