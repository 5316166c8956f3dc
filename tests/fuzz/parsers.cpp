// The fuzz target of the parser that PLAIT_FUZZED names. Any input must be read or refused with an
// Error, and a row must not depend on the rows that were read before it.
#include <plait/core/io/warning.hpp>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "decoder.hpp"

namespace plait::io {

namespace {

void read_twice(Decoder& source) {
  if (source.only_text || entry_count(source.shape) == 0) return;
  const Index width = row_size(source.shape);
  const Index last = source.shape[0] - 1;
  std::vector<SparseEntry> entries;
  source.read_entries(last, entries);
  if (entry_count(source.shape) > 1 << 16) return;
  std::vector<float> all(entry_count(source.shape));
  std::vector<float> row(width);
  source.read({0, last + 1}, std::span(all));
  source.read({last / 2, last / 2 + 1}, std::span(row));
  if (std::memcmp(row.data(), &all[last / 2 * width], width * sizeof(float)) != 0) std::abort();
  source.place_of(last, width - 1);
}

ReadOptions options_from(std::size_t bits) {
  ReadOptions options{.allow_missing = (bits & 1U) != 0};
  if (bits / 2 % 4 == 1) options.label_column = "-1";
  if (bits / 2 % 4 == 2) options.match = Columns{2, {"a", "b"}, "c"};
  if (bits / 8 % 4 == 1) options.text = {.decimal = ',', .header = true};
  if (bits / 8 % 4 == 2) options.text = {.delimiter = ' ', .header = false, .skip_lines = 1};
  options.allow_text = bits / 32 % 2 == 1;
  if (options.allow_text && options.match) options.match->categories = {{"x", "y"}, {}};
  return options;
}

void fuzz(std::string_view parser, std::span<const std::uint8_t> bytes) {
  InputFile file("input", std::string(bytes.begin(), bytes.end()));
  const ReadOptions options = options_from(bytes.size());
  if (parser == "npy") return read_twice(*open_npy(std::move(file)));
  if (parser == "idx") return read_twice(*open_idx(std::move(file)));
  if (parser == "pvp") return read_twice(*open_pvp(std::move(file)));
  LineReader lines(std::move(file));
  if (parser == "csv") return read_twice(*open_csv(std::move(lines), options));
  is_libsvm(lines, options.text);
  if (parser == "libsvm") return read_twice(*open_libsvm(std::move(lines), options));
  const Labels labels = read_label_lines(std::move(lines), options.text, 3);
  const std::vector<int> indices = class_indices(labels, classes_of(labels));
  if (*std::min_element(indices.begin(), indices.end()) < 0) std::abort();
}

}  // namespace
}  // namespace plait::io

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  plait::io::set_warning_handler([](const std::string& /*message*/) {});
  try {
    plait::io::fuzz(PLAIT_FUZZED, {data, size});
  } catch (const plait::Error&) {
    // A refusal is a right answer.
  }
  return 0;
}
