#pragma once

#include <plait/core/array.hpp>
#include <plait/core/io/reader.hpp>
#include <plait/core/precision.hpp>

#include <string>
#include <variant>

namespace plait::io {

/// Any View as a source. One that is contiguous on the host is not copied.
template <class View>
Source source_of(const Exec& exec, const View& view, const std::string& name = "array") {
  const auto held = std::make_shared<decltype(to_host(exec, view))>(to_host(exec, view));
  return {name,
          {shape_of(view), std::span<typename View::const_value_type>(held->data(), held->size()),
           held}};
}

/// A rank's share of a source, in host memory.
template <class T>
struct Data {
  /// Of the whole file, after `ReadOptions::rows`.
  Shape shape;
  Columns columns;
  /// The rows that this rank holds.
  Interval rows;
  /// [rows.size(), columns.count]; empty if `is_sparse`.
  HostArray<T, 2> values;
  bool is_sparse = false;
  SparseRows<T> sparse;
  /// Of this rank's rows; empty if there are none.
  Labels labels;
  /// The distinct labels of the whole file, the same on every rank.
  Labels classes;
  /// See DataReader::fingerprint.
  std::string fingerprint;
  /// See DataReader::is_channels_last.
  bool is_channels_last = false;
};

enum class Storage { dense, as_stored };

/// Reads any supported file; each rank gets `ranks.share_of` the rows. Collective: a fault in any
/// rank's share, or a share that does not fit in memory, throws on all. T is float or double.
template <class T>
Data<T> read_data(const Source& source, const ReadOptions& options = {},
                  const Communicator& ranks = {}, Storage storage = Storage::dense);

/// The precision that a file's values need, by a `PrecisionSurvey` of all of them. That takes a
/// pass over the file, unless float holds its type. A pipe, which has only one, gets double.
/// Collective.
Precision precision_for(const Source& source, ReadOptions options = {},
                        const Communicator& ranks = {});

using AnyData = std::variant<Data<float>, Data<double>>;

/// `read_data` in the precision that the values need. If that is float, it takes no further pass.
AnyData read_data_as_needed(const Source& source, const ReadOptions& options = {},
                            const Communicator& ranks = {}, Storage storage = Storage::dense);

/// Every rank gets all rows, dense. Of a folder, each decodes a share for all. Collective.
template <class T>
Data<T> read_all_rows(const Source& source, const ReadOptions& options, const Communicator& ranks);

/// All that `read_data` gives but the values, for reading those piece by piece. Collective.
template <class T>
Data<T> share_without_values(DataReader& reader, const Communicator& ranks = {});

}  // namespace plait::io
