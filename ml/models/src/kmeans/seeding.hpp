#pragma once

#include <plait/core/random.hpp>
#include <plait/core/shuffle.hpp>
#include <plait/ml/samples.hpp>

#include "nearest/distances.hpp"

/// Greedy k-means++: each step draws a few candidates in proportion to their squared distance from
/// the chosen centres, and keeps the one that lowers the sum most. The draws refer to the rows of
/// all ranks, so the split does not change them. All are collective, and give [clusters, features].
namespace plait::ml::kmeans {

/// Every step is a pass over all rows.
template <class T>
Array<T, 2> seeds_one_by_one(const Exec& exec, const Samples<T>& samples, RowSplit split,
                             int clusters, const Random& random, const Communicator& ranks);

/// On a weighted sample of the rows, with one product for the candidates of many steps.
template <class T>
Array<T, 2> seeds_in_batches(const Exec& exec, const Samples<T>& samples, RowSplit split,
                             int clusters, const Random& random, const Communicator& ranks);

/// Not k-means++: distinct rows, each as likely as any other.
template <class T>
Array<T, 2> random_seeds(const Exec& exec, const Samples<T>& samples, RowSplit split, int clusters,
                         const Random& random, const Communicator& ranks) {
  const Shuffle order(split.total, random);
  std::vector<Index> rows(clusters);
  for (int i = 0; i < clusters; ++i) rows[i] = order.item_at(i);
  return upload(exec, "plait::ml::kmeans_seeds",
                nearest::fetch_rows(exec, samples, split, rows, ranks), clusters, samples.features);
}

template <class T>
Array<T, 2> seeds(const Exec& exec, const Samples<T>& samples, RowSplit split, int clusters,
                  const Random& random, const Communicator& ranks) {
  constexpr int most_one_by_one = 100;
  return (clusters <= most_one_by_one ? seeds_one_by_one<T> : seeds_in_batches<T>)(exec, samples,
                                                                                   split, clusters,
                                                                                   random, ranks);
}

}  // namespace plait::ml::kmeans
