#include <plait/core/io/data.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <exception>
#include <filesystem>

#include "rounding.hpp"
#include "threads.hpp"

namespace plait::io {

Index reading_threads() { return Kokkos::is_initialized() ? HostExec().concurrency() : 1; }

void share_among_threads(Interval rows, Index width, const std::function<void(Interval)>& work) {
  const Index parts = std::min({rows.size(), rows.size() * width >> 18, reading_threads()});
  if (parts < 2) return work(rows);
  const HostExec host;
  std::vector<std::exception_ptr> failures(parts);
  Kokkos::parallel_for("plait::core::read", Range<HostExec>(host, 0, parts), [&](Index part) {
    const Interval share = share_of(rows.size(), part, parts);
    try {
      work({rows.begin + share.begin, rows.begin + share.end});
    } catch (...) {
      failures[part] = std::current_exception();
    }
  });
  host.fence();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

namespace {

template <class T>
Data<T> without_values(DataReader& reader, Interval rows, const Communicator& ranks) {
  // Not by an initialiser list: if one throws, GCC 12 destroys the nested aggregates before it
  // twice.
  Data<T> data;
  data.shape = reader.shape();
  data.columns = reader.columns();
  data.rows = rows;
  data.fingerprint = reader.fingerprint(ranks);
  data.is_channels_last = reader.is_channels_last();
  const Labels& labels = reader.labels();
  if (labels.size() == 0) return data;
  data.classes = classes_of(labels);
  data.labels = {{labels.values.begin() + data.rows.begin, labels.values.begin() + data.rows.end},
                 labels.names,
                 labels.typed};
  return data;
}

/// Returns the values.
template <class T>
std::span<T> make_room(const std::string& path, Data<T>& data) {
  require_host_memory(text(path, ": an array of shape ", shape_text(data.shape)),
                      static_cast<double>(data.rows.size() * data.columns.count) * sizeof(T));
  data.values = allocate<T>(HostExec(), "plait::core::data", data.rows.size(), data.columns.count);
  return {data.values.data(), data.values.size()};
}

template <class T>
Data<T> read_share(DataReader& reader, const Communicator& ranks, Storage storage) {
  Data<T> data = share_without_values<T>(reader, ranks);
  data.is_sparse = storage == Storage::as_stored && reader.is_sparse();
  if (data.is_sparse) {
    data.sparse = reader.read_sparse<T>(data.rows);
  } else {
    reader.read(data.rows, make_room(reader.path(), data));
  }
  return data;
}

/// Surveys all ranks' rows. While float is enough, this rank's are kept in `floats`, if given.
Precision survey_rows(DataReader& reader, const Communicator& ranks, Data<float>* floats) {
  const Interval own = ranks.share_of(reader.rows());
  const Index width = reader.columns().count;
  const bool sparse = floats != nullptr ? floats->is_sparse : reader.is_sparse();
  if (std::ranges::count(reader.columns().kinds, ColumnKind::time) > 0) return Precision::float64;
  PrecisionSurvey survey(reader.shape().size() <= 2);
  std::vector<double> block;
  const auto add_block = [&](Interval rows, bool keeps) {
    if (!sparse) {
      require_host_memory(reader.path() + ": one row", 8.0 * static_cast<double>(width));
      block.resize(rows.size() * width);
      reader.read(rows, std::span(block));
      survey.add_rows(block, width);
      if (keeps)
        std::copy(block.begin(), block.end(),
                  floats->values.data() + (rows.begin - own.begin) * width);
      return;
    }
    const SparseRows<double> read = reader.read_sparse<double>(rows);
    for (std::size_t e = 0; e < read.values.size(); ++e)
      survey.add(read.columns[e], read.values[e]);
    if (!keeps) return;
    floats->sparse.offsets = read.offsets;
    floats->sparse.columns = read.columns;
    floats->sparse.values.assign(read.values.begin(), read.values.end());
  };
  // A share's first row is compared with the one before, as on one rank.
  if (own.begin > 0) add_block({own.begin - 1, own.begin}, false);
  // Text is parsed in blocks that stay in cache. Other formats may decode more than is asked for.
  const Index values = reader.stored_type() == "text" ? std::min<Index>(32, reading_threads()) << 17
                                                      : Index{1} << 22;
  const Index step = sparse ? (floats != nullptr ? own.size() : Index{1} << 14)
                            : std::max<Index>(1, values / width);
  for (Index first = own.begin; first < own.end; first += step)
    add_block({first, std::min(first + step, own.end)}, floats != nullptr);
  return static_cast<Precision>(ranks.reduced(static_cast<int>(survey.needed()), Reduction::max));
}

}  // namespace

Precision precision_for(const Source& source, ReadOptions options, const Communicator& ranks) {
  std::error_code absent;
  // Pictures and frames are whole numbers of few bits, and costly to open.
  if (source.is_folder() || is_video(source.name())) return Precision::float32;
  if (std::filesystem::is_other(source.name(), absent)) return Precision::float64;
  const PhaseTimer timer(ranks.log(), Phase::io);
  options.allow_missing = options.allow_text = true;
  options.labels = {};
  try {
    return ranks.fail_together([&] {
      DataReader reader(source, options, ranks);
      if (fits_in_float(reader.stored_type())) return Precision::float32;
      return survey_rows(reader, ranks, nullptr);
    });
  } catch (const Error&) {
    // The job may not read the cell at fault, and else refuses it in its own words.
    return Precision::float64;
  }
}

AnyData read_data_as_needed(const Source& source, const ReadOptions& options,
                            const Communicator& ranks, Storage storage) {
  const PhaseTimer timer(ranks.log(), Phase::io);
  return ranks.fail_together([&]() -> AnyData {
    DataReader reader(source, options, ranks);
    if (fits_in_float(reader.stored_type())) return read_share<float>(reader, ranks, storage);
    {
      Data<float> data = share_without_values<float>(reader, ranks);
      data.is_sparse = storage == Storage::as_stored && reader.is_sparse();
      if (!data.is_sparse) make_room(source.name(), data);
      if (survey_rows(reader, ranks, &data) == Precision::float32) return data;
    }
    return read_share<double>(reader, ranks, storage);
  });
}

template <class T>
Data<T> share_without_values(DataReader& reader, const Communicator& ranks) {
  return without_values<T>(reader, ranks.share_of(reader.rows()), ranks);
}

template <class T>
Data<T> read_data(const Source& source, const ReadOptions& options, const Communicator& ranks,
                  Storage storage) {
  const PhaseTimer timer(ranks.log(), Phase::io);
  return ranks.fail_together([&] {
    DataReader reader(source, options, ranks);
    return read_share<T>(reader, ranks, storage);
  });
}

template <class T>
Data<T> read_all_rows(const Source& source, const ReadOptions& options, const Communicator& ranks) {
  const PhaseTimer timer(ranks.log(), Phase::io);
  return ranks.fail_together([&] {
    DataReader reader(source, options, ranks);
    Data<T> data = without_values<T>(reader, {0, reader.rows()}, ranks);
    const std::span<T> values = make_room(source.name(), data);
    const Interval own = reader.is_folder() ? ranks.share_of(reader.rows()) : data.rows;
    const Index width = data.columns.count;
    reader.read(own, values.subspan(own.begin * width, own.size() * width));
    if (reader.is_folder())
      ranks.all_gather_in_place(values, ranks.all_gather<Index>(Shape{own.size() * width}));
    return data;
  });
}

PLAIT_INSTANTIATE(read_all_rows);
PLAIT_INSTANTIATE(share_without_values);
PLAIT_INSTANTIATE(read_data);

}  // namespace plait::io
