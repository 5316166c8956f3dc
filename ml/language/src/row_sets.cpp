#include "row_sets.hpp"

#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/shuffle.hpp>

#include <algorithm>
#include <numeric>
#include <utility>

#include "points.hpp"

namespace plait::ml {
namespace {

constexpr const char* chosen_label = "plait::ml::chosen_rows";

template <class T>
struct GatherCompressedRows {
  static constexpr int rows_together = 8;

  SparsePoints<T> points;
  const int* rows;
  Index count;
  const Index* offsets;
  int* columns;
  T* values;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index first = block.index() * rows_together;
    for (Index m = first; m < first + rows_from(first, rows_together, count); ++m) {
      const Index from = points.starts[rows[m]];
      const Index to = offsets[m];
      block.for_each(points.stored(rows[m]).count, [&](int e) {
        columns[to + e] = points.features[from + e];
        values[to + e] = points.values[from + e];
      });
    }
  }
};

template <class T>
std::vector<Index> row_lengths(const Exec& exec, const Samples<T>& samples) {
  std::vector<Index> lengths = download(exec, samples.offsets);
  std::adjacent_difference(lengths.begin(), lengths.end(), lengths.begin());
  lengths.erase(lengths.begin());
  return lengths;
}

std::vector<Index> offsets_of(const std::vector<Index>& lengths) {
  std::vector<Index> offsets(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
  return offsets;
}

/// The entries in each of the consecutive groups of rows, of these sizes.
std::vector<Index> entries_of_groups(const std::vector<Index>& offsets,
                                     const std::vector<Index>& groups) {
  std::vector<Index> entries;
  for (Index row = 0; const Index size : groups) {
    entries.push_back(offsets[row + size] - offsets[row]);
    row += size;
  }
  return entries;
}

std::vector<Index> scaled_sizes(std::vector<Index> sizes, Index factor) {
  for (Index& size : sizes) size *= factor;
  return sizes;
}

Index total_of(const std::vector<Index>& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Index{0});
}

/// Fills `all` from each rank's consecutive groups of entries. `sizes` is [ranks, groups].
template <class V>
void join_groups(const Exec& exec, const V* own, const std::vector<Index>& sizes, V* all,
                 const Communicator& ranks) {
  const Index groups = std::ssize(sizes) / ranks.size();
  for (Index group = 0; group < groups; ++group) {
    std::vector<Index> counts(ranks.size());
    for (int owner = 0; owner < ranks.size(); ++owner)
      counts[owner] = sizes[owner * groups + group];
    const Index size = counts[ranks.rank()];
    const Index total = total_of(counts);
    all_gather_into(exec, ranks, Array<const V, 1>(std::exchange(own, own + size), size), counts,
                    Array<V, 1>(std::exchange(all, all + total), total));
  }
}

template <class T>
Array<T, 2> allocate_dense_rows(const Exec& exec, Index rows, Index features) {
  require_memory("a copy of the samples", sizeof(T) * static_cast<double>(rows * features));
  return allocate<T>(exec, chosen_label, rows, features);
}

/// Compressed rows of known lengths, whose entries are yet to be written.
template <class T>
struct NewCompressedRows {
  Array<Index, 1> offsets;
  Array<int, 1> columns;
  Array<T, 1> values;

  NewCompressedRows(const Exec& exec, const std::vector<Index>& lengths)
      : offsets(upload(exec, chosen_label, offsets_of(lengths))) {
    const Index entries = total_of(lengths);
    require_memory("a copy of the samples",
                   (sizeof(T) + sizeof(int)) * static_cast<double>(entries));
    columns = allocate<int>(exec, chosen_label, entries);
    values = allocate<T>(exec, chosen_label, entries);
  }

  Samples<T> samples(Index features) const { return {features, offsets, columns, values}; }
};

}  // namespace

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
  return upload(exec, chosen_label, rows_.values, std::ssize(rows_.values) / features_, features_);
}

template <class T>
void gather_compressed_rows(const Exec& exec, const Samples<T>& samples, const int* rows,
                            Index count, const Index* offsets, int* columns, T* values) {
  using Kernel = GatherCompressedRows<T>;
  for_each_block("plait::ml::gather_rows", exec, {.blocks = ceil_div(count, Kernel::rows_together)},
                 Kernel{sparse_points(samples), rows, count, offsets, columns, values});
}

template <class T>
Samples<T> chosen_rows(const Exec& exec, const Samples<T>& samples, const std::vector<int>& rows) {
  const auto list = upload(exec, chosen_label, rows);
  if (samples.is_sparse()) {
    const NewCompressedRows<T> chosen(exec, picked(row_lengths(exec, samples), rows));
    gather_compressed_rows(exec, samples, list.data(), size_of(list), chosen.offsets.data(),
                           chosen.columns.data(), chosen.values.data());
    exec.fence();
    return chosen.samples(samples.features);
  }
  const auto chosen = allocate_dense_rows<T>(exec, size_of(list), samples.features);
  gather_rows(exec, samples, list.data(), size_of(list), {chosen.data(), samples.features});
  exec.fence();
  return chosen;
}

