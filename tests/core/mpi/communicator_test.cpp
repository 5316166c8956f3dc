#include "support/support.hpp"

namespace plait {
namespace {

using test::world;

TEST(Ranks, ShareEveryIndexOnceAndEvenly) {
  for (const Index count : {0, 1, 5, 1003}) {
    const Interval own = world().share_of(count);
    std::vector<int> owners(count);
    std::fill(owners.begin() + own.begin, owners.begin() + own.end, 1);
    world().all_reduce(std::span(owners));
    EXPECT_THAT(owners, ::testing::Each(1));
    EXPECT_LE(own.size(), count / world().size() + 1);
  }
}

TEST(Ranks, Reduce) {
  const int ranks = world().size();
  EXPECT_EQ(world().reduced(world().rank() + 1.0), ranks * (ranks + 1) / 2);
  EXPECT_EQ(world().reduced(Index{world().rank()} << 40, Reduction::max), Index{ranks - 1} << 40);
  EXPECT_EQ(world().reduced(3.0F - world().rank(), Reduction::min), 4 - ranks);
}

TEST(Ranks, GatherPiecesOfAnyLengthInOrder) {
  std::vector<int> expected;
  for (int rank = 0; rank < world().size(); ++rank) expected.insert(expected.end(), rank, rank);
  const std::vector<int> own(world().rank(), world().rank());
  EXPECT_EQ(world().all_gather(std::span(own)), expected);
}

TEST(Ranks, SumToOwnersAndGatherFromThem) {
  const int ranks = world().size();
  std::vector<int> parts;
  std::vector<double> values;
  std::vector<double> own_sums;
  std::vector<double> sums;
  for (int owner = 0; owner < ranks; ++owner) {
    parts.push_back((owner + 2) % 3 * (owner + 2));
    for (int i = 0; i < parts.back(); ++i) {
      const auto place = static_cast<double>(values.size() + 1);
      values.push_back(place * (world().rank() + 1));
      sums.push_back(place * ranks * (ranks + 1) / 2);
      own_sums.push_back(owner == world().rank() ? sums.back() : 0);
    }
  }
  world().sum_to_owners(std::span(values), parts);
  EXPECT_EQ(values, own_sums);
  world().gather_from_owners(std::span(values), parts);
  EXPECT_EQ(values, sums);
}

TEST(Ranks, SplitByColour) {
  const int colour = world().rank() % 2;
  const Communicator half = world().split(colour);
  EXPECT_EQ(half.rank(), world().rank() / 2);
  EXPECT_EQ(half.reduced(1), (world().size() + 1 - colour) / 2);
}

TEST(Ranks, AllHearOfOneRanksError) {
  const int last = world().size() - 1;
  const auto fail_on_last = [&] { require(world().rank() != last, "rank ", last, " failed"); };
  EXPECT_EQ(test::error_of([&] { world().fail_together(fail_on_last); }),
            text("rank ", last, " failed"));
}

}  // namespace
}  // namespace plait
