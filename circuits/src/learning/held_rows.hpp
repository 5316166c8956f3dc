#pragma once

#include <plait/circuits/training.hpp>

#include "runtime/row_exchange.hpp"

namespace plait::circuits::detail {

/// The rows that a rank brings to training: in a table, or read into one window by window.
///
/// Rows are numbered as on one rank: every holder's training rows in rank order, and then the
/// validation rows likewise.
template <class T>
class HeldRows {
 public:
  /// `holders` is this process alone if it has all the data. Collective.
  HeldRows(const Array<const T, 2>& table, Index validation_rows, const Communicator& holders);
  /// Reads all rows now if they fit in `memory` bytes.
  HeldRows(const Exec& exec, const RowSource<T>& source, Index variables, Index validation_rows,
           const Communicator& holders, double memory);

  const Communicator& holders() const { return holders_; }
  Index total() const { return segments_.back().end; }
  Index total_validation() const { return total() - segments_[holders_.size()].begin; }
  bool streams() const { return static_cast<bool>(read_); }
  const T* table() const { return table_.data(); }

  /// Goes once through this rank's rows, with the number of each block's first row.
  void for_each_block(const Exec& exec,
                      const std::function<void(const Array<const T, 2>&, Index)>& visit);

  /// Of all rows, from those of each rank's own. Collective.
  std::vector<int> all_labels(std::span<const int> own) const;

  /// Sorts rows that may be taken in any order, so that all holders have some of each `piece`.
  void interleave(std::span<Index> rows, Index piece) const;

  /// Where some rows of an order are. This rank's are then in the table. Windows look ahead in the
  /// order, so a new one needs `forget_window`.
  void locate(const Exec& exec, std::span<const Index> order, Interval positions,
              std::vector<RowPlace>& places);
  void forget_window() { window_ = {}; }

 private:
  void number_rows(Index rows, Index validation_rows);
  /// With the row among its holder's.
  RowPlace place_of(Index row) const;
  void read_window(const Exec& exec, std::span<const Index> order, Interval positions);
  /// Fills the table's leading rows with these of this rank's, which ascend.
  void read_rows(const Exec& exec, std::span<const Index> rows);
  void allocate_table(const Exec& exec, Index rows);

  Communicator holders_;
  Index variables_;
  /// The training rows of each holder, and then its validation rows.
  std::vector<Interval> segments_;
  Array<const T, 2> table_;

  std::function<void(Interval, std::span<T>)> read_;
  /// The table, to be written.
  Array<T, 2> buffer_;
  /// The positions in the order that the table serves, and its rows.
  Interval window_;
  std::vector<Index> window_rows_;
};

}  // namespace plait::circuits::detail
