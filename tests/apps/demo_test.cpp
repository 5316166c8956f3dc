#include "support/command.hpp"

namespace plait::test {
namespace {

TEST(DemoCommand, LearnsAndDrawsWithEveryStrand) {
  const TemporaryFolder folder;
  const auto run = run_plait({"demo", "--rows", "512", "--output", folder / "pictures", "--json"});
  ASSERT_EQ(run.status, 0) << run.err;
  const auto steps = run.json()["steps"];
  ASSERT_EQ(steps.size(), 5U);
  // One centre leaves an error of 75 grey levels, and a uniform model takes 8 bits.
  EXPECT_LT(steps[0]["value"], 50);
  EXPECT_LT(steps[2]["value"], 6);
  EXPECT_GT(steps[4]["value"], 20);
  for (const char* name : {"centres", "samples", "completions", "atoms", "reconstructions"}) {
    EXPECT_THAT(read_bytes(folder / text("pictures/", name, ".png")),
                ::testing::StartsWith("\x89PNG"));
  }
}

TEST(DemoCommand, NamesThePackageOfMissingData) {
  const TemporaryFolder folder;
  EXPECT_TRUE(refused(run_plait({"demo", "--data", folder.path()}), "dataset-fashion-mnist"));
}

}  // namespace
}  // namespace plait::test
