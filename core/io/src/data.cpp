#include <plait/core/io/data.hpp>

#include <plait/core/memory.hpp>

#include <algorithm>
#include <exception>

#include "threads.hpp"

namespace plait::io {

void share_among_threads(Interval rows, Index width, const std::function<void(Interval)>& work) {
  const Index most = std::min(rows.size(), rows.size() * width >> 18);
  if (most < 2 || !Kokkos::is_initialized()) return work(rows);
  const HostExec host;
  const Index parts = std::min<Index>(most, host.concurrency());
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
                 labels.names};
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

}  // namespace

template <class T>
Data<T> share_without_values(DataReader& reader, const Communicator& ranks) {
  return without_values<T>(reader, ranks.share_of(reader.rows()), ranks);
}

template <class T>
Data<T> read_data(const std::string& path, const ReadOptions& options, const Communicator& ranks,
                  Storage storage) {
  const PhaseTimer timer(ranks.log(), Phase::io);
  Data<T> data;
  ranks.fail_together([&] {
    DataReader reader(path, options, ranks);
    data = share_without_values<T>(reader, ranks);
    data.is_sparse = storage == Storage::as_stored && reader.is_sparse();
    if (data.is_sparse) {
      data.sparse = reader.read_sparse<T>(data.rows);
    } else {
      reader.read(data.rows, make_room(path, data));
    }
  });
  return data;
}

template <class T>
Data<T> read_all_rows(const std::string& path, const ReadOptions& options,
                      const Communicator& ranks) {
  const PhaseTimer timer(ranks.log(), Phase::io);
  return ranks.fail_together([&] {
    DataReader reader(path, options, ranks);
    Data<T> data = without_values<T>(reader, {0, reader.rows()}, ranks);
    const std::span<T> values = make_room(path, data);
    const auto part = [&](Interval rows) {
      return values.subspan(rows.begin * data.columns.count, rows.size() * data.columns.count);
    };
    const Interval own = reader.is_folder() ? ranks.share_of(reader.rows()) : data.rows;
    reader.read(own, part(own));
    for (int owner = 0; reader.is_folder() && owner < ranks.size(); ++owner)
      ranks.broadcast(part(share_of(reader.rows(), owner, ranks.size())), owner);
    return data;
  });
}

template Data<float> read_all_rows(const std::string&, const ReadOptions&, const Communicator&);
template Data<double> read_all_rows(const std::string&, const ReadOptions&, const Communicator&);
template Data<float> share_without_values(DataReader&, const Communicator&);
template Data<double> share_without_values(DataReader&, const Communicator&);
template Data<float> read_data(const std::string&, const ReadOptions&, const Communicator&,
                               Storage);
template Data<double> read_data(const std::string&, const ReadOptions&, const Communicator&,
                                Storage);

}  // namespace plait::io
