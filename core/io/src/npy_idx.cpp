// npy and IDX: a header, then one array.
#include <plait/core/memory.hpp>

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "elements.hpp"
#include "threads.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

constexpr std::size_t most_axes = 32;

struct ArrayLayout {
  ElementType type;
  Shape shape;
  Index offset = 0;
  bool fortran_order = false;
};

/// The size of the file that the header describes; refuses a file of another.
Index checked_end(const InputFile& file, const ArrayLayout& layout) {
  auto bytes = static_cast<double>(layout.type.bytes);
  for (const Index length : layout.shape) bytes *= static_cast<double>(length);
  const auto held = static_cast<double>(file.size_bound() - layout.offset);
  if (bytes == 0) file.refuse("holds no values: its shape is ", shape_text(layout.shape));
  if (!(bytes <= held)) {
    file.refuse("is truncated or corrupt: its header claims the shape ", shape_text(layout.shape),
                " (", bytes_text(bytes), "), which is more than the file holds");
  }
  if (bytes < held && !file.is_gzip()) {
    file.refuse("is corrupt: it holds ", static_cast<Index>(held - bytes),
                " bytes more than the shape ", shape_text(layout.shape), " in its header");
  }
  return layout.offset + entry_count(layout.shape) * layout.type.bytes;
}

class ArrayDecoder : public Decoder {
 public:
  ArrayDecoder(InputFile file, ArrayLayout layout, const char* name)
      : file_(std::move(file)), layout_(std::move(layout)), end_(checked_end(file_, layout_)) {
    format = name;
    seekable = !file_.is_gzip();
    stored_type = layout_.type.name();
    shape = layout_.shape;
    // Column-major rows are spread over the whole file, and gzip cannot jump.
    if (layout_.fortran_order && file_.is_gzip())
      file_ = InputFile(file_.path(), file_.whole(end_));
  }

  void read(Interval rows, const Reals& values) override {
    const Index width = row_size(shape);
    const auto read_part = [&](Interval part) {
      const Reals target = part_of(values, (part.begin - rows.begin) * width, part.size() * width);
      std::vector<char> buffer;
      if (!layout_.fortran_order) return read_run(part.begin * width, target, buffer);
      std::visit([&](auto typed) { read_column_major(part, typed, buffer); }, target);
    };
    file_.is_gzip() ? read_part(rows) : share_among_threads(rows, width, read_part);
  }

  void read_box(const Box& box, const Reals& values, const Communicator& ranks) override {
    if (layout_.fortran_order) return Decoder::read_box(box, values, ranks);
    std::vector<char> buffer;
    ranks.fail_together([&] {
      for_each_run(shape, box, [&](Index position, Index done, Index length) {
        read_run(position, part_of(values, done, length), buffer);
      });
    });
  }

 private:
  void read_run(Index position, const Reals& values, std::vector<char>& buffer) {
    const Index offset = layout_.offset + position * layout_.type.bytes;
    read_elements(file_, offset, layout_.type, values, buffer);
    const Index count = std::visit([](auto all) { return std::ssize(all); }, values);
    // Reading on to the end of a gzip stream is what verifies its checksum.
    char extra = 0;
    if (offset + count * layout_.type.bytes == end_ && file_.read_some(end_, &extra, 1) > 0) {
      file_.refuse("is corrupt: it holds more than the shape ", shape_text(shape),
                   " in its header");
    }
  }

  /// Where the row-major column `column` starts in a column-major array.
  Index column_start(Index column) const {
    Index position = 0;
    for (std::size_t axis = shape.size(); axis-- > 1;) {
      position = position * shape[axis] + column % shape[axis];
      column /= shape[axis];
    }
    return position * shape[0];
  }

