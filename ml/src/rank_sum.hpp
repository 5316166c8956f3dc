#pragma once

#include <plait/core/array.hpp>
#include <plait/core/communicator.hpp>

#include <utility>
#include <vector>

namespace plait::ml {

/// Sums an array over the ranks, in place, through a host buffer if it is on a device.
template <class T>
class RankSum {
 public:
  RankSum(Array<T, 1> array, Communicator ranks)
      : array_(std::move(array)),
        ranks_(std::move(ranks)),
        staged_(on_host<> || ranks_.size() == 1 ? 0 : array_.size()) {}

  void operator()(const Exec& exec) {
    if (ranks_.size() == 1) return;
    if (!on_host<>) plait::copy(exec, staged_, array_);
    exec.fence();
    ranks_.all_reduce(std::span(on_host<> ? array_.data() : staged_.data(), array_.size()));
    if (!on_host<>) plait::copy(exec, array_, staged_);
  }

 private:
  Array<T, 1> array_;
  Communicator ranks_;
  std::vector<T> staged_;
};

}  // namespace plait::ml
