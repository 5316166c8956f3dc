#include <plait/core/io/reader.hpp>

#include <plait/core/detail/finite.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/io/hdf5.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/io/warning.hpp>
#include <plait/core/memory.hpp>

#include <zlib.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <filesystem>
#include <limits>

#include "codecs.hpp"
#include "decoder.hpp"
#include "held_arrays.hpp"
#include "rounding.hpp"
#include "text_columns.hpp"
#include "threads.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

bool is_one_of(const std::string& word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

/// Names the formats that people bring and that Plait does not read.
void refuse_foreign(const InputFile& file, std::string_view head) {
  constexpr std::array<std::array<std::string_view, 2>, 10> foreign{
      {{"fLaC", "FLAC sound, which Plait does not read; save it as npy"},
       {"BZh9", "compressed with bzip2; expected gzip or none"},
       {"\xfd\x37zXZ", "compressed with xz; expected gzip or none"},
       {"\x28\xb5\x2f\xfd", "compressed with zstd; expected gzip or none"},
       {"\x1f\x8b", "compressed twice; expected gzip once or not at all"},
       {"PAR1\x15", "a Parquet file; save it as npy or CSV"},
       {"ARROW1", "an Arrow or Feather file; save it as npy or CSV"},
       {"CDF\x01", "netCDF 3; convert it to netCDF-4, which is HDF5"},
       {"MATLAB 5", "a MATLAB 5 file; save it with -v7.3, which is HDF5"},
       {"\x89HDF", "HDF5 that is gzipped or in a pipe; expected a plain file"}}};
  for (const auto& format : foreign) {
    if (head.starts_with(format[0])) file.refuse("is ", format[1]);
  }
  if (head.starts_with("CDF\x02") || head.starts_with("CDF\x05")) file.refuse("is ", foreign[7][1]);
  if (extension_of(file.path()) == "parquet") file.refuse("is ", foreign[5][1]);
  const std::string_view riff =
      head.starts_with("RIFF") && head.size() >= 12 ? head.substr(8, 4) : "";
  if (riff == "WAVE") file.refuse("is WAV sound, which Plait does not read; save it as npy");
  if (riff == "WEBP") file.refuse("is a WebP picture, which Plait does not read; save it as PNG");
}

/// Its declarations come after any remarks.
void refuse_arff(LineReader& lines) {
  while (const auto line = lines.next()) {
    const std::string_view content = trimmed(*line);
    if (content.empty() || content.starts_with('%')) continue;
    const std::string first = lower_case(content.substr(0, 10));
    if (first == "@relation " || first == "@relation\t")
      lines.file().refuse("is ARFF, which Plait does not read; save it as CSV");
    break;
  }
  lines.seek({});
}

/// A binary format's decoder, or the lines of a text file.
using Opened = std::variant<std::unique_ptr<Decoder>, LineReader>;

/// The content decides where it can, since extensions are often absent or wrong.
Opened open_any(const Source& source, std::optional<Index> rows, const Communicator& ranks = {}) {
  if (source.held() != nullptr) return open_memory(source);
  const std::string& path = source.name();
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored))
    return codecs_for(path).open_image_folder(path, rows, ranks);
  if (!std::filesystem::exists(path, ignored)) {
    for (auto at = path.find(':'); at != std::string::npos; at = path.find(':', at + 1)) {
      if (!std::filesystem::is_regular_file(path.substr(0, at), ignored)) continue;
      const bool zipped = is_zip(InputFile(path.substr(0, at)).head(4));
      return (zipped ? open_npz : open_hdf5)(path.substr(0, at), path.substr(at + 1));
    }
  }
  InputFile file(path);
  const std::string head = file.head(16);
  const std::string extension = extension_of(path);
  if (head.empty()) file.refuse("is empty");
  if (is_npy(head)) return open_npy(std::move(file));
  if (is_zip(head)) return open_npz(path, "");
  if (is_image(head)) return codecs_for(path).open_image(std::move(file));
  if (extension == "pvp") return open_pvp(std::move(file));
  if (is_idx(head)) return open_idx(std::move(file));
  if (is_hdf5(path)) return open_hdf5(path, "");
  refuse_foreign(file, head);
  if (is_video(path)) {
    if (file.is_gzip()) file.refuse("is a gzipped video; expected a plain file");
    return codecs_for(path).open_video(path, rows);
  }
  if (is_one_of(extension,
                {"npy", "npz", "h5", "hdf5", "png", "jpg", "jpeg", "tif", "tiff", "idx"})) {
    file.refuse("is corrupt, or not the .", extension, " file that its name says");
  }
  LineReader lines(std::move(file));
  if (lower_case(head).find("%matrixmarket") != std::string::npos)
    return open_matrix_market(std::move(lines));
  refuse_arff(lines);
  return lines;
}

