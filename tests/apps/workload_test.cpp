#include <sstream>

#include "support/command.hpp"

namespace plait::test {
namespace {

std::vector<std::string> workload_words(const std::string& name,
                                        const std::vector<std::string>& more = {}) {
  std::vector<std::string> words{"workload", name, "--height", "48", "--width", "40",
                                 "--batch",  "2",  "--steps",  "2",  "--json"};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

TEST(WorkloadCommand, CountsTheTrafficThatItForecasts) {
  if (!has_mpirun()) GTEST_SKIP() << "built without MPI";
  for (const auto& [ranks, groups] : {std::pair{1, "0"}, {2, "2"}, {3, "1"}, {4, "0"}, {8, "1"}}) {
    SCOPED_TRACE(text(ranks, " ranks"));
    const auto run =
        run_plait(workload_words("neuro", {"--groups", groups, "--no-ceilings"}), {.ranks = ranks});
    ASSERT_EQ(run.status, 0) << run.err;
    const auto counted = run.json()["phases"];
    const auto forecast =
        run_plait(workload_words("traffic", {"--groups", groups, "--ranks", text(ranks)})).json();
    for (const char* phase : {"halo_wait", "all_reduce"}) {
      EXPECT_EQ(counted[phase]["messages"], forecast[phase]["messages"]) << phase;
      EXPECT_EQ(counted[phase]["bytes"], forecast[phase]["bytes"]) << phase;
    }
    EXPECT_EQ(counted["halo_wait"]["bytes"] > 0, ranks > 2);
  }
}

TEST(WorkloadCommand, ForecastsKMeansAndTheCutOfACircuit) {
  if (!has_mpirun()) GTEST_SKIP() << "built without MPI";
  const auto counts = [](const std::string& line, int ranks) {
    std::vector<std::string> words;
    std::istringstream stream("workload " + line + " --height 4 --width 6 --steps 2 --json");
    for (std::string word; stream >> word;) words.push_back(word);
    const auto run = run_plait(words, {.ranks = ranks});
    EXPECT_EQ(run.status, 0) << run.err;
    return run.json();
  };
  for (const auto& [job, phase] : {std::pair{"kmeans --batch 5000", "all_reduce"},
                                   {"circuit --batch 100 --split model", "halo_wait"}}) {
    const auto counted = counts(text(job, " --no-ceilings"), 3)["phases"][phase];
    const auto forecast = counts(text("traffic --ranks 3 --strand ", job), 1)[phase];
    EXPECT_GT(counted["bytes"], 0) << job;
    EXPECT_EQ(counted["bytes"], forecast["bytes"]) << job;
    EXPECT_EQ(counted["messages"], forecast["messages"]) << job;
  }
}

TEST(WorkloadCommand, RecordsPhasesAndRemovesItsScratchFile) {
  const TemporaryFolder folder;
  for (const char* strand : {"neuro", "circuit", "kmeans"}) {
    const auto run = run_plait(
        {"workload", strand, "--height", "4", "--width", "6", "--batch", "500", "--steps", "2",
         "--scratch", folder / "scratch.h5", "--commit", "abc", "--no-ceilings", "--json"},
        {.ranks = has_mpirun() ? 2 : 1});
    ASSERT_EQ(run.status, 0) << run.err;
    const auto record = run.json();
    EXPECT_EQ(record["commit"], "abc");
    for (const char* name : {"compute", "io"}) {
      const auto& phase = record["phases"][name];
      EXPECT_GT(phase["min"], 0);
      EXPECT_LE(phase["min"], phase["mean"]);
      EXPECT_LE(phase["mean"], phase["max"]);
    }
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  }
}

TEST(WorkloadCommand, LeavesAnExistingFileAlone) {
  const TemporaryFolder folder;
  write_bytes(folder / "mine.h5", "mine");
  EXPECT_TRUE(
      refused(run_plait(workload_words("neuro", {"--scratch", folder / "mine.h5"})), "exists"));
  EXPECT_EQ(read_bytes(folder / "mine.h5"), "mine");
}

}  // namespace
}  // namespace plait::test
