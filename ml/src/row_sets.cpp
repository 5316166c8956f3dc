#include "row_sets.hpp"

#include <plait/core/collectives.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/shuffle.hpp>

#include <algorithm>
#include <numeric>

#include "points.hpp"

namespace plait::ml {

template <class T>
void RowCollector<T>::add(const Exec& exec, const Samples<T>& samples,
                          const std::vector<int>& rows) {
  sparse_ = samples.is_sparse();
  if (!sparse_) {
    const std::vector<T> values = download(exec, chosen_rows(exec, samples, rows).dense);
    rows_.values.insert(rows_.values.end(), values.begin(), values.end());
    return;
  }
  const auto offsets = to_host(exec, samples.offsets);
  const auto columns = to_host(exec, samples.columns);
  const auto values = to_host(exec, samples.values);
  for (const int row : rows) {
    for (Index e = offsets(row); e < offsets(row + 1); ++e) {
      rows_.columns.push_back(columns(e));
      rows_.values.push_back(values(e));
    }
    rows_.offsets.push_back(std::ssize(rows_.values));
  }
}

template <class T>
Samples<T> RowCollector<T>::samples(const Exec& exec) const {
  if (sparse_) return to_samples(exec, features_, rows_);
  return upload(exec, "plait::ml::chosen_rows", rows_.values, std::ssize(rows_.values) / features_,
                features_);
}

template <class T>
Samples<T> chosen_rows(const Exec& exec, const Samples<T>& samples, const std::vector<int>& rows) {
  if (samples.is_sparse()) {
    RowCollector<T> collector(samples.features);
    collector.add(exec, samples, rows);
    return collector.samples(exec);
  }
  const std::string label = "plait::ml::chosen_rows";
  require_memory("a copy of the samples",
                 sizeof(T) * static_cast<double>(std::ssize(rows) * samples.features));
  auto chosen = allocate<T>(exec, label, rows.size(), samples.features);
  const auto list = upload(exec, label, rows);
  gather_rows(exec, samples, list.data(), size_of(list), {chosen.data(), samples.features});
  exec.fence();
  return chosen;
}

template <class T>
Samples<T> samples_of_all_ranks(const Exec& exec, const Samples<T>& own,
                                const Communicator& ranks) {
  if (ranks.size() == 1) return own;
  if (!own.is_sparse()) return all_gather(exec, ranks, own.dense);
  auto lengths = download(exec, own.offsets);
  const auto stored = std::pair(lengths.front(), lengths.back());
  std::adjacent_difference(lengths.begin(), lengths.end(), lengths.begin());
  auto offsets = ranks.all_gather<Index>(std::span(lengths).subspan(1));
  offsets.insert(offsets.begin(), 0);
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  return {own.features, upload(exec, "plait::ml::all_offsets", offsets),
          all_gather(exec, ranks, Kokkos::subview(own.columns, stored)),
          all_gather(exec, ranks, Kokkos::subview(own.values, stored))};
}

std::vector<int> stratified_folds(const std::vector<int>& strata, int folds, const Random& random) {
  std::vector<Index> order = shuffled_indices(std::ssize(strata), random);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return strata[a] < strata[b]; });
  std::vector<int> fold_of(strata.size());
  for (Index i = 0; i < std::ssize(order); ++i) fold_of[order[i]] = static_cast<int>(i % folds);
  return fold_of;
}

template class RowCollector<float>;
template class RowCollector<double>;
template Samples<float> chosen_rows(const Exec&, const Samples<float>&, const std::vector<int>&);
template Samples<double> chosen_rows(const Exec&, const Samples<double>&, const std::vector<int>&);
template Samples<float> samples_of_all_ranks(const Exec&, const Samples<float>&,
                                             const Communicator&);
template Samples<double> samples_of_all_ranks(const Exec&, const Samples<double>&,
                                              const Communicator&);

}  // namespace plait::ml
