#pragma once

#include <plait/core/random.hpp>

#include <numeric>
#include <utility>
#include <vector>

namespace plait {

/// 0 to count − 1 in random order. Unlike std::shuffle, the same with every standard library.
inline std::vector<Index> shuffled_indices(Index count, const Random& random) {
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), Index{0});
  for (Index i = count - 1; i > 0; --i) std::swap(order[i], order[random.below(i + 1, i)]);
  return order;
}

}  // namespace plait
