#pragma once

#include <plait/core/io/memory_file.hpp>

#include "source.hpp"

namespace plait::io {

std::unique_ptr<Source> open_memory(const MemoryFile& file);

/// Fills a MemoryFile for an ArrayWriter.
template <class T>
class MemoryOutput {
 public:
  MemoryOutput(MemoryFile& file, const Shape& shape);

  void write(const Box& box, const T* values);
  /// Collective.
  void commit(const Communicator& ranks);

 private:
  MemoryFile& file_;
  Shape shape_;
  std::shared_ptr<T> entries_;
};

}  // namespace plait::io
