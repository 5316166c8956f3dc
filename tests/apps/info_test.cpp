#include "support/command.hpp"
#include "support/support.hpp"

namespace plait::test {
namespace {

TEST(InfoCommand, ReportsTheKeysThatScriptsRead) {
  const auto info = run_plait({"info", "--json", "--kokkos-num-threads=1"}).json();
  for (const char* key : {"version", "execution_space", "simd", "kokkos_version"}) {
    EXPECT_TRUE(info.at(key).is_string()) << key;
  }
  EXPECT_EQ(info.at("threads"), 1);
  EXPECT_EQ(info.at("ranks"), 1);
  EXPECT_THAT(info.at("reads").get<std::vector<std::string>>(),
              ::testing::IsSupersetOf({"csv", "npy", "hdf5", "png", "jpeg", "video"}));
}

TEST(InfoCommand, PrintsOnceUnderMpirun) {
  if (!has_mpirun()) GTEST_SKIP() << "built without MPI";
  EXPECT_EQ(run_plait({"info", "--json"}, {.ranks = 3}).json().at("ranks"), 3);
}

TEST(CommandLine, RefusesBadUsageInOneLine) {
  EXPECT_TRUE(refused(run_plait({}), "subcommand"));
  EXPECT_TRUE(refused(run_plait({"info", "--colour"}), "--colour"));
  EXPECT_TRUE(refused(run_plait({"info", "--precision", "half"}), "half"));
  EXPECT_TRUE(refused(run_plait({"info", "--seed", "-1"}), "--seed"));
}

}  // namespace
}  // namespace plait::test
