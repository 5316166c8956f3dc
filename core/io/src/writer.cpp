#include <plait/core/io/writer.hpp>

#include <plait/core/io/hdf5.hpp>
#include <plait/core/memory.hpp>

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "boxes.hpp"
#include "codecs.hpp"
#include "elements.hpp"
#include "encoders.hpp"
#include "held_arrays.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

enum class OutputFormat { npy, hdf5, table, pvp, png };

constexpr std::size_t text_block = std::size_t{1} << 20;

OutputFormat output_format(const std::string& path) {
  const std::string extension = lower_case(path).ends_with(".gz") ? "gz" : extension_of(path);
  if (extension == "npy") return OutputFormat::npy;
  if (extension == "h5" || extension == "hdf5") return OutputFormat::hdf5;
  if (extension == "csv" || extension == "tsv" || extension == "txt") return OutputFormat::table;
  if (extension == "pvp") return OutputFormat::pvp;
  if (extension == "png") {
    codecs_for(path).require_sheet_output(path);
    return OutputFormat::png;
  }
  fail(path, ": has the extension ", shown(extension),
       "; expected npy, h5, hdf5, csv, tsv, txt, pvp or png");
}

StoredFile create_array_file(const std::string& path, const WriteOptions& options,
                             const Communicator& ranks) {
  auto file = StoredFile::create(path, {"array", 1}, options.settings, ranks);
  if (!options.column_names.empty()) {
    file.write_columns("columns",
                       {.count = std::ssize(options.column_names), .names = options.column_names});
  }
  return file;
}

/// The shortest text that reads back as the same number.
char* spell_element(ElementType type, const char* element, char* first, char* last) {
  const auto spell = [&](auto value) {
    std::copy_n(element, sizeof value, reinterpret_cast<char*>(&value));
    if (std::isnan(value)) return std::copy_n("nan", 3, first);
    if constexpr (std::is_floating_point_v<decltype(value)>) {
      // Not 1e+05.
      if (value == std::trunc(value) && std::abs(value) < 1e15)
        return std::to_chars(first, last, value, std::chars_format::fixed).ptr;
    }
    return std::to_chars(first, last, value).ptr;
  };
  if (type.kind == 'f') return type.bytes == 4 ? spell(float{}) : spell(double{});
  if (type.bytes == 1) return spell(std::uint8_t{});
  return type.bytes == 4 ? spell(int{}) : spell(Index{});
}

/// An npy file that all ranks write into. For npy it is the result; for the formats that cannot be
/// written out of order, it is what the root encodes them from.
class RawOutput {
 public:
  RawOutput(std::string path, Shape shape, ElementType type, WriteOptions options,
            Communicator ranks)
      : path_(std::move(path)),
        shape_(std::move(shape)),
        type_(type),
        options_(std::move(options)),
        ranks_(std::move(ranks)) {
    const std::string header =
        npy_header(text(type.bytes == 1 ? '|' : '<', type.kind, type.bytes), shape_);
    start_ = std::ssize(header);
    ranks_.fail_together([&] {
      if (!ranks_.is_root()) return;
      raw_.emplace(path_).append(header);
      raw_->reserve(start_ + entry_count(shape_) * type_.bytes);
    });
    const auto name = ranks_.all_gather<char>(raw_ ? raw_->temporary_path() : std::string());
    ranks_.fail_together([&] {
      descriptor_ =
          Descriptor(open(std::string(name.begin(), name.end()).c_str(), O_WRONLY | O_CLOEXEC));
      if (descriptor_.get() < 0) fail_to_write(path_);
    });
  }

  void write(const Box& box, const void* values) {
    for_each_run(shape_, box, [&](Index position, Index done, Index length) {
      const std::string_view bytes(static_cast<const char*>(values) + done * type_.bytes,
                                   length * type_.bytes);
      write_at(descriptor_.get(), start_ + position * type_.bytes, bytes, path_);
    });
  }

  void commit() {
    ranks_.fail_together([&] {
      if (!ranks_.is_root() && fsync(descriptor_.get()) != 0) fail_to_write(path_);
    });
    ranks_.fail_together([&] {
      if (raw_) output_format(path_) == OutputFormat::npy ? raw_->commit() : encode();
    });
  }

 private:
  void encode() {
    InputFile raw(raw_->temporary_path());
    std::vector<char> buffer;
    const ReadFloats read = [&](Index position, std::span<float> values) {
      read_elements(raw, start_ + position * type_.bytes, type_, values, buffer);
    };
    const OutputFormat format = output_format(path_);
    if (format == OutputFormat::png) {
      require_host_memory(path_ + ": the sheet", 4 * static_cast<double>(entry_count(shape_)));
      std::vector<float> tiles(entry_count(shape_));
      read(0, tiles);
      return codecs_for(path_).write_sheet(path_, tiles, shape_);
    }
    AtomicFile file(path_);
    if (format == OutputFormat::table) {
      write_table(file, raw);
    } else {
      write_pvp(file, pvp_shape(path_, shape_, options_.pvp), options_.pvp, read);
    }
    file.commit();
  }

