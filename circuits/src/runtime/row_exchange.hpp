#pragma once

#include <plait/core/array.hpp>
#include <plait/core/communicator.hpp>

#include "kernels/kernels.hpp"

namespace plait::circuits::detail {

/// A row that this rank holds, by its position in a batch or an order.
struct OwnRow {
  Index position;
  /// In the table.
  Index row;
  int label = 0;
};

/// What one rank needs to know of a batch.
struct BatchPlaces {
  Interval positions;
  /// In the order of their positions.
  std::span<const OwnRow> own;
  /// The ranks that hold the rows of this group's share.
  std::span<const int> holders;
};

/// Entry `index` of `count`, which are sent together and follow `first` others.
struct SentAlong {
  Index source;
  Index first;
  int index;
  int count;
};

/// Brings a batch's rows from the ranks that hold them to those that compute on them. Each part
/// gets only the variables that it reads.
template <class T>
class RowExchange {
 public:
  /// `ranks` are whole groups of `parts`.
  RowExchange(const Exec& exec, const Program& program, int parts, const Communicator& ranks);

  /// Collective. The groups take even shares of the rows, in order; this returns this rank's.
  BatchRows<T> fetch(const Exec& exec, const T* table, const BatchPlaces& batch);
  /// After `fetch`: the labels of those rows, which their list indexes.
  const int* fetch_labels(const Exec& exec, const BatchPlaces& batch);

 private:
  void send(const Exec& exec, const T* table, const BatchPlaces& batch);

  Communicator ranks_;
  int parts_;
  int variables_;
  /// Each part's range of `columns_`.
  std::vector<Interval> part_columns_;
  Array<SentAlong, 1> columns_;
  Array<int, 1> own_variables_;

  std::vector<SentAlong> listed_;
  /// For each rank: its rows among this rank's own, and their entries in `outgoing_`.
  std::vector<Interval> sent_rows_;
  std::vector<Interval> sent_;
  std::vector<Interval> received_rows_;
  Array<SentAlong, 1> rows_;
  Array<T, 1> outgoing_;
  Array<T, 1> incoming_;
  Array<int, 1> outgoing_labels_;
  Array<int, 1> incoming_labels_;
  /// Where each row of the batch is in `incoming_`.
  Array<Index, 1> arrivals_;
};

}  // namespace plait::circuits::detail