std::unique_ptr<Decoder> open_data(const Source& source, const ReadOptions& options,
                                   const Communicator& ranks) {
  Opened opened = open_any(source, options.rows, ranks);
  if (auto* lines = std::get_if<LineReader>(&opened)) {
    const bool libsvm = is_libsvm(*lines, options.text);
    return (libsvm ? open_libsvm : open_csv)(std::move(*lines), options);
  }
  auto decoder = std::get<0>(std::move(opened));
  require(!decoder->only_text, source, ": holds text; expected numbers");
  return with_chosen_columns(std::move(decoder), source.name(), options);
}

void require_present_labels(const Source& source, const Labels& labels) {
  const auto is_name = [](const std::string& label) { return !parse_value(label, '.'); };
  const bool numbers =
      std::none_of(labels.names.begin(), labels.names.end(), is_name) && labels.names.size() > 1;
  const auto is_absent = numbers ? is_missing_number : is_missing;
  const bool any_missing_text =
      std::ranges::count_if(labels.names, is_absent) >
      (are_short_codes(labels.names) ? std::ranges::count(labels.names, "NA") : 0);
  for (Index row = 0; row < labels.size(); ++row) {
    if (!std::isfinite(labels.values[row]) ||
        (any_missing_text && is_absent(labels.text_of(row)))) {
      fail(source, ": the label of row ", row + 1, " is missing or not finite");
    }
  }
  if (const std::string alike = near_twins(labels.names); !alike.empty())
    warn(text(source, ": the labels have both ", alike, ", which are two classes"));
}

Labels open_labels(const Source& source, const TextOptions& options,
                   std::optional<Index> expected) {
  const HeldArray* const held = source.held();
  if (held != nullptr && held->labels.size() > 0) return held->labels;
  const std::string& path = source.name();
  Opened opened = open_any(source, std::nullopt);
  if (auto* lines = std::get_if<LineReader>(&opened)) {
    if (!is_libsvm(*lines, options)) return read_label_lines(std::move(*lines), options, expected);
    return std::move(open_libsvm(std::move(*lines), {.text = options})->labels);
  }
  Decoder& decoder = *std::get<0>(opened);
  const Index count = entry_count(decoder.shape);
  require(count == *std::max_element(decoder.shape.begin(), decoder.shape.end()), path,
          ": has shape ", shape_text(decoder.shape), "; expected one label per row");
  if (decoder.only_text) return std::move(decoder.labels);
  require_host_memory(path + ": its labels", static_cast<double>(count) * sizeof(double));
  Labels labels{.values = std::vector<double>(count)};
  decoder.read({0, decoder.shape[0]}, std::span(labels.values));
  return labels;
}

template <class T>
uLong with_checksum(uLong checksum, const std::vector<T>& values) {
  if (values.empty()) return checksum;
  return crc32_z(checksum, reinterpret_cast<const Bytef*>(values.data()),
                 values.size() * sizeof(T));
}

}  // namespace

bool is_video(const std::string& path) {
  return is_one_of(extension_of(path), {"avi", "mp4", "m4v", "mov", "mkv", "webm", "mpg", "mpeg",
                                        "ts", "mts", "ogv", "wmv", "flv", "y4m", "gif"});
}

struct DataReader::State {
  std::string path;
  bool allow_missing = false;
  Communicator ranks;
  std::unique_ptr<Decoder> decoder;
  Shape shape;
  bool rounding_checked = false;

  void open(const Source& source, ReadOptions options) {
    require(options.rows.value_or(1) > 0, "the number of rows is ", options.rows.value_or(1),
            "; expected at least 1");
    require(options.labels.empty() || options.label_column.empty(), path, ": got both ",
            spelled("labels"), " and ", spelled("label_column"), "; expected one");
    const std::optional<Index> limit = options.rows;
    // Only the length of the whole file can tell whether the labels belong to it.
    if (!options.labels.empty()) options.rows.reset();
    decoder = open_data(source, options, ranks);
    shape = decoder->shape;
    decoder->columns.count = row_size(shape);
    require(entry_count(shape) > 0, path, ": holds no values: its shape is ", shape_text(shape));
    shape[0] = std::min(shape[0], limit.value_or(shape[0]));
    // A job on numbers has no use for kinds, and its model stores none.
    if (!reads_text(options)) decoder->columns.kinds = {};
    if (!reads_text(options)) decoder->columns.spellings = {};
    Labels& labels = decoder->labels;
    if (!options.labels.empty()) {
      labels = open_labels(options.labels, {.decimal = options.text.decimal}, decoder->shape[0]);
      require(labels.size() == decoder->shape[0] || labels.size() == shape[0], options.labels,
              ": has ", labels.size(), " labels; expected ", decoder->shape[0], ", one per row of ",
              path);
    }
    if (labels.size() > shape[0]) labels.values.resize(shape[0]);
    require_present_labels(options.labels.empty() ? source : options.labels, labels);
  }