  /// Transposes tiles that stay in cache and that write whole cache lines.
  template <class T>
  void read_column_major(Interval rows, std::span<T> values, std::vector<char>& buffer) {
    const Index width = row_size(shape);
    const Index tile_rows = std::min<Index>(rows.size(), 4096);
    const Index tile_columns = std::min<Index>(width, 32);
    const Index pitch = tile_rows + 16;
    std::vector<T> tile(tile_columns * pitch);
    for (Index top = rows.begin; top < rows.end; top += tile_rows) {
      const Index height = std::min(tile_rows, rows.end - top);
      for (Index left = 0; left < width; left += tile_columns) {
        const Index count = std::min(tile_columns, width - left);
        for (Index j = 0; j < count; ++j) {
          read_run(column_start(left + j) + top, std::span(tile).subspan(j * pitch, height),
                   buffer);
        }
        T* target = values.data() + (top - rows.begin) * width + left;
        for (Index i = 0; i < height; ++i) {
          for (Index j = 0; j < count; ++j) target[i * width + j] = tile[j * pitch + i];
        }
      }
    }
  }

  InputFile file_;
  ArrayLayout layout_;
  Index end_;
};

/// An npy array of strings, which can serve as labels.
class NpyTextDecoder : public Decoder {
 public:
  NpyTextDecoder(InputFile file, const ArrayLayout& layout) {
    checked_end(file, layout);
    format = "npy";
    stored_type = "text";
    shape = layout.shape;
    only_text = true;
    require_host_memory(file.path() + ": one text", 3 * static_cast<double>(layout.type.bytes));
    std::string item(layout.type.bytes, '\0');
    const char* encoding = layout.type.big_endian ? "UTF-32BE" : "UTF-32LE";
    LabelCollector collector;
    for (Index i = 0, count = entry_count(shape); i < count; ++i) {
      file.read(layout.offset + i * layout.type.bytes, item.data(), layout.type.bytes);
      const std::string label =
          layout.type.kind == 'U' ? recode(item, encoding, "UTF-8", file.path()) : item;
      collector.add(label.c_str());
    }
    labels = collector.finish();
  }

  void read(Interval /*rows*/, const Reals& /*values*/) override { fail("text is not a number"); }
};

/// The Python dictionary that describes an npy array.
class NpyDictionary {
 public:
  NpyDictionary(const InputFile& file, std::string_view header) : file_(file) {
    for (const char c : header) {
      if (!is_blank(c)) packed_ += c == '"' ? '\'' : c;
    }
  }

  ElementType type() const {
    std::string_view rest = after("descr");
    if (rest.starts_with('[')) file_.refuse("holds records with fields; expected a plain array");
    const std::string_view typed = rest.substr(0, rest.find('\'', 1)).substr(rest.empty() ? 0 : 1);
    if (typed.size() < 2) corrupt("descr");
    rest = typed.substr(2);
    ElementType type{typed[1], take_integer(rest).value_or(0), typed[0] == '>'};
    const bool is_text = (type.kind == 'U' || type.kind == 'S') && type.bytes < Index{1} << 24;
    if (!rest.empty() || std::string_view("<>|=").find(typed[0]) == std::string_view::npos ||
        !(is_text || type.is_supported())) {
      file_.refuse("has the element type ", shown(typed), "; expected real, integer or boolean");
    }
    if (type.kind == 'U') type.bytes *= 4;
    return type;
  }

  bool fortran_order() const {
    const std::string_view rest = after("fortran_order");
    if (!rest.starts_with("True") && !rest.starts_with("False")) corrupt("fortran_order");
    return rest.starts_with("True");
  }

  Shape shape() const {
    std::string_view rest = after("shape");
    if (!rest.starts_with('(')) corrupt("shape");
    rest.remove_prefix(1);
    Shape shape;
    while (!rest.starts_with(')')) {
      const auto length = take_integer(rest);
      if (!length || shape.size() == most_axes) corrupt("shape");
      shape.push_back(*length);
      if (rest.starts_with('L')) rest.remove_prefix(1);
      if (rest.starts_with(',')) rest.remove_prefix(1);
    }
    return shape.empty() ? Shape{1} : shape;
  }

