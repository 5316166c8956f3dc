#include <gtest/gtest-spi.h>

#include "cluster/growth.hpp"

namespace plait::test {
namespace {

TEST(SimulatedRanks, GetWhatMpiWouldGive) {
  const RankCost cost = simulate(5, [](const Communicator& ranks) {
    const int rank = ranks.rank();
    EXPECT_EQ(ranks.reduced(rank), 10);
    EXPECT_EQ(ranks.reduced(rank + 0.5, Reduction::max), 4.5);
    EXPECT_EQ(ranks.split(rank % 2).reduced(rank), rank % 2 == 0 ? 6 : 4);
    EXPECT_THAT(ranks.all_gather<int>(std::vector<int>(rank / 2, rank)),
                testing::ElementsAre(2, 3, 4, 4));
    std::vector<float> sums{1, 2, 3, 4, 5};
    ranks.sum_to_owners<float>(sums, std::vector{1, 1, 1, 1, 1});
    EXPECT_EQ(sums[rank], 5 * (rank + 1));
    start_counting();
    std::vector<std::vector<int>> mail(5);
    mail[(rank + 1) % 5] = {rank};
    EXPECT_THAT(ranks.all_to_all(mail)[(rank + 4) % 5], testing::ElementsAre((rank + 4) % 5));
  });
  EXPECT_EQ(cost.collectives, 1);
  EXPECT_EQ(cost.messages, 1);
  EXPECT_EQ(cost.bytes_moved, 5 * 8 + 2 * 4);
}

TEST(SimulatedRanks, ShowAJobThatListsAllRows) {
  const Job lists = [](const Exec& exec, const Communicator& ranks) {
    allocate<double>(exec, "all rows", ranks.reduced(rows_per_rank));
  };
  EXPECT_NONFATAL_FAILURE(expect_growth(lists), "bytes_allocated");
}

}  // namespace
}  // namespace plait::test
