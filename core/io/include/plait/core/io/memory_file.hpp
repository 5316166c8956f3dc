#pragma once

#include <plait/core/error.hpp>
#include <plait/core/labels.hpp>

#include <cstdint>
#include <memory>
#include <span>
#include <variant>

namespace plait::io {

/// An array in host memory that stands in for a file. While it lives, `DataReader`, `ArrayWriter`
/// and the functions for labels take its `path` on this thread, and so does every job that is built
/// on them.
struct MemoryFile {
  using Values =
      std::variant<std::span<const float>, std::span<const double>, std::span<const std::uint8_t>,
                   std::span<const int>, std::span<const Index>>;

  /// To be written. With several ranks, each ends up with the whole array.
  explicit MemoryFile(const std::string& name);
  /// To be read. The row-major values are not copied, and every rank gives the same.
  MemoryFile(const std::string& name, Shape shape, Values values);
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  /// The newest with this path, or null.
  static MemoryFile* find(const std::string& path);

  /// The name in angle brackets.
  std::string path;
  Shape shape;
  Values values;
  /// Keeps written values alive, beyond the file too.
  std::shared_ptr<const void> storage;
  /// What a file of labels holds, in place of values.
  Labels labels;
};

}  // namespace plait::io
