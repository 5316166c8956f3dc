#pragma once

#include <plait/core/io/box.hpp>
#include <plait/core/io/labels.hpp>
#include <plait/core/io/source.hpp>
#include <plait/core/io/times.hpp>
#include <plait/core/options.hpp>
#include <plait/core/table.hpp>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace plait::io {

/// Settles a text file that has two readings. What is left unset is detected.
struct TextOptions {
  /// A space stands for any run of blanks.
  std::optional<char> delimiter;
  /// '.' or ','. The other one may then group thousands.
  std::optional<char> decimal;
  std::optional<bool> header;
  /// Lines to pass over before anything is detected.
  Index skip_lines = 0;
  /// Whether LIBSVM features count from 0.
  std::optional<bool> zero_based;
  std::optional<DateOrder> date_order{};
};
OptionList options_of(TextOptions& all);

struct ReadOptions {
  /// Keeps the first rows only.
  std::optional<Index> rows;
  /// One label per row.
  Source labels;
  /// A column of the data to take the labels from: its name, or its position from 0 (-1 is last).
  std::string label_column;
  /// Columns to leave out, by name or position.
  std::vector<std::string> drop_columns;
  /// Missing values are read as NaN. If not allowed, the first is refused with row and column.
  /// Infinities are always refused.
  bool allow_missing = false;
  /// A model's columns. Named columns are put in its order, its label column is taken as the labels
  /// if it is there, LIBSVM is cut or padded to its width, and any other width is refused.
  std::optional<Columns> match;
  TextOptions text;
  /// Reads a table's columns of text as positions in `Columns::categories`, which are sorted, and
  /// its times as seconds. With `match`, its kinds and categories decide instead, and texts that it
  /// lacks come after them.
  bool allow_text = false;
  /// Such as "zip=category": a column, by name or position, and category, count, real or time.
  std::vector<std::string> column_kinds{};
  /// Leaves out the columns of a text file that hold the times of its rows, and warns of them.
  bool drop_clocks = false;
};

/// The kind in a word of `column_kinds`, or in its value in Python.
ColumnKind column_kind_named(const std::string& name);

/// All the columns of a table, also those that are not read.
struct TableLayout {
  /// Empty if it has no header.
  std::vector<std::string> names;
  /// For each, its position among the columns that are read, or −1.
  std::vector<Index> places;
  char delimiter = ',';
  char decimal = '.';
};

/// Which rank decodes which image of a folder.
enum class Shares {
  /// As `Communicator::share_of` says.
  blocks,
  /// Image i goes to rank i modulo their number, so that all share any range of the folder.
  in_turn
};

inline bool is_own(Index image, Index images, const Communicator& ranks, Shares shares) {
  if (shares == Shares::in_turn) return image % ranks.size() == ranks.rank();
  return image >= ranks.share_of(images).begin && image < ranks.share_of(images).end;
}

/// Any source as an array whose first axis is the rows; docs/data.md lists the formats.
/// Images, folders of them, video and pvp activity are [N, H, W, C]; pvp weights are the last
/// frame's [K, Ph, Pw, C]; an HDF5 dataset is "file.h5:/name", and an array of an archive
/// "file.npz:name".
///
/// Only the labels are kept in memory, so a file may be larger than it. Rows can be read in any
/// order; ascending is fastest for gzip and video. T is float or double. `precision_for` (data.hpp)
/// says which the data need, and reading floats warns if the first rows show them to be too coarse.
class DataReader {
 public:
  /// Collective: if one rank cannot open the file, all throw. The ranks share the headers of a
  /// folder.
  explicit DataReader(const Source& source, const ReadOptions& options = {},
                      const Communicator& ranks = {});
  DataReader(DataReader&&) noexcept;
  DataReader& operator=(DataReader&&) noexcept;
  ~DataReader();

  /// The name of its source.
  const std::string& path() const;
  /// Such as "csv" or "npy".
  std::string format() const;
  /// The type of an entry in the file, such as "uint8", "float32" or "text".
  std::string stored_type() const;
  const Shape& shape() const;
  Index rows() const { return shape().front(); }
  const Columns& columns() const;
  /// Whether the file stores only non-zeros. Either `read` works on either kind of file.
  bool is_sparse() const;
  bool is_folder() const;
  /// Whether any part can be read without decoding or inflating others, as in npy and HDF5.
  bool is_seekable() const;
  /// Whether the format itself says that the axes are [N, H, W, C], as pictures, video and pvp do.
  bool is_channels_last() const;
  /// Those of all rows; empty if there are none.
  const Labels& labels() const;

  /// Fills `values`, which is [rows.size(), columns().count]. Not collective.
  template <class T>
  void read(Interval rows, std::span<T> values);

  template <class T>
  SparseRows<T> read_sparse(Interval rows);

  /// Fills `values` with a part of `shape()`. Collective. From HDF5, npy and IDX only the box
  /// is read.
  template <class T>
  void read_box(const Box& box, std::span<T> values);

  TableLayout table_layout() const;
  /// A row with all the file's columns, as it spells them or else in the fewest digits.
  std::vector<std::string> cells(Index row);

  /// The shape and a checksum of the leading rows and the labels, the same on every rank: a
  /// setting that ties a checkpoint to its data.
  std::string fingerprint();
  /// The same, but of a folder each rank decodes only its own images. Collective.
  std::string fingerprint(const Communicator& ranks, Shares shares = Shares::blocks);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The labels in a file of one column, numbers or text.
Labels read_labels(const Source& source, const TextOptions& text = {});
/// The same where their number is known, which tells a header from a label.
Labels read_labels(const Source& source, const TextOptions& text, std::optional<Index> expected);

/// A whole file as UTF-8 text, for parsers outside this layer: gzip and UTF-16 are decoded and a
/// byte-order mark is dropped. A longer file than `max_bytes` is refused.
std::string read_text(const std::string& path, Index max_bytes = Index{1} << 30);

}  // namespace plait::io
