#pragma once

#include <plait/core/io/box.hpp>
#include <plait/core/process_grid.hpp>
#include <plait/neuro/network.hpp>

namespace plait::neuro::detail {

inline Shape dimensions_of(BatchShape batch) {
  return {batch.samples, batch.rows, batch.columns, batch.channels};
}

/// A part of an array [samples, rows, columns, channels].
inline io::Box box_of(Interval samples, const Rectangle& area, Index channels) {
  return {{samples.begin, area.rows.begin, area.columns.begin, 0},
          {samples.size(), area.rows.size(), area.columns.size(), channels}};
}

/// Which of the first two axes of [samples, rows, columns, channels] a file has.
struct StoredAxes {
  bool samples = true;
  bool rows = true;

  Shape of(Shape all) const {
    if (!rows) all.erase(all.begin() + 1);
    if (!samples) all.erase(all.begin());
    return all;
  }

  io::Box of(const io::Box& all) const {
    io::Box box{of(all.offset), of(all.extent)};
    // A rank may be without the lone sample.
    if (!samples) box.extent[0] *= all.extent[0];
    return box;
  }
};

/// "layers/0/dictionary" and the like.
inline std::string layer_entry(std::size_t layer, std::string_view name) {
  return text("layers/", layer, "/", name);
}

}  // namespace plait::neuro::detail
