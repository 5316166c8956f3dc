#pragma once

#include <plait/core/io/reader.hpp>

#include "support/support.hpp"

namespace plait::test {

using Numbers = std::vector<double>;

inline Numbers all_values(io::DataReader& reader) {
  Numbers values(entry_count(reader.shape()));
  reader.read({0, reader.rows()}, std::span(values));
  return values;
}

inline Numbers values_in(const std::string& path, const io::ReadOptions& options = {}) {
  io::DataReader reader(path, options);
  return all_values(reader);
}

inline std::string refusal_of(const std::string& path, const io::ReadOptions& options = {}) {
  return error_of([&] { values_in(path, options); });
}

inline Numbers counting(Index count) {
  Numbers values(count);
  for (Index i = 0; i < count; ++i) values[i] = static_cast<double>(i);
  return values;
}

inline std::string io_sample(const std::string& name) { return data_file("io/" + name).string(); }

inline ::testing::AssertionResult mentions(const std::string& message, const std::string& part) {
  if (message.find(part) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "the message is \"" << message << '"';
}

/// The bytes as a gzip file of one stored block, for up to 65535 of them.
inline std::string gzipped(const std::string& bytes) {
  std::uint32_t checksum = ~0U;
  for (const char byte : bytes) {
    checksum ^= static_cast<std::uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) checksum = (checksum >> 1U) ^ ((checksum & 1U) * 0xedb88320U);
  }
  const auto word = [](std::uint32_t value) {
    return std::string(reinterpret_cast<char*>(&value), 4);
  };
  const auto size = static_cast<std::uint32_t>(bytes.size());
  return std::string("\x1f\x8b\x08\0\0\0\0\0\0\x03\x01", 11) + word(size | ~size << 16U) + bytes +
         word(~checksum) + word(size);
}

class Files : public ::testing::Test {
 protected:
  std::string saved(const std::string& name, const std::string& bytes) const {
    write_bytes(folder / name, bytes);
    return folder / name;
  }

  Index file_count() const {
    return std::distance(std::filesystem::directory_iterator(folder.path()), {});
  }

  TemporaryFolder folder;
};

}  // namespace plait::test
