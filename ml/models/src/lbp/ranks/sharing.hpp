#pragma once

#include <plait/ml/factor_graph.hpp>

#include "lbp/ranks/lookup.hpp"

namespace plait::ml::lbp {

/// A variable as one rank knows it.
struct Holder {
  int rank;
  int variable;
};

/// Which ranks hold the variables of this one. Apart from that, each variable has a *row* in the
/// results, and the rows are shared out in the order of the whole graph's numbers.
class Sharing {
 public:
  /// Of a whole graph on one rank.
  explicit Sharing(const FactorGraph& graph);
  /// Collective. Refuses numbers that do not fit together.
  Sharing(const FactorGraph& own, std::vector<int> numbers, const Communicator& ranks);

  const Communicator& ranks() const { return rows_.ranks(); }
  const Blocks& rows() const { return rows_; }
  const std::vector<int>& row_states() const { return row_states_; }
  /// In the whole graph, of each variable here.
  const std::vector<int>& numbers() const { return numbers_; }
  /// Whether the variables here are all the rows, in order.
  bool is_whole() const { return is_whole_; }

  /// In rank order.
  std::span<const Holder> others(int variable) const {
    if (others_.empty()) return {};
    return {others_.data() + starts_[variable], others_.data() + starts_[variable + 1]};
  }
  bool is_shared(int variable) const { return !others(variable).empty(); }
  /// True on one of the ranks that hold it.
  bool speaks_for(int variable) const {
    return !is_shared(variable) || others(variable)[0].rank > ranks().rank();
  }
  /// The rank that speaks for an own row.
  Holder speaker(Index row) const {
    return is_whole_ ? Holder{0, static_cast<int>(row)} : speakers_[row];
  }

  /// Collective. Adds to each variable's value those of its other holders.
  void sum_over_holders(std::vector<int>& values) const;

  /// Collective. From `width` values for each variable here, those of the own rows.
  template <class T>
  std::vector<T> to_rows(const std::vector<T>& values, Index width) const {
    Mail<int> named(ranks().size());
    Mail<T> sent(ranks().size());
    for (int variable = 0; variable < std::ssize(numbers_); ++variable) {
      if (!speaks_for(variable)) continue;
      const int owner = rows_.owner(numbers_[variable]);
      named[owner].push_back(numbers_[variable]);
      const T* const row = values.data() + variable * width;
      sent[owner].insert(sent[owner].end(), row, row + width);
    }
    named = ranks().all_to_all(named);
    sent = ranks().all_to_all(sent);
    std::vector<T> rows(rows_.own().size() * width);
    for (int rank = 0; rank < ranks().size(); ++rank) {
      for (Index i = 0; i < std::ssize(named[rank]); ++i) {
        std::copy_n(&sent[rank][i * width], width,
                    &rows[(named[rank][i] - rows_.own().begin) * width]);
      }
    }
    return rows;
  }

  /// Collective. From a value for each own row, one for each variable here.
  std::vector<int> from_rows(std::vector<int> values) const;

 private:
  struct Claim;
  struct Notice;
  Mail<Notice> settle(const Mail<Claim>& claims);

  std::vector<int> numbers_;
  Blocks rows_;
  std::vector<int> row_states_;
  std::vector<Holder> speakers_;
  std::vector<Index> starts_;
  std::vector<Holder> others_;
  bool is_whole_ = false;
};

}  // namespace plait::ml::lbp
