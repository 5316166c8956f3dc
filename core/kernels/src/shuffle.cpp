#include <plait/core/shuffle.hpp>

#include <bit>

namespace plait {

Shuffle::Shuffle(Index count, const Random& random) : count_(count) {
  if (count <= longest_listed) {
    items_ = shuffled_indices(count, random);
    positions_.resize(count);
    for (Index i = 0; i < count; ++i) positions_[items_[i]] = i;
    return;
  }
  half_bits_ = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count - 1)) + 1) / 2;
  for (std::size_t round = 0; round < keys_.size(); ++round) keys_[round] = random.bits(round);
}

std::uint64_t Shuffle::mixed(int round, std::uint64_t half) const {
  constexpr std::uint64_t odd = 0x9E3779B97F4A7C15;
  const std::uint64_t spread = (half + keys_[round]) * odd;
  return (spread ^ spread >> 32) * odd >> (64 - half_bits_);
}

Index Shuffle::position_of(Index item) const {
  if (half_bits_ == 0) return positions_[item];
  std::uint64_t high = item >> half_bits_;
  std::uint64_t low = item - (high << half_bits_);
  do {
    for (int round = 0; round < std::ssize(keys_); ++round)
      high = std::exchange(low, high ^ mixed(round, low));
    item = static_cast<Index>(high << half_bits_ | low);
  } while (item >= count_);
  return item;
}

Index Shuffle::item_at(Index position) const {
  if (half_bits_ == 0) return items_[position];
  std::uint64_t high = position >> half_bits_;
  std::uint64_t low = position - (high << half_bits_);
  do {
    for (int round = static_cast<int>(keys_.size()) - 1; round >= 0; --round)
      low = std::exchange(high, low ^ mixed(round, high));
    position = static_cast<Index>(high << half_bits_ | low);
  } while (position >= count_);
  return position;
}

}  // namespace plait