 private:
  [[noreturn]] void corrupt(const char* key) const {
    file_.refuse("is corrupt: its npy header has no valid '", key, "'");
  }

  std::string_view after(const char* key) const {
    const std::string marker = text('\'', key, "':");
    const std::size_t at = packed_.find(marker);
    if (at == std::string::npos) corrupt(key);
    return std::string_view(packed_).substr(at + marker.size());
  }

  static std::optional<Index> take_integer(std::string_view& rest) {
    Index value = 0;
    const auto parsed = std::from_chars(rest.data(), rest.data() + rest.size(), value);
    if (parsed.ec != std::errc() || value < 0) return std::nullopt;
    rest.remove_prefix(parsed.ptr - rest.data());
    return value;
  }

  const InputFile& file_;
  std::string packed_;
};

std::optional<ElementType> idx_type(char code) {
  switch (code) {
    case 0x08:
      return ElementType{'u', 1, true};
    case 0x09:
      return ElementType{'i', 1, true};
    case 0x0b:
      return ElementType{'i', 2, true};
    case 0x0c:
      return ElementType{'i', 4, true};
    case 0x0d:
      return ElementType{'f', 4, true};
    case 0x0e:
      return ElementType{'f', 8, true};
    default:
      return std::nullopt;
  }
}

}  // namespace

std::unique_ptr<Decoder> open_npy(InputFile file) {
  const int version = file.value_at<std::uint8_t>(6);
  if (version < 1 || version > 3) file.refuse("has npy version ", version, "; expected 1 to 3");
  const Index start = version == 1 ? 10 : 12;
  const Index length =
      version == 1 ? file.value_at<std::uint16_t>(8) : file.value_at<std::uint32_t>(8);
  if (length > 1 << 20) file.refuse("is corrupt: its npy header claims ", length, " bytes");
  std::string header(length, '\0');
  file.read(start, header.data(), length);
  const NpyDictionary dictionary(file, header);
  ArrayLayout layout{dictionary.type(), dictionary.shape(), start + length,
                     dictionary.fortran_order()};
  if (!layout.type.is_supported()) return std::make_unique<NpyTextDecoder>(std::move(file), layout);
  return std::make_unique<ArrayDecoder>(std::move(file), std::move(layout), "npy");
}

std::string npy_header(const std::string& type, const Shape& shape) {
  std::string dictionary = text("{'descr': '", type, "', 'fortran_order': False, 'shape': (");
  for (const Index length : shape) dictionary += text(length, ", ");
  dictionary += "), }";
  // The data start at a multiple of 64 bytes, after 10 of magic, version and length.
  dictionary.resize((dictionary.size() + 10 + 64) / 64 * 64 - 11, ' ');
  const std::size_t length = dictionary.size() + 1;
  return text("\x93NUMPY\x01", '\0', static_cast<char>(length % 256),
              static_cast<char>(length / 256), dictionary, '\n');
}

bool is_idx(std::string_view head) {
  return head.size() >= 4 && head[0] == 0 && head[1] == 0 && idx_type(head[2]);
}

std::unique_ptr<Decoder> open_idx(InputFile file) {
  const auto type = idx_type(file.value_at<char>(2));
  const std::size_t axes = file.value_at<std::uint8_t>(3);
  if (!type || axes == 0 || axes > most_axes) file.refuse("is corrupt: its IDX header is invalid");
  ArrayLayout layout{.type = *type, .offset = 4};
  for (; layout.shape.size() < axes; layout.offset += 4) {
    layout.shape.push_back(__builtin_bswap32(file.value_at<std::uint32_t>(layout.offset)));
  }
  return std::make_unique<ArrayDecoder>(std::move(file), std::move(layout), "idx");
}

}  // namespace plait::io
