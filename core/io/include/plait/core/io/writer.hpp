#pragma once

#include <plait/core/detail/host_entries.hpp>
#include <plait/core/detail/plain.hpp>
#include <plait/core/io/box.hpp>
#include <plait/core/io/labels.hpp>
#include <plait/core/io/pvp.hpp>
#include <plait/core/io/source.hpp>
#include <plait/core/settings.hpp>
#include <plait/core/table.hpp>

#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace plait::io {

struct WriteOptions {
  /// HDF5: the dataset's name and the settings in the file's header.
  std::string name = "data";
  Settings settings;
  /// CSV and TSV get these as a header, and none without them. HDF5 stores them too.
  std::vector<std::string> column_names;
  /// Activity is [N, H, W, C] or [H, W, C]; weights are [K, Ph, Pw, C].
  PvpKind pvp = PvpKind::dense_activity;
  /// As in `Columns`. CSV and TSV get the texts, and other formats their positions.
  std::vector<std::vector<std::string>> categories{};
  /// As in `Columns`. CSV and TSV get dates, true and false, and nothing for what is left out.
  std::vector<ColumnKind> kinds{};
  std::vector<std::string> spellings{};
};

/// For rows with these columns.
inline WriteOptions write_options_for(const Columns& columns) {
  return {.column_names = columns.names,
          .categories = columns.categories,
          .kinds = columns.kinds,
          .spellings = columns.spellings};
}

/// Whether a path names a table of text: csv, tsv or txt.
bool is_table_output(const std::string& path);

/// Writes an array piece by piece, atomically, in the format that the extension names: npy, h5,
/// hdf5, csv, tsv, txt, pvp, or png (a sheet of [N, H, W] or [N, H, W, C]). The pieces may come
/// in any order and from any rank, and must cover the array once. No rank holds more than its
/// piece. T is float, double, int, Index or std::uint8_t, in host memory.
template <class T>
class ArrayWriter {
 public:
  /// Collective.
  ArrayWriter(const Sink& sink, const Shape& shape, const WriteOptions& options = {},
              const Communicator& ranks = {});
  ArrayWriter(const ArrayWriter&) = delete;
  ArrayWriter& operator=(const ArrayWriter&) = delete;
  ~ArrayWriter();

  /// Whole rows from `first_row` on. Not collective.
  void write_rows(Index first_row, std::span<const T> values);
  /// Collective.
  void write_box(const Box& box, std::span<const T> values);
  /// Collective. Without it nothing appears.
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

namespace detail {
template <class T>
void write_shares(const Sink& sink, std::span<const T> values, Shape shape,
                  const WriteOptions& options, const Communicator& ranks);
}

/// Writes a vector, a span of host memory or any View, of this shape. With several ranks
/// each gives its own rows and their shape, and the file holds them in rank order.
template <class Values>
void write_array(const Sink& sink, const Values& values, const Shape& shape,
                 const WriteOptions& options = {}, const Communicator& ranks = {}) {
  using T = plait::detail::Plain<decltype(*values.data())>;
  ranks.fail_together([&] {
    const auto entries = detail::host_entries(values);
    detail::write_shares(sink, std::span<const T>(entries.data(), entries.size()), shape, options,
                         ranks);
  });
}

/// Writes each rank's labels in rank order: text as text, whole numbers as integers.
void write_labels(const Sink& sink, const Labels& labels, const WriteOptions& options = {},
                  const Communicator& ranks = {});

/// Refuses a path that is unwritable, or whose extension ArrayWriter does not know.
void require_array_output(const std::string& path);

}  // namespace plait::io