  /// Before the first read. The leading rows are the root's.
  template <class T>
  void check_rounding() {
    if (std::is_same_v<T, float> && ranks.is_root() && !std::exchange(rounding_checked, true))
      warn_of_rounding(path, *decoder, shape);
  }

  [[noreturn]] void refuse_value(Index position, double value) const {
    const Index width = decoder->columns.count;
    fail(path, ": ", decoder->place_of(position / width, position % width),
         std::isnan(value) ? " is missing; expected a number"
                           : " is infinite, or too large for this precision");
  }

  template <class T>
  void check(const Box& box, std::span<const T> values) const {
    if (decoder->stored_type.find("int") != std::string::npos) return;
    std::atomic<bool> any = false;
    share_among_threads({0, std::ssize(values)}, 1, [&](Interval part) {
      if (plait::detail::first_not_finite(values.subspan(part.begin, part.size()), allow_missing) >=
          0)
        any = true;
    });
    if (!any) return;
    const Index at = plait::detail::first_not_finite(values, allow_missing);
    for_each_run(shape, box, [&](Index position, Index done, Index length) {
      if (at < done + length) refuse_value(position + at - done, values[at]);
    });
  }

  /// Calls `visit(row, entries)` with the non-zeros of each row. A dense decoder is read by
  /// `read_block(rows, values)`.
  template <class Read, class Visit>
  void for_each_sparse_row(Interval rows, const Read& read_block, const Visit& visit) const {
    const Index width = decoder->columns.count;
    std::vector<SparseEntry> entries;
    std::vector<double> block;
    const Index step = rows_per_block(width);
    for (Index row = rows.begin; row < rows.end; ++row) {
      if (decoder->non_zeros >= 0) {
        decoder->read_entries(row, entries);
      } else {
        const Index inside = (row - rows.begin) % step;
        if (inside == 0) {
          block.resize(std::min(step, rows.end - row) * width);
          read_block(Interval{row, std::min(row + step, rows.end)}, std::span(block));
        }
        entries.clear();
        for (int column = 0; column < width; ++column) {
          const double value = block[inside * width + column];
          if (value != 0) entries.push_back({column, value});
        }
      }
      visit(row, entries);
    }
  }
};

DataReader::DataReader(const Source& source, const ReadOptions& options,
                       const Communicator& ranks) {
  const PhaseTimer timer(ranks.log(), Phase::io);
  ranks.fail_together([&] {
    state_.reset(new State{source.name(), options.allow_missing, ranks});
    state_->open(source, options);
  });
}

DataReader::DataReader(DataReader&&) noexcept = default;
DataReader& DataReader::operator=(DataReader&&) noexcept = default;
DataReader::~DataReader() = default;

const std::string& DataReader::path() const { return state_->path; }
std::string DataReader::format() const { return state_->decoder->format; }
std::string DataReader::stored_type() const { return state_->decoder->stored_type; }
const Shape& DataReader::shape() const { return state_->shape; }
const Columns& DataReader::columns() const { return state_->decoder->columns; }
bool DataReader::is_sparse() const { return state_->decoder->non_zeros >= 0; }
bool DataReader::is_folder() const { return format() == "image folder"; }
bool DataReader::is_seekable() const { return state_->decoder->seekable; }
bool DataReader::is_channels_last() const {
  return state_->decoder->channels_last && shape().size() == 4;
}
const Labels& DataReader::labels() const { return state_->decoder->labels; }

template <class T>
void DataReader::read(Interval rows, std::span<T> values) {
  const PhaseTimer timer(state_->ranks.log(), Phase::io);
  const Box box = box_of_rows(shape(), rows);
  require_box(path(), shape(), box, std::ssize(values));
  if (values.empty()) return;
  state_->check_rounding<T>();
  state_->decoder->read(rows, values);
  state_->check<T>(box, values);
}

template <class T>
void DataReader::read_box(const Box& box, std::span<T> values) {
  const Communicator& ranks = state_->ranks;
  const PhaseTimer timer(ranks.log(), Phase::io);
  ranks.fail_together([&] {
    require_box(path(), shape(), box, std::ssize(values));
    ranks.fail_together([&] { state_->check_rounding<T>(); });
    state_->decoder->read_box(box, values, ranks);
    state_->check<T>(box, values);
  });
}

