#pragma once

#include <plait/core/random.hpp>
#include <plait/ml/samples.hpp>

#include <vector>

/// Sets of rows made from prepared samples. They are as sparse as those. New sets count as stored.
namespace plait::ml {

/// Gathers chosen rows on the host, from one batch of samples after another.
template <class T>
class RowCollector {
 public:
  explicit RowCollector(Index features) : features_(features) {}

  void add(const Exec& exec, const Samples<T>& samples, const std::vector<int>& rows);
  Samples<T> samples(const Exec& exec) const;

 private:
  Index features_;
  bool sparse_ = false;
  /// Dense rows use its values alone.
  io::SparseRows<T> rows_;
};

template <class T>
Samples<T> chosen_rows(const Exec& exec, const Samples<T>& samples, const std::vector<int>& rows);

/// Where this rank's rows lie among those of all. Collective.
RowSplit split_of(Index rows, const Communicator& ranks);

/// Copies the entries of sparse row rows[m] to the place offsets[m] of `columns` and `values`. All
/// four are in the memory of `exec`.
template <class T>
void gather_compressed_rows(const Exec& exec, const Samples<T>& samples, const int* rows,
                            Index count, const Index* offsets, int* columns, T* values);

/// In rank order. If each rank's rows fall into as many consecutive `groups`, of these sizes, the
/// result has one group after another, each in rank order. Collective.
template <class T>
Samples<T> samples_of_all_ranks(const Exec& exec, const Samples<T>& own, const Communicator& ranks,
                                std::vector<Index> groups = {});

/// Sends the rows `outgoing[r]` to rank r, and returns those that came, in rank order. Collective.
template <class T>
Samples<T> exchanged_rows(const Exec& exec, const Samples<T>& own,
                          const std::vector<std::vector<int>>& outgoing, const Communicator& ranks);

template <class V>
std::vector<V> picked(const std::vector<V>& values, const std::vector<int>& positions) {
  std::vector<V> chosen(positions.size());
  for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i] = values[positions[i]];
  return chosen;
}

/// Each row's fold, at random, so that folds differ by at most one row in every stratum and in all.
std::vector<int> stratified_folds(const std::vector<int>& strata, int folds, const Random& random);

/// The same for this rank's rows, whose strata are from 0 to `count` − 1. The folds do not depend
/// on the ranks. Collective.
std::vector<int> own_stratified_folds(const std::vector<int>& strata, int count, int folds,
                                      const Random& random, const Communicator& ranks);

}  // namespace plait::ml
