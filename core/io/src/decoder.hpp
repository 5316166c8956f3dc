#pragma once

#include <plait/core/io/reader.hpp>

#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "boxes.hpp"
#include "input_file.hpp"

namespace plait::io {

/// Where values go, in either precision.
using Reals = std::variant<std::span<float>, std::span<double>>;

inline Reals part_of(const Reals& values, Index first, Index count) {
  return std::visit([&](auto all) { return Reals(all.subspan(first, count)); }, values);
}

struct SparseEntry {
  int column;
  double value;
};

/// One format's view of one file. Its constructor fills the description, and DataReader checks the
/// arguments and the values of every read.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  virtual void read(Interval rows, const Reals& values) = 0;

  /// By default, cuts the box out of whole rows.
  virtual void read_box(const Box& box, const Reals& values, const Communicator& ranks);

  /// For sparse formats: a row's entries, by ascending column.
  virtual void read_entries(Index /*row*/, std::vector<SparseEntry>& /*entries*/) {}

  /// For messages about a value that was read.
  virtual std::string place_of(Index row, Index column);

  /// As in DataReader.
  virtual TableLayout table_layout() const;
  virtual std::vector<std::string> cells(Index row);

  std::string format;
  std::string stored_type;
  Shape shape;
  /// All but the count, which the shape gives.
  Columns columns;
  Labels labels;
  /// Of the whole file, for a sparse format; else -1.
  Index non_zeros = -1;
  /// Whether it has applied the options that choose and match columns itself.
  bool chose_columns = false;
  /// Whether the format itself says that the axes are [N, H, W, C].
  bool channels_last = false;
  bool seekable = false;
  /// Whether it holds text in `labels`, and no numbers.
  bool only_text = false;
};

class SparseDecoder : public Decoder {
 public:
  void read(Interval rows, const Reals& values) final;

 protected:
  /// Sorts by column, and returns false if one appears twice.
  static bool put_in_order(std::vector<SparseEntry>& entries);
};

/// Rows that take about a megabyte as doubles; at least one.
Index rows_per_block(Index columns);

/// Which of a file's columns become the data and the labels.
struct ColumnChoice {
  std::vector<Index> kept;
  /// -1 if there is none.
  Index label = -1;
  ColumnKind label_kind = ColumnKind::open;
  /// With the kinds that the model has or the user names.
  Columns columns;
};

/// `names` is empty or has `width` entries. A first column without a name, as pandas and R write
/// their row numbers, is left out.
ColumnChoice choose_columns(const std::string& path, const std::vector<std::string>& names,
                            Index width, const ReadOptions& options);

/// Applies the options that choose and match columns to a source that has not.
std::unique_ptr<Decoder> with_chosen_columns(std::unique_ptr<Decoder> source,
                                             const std::string& path, const ReadOptions& options);

/// Gathers labels as they are met, storing each distinct text once.
class LabelCollector {
 public:
  LabelCollector();
  LabelCollector(const LabelCollector&) = delete;
  LabelCollector& operator=(const LabelCollector&) = delete;
  ~LabelCollector();

  void add(std::string_view label);
  /// Numbers if every text spells one, unless they are categories: by `kind`, or because two such
  /// as 1.1 and 1.10 would become one.
  Labels finish(char decimal = '.', ColumnKind kind = ColumnKind::open);

 private:
  struct Seen;
  std::unique_ptr<Seen> seen_;
};

/// For a format whose library the build lacks.
[[noreturn]] void refuse_without(const std::string& path, std::string_view format,
                                 std::string_view library);

inline bool is_npy(std::string_view head) { return head.starts_with("\x93NUMPY"); }
inline bool is_zip(std::string_view head) { return head.starts_with("PK\x03\x04"); }
bool is_idx(std::string_view head);
inline bool is_png(std::string_view head) { return head.starts_with("\x89PNG"); }
inline bool is_tiff(std::string_view head) {
  using namespace std::string_view_literals;
  const std::string_view mark = head.substr(0, 4);
  return mark == "II*\0"sv || mark == "MM\0*"sv || mark == "II+\0"sv || mark == "MM\0+"sv;
}
inline bool is_image(std::string_view head) {
  return is_png(head) || is_tiff(head) || head.starts_with("\xff\xd8\xff");
}
bool is_libsvm(LineReader& lines, const TextOptions& options);

std::unique_ptr<Decoder> open_npy(InputFile file);
std::unique_ptr<Decoder> open_idx(InputFile file);
std::unique_ptr<Decoder> open_pvp(InputFile file);
std::unique_ptr<Decoder> open_csv(LineReader lines, const ReadOptions& options);
std::unique_ptr<Decoder> open_matrix_market(LineReader lines);
std::unique_ptr<Decoder> open_libsvm(LineReader lines, const ReadOptions& options);
/// An empty `name` asks for the file's only dataset.
std::unique_ptr<Decoder> open_hdf5(const std::string& path, const std::string& name);

/// An empty `name` asks for the archive's only array.
std::unique_ptr<Decoder> open_npz(const std::string& path, const std::string& name);

/// The labels in a text file of one column. `expected` rows, if known, tell a header from a label.
Labels read_label_lines(LineReader lines, const TextOptions& options,
                        std::optional<Index> expected);

}  // namespace plait::io