template <class T>
Samples<T> samples_of_all_ranks(const Exec& exec, const Samples<T>& own, const Communicator& ranks,
                                std::vector<Index> groups) {
  if (ranks.size() == 1) return own;
  if (groups.empty()) groups = {own.rows};
  const std::vector<Index> rows = ranks.all_gather<Index>(groups);
  if (!own.is_sparse()) {
    const auto all = allocate_dense_rows<T>(exec, total_of(rows), own.features);
    join_groups(exec, own.dense.data(), scaled_sizes(rows, own.features), all.data(), ranks);
    exec.fence();
    return all;
  }
  const auto own_lengths = upload(exec, chosen_label, row_lengths(exec, own));
  const auto lengths = allocate<Index>(exec, chosen_label, total_of(rows));
  join_groups(exec, own_lengths.data(), rows, lengths.data(), ranks);
  const NewCompressedRows<T> all(exec, download(exec, lengths));
  const std::vector<Index> offsets = download(exec, own.offsets);
  const auto entries = ranks.all_gather<Index>(entries_of_groups(offsets, groups));
  join_groups(exec, own.columns.data() + offsets.front(), entries, all.columns.data(), ranks);
  join_groups(exec, own.values.data() + offsets.front(), entries, all.values.data(), ranks);
  exec.fence();
  return all.samples(own.features);
}

template <class T>
Samples<T> exchanged_rows(const Exec& exec, const Samples<T>& own,
                          const std::vector<std::vector<int>>& outgoing,
                          const Communicator& ranks) {
  const std::vector<Index> own_lengths =
      own.is_sparse() ? row_lengths(exec, own) : std::vector<Index>(own.rows, own.features);
  std::vector<int> rows;
  std::vector<std::vector<Index>> told;
  std::vector<Index> sent;
  for (const std::vector<int>& list : outgoing) {
    rows.insert(rows.end(), list.begin(), list.end());
    sent.push_back(total_of(told.emplace_back(picked(own_lengths, list))));
  }
  std::vector<Index> lengths;
  std::vector<Index> received;
  for (const std::vector<Index>& list : ranks.all_to_all(told)) {
    lengths.insert(lengths.end(), list.begin(), list.end());
    received.push_back(total_of(list));
  }
  const auto exchange = [&](const auto& out, const auto& in) {
    all_to_all(exec, ranks, reshape(out, size_of(out)), intervals_of(sent),
               reshape(in, size_of(in)), intervals_of(received));
    exec.fence();
  };
  const Samples<T> out = chosen_rows(exec, own, rows);
  if (!own.is_sparse()) {
    const auto in = allocate_dense_rows<T>(exec, std::ssize(lengths), own.features);
    exchange(out.dense, in);
    return in;
  }
  const NewCompressedRows<T> in(exec, lengths);
  exchange(Array<const int, 1>(out.columns), in.columns);
  exchange(Array<const T, 1>(out.values), in.values);
  return in.samples(own.features);
}

RowSplit split_of(Index rows, const Communicator& ranks) {
  std::vector<Index> counts(ranks.size());
  counts[ranks.rank()] = rows;
  ranks.all_reduce(std::span(counts));
  const std::vector<Interval> shares = intervals_of(counts);
  return {shares[ranks.rank()].begin, shares.back().end};
}

std::vector<int> stratified_folds(const std::vector<int>& strata, int folds, const Random& random) {
  std::vector<Index> order = shuffled_indices(std::ssize(strata), random);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return strata[a] < strata[b]; });
  std::vector<int> fold_of(strata.size());
  for (Index i = 0; i < std::ssize(order); ++i) fold_of[order[i]] = static_cast<int>(i % folds);
  return fold_of;
}

std::vector<int> own_stratified_folds(const std::vector<int>& strata, int count, int folds,
                                      const Random& random, const Communicator& ranks) {
  const RowSplit split = split_of(std::ssize(strata), ranks);
  if (split.total <= Shuffle::longest_listed) {
    const std::vector<int> all = stratified_folds(ranks.all_gather<int>(strata), folds, random);
    return {all.begin() + split.first, all.begin() + split.first + std::ssize(strata)};
  }
  std::vector<std::vector<int>> rows_of(count);
  for (int row = 0; row < std::ssize(strata); ++row) rows_of[strata[row]].push_back(row);
  std::vector<int> fold_of(strata.size());
  for (Index stratum = 0, dealt = 0; stratum < count; ++stratum) {
    const RowSplit own = split_of(std::ssize(rows_of[stratum]), ranks);
    const Shuffle order(own.total, random.at_step(stratum));
    for (Index member = own.first; const int row : rows_of[stratum])
      fold_of[row] = static_cast<int>((dealt + order.position_of(member++)) % folds);
    dealt += own.total;
  }
  return fold_of;
}

PLAIT_INSTANTIATE_CLASS(RowCollector);
PLAIT_INSTANTIATE(gather_compressed_rows);
PLAIT_INSTANTIATE(chosen_rows);
PLAIT_INSTANTIATE(samples_of_all_ranks);
PLAIT_INSTANTIATE(exchanged_rows);

}  // namespace plait::ml
