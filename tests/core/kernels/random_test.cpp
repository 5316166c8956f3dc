#include <plait/core/shuffle.hpp>

#include <Random123/philox.h>

#include <map>
#include <numbers>

#include "support/support.hpp"

namespace plait {
namespace {

TEST(RandomNumbers, AreThePhiloxOfRandom123) {
  std::mt19937_64 inputs(5);
  const auto low = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
  for (int trial = 0; trial < 100; ++trial) {
    const Random random{inputs(), inputs()};
    const std::uint64_t element = inputs();
    const auto words = r123::Philox4x32()(
        {{low(element), low(element >> 32), low(random.step), low(random.step >> 32)}},
        {{low(random.seed), low(random.seed >> 32)}});
    EXPECT_EQ(random.bits(element), std::uint64_t{words[0]} << 32 | words[1]);
  }
}

template <class T>
void expect_lanes_of_consecutive_draws() {
  using L = simd::Lane<T>;
  const Random random{3, 9};
  // The second lane carries into the counter's upper word.
  for (const std::uint64_t first : {std::uint64_t{11}, (std::uint64_t{1} << 32) - 1}) {
    for (int i = 0; i < simd::width<L>; ++i) {
      EXPECT_EQ(simd::entry(random.uniform<L>(first), i), random.uniform<T>(first + i));
      EXPECT_NEAR(simd::entry(random.normal<L>(first), i), random.normal<T>(first + i),
                  20 * simd::epsilon<T>);
    }
  }
}

TEST(RandomNumbers, DoNotDependOnTheLaneWidth) {
  expect_lanes_of_consecutive_draws<float>();
  expect_lanes_of_consecutive_draws<double>();
}

/// Kolmogorov and Smirnov's statistic; a sample from `cdf` passes 1.95 once in a thousand.
template <class Draw, class Cdf>
double distance_from(const Draw& draw, const Cdf& cdf) {
  constexpr int count = 100000;
  std::vector<double> sample(count);
  for (int i = 0; i < count; ++i) sample[i] = draw(i);
  std::sort(sample.begin(), sample.end());
  double gap = 0;
  for (int i = 0; i < count; ++i) gap = std::max(gap, std::abs(cdf(sample[i]) - (i + 0.5) / count));
  return gap * std::sqrt(count);
}

TEST(RandomNumbers, FollowTheirDistributions) {
  const Random random{1, 0};
  const auto uniform = [](double x) { return x; };
  const auto normal = [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; };
  EXPECT_LT(distance_from([&](int i) { return random.uniform<float>(i); }, uniform), 1.95);
  EXPECT_LT(distance_from([&](int i) { return random.uniform<double>(i); }, uniform), 1.95);
  EXPECT_LT(distance_from([&](int i) { return random.normal<float>(i); }, normal), 1.95);
  EXPECT_LT(distance_from([&](int i) { return random.normal<double>(i); }, normal), 1.95);
}

TEST(RandomNumbers, ShuffleAnyPartOfALongOrderEvenly) {
  for (const Index count : {Index{5000}, Shuffle::longest_listed + 1, Index{3} << 40}) {
    const Shuffle order(count, {7});
    // Of the tenths that two neighbours land in, with 99 degrees of freedom.
    std::vector<double> pairs(100);
    for (Index item = 0; item < 5000; item += 2) {
      ASSERT_LT(order.position_of(item), count);
      ASSERT_EQ(order.item_at(order.position_of(item)), item);
      ++pairs[order.position_of(item) * 10 / count * 10 + order.position_of(item + 1) * 10 / count];
    }
    double chi_squared = 0;
    for (const double seen : pairs) chi_squared += (seen - 25) * (seen - 25) / 25;
    EXPECT_NEAR(chi_squared, 99, 50) << count;
  }
}

TEST(RandomNumbers, ShuffleIntoEveryOrderEquallyOften) {
  std::map<std::vector<Index>, int> counts;
  for (std::uint64_t step = 0; step < 24000; ++step) ++counts[shuffled_indices(4, {7, step})];
  ASSERT_EQ(counts.size(), 24U);
  for (const auto& order : counts) EXPECT_NEAR(order.second, 1000, 130);
}

}  // namespace
}  // namespace plait