template <class T>
SparseRows<T> DataReader::read_sparse(Interval rows) {
  const PhaseTimer timer(state_->ranks.log(), Phase::io);
  const Index width = columns().count;
  require_box(path(), shape(), box_of_rows(shape(), rows), rows.size() * width);
  require(width <= std::numeric_limits<int>::max(), path(), ": has ", width,
          " columns; a sparse matrix has at most 2^31 - 1");
  state_->check_rounding<T>();
  SparseRows<T> sparse;
  const double expected = static_cast<double>(std::max<Index>(state_->decoder->non_zeros, 0)) *
                          static_cast<double>(rows.size()) /
                          static_cast<double>(state_->decoder->shape[0]);
  require_host_memory(path() + ": its sparse rows", expected * (sizeof(T) + sizeof(int)));
  sparse.columns.reserve(static_cast<std::size_t>(1.05 * expected));
  sparse.values.reserve(sparse.columns.capacity());
  const auto read_block = [&](Interval block, std::span<double> values) {
    state_->decoder->read(block, values);
  };
  state_->for_each_sparse_row(
      rows, read_block, [&](Index row, const std::vector<SparseEntry>& entries) {
        const std::size_t first = sparse.values.size();
        for (const SparseEntry& entry : entries) {
          sparse.columns.push_back(entry.column);
          sparse.values.push_back(static_cast<T>(entry.value));
        }
        const Index at = plait::detail::first_not_finite<T>(std::span(sparse.values).subspan(first),
                                                            state_->allow_missing);
        if (at >= 0) state_->refuse_value(row * width + entries[at].column, entries[at].value);
        sparse.offsets.push_back(std::ssize(sparse.values));
      });
  return sparse;
}

TableLayout DataReader::table_layout() const { return state_->decoder->table_layout(); }

std::vector<std::string> DataReader::cells(Index row) {
  require_box(path(), shape(), box_of_rows(shape(), {row, row + 1}), columns().count);
  return state_->decoder->cells(row);
}

std::string DataReader::fingerprint() { return fingerprint({}); }

std::string DataReader::fingerprint(const Communicator& ranks, Shares shares) {
  return ranks.fail_together([&] {
    uLong checksum = with_checksum(0, labels().values);
    std::vector<float> words;
    const auto add_row = [&](Index /*row*/, const std::vector<SparseEntry>& entries) {
      words.clear();
      for (const SparseEntry& entry : entries) {
        words.push_back(static_cast<float>(entry.column));
        words.push_back(std::isnan(entry.value) ? HUGE_VALF : static_cast<float>(entry.value));
      }
      checksum = with_checksum(checksum, words);
    };
    const Index width = columns().count;
    const auto read_block = [&](Interval block, std::span<double> values) {
      if (!is_folder()) return state_->decoder->read(block, values);
      std::fill(values.begin(), values.end(), 0);
      for (Index row = block.begin; row < block.end; ++row) {
        if (is_own(row, rows(), ranks, shares))
          state_->decoder->read({row, row + 1}, values.subspan((row - block.begin) * width, width));
      }
      ranks.all_reduce(values);
    };
    // A row too wide to hold at leisure is known by the shape alone.
    if (is_sparse() || width <= Index{1} << 20)
      state_->for_each_sparse_row({0, std::min(rows(), rows_per_block(width))}, read_block,
                                  add_row);
    return text(shape_text(shape()), " #", std::hex, checksum);
  });
}

PLAIT_INSTANTIATE_AS(DataReader::read, void(Interval, std::span<T>));
PLAIT_INSTANTIATE_AS(DataReader::read_box, void(const Box&, std::span<T>));
PLAIT_INSTANTIATE_AS(DataReader::read_sparse, SparseRows<T>(Interval));

Labels read_labels(const Source& source, const TextOptions& text) {
  return read_labels(source, text, std::nullopt);
}

Labels read_labels(const Source& source, const TextOptions& text, std::optional<Index> expected) {
  Labels labels = open_labels(source, text, expected);
  require_present_labels(source, labels);
  return labels;
}

std::string read_text(const std::string& path, Index max_bytes) {
  std::string bytes = InputFile(path).whole(max_bytes);
  if (!bytes.starts_with("\xff") && !bytes.starts_with("\xfe")) {
    return bytes.starts_with(utf8_mark) ? bytes.substr(utf8_mark.size()) : std::move(bytes);
  }
  return as_utf8(InputFile(path, std::move(bytes))).whole();
}

}  // namespace plait::io
