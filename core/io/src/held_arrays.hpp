#pragma once

#include <plait/core/io/source.hpp>

#include "decoder.hpp"

namespace plait::io {

std::unique_ptr<Decoder> open_memory(const Source& source);

/// Fills a sink in memory for an ArrayWriter.
template <class T>
class MemoryOutput {
 public:
  MemoryOutput(const Sink& sink, const Shape& shape);

  void write(const Box& box, const T* values);
  /// Collective.
  void commit(const Communicator& ranks);

 private:
  Sink sink_;
  Shape shape_;
  std::shared_ptr<T> entries_;
};

}  // namespace plait::io
