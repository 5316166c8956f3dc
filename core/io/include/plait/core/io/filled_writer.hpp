#pragma once

#include <plait/core/io/reader.hpp>
#include <plait/core/io/writer.hpp>

namespace plait::io {

/// Writes a source again with its gaps filled, and every other cell as it came. A table of text
/// keeps all the source's columns, in their order and spelling. Any other format gets the columns
/// that were read, in double unless T holds every value of the source's type.
template <class T>
class FilledWriter {
 public:
  /// Collective. `source` must outlive it, and `columns` says how to spell what is filled in.
  FilledWriter(const std::string& path, DataReader& source, const Columns& columns,
               const Communicator& ranks = {});
  FilledWriter(const FilledWriter&) = delete;
  FilledWriter& operator=(const FilledWriter&) = delete;
  ~FilledWriter();

  /// The gaps are where `asked` is NaN. Each rank writes its `share_of` the rows, in order.
  void write_rows(Index first_row, std::span<const T> asked, std::span<const T> answers);
  /// Collective.
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::io
