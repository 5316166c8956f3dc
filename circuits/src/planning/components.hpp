#pragma once

#include <numeric>
#include <vector>

namespace plait::circuits::detail {

/// Disjoint sets of 0, 1, 2, ...
class Components {
 public:
  explicit Components(int count = 0) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  int add() {
    parents_.push_back(static_cast<int>(parents_.size()));
    return parents_.back();
  }

  int find(int member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  /// The root of `kept` stays a root.
  void join(int kept, int other) { parents_[find(other)] = find(kept); }

 private:
  std::vector<int> parents_;
};

}  // namespace plait::circuits::detail
