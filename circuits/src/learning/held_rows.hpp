#pragma once

#include <plait/circuits/training.hpp>

#include <array>

#include "learning/row_order.hpp"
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
  /// This rank's training rows, and its validation rows.
  std::array<Interval, 2> own_segments() const {
    return {segments_[holders_.rank()], segments_[holders_.size() + holders_.rank()]};
  }
  bool streams() const { return static_cast<bool>(read_); }
  const T* table() const { return table_.data(); }

  /// Goes once through this rank's rows, with the number of each block's first row.
  void for_each_block(const Exec& exec,
                      const std::function<void(const Array<const T, 2>&, Index)>& visit);

  /// None, or one for each row of this rank. They must outlive this. Collective.
  void set_labels(std::span<const int> own);
  bool has_labels() const { return has_labels_; }
  /// Of `count` rows of this rank, from the one with this number on.
  std::span<const int> labels_of(Index first, Index count) const;

  int holder_of(Index row) const { return static_cast<int>(segment_of(row)) % holders_.size(); }

  /// Finds this rank's rows in an order.
  void follow(const RowOrder& order);
  /// Those at some positions of the order, which are then in the table.
  std::span<const OwnRow> locate(const Exec& exec, Interval positions);

 private:
  void number_rows(Index rows, Index validation_rows);
  Index segment_of(Index row) const;
  /// Of entries of `followed_`; it looks ahead as far as the table has room.
  void read_window(const Exec& exec, Interval entries);
  /// Fills the table's leading rows with these of this rank's, which ascend.
  void read_rows(const Exec& exec, std::span<const Index> rows);
  void allocate_table(const Exec& exec, Index rows);

  Communicator holders_;
  Index variables_;
  /// The training rows of each holder, and then its validation rows.
  std::vector<Interval> segments_;
  Array<const T, 2> table_;
  std::span<const int> labels_;
  bool has_labels_ = false;
  /// In the order of their positions, and by their numbers among this rank's rows.
  std::vector<OwnRow> followed_;

  std::function<void(Interval, std::span<T>)> read_;
  /// The table, to be written.
  Array<T, 2> buffer_;
  /// The entries of `followed_` that the table serves, its rows, and those last located in it.
  Interval window_;
  std::vector<Index> window_rows_;
  std::vector<OwnRow> located_;
};

}  // namespace plait::circuits::detail
