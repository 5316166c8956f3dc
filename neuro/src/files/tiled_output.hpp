#pragma once

#include <plait/core/io/output.hpp>
#include <plait/core/io/writer.hpp>

#include "files/boxes.hpp"

namespace plait::neuro::detail {

/// An array [samples, rows, columns, channels] in a file that may lack the first two axes.
template <class T>
struct TiledOutput {
  StoredAxes axes;
  io::ArrayWriter<T> writer;

  TiledOutput(const io::Sink& sink, BatchShape shape, StoredAxes wanted,
              const io::WriteOptions& options, const Communicator& ranks)
      : axes(io::extension_of(sink.name()) == "pvp" ? StoredAxes{} : wanted),
        writer(sink, axes.of(dimensions_of(shape)), options, ranks) {}

  void write(const io::Box& box, std::span<const T> values) {
    writer.write_box(axes.of(box), values);
  }
};

}  // namespace plait::neuro::detail
