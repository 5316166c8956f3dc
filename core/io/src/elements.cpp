#include "elements.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

namespace plait::io {
namespace {

static_assert(std::endian::native == std::endian::little, "files are read as little-endian");

struct HalfFloat {
  std::uint16_t bits;

  explicit operator float() const {
    const std::uint32_t magnitude = static_cast<std::uint32_t>(bits & 0x7fff) << 13;
    // Scaling moves the exponent's bias from 15 to 127, and is right for subnormals too.
    const float value = (bits & 0x7c00) == 0x7c00 ? std::bit_cast<float>(magnitude | 0x7f800000U)
                                                  : std::bit_cast<float>(magnitude) * 0x1p112F;
    return (bits & 0x8000) != 0 ? -value : value;
  }
  explicit operator double() const { return static_cast<float>(*this); }
};

template <class Stored>
void convert_from(const char* bytes, const Reals& values) {
  const auto convert = [bytes]<class T>(std::span<T> target) {
    const char* __restrict source = bytes;
    T* __restrict converted = target.data();
    for (std::size_t i = 0; i < target.size(); ++i) {
      Stored stored;
      std::memcpy(&stored, source + i * sizeof stored, sizeof stored);
      converted[i] = static_cast<T>(stored);
    }
  };
  std::visit(convert, values);
}

template <class Signed>
void convert_integers(char kind, const char* bytes, const Reals& values) {
  if (kind == 'i') return convert_from<Signed>(bytes, values);
  convert_from<std::make_unsigned_t<Signed>>(bytes, values);
}

template <class Word, class Swap>
void swap_words(char* bytes, Index count, Swap swap) {
  for (Index i = 0; i < count; ++i) {
    Word word;
    std::memcpy(&word, bytes + i * sizeof word, sizeof word);
    word = swap(word);
    std::memcpy(bytes + i * sizeof word, &word, sizeof word);
  }
}

void swap_bytes(char* bytes, Index count, Index size) {
  if (size == 2) {
    swap_words<std::uint16_t>(bytes, count, [](auto word) { return __builtin_bswap16(word); });
  } else if (size == 4) {
    swap_words<std::uint32_t>(bytes, count, [](auto word) { return __builtin_bswap32(word); });
  } else if (size == 8) {
    swap_words<std::uint64_t>(bytes, count, [](auto word) { return __builtin_bswap64(word); });
  } else if (size > 8) {
    for (Index i = 0; i < count; ++i) std::reverse(bytes + i * size, bytes + (i + 1) * size);
  }
}

Index count_of(const Reals& values) {
  return std::visit([](auto all) { return static_cast<Index>(all.size()); }, values);
}

}  // namespace

bool ElementType::is_supported() const {
  const bool word = bytes == 2 || bytes == 4 || bytes == 8;
  if (kind == 'f') return word || bytes == sizeof(long double);
  return kind == 'b' ? bytes == 1 : (kind == 'i' || kind == 'u') && (word || bytes == 1);
}

std::string ElementType::name() const {
  if (kind == 'b') return "bool";
  return text(kind == 'f' ? "float" : (kind == 'i' ? "int" : "uint"), 8 * bytes);
}

void convert_elements(ElementType type, char* bytes, const Reals& values) {
  if (type.big_endian) swap_bytes(bytes, count_of(values), type.bytes);
  if (type.kind == 'f') {
    if (type.bytes == 2) return convert_from<HalfFloat>(bytes, values);
    if (type.bytes == 4) return convert_from<float>(bytes, values);
    if (type.bytes == 8) return convert_from<double>(bytes, values);
    return convert_from<long double>(bytes, values);
  }
  if (type.bytes == 1) return convert_integers<std::int8_t>(type.kind, bytes, values);
  if (type.bytes == 2) return convert_integers<std::int16_t>(type.kind, bytes, values);
  if (type.bytes == 4) return convert_integers<std::int32_t>(type.kind, bytes, values);
  convert_integers<std::int64_t>(type.kind, bytes, values);
}

void read_elements(InputFile& file, Index offset, ElementType type, const Reals& values,
                   std::vector<char>& buffer) {
  const auto target = std::visit([](auto all) { return std::as_writable_bytes(all); }, values);
  const Index count = count_of(values);
  if (type.kind == 'f' && !type.big_endian && count * type.bytes == std::ssize(target)) {
    return file.read(offset, target.data(), count * type.bytes);
  }
  const Index step = std::min(count, (Index{1} << 18) / type.bytes);
  buffer.resize(std::max<std::size_t>(buffer.size(), step * type.bytes));
  for (Index first = 0; first < count; first += step) {
    const Index length = std::min(step, count - first);
    file.read(offset + first * type.bytes, buffer.data(), length * type.bytes);
    convert_elements(type, buffer.data(), part_of(values, first, length));
  }
}

}  // namespace plait::io
