#include "lbp/ranks/lookup.hpp"

#include <numeric>

namespace plait::ml::lbp {

Blocks::Blocks(const Communicator& ranks, Index own_count)
    : ranks_(ranks), starts_(ranks.size() + 1) {
  starts_[ranks.rank() + 1] = own_count;
  ranks.all_reduce(std::span(starts_));
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

NumberSet::NumberSet(std::vector<int> numbers) : numbers_(std::move(numbers)) {
  if (numbers_.empty()) return;
  // Lists of sorted runs, which are common here, are the worst case of std::sort.
  std::stable_sort(numbers_.begin(), numbers_.end());
  numbers_.erase(std::unique(numbers_.begin(), numbers_.end()), numbers_.end());
  numbers_.shrink_to_fit();
  const int range = numbers_.back() - numbers_.front();
  while ((range >> shift_) > std::ssize(numbers_) / 2) ++shift_;
  buckets_.resize((range >> shift_) + 2);
  for (const int number : numbers_) ++buckets_[((number - numbers_.front()) >> shift_) + 1];
  std::partial_sum(buckets_.begin(), buckets_.end(), buckets_.begin());
}

Lookup::Lookup(const Blocks& blocks, std::span<int> numbers)
    : ranks_(blocks.ranks()), own_(blocks.own()) {
  const auto is_foreign = [&](int number) { return number < own_.begin || number >= own_.end; };
  std::vector<int> foreign;
  std::ranges::copy_if(numbers, std::back_inserter(foreign), is_foreign);
  foreign_ = NumberSet(std::move(foreign));
  for (int& number : numbers) {
    number = static_cast<int>(is_foreign(number) ? own_.size() + foreign_.position(number)
                                                 : number - own_.begin);
  }
  Mail<int> questions(ranks_.size());
  for (const int number : foreign_.numbers()) questions[blocks.owner(number)].push_back(number);
  Index end = 0;
  for (const auto& list : questions) {
    owners_.push_back({end, end + std::ssize(list)});
    end = owners_.back().end;
  }
  for (const auto& list : ranks_.all_to_all(questions)) {
    askers_.push_back({std::ssize(asked_), std::ssize(asked_) + std::ssize(list)});
    for (const int number : list) asked_.push_back(static_cast<int>(number - own_.begin));
  }
}

std::vector<int> values_at(const Blocks& blocks, std::vector<int> values,
                           std::vector<int> numbers) {
  values = Lookup(blocks, numbers).fetch(std::move(values));
  for (int& slot : numbers) slot = values[slot];
  return numbers;
}

}  // namespace plait::ml::lbp