  void write_table(AtomicFile& file, InputFile& raw) const {
    const char delimiter = table_delimiter(path_);
    file.append(table_header(options_.column_names, delimiter));
    constexpr Index step = 1 << 15;
    constexpr Index longest_cell = 32;
    std::vector<char> elements(step * type_.bytes);
    std::vector<char> cells(step * longest_cell);
    const Columns columns{.categories = options_.categories,
                          .kinds = options_.kinds,
                          .spellings = options_.spellings};
    const bool has_words =
        !columns.categories.empty() || !columns.kinds.empty() || !columns.spellings.empty();
    std::string lines;
    const Index width = row_size(shape_);
    const Index total = entry_count(shape_);
    for (Index first = 0; first < total; first += step) {
      const Index count = std::min(step, total - first);
      raw.read(start_ + first * type_.bytes, elements.data(), count * type_.bytes);
      char* end = cells.data();
      for (Index i = 0; i < count; ++i) {
        char* const cell = std::exchange(
            end, spell_element(type_, &elements[i * type_.bytes], end, end + longest_cell));
        double value = 0;
        if (has_words) std::from_chars(cell, end, value);
        if (const auto spelling =
                has_words ? word_for(columns, (first + i) % width, value) : std::nullopt) {
          lines.append(cells.data(), cell).append(csv_cell(*spelling));
          end = cells.data();
        }
        *end++ = (first + i + 1) % width == 0 ? '\n' : delimiter;
      }
      file.append(std::exchange(lines, {}));
      file.append({cells.data(), end});
    }
  }

  std::string path_;
  Shape shape_;
  ElementType type_;
  WriteOptions options_;
  Communicator ranks_;
  Index start_ = 0;
  std::optional<AtomicFile> raw_;
  Descriptor descriptor_;
};

void write_npy_text(AtomicFile& file, const Labels& labels, const std::string& path) {
  std::vector<std::string> wide;
  std::size_t width = 4;
  for (const std::string& name : labels.names) {
    width = std::max(width, wide.emplace_back(recode(name, "UTF-8", "UTF-32LE", path)).size());
  }
  std::string bytes = npy_header(text("<U", width / 4), {labels.size()});
  for (const double value : labels.values) {
    const std::string& label = wide.at(static_cast<std::size_t>(value));
    bytes.append(label).append(width - label.size(), '\0');
    if (bytes.size() > text_block) file.append(std::exchange(bytes, {}));
  }
  file.append(bytes);
}

void write_text_labels(const std::string& path, const Labels& labels, const WriteOptions& options) {
  const OutputFormat format = output_format(path);
  if (format == OutputFormat::hdf5) {
    StoredFile file = create_array_file(path, options, {});
    file.write_labels(options.name, labels);
    return file.commit();
  }
  AtomicFile file(path);
  if (format == OutputFormat::npy) {
    write_npy_text(file, labels, path);
  } else {
    std::string lines = table_header(options.column_names, table_delimiter(path));
    for (Index row = 0; row < labels.size(); ++row) {
      lines += csv_cell(labels.text_of(row)) + '\n';
      if (lines.size() > text_block) file.append(std::exchange(lines, {}));
    }
    file.append(lines);
  }
  file.commit();
}

}  // namespace

template <class T>
struct ArrayWriter<T>::State {
  std::string path;
  Shape shape;
  Communicator ranks;
  Index written = 0;
  std::optional<RawOutput> raw;
  std::optional<StoredFile> file;
  std::optional<Dataset> dataset;
  std::optional<MemoryOutput<T>> memory;

  void write(const Box& box, std::span<const T> values, Transfer transfer) {
    const PhaseTimer timer(ranks.log(), Phase::io);
    written += std::ssize(values);
    if (memory) return memory->write(box, values.data());
    raw ? raw->write(box, values.data()) : dataset->write(box, values, transfer);
  }
};

