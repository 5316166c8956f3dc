#include "svm/division.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <limits>
#include <numeric>

#include "row_sets.hpp"

namespace plait::ml::svm {
namespace {

/// The terms of a kernel row that each rank must have for a round to outweigh its messages, with
/// `kernel_terms` for what follows a product.
constexpr double least_terms_to_share = 2e6;
constexpr double kernel_terms = 48;
/// What a rank may borrow for a pair that is larger than its own share.
constexpr double most_borrowed_bytes = 16 << 20;

/// A row on its way to another rank.
struct Parcel {
  int of_class;
  ClassRow row;
};

template <class T>
Share<T> delivered(const Exec& exec, const Share<T>& own,
                   const std::vector<std::vector<Parcel>>& outgoing, const Communicator& ranks) {
  std::vector<std::vector<int>> rows(outgoing.size());
  for (std::size_t rank = 0; rank < outgoing.size(); ++rank) {
    for (const Parcel& parcel : outgoing[rank]) rows[rank].push_back(parcel.row.row);
  }
  Share<T> share{exchanged_rows(exec, own.samples, rows, ranks),
                 std::vector<std::vector<ClassRow>>(own.rows.size()), own.class_sizes};
  for (int row = 0; const std::vector<Parcel>& incoming : ranks.all_to_all(outgoing)) {
    for (const Parcel& parcel : incoming)
      share.rows[parcel.of_class].push_back({row++, parcel.row.place, parcel.row.weight});
  }
  return share;
}

/// Groups of about equally many rows.
std::vector<std::vector<int>> groups_of_classes(const std::vector<Index>& class_sizes, int count) {
  std::vector<int> classes(class_sizes.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::stable_sort(classes.begin(), classes.end(),
                   [&](int a, int b) { return class_sizes[a] > class_sizes[b]; });
  std::vector<std::vector<int>> groups(count);
  std::vector<Index> sizes(count);
  for (const int c : classes) {
    const auto least = std::min_element(sizes.begin(), sizes.end());
    *least += class_sizes[c];
    groups[least - sizes.begin()].push_back(c);
  }
  return groups;
}

}  // namespace

std::vector<ClassPair> all_pairs(std::size_t classes) {
  std::vector<ClassPair> pairs;
  for (int first = 0; first < static_cast<int>(classes); ++first) {
    for (int second = first + 1; second < static_cast<int>(classes); ++second)
      pairs.push_back({first, second});
  }
  return pairs;
}

bool pairs_suit_single_ranks(const std::vector<Index>& class_sizes, double row_entries,
                             Index entry_bytes, int ranks) {
  const Index classes = std::ssize(class_sizes);
  // With fewer pairs than this, most ranks would idle.
  if (ranks == 1 || classes < 4 || classes * (classes - 1) < ranks) return false;
  std::vector<Index> largest = class_sizes;
  std::sort(largest.rbegin(), largest.rend());
  const Index rows = largest[0] + largest[1];
  const Index share = std::accumulate(class_sizes.begin(), class_sizes.end(), Index{0}) / ranks;
  const double entries = static_cast<double>(rows) * row_entries;
  return entries + static_cast<double>(rows) * kernel_terms < least_terms_to_share * ranks &&
         (rows <= share || entries * static_cast<double>(entry_bytes) <= most_borrowed_bytes);
}

/// The groups meet as in a round-robin tournament, and a group's own pairs join its first match.
std::vector<Batch> batches_of_pairs(const std::vector<Index>& class_sizes, int ranks) {
  const int count = std::min(round_up(static_cast<int>(class_sizes.size()), 2), 2 * ranks);
  const auto groups = groups_of_classes(class_sizes, count);
  const int turns = count - 1;
  std::vector<Batch> batches;
  for (int turn = 0; turn < turns; ++turn) {
    for (int table = 0; table < count / 2; ++table) {
      const std::vector<int>& home = groups[(turn + table) % turns];
      const std::vector<int>& away = groups[table == 0 ? turns : (turn + turns - table) % turns];
      Batch batch{home, {}};
      batch.classes.insert(batch.classes.end(), away.begin(), away.end());
      for (const auto [i, j] : all_pairs(batch.classes.size())) {
        if (turn > 0 && (i < std::ssize(home)) == (j < std::ssize(home))) continue;
        const auto [first, second] = std::minmax(batch.classes[i], batch.classes[j]);
        batch.pairs.push_back({first, second});
      }
      if (!batch.pairs.empty()) batches.push_back(std::move(batch));
    }
  }
  return batches;
}

template <class T>
Share<T> share_of_classes(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                          const std::vector<double>& weights, const Communicator& ranks) {
  const std::vector<int> labels = download(exec, targets.indices);
  const int classes = targets.class_count();
  std::vector<Index> counts(classes);
  for (Index row = 0; row < samples.rows; ++row) counts[labels[row]] += weights[row] > 0 ? 1 : 0;
  counts = ranks.all_gather<Index>(counts);
  Share<T> share{samples, std::vector<std::vector<ClassRow>>(classes), std::vector<Index>(classes)};
  std::vector<Index> next_places;
  for (int rank = 0; rank < ranks.size(); ++rank) {
    if (rank == ranks.rank()) next_places = share.class_sizes;
    for (int c = 0; c < classes; ++c) share.class_sizes[c] += counts[Index{rank} * classes + c];
  }
  constexpr Index most = std::numeric_limits<int>::max() / 2;
  for (int c = 0; c < classes; ++c) {
    require(share.class_sizes[c] < most, "class '", targets.classes.text_of(c), "' has ",
            share.class_sizes[c], " samples; expected fewer than ", most);
  }
  for (int row = 0; row < samples.rows; ++row) {
    if (weights[row] == 0) continue;
    const int c = labels[row];
    share.rows[c].push_back({row, static_cast<int>(next_places[c]++), weights[row]});
  }
  return share;
}

template <class T>
bool is_uneven(const Share<T>& own, const Communicator& ranks) {
  std::vector<Index> most;
  for (const std::vector<ClassRow>& rows : own.rows) most.push_back(std::ssize(rows));
  ranks.all_reduce(std::span(most), Reduction::max);
  return 4 * ranks.size() * std::accumulate(most.begin(), most.end(), Index{0}) >
         5 * std::accumulate(own.class_sizes.begin(), own.class_sizes.end(), Index{0});
}

template <class T>
Share<T> dealt_evenly(const Exec& exec, const Share<T>& own, const Communicator& ranks) {
  std::vector<std::vector<Parcel>> outgoing(ranks.size());
  for (int c = 0; c < std::ssize(own.rows); ++c) {
    for (const ClassRow& row : own.rows[c])
      outgoing[Index{row.place} * ranks.size() / own.class_sizes[c]].push_back({c, row});
  }
  return delivered(exec, own, outgoing, ranks);
}

template <class T>
Share<T> classes_of_batches(const Exec& exec, const Share<T>& own, std::span<const Batch> batches,
                            const Communicator& ranks) {
  std::vector<std::vector<Parcel>> outgoing(ranks.size());
  for (std::size_t rank = 0; rank < batches.size(); ++rank) {
    for (const int c : batches[rank].classes) {
      for (const ClassRow& row : own.rows[c]) outgoing[rank].push_back({c, row});
    }
  }
  return delivered(exec, own, outgoing, ranks);
}

PLAIT_INSTANTIATE(share_of_classes);
PLAIT_INSTANTIATE(is_uneven);
PLAIT_INSTANTIATE(dealt_evenly);
PLAIT_INSTANTIATE(classes_of_batches);

}  // namespace plait::ml::svm
