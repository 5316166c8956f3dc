#include "apps/command_line.hpp"

namespace plait::test {
namespace {

class TimedCommand : public CommandLine {
 public:
  const int ranks = has_mpirun() ? 2 : 1;

  nlohmann::json phases(const std::string& line) const {
    SCOPED_TRACE(line);
    const auto timing = report(line + " --time-phases", ranks)["timing"];
    EXPECT_EQ(timing["ranks"], ranks);
    EXPECT_GT(timing["peak_memory_bytes"], 1 << 20);
    // A second that counted in two phases could leave computing less than none.
    EXPECT_GT(timing["phases"]["compute"]["min"], 0);
    EXPECT_LE(timing["phases"]["io"]["max"], timing["seconds"]);
    return timing["phases"];
  }
};

TEST_F(TimedCommand, CountsFilesAndTraffic) {
  save_random("x.npy", {64, 5});
  const auto fit = phases("ml fit kmeans --data @x.npy --clusters 3 --output @m.h5");
  EXPECT_GT(fit["io"]["min"], 0);
  EXPECT_EQ(fit["all_reduce"]["bytes"] > 0, ranks > 1);
  EXPECT_EQ(fit["halo_wait"]["max"], 0);
  EXPECT_GT(phases("data convert --data @x.npy --output @x.h5")["io"]["min"], 0);
  EXPECT_EQ(phases("info")["io"]["max"], 0);
  EXPECT_FALSE(report("info").contains("timing"));
}

TEST(PhaseTimer, LeavesItsTimeToOneThatEnclosesIt) {
  PhaseLog log;
  {
    const PhaseTimer outer(log, Phase::io);
    { const PhaseTimer inner(log, Phase::all_reduce); }
    { const PhaseTimer inner(log, Phase::io); }
    EXPECT_EQ(log[Phase::io].seconds + log[Phase::all_reduce].seconds, 0);
  }
  { const PhaseTimer later(log, Phase::halo_wait); }
  EXPECT_GT(log[Phase::io].seconds, 0);
  EXPECT_GT(log[Phase::halo_wait].seconds, 0);
}

}  // namespace
}  // namespace plait::test
