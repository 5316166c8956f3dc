#include <plait/core/io/survey.hpp>

#include <plait/core/checksum.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "boxes.hpp"

namespace plait::io {
namespace {

/// Calls `visit` with each block of this rank's share of the rows.
void for_each_row_block(const DataReader& reader, const Communicator& ranks, Index rows_at_once,
                        const std::function<void(Interval)>& visit) {
  const Interval share = ranks.share_of(reader.rows());
  ranks.fail_together([&] {
    for (Index first = share.begin; first < share.end; first += rows_at_once) {
      visit({first, std::min(share.end, first + rows_at_once)});
    }
  });
}

/// Large enough for compressed HDF5 chunks to be decoded only a few times.
Index streamed_rows(const DataReader& reader) {
  return std::max<Index>(1, (Index{1} << 20) / reader.columns().count);
}

std::span<const double> read_block(DataReader& reader, Interval rows, std::vector<double>& block) {
  const auto entries = static_cast<std::size_t>(rows.size() * reader.columns().count);
  if (entries > block.size())
    require_host_memory(reader.path() + ": one row", 16 * static_cast<double>(entries));
  block.resize(entries);
  reader.read(rows, std::span(block));
  return block;
}

template <class T>
bool can_hold(double value) {
  using Limits = std::numeric_limits<T>;
  if constexpr (Limits::is_integer) {
    // Past 2^53 a double may already have rounded the number.
    return value == std::trunc(value) && std::abs(value) < 0x1p53 &&
           value >= static_cast<double>(Limits::min()) &&
           value <= static_cast<double>(Limits::max());
  }
  return !(std::abs(value) > static_cast<double>(Limits::max()));
}

template <class T>
void convert_to(DataReader& reader, const std::string& path, const Shape& shape,
                const std::string& type, const WriteOptions& options, const Communicator& ranks) {
  ArrayWriter<T> writer(path, shape, options, ranks);
  const Index width = reader.columns().count;
  std::vector<double> block;
  std::vector<T> converted;
  for_each_row_block(reader, ranks, streamed_rows(reader), [&](Interval rows) {
    const std::span<const double> values = read_block(reader, rows, block);
    const Index at = std::find_if_not(values.begin(), values.end(),
                                      [](double value) { return can_hold<T>(value); }) -
                     values.begin();
    if (at < std::ssize(values)) {
      fail(reader.path(), ": row ", rows.begin + at / width + 1, ", column ", at % width + 1,
           " is ", values[at], ", which cannot be written exactly as ", type);
    }
    converted.assign(values.begin(), values.end());
    writer.write_rows(rows.begin, converted);
  });
  writer.commit();
}

}  // namespace

Summary summarise(DataReader& reader, const Communicator& ranks) {
  return ranks.fail_together([&] {
    Summary all{.lowest = HUGE_VAL, .highest = -HUGE_VAL};
    const Columns& columns = reader.columns();
    Index texts = 0;
    const auto include = [&](std::span<const double> values) {
      Summary part = all;
      for (Index i = 0; i < std::ssize(values); ++i) {
        const double value = values[i];
        const bool missing = std::isnan(value);
        if (!columns.categories.empty() && !missing && columns.is_text(i % columns.count)) {
          ++texts;
          continue;
        }
        part.missing += missing ? 1 : 0;
        part.non_zeros += value != 0 && !missing ? 1 : 0;
        part.lowest = std::min(part.lowest, value);
        part.highest = std::max(part.highest, value);
        part.mean += missing ? 0 : value;
      }
      all = part;
    };
    std::vector<double> block;
    const Index step = std::max<Index>(streamed_rows(reader), reader.is_sparse() ? 16 : 1);
    for_each_row_block(reader, ranks, step, [&](Interval rows) {
      if (!reader.is_sparse()) return include(read_block(reader, rows, block));
      block = reader.read_sparse<double>(rows).values;
      if (std::ssize(block) < rows.size() * reader.columns().count) block.push_back(0);
      include(block);
    });
    all = {ranks.reduced(all.missing), ranks.reduced(all.non_zeros),
           ranks.reduced(all.lowest, Reduction::min), ranks.reduced(all.highest, Reduction::max),
           ranks.reduced(all.mean)};
    const Index present = entry_count(reader.shape()) - all.missing - ranks.reduced(texts);
    all.mean /= static_cast<double>(present);
    if (present == 0)
      all.lowest = all.highest = all.mean = std::numeric_limits<double>::quiet_NaN();
    return all;
  });
}

std::string checksum(DataReader& reader, const Communicator& ranks, Shares shares) {
  constexpr Index most_entries = Index{1} << 24;
  const Shape& shape = reader.shape();
  const Index width = reader.columns().count;
  Checksum sum;
  std::vector<double> block;
  if (reader.is_folder()) {
    ranks.fail_together([&] {
      for (Index row = 0; row < reader.rows(); ++row) {
        if (is_own(row, reader.rows(), ranks, shares))
          sum.add_all(row * width, read_block(reader, {row, row + 1}, block));
      }
    });
    return sum.total(ranks);
  }
  for_each_row_block(reader, ranks, streamed_rows(reader), [&](Interval rows) {
    if (width <= most_entries)
      return sum.add_all(rows.begin * width, read_block(reader, rows, block));
    // One picture may be larger than a rank's memory.
    const Index line = width / shape[1];
    const Index step = std::max<Index>(1, most_entries / line);
    Box box = box_of_rows(shape, rows);
    for (; box.offset[1] < shape[1]; box.offset[1] += step) {
      box.extent[1] = std::min(step, shape[1] - box.offset[1]);
      block.resize(box.extent[1] * line);
      reader.read_box(box, std::span(block));
      sum.add_all<double>(rows.begin * width + box.offset[1] * line, block);
    }
  });
  return sum.total(ranks);
}

std::string lossless_type(const DataReader& reader) {
  const std::string stored = reader.stored_type();
  if (stored == "uint8" || stored == "bool") return "uint8";
  if (stored.find("int") != std::string::npos) return "int64";
  return stored == "float16" || stored == "float32" ? "float32" : "float64";
}

void convert(DataReader& reader, const std::string& path, const std::string& type,
             const WriteOptions& options, const Communicator& ranks) {
  convert(reader, path, type, options, ranks, {reader.shape().begin() + 1, reader.shape().end()});
}

void convert(DataReader& reader, const std::string& path, const std::string& type,
             const WriteOptions& options, const Communicator& ranks, const Shape& row_shape) {
  ranks.fail_together([&] {
    require(entry_count(row_shape) == reader.columns().count, reader.path(), ": a row has ",
            reader.columns().count, " values; the shape ", shape_text(row_shape), " has ",
            entry_count(row_shape));
    Shape shape = row_shape;
    shape.insert(shape.begin(), reader.rows());
    if (type == "uint8") return convert_to<std::uint8_t>(reader, path, shape, type, options, ranks);
    if (type == "int64") return convert_to<Index>(reader, path, shape, type, options, ranks);
    if (type == "float32") return convert_to<float>(reader, path, shape, type, options, ranks);
    require(type == "float64", "the type is '", type,
            "'; expected uint8, int64, float32 or float64");
    convert_to<double>(reader, path, shape, type, options, ranks);
  });
}

}  // namespace plait::io
