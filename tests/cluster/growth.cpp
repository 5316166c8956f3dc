#include "cluster/growth.hpp"

#include <fmt/core.h>

namespace plait::test {

void expect_growth(const Job& job, const Growth& limits) {
  constexpr int few_ranks = 25;
  constexpr int many_ranks = 1000;
  const auto on = [&](int count) {
    return simulate(count, [&](const Communicator& ranks) { job(Exec(), ranks); });
  };
  const RankCost few = on(few_ranks);
  const RankCost many = on(many_ranks);
  const auto growth = [&](Index RankCost::*cost) {
    return static_cast<double>(many.*cost - few.*cost) / (many_ranks - few_ranks);
  };
  fmt::print(
      "{}: {} and {} collective calls, {} and {} messages, {:.2f} and {:.2f} ms; each rank adds "
      "{:.0f} bytes moved and {:.0f} allocated\n",
      ::testing::UnitTest::GetInstance()->current_test_info()->name(), few.collectives,
      many.collectives, few.messages, many.messages, 1e3 * few.seconds, 1e3 * many.seconds,
      growth(&RankCost::bytes_moved), growth(&RankCost::bytes_allocated));
  EXPECT_GT(few.collectives + few.messages, 0);
  EXPECT_LE(growth(&RankCost::collectives), limits.collectives);
  EXPECT_LE(growth(&RankCost::messages), limits.messages);
  EXPECT_LE(growth(&RankCost::bytes_moved), limits.bytes_moved);
  EXPECT_LE(growth(&RankCost::bytes_allocated), limits.bytes_allocated);
}

}  // namespace plait::test
