#include "hdf5_chunks.hpp"

#include <plait/core/memory.hpp>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "threads.hpp"

namespace plait::io {
namespace {

/// The chunks that one row of the dataset crosses.
struct ChunksOfRow {
  /// A range of the row: where it starts in the chunks, laid end to end, and its length.
  struct Run {
    Index source;
    Index length;
  };

  std::vector<std::vector<hsize_t>> corners;
  std::vector<Run> runs;

  ChunksOfRow(const Shape& shape, const Shape& chunk) {
    const Index last = std::ssize(shape) - 1;
    for (Index position = 0, width = row_size(shape); position < width;) {
      std::vector<hsize_t> corner(shape.size());
      Index number = 0;
      Index inside = 0;
      for (Index axis = 1, step = width; axis <= last; ++axis) {
        step /= shape[axis];
        const Index at = position / step % shape[axis];
        number = number * ((shape[axis] - 1) / chunk[axis] + 1) + at / chunk[axis];
        inside = inside * chunk[axis] + at % chunk[axis];
        corner[axis] = at - at % chunk[axis];
      }
      // A chunk's corner is the first of its entries in the row, and corners come in order.
      if (inside == 0) corners.push_back(corner);
      const Index rest = last == 0 ? 1 : shape[last] - position % shape[last];
      runs.push_back({number * entry_count(chunk) + inside, std::min(rest, chunk[last])});
      position += runs.back().length;
    }
  }
};

void fetch_chunk(const detail::Hdf5Object& dataset, const std::vector<hsize_t>& corner, Index bytes,
                 char* target) {
  hsize_t stored = 0;
  dataset.check(H5Dget_chunk_storage_size(dataset.id, corner.data(), &stored));
  require(static_cast<Index>(stored) == bytes, dataset.location(), ": is corrupt: a chunk holds ",
          stored, " bytes; expected ", bytes);
  std::uint32_t skipped_filters = 0;
#if H5_VERSION_GE(2, 0, 0)
  auto room = static_cast<std::size_t>(bytes);
  dataset.check(
      H5Dread_chunk2(dataset.id, H5P_DEFAULT, corner.data(), &skipped_filters, target, &room));
#else
  dataset.check(H5Dread_chunk(dataset.id, H5P_DEFAULT, corner.data(), &skipped_filters, target));
#endif
}

}  // namespace

void read_raw_chunks(const DatasetLayout& layout, const Shape& shape, Interval rows,
                     const Reals& values) {
  const Index width = row_size(shape);
  const Index size = layout.plain->bytes;
  const Index height = layout.chunk[0];
  const ChunksOfRow across(shape, layout.chunk);
  const Index chunk_bytes = entry_count(layout.chunk) * size;
  const Index chunk_row_bytes = chunk_bytes / height;
  const Index layer_bytes = std::ssize(across.corners) * chunk_bytes;
  const Index band_rows = std::max<Index>(1, (Index{1} << 19) / layer_bytes) * height;
  const Index band_bytes = band_rows / height * layer_bytes;
  require_host_memory(layout.dataset->location(), static_cast<double>(band_bytes));

  // HDF5 serves one thread at a time, while the others put their chunks in order.
  std::mutex library;
  const auto fetch_band = [&](Interval band, char* next) {
    const std::lock_guard lock(library);
    const QuietHdf5 quiet;
    for (Index first = band.begin; first < band.end; first += height) {
      for (std::vector<hsize_t> corner : across.corners) {
        corner[0] = first;
        fetch_chunk(*layout.dataset, corner, chunk_bytes, std::exchange(next, next + chunk_bytes));
      }
    }
  };
  // A thread takes at least so many rows, so that all bands together stay small beside the result.
  const Index share = 4 * band_rows;
  const Index start = rows.begin - rows.begin % height;
  share_among_threads({0, ceil_div(rows.end - start, share)}, share * width, [&](Interval shares) {
    std::vector<char> band(band_bytes);
    // Several rows at a time, so that each chunk is read in long ranges.
    const Index step = std::max<Index>(1, (Index{1} << 17) / (width * size));
    std::vector<char> tile(step * width * size);
    const Index end = std::min(start + shares.end * share, rows.end);
    for (Index top = start + shares.begin * share; top < end; top += band_rows) {
      const Index last = std::min(top + band_rows, end);
      fetch_band({top, last}, band.data());
      for (Index first = std::max(top, rows.begin), count = 0; first < last; first += count) {
        count = std::min({step, last - first, height - first % height});
        const char* const source =
            band.data() + (first - top) / height * layer_bytes + first % height * chunk_row_bytes;
        char* target = tile.data();
        for (const ChunksOfRow::Run& run : across.runs) {
          for (Index i = 0; i < count; ++i) {
            std::memcpy(target + i * width * size, source + run.source * size + i * chunk_row_bytes,
                        run.length * size);
          }
          target += run.length * size;
        }
        convert_elements(*layout.plain, tile.data(),
                         part_of(values, (first - rows.begin) * width, count * width));
      }
    }
  });
}

}  // namespace plait::io
