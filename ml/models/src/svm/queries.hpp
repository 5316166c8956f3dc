#pragma once

#include <vector>

#include "svm/kernel_rows.hpp"

namespace plait::ml::svm {

/// Lends every rank the few vectors whose kernel rows are wanted, from whichever rank has them.
template <class T>
class Queries {
 public:
  /// Up to `lists` lists of up to `length` distinct vectors are asked for at a time. Collective.
  Queries(const Vectors<T>& own, int lists, int length, const Communicator& ranks);

  /// `rows` has the row of each vector that this rank has, and −1 for each that another has.
  /// Returns where they are in `vectors()`, until the next call. Collective.
  RowList fetch(const RowList& rows);
  const Vectors<T>& vectors() const { return fetched_; }

 private:
  void describe(const RowList& rows);
  void lay_out(Index count);
  void exchange(Index own_count);

  Vectors<T> own_;
  Communicator ranks_;
  Vectors<T> fetched_;
  /// What `fetched_` is made of. Each rank's vectors lie together.
  Array<Index, 1> offsets_;
  Array<int, 1> columns_;
  Array<T, 1> values_;
  Vector<int> positions_;
  Vector<int> lent_rows_;

  /// The host's side: of this rank's vectors, of those asked for, of those fetched, and by rank.
  std::vector<Index> own_offsets_;
  std::vector<T> own_norms_;
  std::vector<int> rows_, asked_positions_;
  std::vector<double> descriptions_;
  std::vector<Index> fetched_offsets_;
  std::vector<T> fetched_norms_;
  std::vector<int> ends_, entries_;
};

}  // namespace plait::ml::svm
