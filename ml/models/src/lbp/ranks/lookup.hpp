#pragma once

#include <plait/core/communicator.hpp>

#include <algorithm>
#include <vector>

/// Values that are numbered across ranks, and of which no rank holds all. All here is on the host,
/// and what communicates is collective.
namespace plait::ml::lbp {

/// What goes to, or came from, each rank.
template <class T>
using Mail = std::vector<std::vector<T>>;

/// Numbers from 0, of which one rank after another owns a block.
class Blocks {
 public:
  Blocks(const Communicator& ranks, Index own_count);

  const Communicator& ranks() const { return ranks_; }
  Index total() const { return starts_.back(); }
  Interval own() const { return {starts_[ranks_.rank()], starts_[ranks_.rank() + 1]}; }
  int owner(Index number) const {
    return static_cast<int>(std::ranges::upper_bound(starts_, number) - starts_.begin()) - 1;
  }

 private:
  Communicator ranks_;
  std::vector<Index> starts_;
};

/// Lines up the weighted things of all ranks, in rank order, to cut the line into equal weights.
class EvenCut {
 public:
  EvenCut(const Communicator& ranks, Index own_weight)
      : line_(ranks, own_weight), next_(line_.own().begin) {}

  /// From 0 to 1: where the middle of this rank's next thing lies.
  double place_of_next(Index weight) {
    next_ += weight;
    return static_cast<double>(2 * next_ - weight) / static_cast<double>(2 * line_.total());
  }
  int rank_of_next(Index weight) {
    const int ranks = line_.ranks().size();
    return std::min(static_cast<int>(place_of_next(weight) * ranks), ranks - 1);
  }

 private:
  Blocks line_;
  Index next_;
};

/// The distinct numbers of a list in order, with a quick way from each to its position.
class NumberSet {
 public:
  explicit NumberSet(std::vector<int> numbers = {});

  const std::vector<int>& numbers() const { return numbers_; }
  int position(int number) const {
    const int* const bucket = &buckets_[(number - numbers_.front()) >> shift_];
    return static_cast<int>(
        std::lower_bound(numbers_.begin() + bucket[0], numbers_.begin() + bucket[1], number) -
        numbers_.begin());
  }

 private:
  std::vector<int> numbers_;
  std::vector<int> buckets_;
  int shift_ = 0;
};

/// Gives a rank a *slot* for each number of its block, and then for each other that it asks for.
class Lookup {
 public:
  /// Replaces each of `numbers` by its slot.
  Lookup(const Blocks& blocks, std::span<int> numbers);

  Index slots() const { return own_.size() + std::ssize(foreign_.numbers()); }
  int number(Index slot) const {
    return slot < own_.size() ? static_cast<int>(own_.begin + slot)
                              : foreign_.numbers()[slot - own_.size()];
  }

  /// From the values of the own block, those of all slots.
  template <class T>
  std::vector<T> fetch(std::vector<T> values) const {
    std::vector<T> answers;
    answers.reserve(asked_.size());
    for (const int slot : asked_) answers.push_back(values[slot]);
    values.reserve(slots());
    values.resize(slots());
    ranks_.start_all_to_all<T>(answers, askers_, std::span(values).subspan(own_.size()), owners_)
        .wait();
    return values;
  }

  /// From the values of all slots, the sums over all ranks for the own block.
  template <class T>
  std::vector<T> sum(const std::vector<T>& values) const {
    std::vector<T> terms(asked_.size());
    ranks_.start_all_to_all<T>(std::span(values).subspan(own_.size()), owners_, terms, askers_)
        .wait();
    std::vector<T> sums(values.begin(), values.begin() + own_.size());
    for (std::size_t i = 0; i < terms.size(); ++i) sums[asked_[i]] += terms[i];
    return sums;
  }

 private:
  Communicator ranks_;
  Interval own_;
  NumberSet foreign_;
  /// The own slots that other ranks ask for.
  std::vector<int> asked_;
  /// Each rank's range of `foreign_`, and of `asked_`.
  std::vector<Interval> owners_, askers_;
};

/// The values at any `numbers`, where each rank gives those of its block.
std::vector<int> values_at(const Blocks& blocks, std::vector<int> values, std::vector<int> numbers);

}  // namespace plait::ml::lbp
