#include "lbp/ranks/sharing.hpp"

#include <plait/core/error.hpp>

#include <numeric>

namespace plait::ml::lbp {
namespace {

Index count_own_rows(const FactorGraph& own, const std::vector<int>& numbers,
                     const Communicator& ranks) {
  require_shape("the list of the variables' numbers", {std::ssize(numbers)},
                {own.variable_count()});
  Index count = 0;
  for (const int number : numbers) {
    require(number >= 0, "a variable has the number ", number, "; expected at least 0");
    count = std::max(count, Index{number} + 1);
  }
  count = ranks.reduced(count, Reduction::max);
  const Index held = ranks.reduced(Index{std::ssize(numbers)});
  require(count <= held, "a variable has the number ", count - 1, ", but the ranks hold only ",
          held, "; expected numbers from 0 without gaps");
  return ranks.share_of(count).size();
}

}  // namespace

/// Tells the owner of a row that a rank holds its variable.
struct Sharing::Claim {
  int number;
  int variable;
  int states;
};

/// Tells a holder of another.
struct Sharing::Notice {
  int variable;
  Holder other;
};

Sharing::Sharing(const FactorGraph& graph)
    : numbers_(graph.variable_count()), rows_({}, graph.variable_count()), is_whole_(true) {
  std::iota(numbers_.begin(), numbers_.end(), 0);
  row_states_.reserve(numbers_.size());
  for (const int variable : numbers_) row_states_.push_back(graph.states(variable));
}

Sharing::Sharing(const FactorGraph& own, std::vector<int> numbers, const Communicator& ranks)
    : numbers_(std::move(numbers)), rows_(ranks, count_own_rows(own, numbers_, ranks)) {
  is_whole_ = ranks.size() == 1 &&
              std::ranges::adjacent_find(numbers_, std::greater_equal<>()) == numbers_.end();
  if (is_whole_) {
    for (const int variable : numbers_) row_states_.push_back(own.states(variable));
    return;
  }
  Mail<Claim> claims(ranks.size());
  for (int variable = 0; variable < own.variable_count(); ++variable) {
    claims[rows_.owner(numbers_[variable])].push_back(
        {numbers_[variable], variable, own.states(variable)});
  }
  claims = ranks.all_to_all(claims);
  std::vector<Notice> notices;
  for (const auto& list : ranks.all_to_all(settle(claims)))
    notices.insert(notices.end(), list.begin(), list.end());
  std::ranges::stable_sort(notices, {}, &Notice::variable);
  starts_.resize(numbers_.size() + 1);
  for (const Notice& notice : notices) {
    ++starts_[notice.variable + 1];
    others_.push_back(notice.other);
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

Mail<Sharing::Notice> Sharing::settle(const Mail<Claim>& claims) {
  const Interval own = rows_.own();
  row_states_.resize(own.size());
  speakers_.resize(own.size());
  std::vector<std::pair<Index, Holder>> later;
  for (int rank = 0; rank < ranks().size(); ++rank) {
    for (const Claim& claim : claims[rank]) {
      const Index row = claim.number - own.begin;
      if (row_states_[row] == 0) {
        row_states_[row] = claim.states;
        speakers_[row] = {rank, claim.variable};
        continue;
      }
      require(claim.states == row_states_[row], "variable ", claim.number, " has ",
              row_states_[row], " states on rank ", speakers_[row].rank, " and ", claim.states,
              " on rank ", rank, "; expected as many");
      later.push_back({row, {rank, claim.variable}});
    }
  }
  const auto missing = std::ranges::find(row_states_, 0);
  require(missing == row_states_.end(), "no rank holds variable ",
          own.begin + (missing - row_states_.begin()), "; expected numbers from 0 without gaps");

  std::ranges::stable_sort(later, {}, &std::pair<Index, Holder>::first);
  Mail<Notice> notices(ranks().size());
  std::vector<Holder> earlier;
  for (std::size_t i = 0; i < later.size(); ++i) {
    const auto [row, holder] = later[i];
    if (i == 0 || row != later[i - 1].first) earlier = {speakers_[row]};
    require(holder.rank != earlier.back().rank, "two variables of rank ", holder.rank,
            " have the number ", own.begin + row);
    for (const Holder other : earlier) {
      notices[holder.rank].push_back({holder.variable, other});
      notices[other.rank].push_back({other.variable, holder});
    }
    earlier.push_back(holder);
  }
  return notices;
}

void Sharing::sum_over_holders(std::vector<int>& values) const {
  struct Term {
    int variable, value;
  };
  Mail<Term> terms(ranks().size());
  for (int variable = 0; variable < std::ssize(values); ++variable) {
    for (const Holder other : others(variable))
      terms[other.rank].push_back({other.variable, values[variable]});
  }
  for (const auto& list : ranks().all_to_all(terms)) {
    for (const Term term : list) values[term.variable] += term.value;
  }
}

std::vector<int> Sharing::from_rows(std::vector<int> values) const {
  return is_whole_ ? std::move(values) : values_at(rows_, std::move(values), numbers_);
}

}  // namespace plait::ml::lbp
