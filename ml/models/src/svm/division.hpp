#pragma once

#include <plait/ml/model.hpp>

#include <span>
#include <vector>

/// Which rank works on which rows. All ranks solve a large pair of classes together, each with a
/// share of its rows. Small pairs would drown in their messages, so each goes whole to one rank.
namespace plait::ml::svm {

/// A row of a weight above 0.
struct ClassRow {
  /// Among this rank's samples, and among the rows of its class on all ranks.
  int row;
  int place;
  double weight;
};

/// The rows that one rank holds.
template <class T>
struct Share {
  Samples<T> samples;
  /// By class, with ascending places.
  std::vector<std::vector<ClassRow>> rows;
  /// On all ranks.
  std::vector<Index> class_sizes;
};

/// The first is the lower.
struct ClassPair {
  int first;
  int second;
};

/// Pairs that one rank solves alone, and the classes that it needs for them.
struct Batch {
  std::vector<int> classes;
  std::vector<ClassPair> pairs;
};

std::vector<ClassPair> all_pairs(std::size_t classes);

bool pairs_suit_single_ranks(const std::vector<Index>& class_sizes, double row_entries,
                             Index entry_bytes, int ranks);

/// Every pair once. With two classes or more for each rank, each turn of the ranks through the
/// batches needs every class once.
std::vector<Batch> batches_of_pairs(const std::vector<Index>& class_sizes, int ranks);

/// The rows as the caller divided them. This and the rest are collective.
template <class T>
Share<T> share_of_classes(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                          const std::vector<double>& weights, const Communicator& ranks);

/// Whether some ranks would idle through a pair, as when the rows are sorted by class.
template <class T>
bool is_uneven(const Share<T>& own, const Communicator& ranks);

/// A copy in which each rank has an equal part of every class.
template <class T>
Share<T> dealt_evenly(const Exec& exec, const Share<T>& own, const Communicator& ranks);

/// A copy in which rank r has all of the classes of batch r.
template <class T>
Share<T> classes_of_batches(const Exec& exec, const Share<T>& own, std::span<const Batch> batches,
                            const Communicator& ranks);

}  // namespace plait::ml::svm
