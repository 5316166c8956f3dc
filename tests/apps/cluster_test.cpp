// What launchers, batch systems and cluster file systems do to a command. tests/slurm-check has the
// same under a real Slurm.
#include <plait/core/io/hdf5.hpp>

#include "apps/command_line.hpp"

namespace plait::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Cluster : public CommandLine {
 public:
  const int two_ranks = has_mpirun() ? 2 : 1;

  Cluster() { save("x.h5", uniform_values<double>(Index{40} * 64, 1, 0, 1), {40, 8, 8}); }
};

TEST_F(Cluster, ProcessesThatMpiDoesNotJoinWarnOnceWithTheRemedy) {
  const auto warning = [&](const std::string& variables) {
    std::string said = run("info", {.prefix = variables}).err;
    EXPECT_EQ(said.find("plait: warning"), said.rfind("plait: warning")) << said;
    return said;
  };
  EXPECT_THAT(warning("SLURM_STEP_NUM_TASKS=4"),
              AllOf(HasSubstr("plait: warning: srun started 4 processes"),
                    HasSubstr(has_mpirun() ? "--mpi=pmi" : "built without MPI")));
  // As Cray's launcher leaves them, and MPICH's within a job of two nodes.
  EXPECT_THAT(warning("PALS_RANKID=3"), HasSubstr("a launcher started several processes"));
  EXPECT_THAT(warning("SLURM_STEP_NUM_TASKS=2 PMI_SIZE=6 MPI_LOCALNRANKS=3"),
              HasSubstr("a launcher started 6 processes"));
  EXPECT_EQ(warning("SLURM_STEP_NUM_TASKS=1"), "");
  EXPECT_EQ(warning("SLURM_NTASKS=4"), "");
  if (has_mpirun()) {
    EXPECT_EQ(run("info", {.ranks = 2, .prefix = "SLURM_STEP_NUM_TASKS=4"}).err, "");
  }
}

TEST_F(Cluster, AStopAtACheckpointHasTheStatusThatWasAskedFor) {
  // The shell stops the command, which takes its place, once that has written a checkpoint.
  const CommandSettings stopped{
      .prefix = text("(until [ -e '", folder / "k.h5",
                     "' ]; do kill -0 $$ || exit; sleep 0.01; done; kill -TERM $$) & exec")};
  const std::string fit =
      "ml fit rbm --data @x.h5 --hidden 2 --epochs 1000000 --quiet --output @m.h5 "
      "--checkpoint @k.h5 --checkpoint-steps 1 ";
  EXPECT_EQ(run(fit, stopped).status, 1);
  std::filesystem::remove(folder / "k.h5");
  const CommandResult result = run(fit + "--stop-status 75", stopped);
  EXPECT_EQ(result.status, 75);
  EXPECT_THAT(result.err, HasSubstr("the same command resumes"));
  EXPECT_TRUE(refused(run(fit + "--stop-status 75 --seed 1"), "seed"));
  EXPECT_TRUE(refused(run(fit + "--stop-status 256"), "at most 255"));
}

TEST_F(Cluster, FilesAreWrittenAndReadWhereLocksAreRefused) {
  const std::string no_locks = text(preloaded("no_locks"), " NO_LOCKS_IN='", folder / "", "'");
  const std::string learn =
      "neuro learn --data @x.h5 --atoms 2 --patch 2 --stride 2 --batch 2 --quiet --json "
      "--checkpoint @k.h5 --output @m.h5 --updates ";
  for (const int ranks : {1, two_ranks}) {
    for (const std::string& line :
         {learn + "1 --restart", learn + "2",
          text("neuro encode --model @m.h5 --data @x.h5 --output @c.h5 --grid 1,", ranks, ",1"),
          std::string("data convert --data @c.h5 --output @d.h5")}) {
      const CommandResult result = run(line, {.ranks = ranks, .prefix = no_locks});
      EXPECT_EQ(result.status, 0) << line << '\n' << result.err;
    }
  }
  EXPECT_TRUE(refused(
      run("data describe --data @x.h5", {.prefix = no_locks + " HDF5_USE_FILE_LOCKING=TRUE"}),
      "No locks available"));
}

}  // namespace
}  // namespace plait::test
