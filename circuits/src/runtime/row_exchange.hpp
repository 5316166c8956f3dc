#pragma once

#include <plait/core/array.hpp>
#include <plait/core/communicator.hpp>

#include "kernels/kernels.hpp"

namespace plait::circuits::detail {

/// The rank that holds a data row and, if that is this one, its row in the table.
struct RowPlace {
  int holder;
  Index row;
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
  BatchRows<T> fetch(const Exec& exec, const T* table, std::span<const RowPlace> rows);

 private:
  void send(const Exec& exec, const T* table, std::span<const RowPlace> rows);

  Communicator ranks_;
  int parts_;
  int variables_;
  /// Each part's range of `columns_`.
  std::vector<Interval> part_columns_;
  Array<SentAlong, 1> columns_;
  Array<int, 1> own_variables_;

  std::vector<SentAlong> listed_;
  std::vector<Interval> sent_;
  Array<SentAlong, 1> rows_;
  Array<T, 1> outgoing_;
  Array<T, 1> incoming_;
  /// Where each row of the batch is in `incoming_`.
  Array<Index, 1> arrivals_;
};

}  // namespace plait::circuits::detail
