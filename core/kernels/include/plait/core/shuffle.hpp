#pragma once

#include <plait/core/random.hpp>

#include <array>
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

/// A random order of 0 to count − 1, of which a rank can look up its own part without making the
/// rest. A short one is that of `shuffled_indices`. A long one is a Feistel network with cycle
/// walking (Black and Rogaway, 2002), which has too few keys to order a few items evenly.
class Shuffle {
 public:
  static constexpr Index longest_listed = Index{1} << 16;

  Shuffle(Index count, const Random& random);

  Index item_at(Index position) const;
  Index position_of(Index item) const;

 private:
  std::uint64_t mixed(int round, std::uint64_t half) const;

  Index count_;
  std::vector<Index> items_, positions_;
  int half_bits_ = 0;
  std::array<std::uint64_t, 6> keys_{};
};

}  // namespace plait