template <class T>
ArrayWriter<T>::ArrayWriter(const Sink& sink, const Shape& shape, const WriteOptions& options,
                            const Communicator& ranks) {
  const PhaseTimer timer(ranks.log(), Phase::io);
  ranks.fail_together([&] {
    const std::string& path = sink.name();
    state_.reset(new State{path, shape, ranks});
    require(!shape.empty(), path, ": got a shape with no axes; expected at least one");
    if (sink.held() != nullptr) return void(state_->memory.emplace(sink, shape));
    const OutputFormat format = output_format(path);
    require(options.column_names.empty() || std::ssize(options.column_names) == row_size(shape),
            path, ": got ", options.column_names.size(), " names for ", row_size(shape),
            " columns");
    for (const std::size_t described :
         {options.categories.size(), options.kinds.size(), options.spellings.size()}) {
      require(described == 0 || static_cast<Index>(described) == row_size(shape), path,
              ": got categories, kinds or spellings for ", described, " columns; expected ",
              row_size(shape));
    }
    if (format == OutputFormat::pvp) pvp_shape(path, shape, options.pvp);
    require(format != OutputFormat::png || shape.size() == 3 || shape.size() == 4, path,
            ": got the shape ", shape_text(shape), "; a picture needs [N, H, W] or [N, H, W, C]");
    if (format == OutputFormat::hdf5) {
      state_->file = create_array_file(path, options, ranks);
      state_->dataset = state_->file->template create_dataset<T>(options.name, shape);
    } else {
      state_->raw.emplace(path, shape, ElementType::of<T>(), options, ranks);
    }
  });
}

template <class T>
ArrayWriter<T>::~ArrayWriter() = default;

template <class T>
void ArrayWriter<T>::write_rows(Index first_row, std::span<const T> values) {
  if (values.empty()) return;
  const Index rows = std::ssize(values) / std::max<Index>(1, row_size(state_->shape));
  const Box box = box_of_rows(state_->shape, {first_row, first_row + rows});
  require_box(state_->path, state_->shape, box, std::ssize(values));
  state_->write(box, values, Transfer::independent);
}

template <class T>
void ArrayWriter<T>::write_box(const Box& box, std::span<const T> values) {
  State& state = *state_;
  state.ranks.fail_together([&] {
    require_box(state.path, state.shape, box, std::ssize(values));
    state.write(box, values, Transfer::collective);
  });
}

template <class T>
void ArrayWriter<T>::commit() {
  state_->ranks.fail_together([&] {
    State& state = *state_;
    const PhaseTimer timer(state.ranks.log(), Phase::io);
    const Index written = state.ranks.reduced(state.written);
    require(written == entry_count(state.shape), state.path, ": got ", written,
            " entries for the shape ", shape_text(state.shape));
    if (state.memory) return state.memory->commit(state.ranks);
    state.dataset.reset();
    state.raw ? state.raw->commit() : state.file->commit();
  });
}

template <class T>
void detail::write_shares(const Sink& sink, std::span<const T> values, Shape shape,
                          const WriteOptions& options, const Communicator& ranks) {
  if (shape.empty()) shape = {1};
  const auto [whole, box] = place_among(shape, ranks);
  ArrayWriter<T> writer(sink, whole, options, ranks);
  writer.write_box(box, values);
  writer.commit();
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_INSTANTIATE_WRITER(T)                                                               \
  template class ArrayWriter<T>;                                                                  \
  template void detail::write_shares(const Sink&, std::span<const T>, Shape, const WriteOptions&, \
                                     const Communicator&);
// NOLINTEND(bugprone-macro-parentheses)

PLAIT_INSTANTIATE_WRITER(float)
PLAIT_INSTANTIATE_WRITER(double)
PLAIT_INSTANTIATE_WRITER(int)
PLAIT_INSTANTIATE_WRITER(Index)
PLAIT_INSTANTIATE_WRITER(std::uint8_t)

void write_labels(const Sink& sink, const Labels& labels, const WriteOptions& options,
                  const Communicator& ranks) {
  const PhaseTimer timer(ranks.log(), Phase::io);
  ranks.fail_together([&] {
    const std::string& path = sink.name();
    if (HeldArray* const held = sink.held()) {
      held->labels = {ranks.all_gather<double>(labels.values), labels.names};
      return;
    }
    if (ranks.reduced(labels.is_text() ? 1 : 0) > 0) {
      const OutputFormat format = output_format(path);
      require(format != OutputFormat::pvp && format != OutputFormat::png, path,
              ": cannot hold text labels; expected csv, npy or h5");
      const Labels all{ranks.all_gather<double>(labels.values), labels.names};
      if (ranks.is_root()) write_text_labels(path, all, options);
      return;
    }
    const bool whole = std::all_of(labels.values.begin(), labels.values.end(), [](double value) {
      return value == std::trunc(value) && std::abs(value) < 0x1p63;
    });
    if (ranks.reduced(whole ? 0 : 1) > 0)
      return write_array(path, labels.values, {labels.size()}, options, ranks);
    const std::vector<Index> integers(labels.values.begin(), labels.values.end());
    write_array(path, integers, {labels.size()}, options, ranks);
  });
}

bool is_table_output(const std::string& path) { return output_format(path) == OutputFormat::table; }

void require_array_output(const std::string& path) {
  require_writable(path);
  output_format(path);
}

}  // namespace plait::io
