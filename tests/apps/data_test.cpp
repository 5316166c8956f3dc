#include "support/command.hpp"

#include <plait/core/io/data.hpp>

namespace plait::test {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr bool can_cap_memory = false;
#else
constexpr bool can_cap_memory = true;
#endif

class DataCommand : public ::testing::Test {
 protected:
  DataCommand() { write_bytes(table, "x;kind;y\n1,5;cat;2\n3;=dog;NA\n0;cat;4\n"); }

  TemporaryFolder folder;
  std::string table = folder / "table.csv";
};

TEST_F(DataCommand, DescribesAFile) {
  for (const int ranks : {1, has_mpirun() ? 2 : 1}) {
    const auto report =
        run_plait({"data", "describe", "--data", table, "--label-column", "kind", "--json"},
                  {.ranks = ranks})
            .json();
    EXPECT_EQ(report.at("shape").dump(), "[3,2]");
    EXPECT_EQ(report.at("missing"), 1);
    EXPECT_EQ(report.at("mean"), 2.1);
    EXPECT_EQ(report.at("labels").at("counts").at("cat"), 2);
  }
}

TEST_F(DataCommand, ConvertsThroughHdf5WithoutLoss) {
  ASSERT_EQ(run_plait({"data", "convert", "--data", table, "--label-column", "1", "--output",
                       folder / "x.h5", "--labels-output", folder / "y.csv"})
                .status,
            0);
  ASSERT_EQ(run_plait({"data", "convert", "--data", folder / "x.h5", "--output", folder / "x.csv"})
                .status,
            0);
  EXPECT_EQ(read_bytes(folder / "x.csv"), "x,y\n1.5,2\n3,nan\n0,4\n");
  EXPECT_EQ(read_bytes(folder / "y.csv"), "cat\n'=dog\ncat\n");
  EXPECT_EQ(run_plait({"data", "describe", "--model", folder / "x.h5", "--json"}).json().at("kind"),
            "array");
}

TEST_F(DataCommand, GivesRowsAnotherShape) {
  write_bytes(table, "1,2,3,4,5,6\n7,8,9,10,11,12\n");
  const auto convert = [&](const std::string& shape) {
    return run_plait(
        {"data", "convert", "--data", table, "--shape", shape, "--output", folder / "x.npy"});
  };
  EXPECT_TRUE(refused(convert("2,2"), "a row has 6 values"));
  ASSERT_EQ(convert("3,2").status, 0);
  const auto written = io::read_data<float>(folder / "x.npy");
  EXPECT_EQ(written.shape, (Shape{2, 3, 2}));
  EXPECT_EQ(written.values(1, 2), 9);
}

TEST_F(DataCommand, RefusesInOneLineAndWritesNothing) {
  const auto convert = [&](const std::string& data, const std::string& output) {
    return run_plait({"data", "convert", "--data", data, "--output", output});
  };
  write_bytes(folder / "cut.h5", read_bytes(data_file("io/h5py.h5")).substr(0, 3000));
  EXPECT_TRUE(refused(convert(table, folder / "a.npy"), "'cat'"));
  EXPECT_TRUE(refused(convert(folder / "cut.h5", folder / "a.npy"), "truncated"));
  EXPECT_TRUE(refused(convert(folder / "two\nlines", folder / "a.npy"), "No such file"));
  EXPECT_TRUE(refused(convert(folder / "absent", folder / "no/a.npy"), "a.npy: cannot be written"));
  EXPECT_TRUE(refused(convert(folder / "cut.h5:/x", folder / "cut.h5"), "would replace"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 2);
}

TEST_F(DataCommand, AFullDiskIsStatus1AndLeavesTheOldFile) {
  write_bytes(folder / "wide.svm", "1 500000:1\n");
  for (const char* name : {"a.npy", "a.h5"}) {
    write_bytes(folder / name, "old");
    const auto result =
        run_plait({"data", "convert", "--data", folder / "wide.svm", "--output", folder / name},
                  {.prefix = "ulimit -f 1000;"});
    EXPECT_EQ(result.status, 1);
    EXPECT_EQ(result.err, text("plait: ", folder / name, ": cannot be written: File too large\n"));
    EXPECT_EQ(read_bytes(folder / name), "old");
  }
}

TEST_F(DataCommand, WorkBeyondAMemoryCapIsRefusedWithItsSize) {
  if (!can_cap_memory || !on_host<>) {
    GTEST_SKIP() << "sanitizers and devices reserve more address space than the cap";
  }
  write_bytes(folder / "wide.svm", "1 200000000:1\n");
  const CommandSettings capped{.prefix = "ulimit -v 2097152; OMP_NUM_THREADS=2"};
  EXPECT_EQ(run_plait({"data", "describe", "--data", folder / "wide.svm"}, capped).status, 0);
  EXPECT_TRUE(refused(run_plait({"data", "convert", "--data", folder / "wide.svm", "--type",
                                 "uint8", "--output", folder / "a.npy"},
                                capped),
                      "needs 2.98 GiB"));
}

TEST_F(DataCommand, HelpIsItsOwnAndNotKokkoss) {
  const std::string help = run_plait({"data", "convert", "--help"}).out;
  EXPECT_NE(help.find("--label-column"), std::string::npos);
  EXPECT_EQ(help.find("--kokkos-help"), std::string::npos);
}

TEST_F(DataCommand, RanksThatFailAloneEndThoseThatWaitForThem) {
  if (!has_mpirun()) GTEST_SKIP() << "built without MPI";
  // Ranks 2 and 3 get another command line, and never reach the collective that opens the file.
  // A shell sees to that, since the mpiexec of Open MPI 5.0.7 crashes if it is given two programs.
  const std::string wrapper =
      R"(sh -c '[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" -lt 2 ] || set -- "$@" --colour; exec "$@"' sh)";
  const auto result = run_plait({"data", "describe", "--data", table},
                                {.ranks = 4, .prefix = "timeout 120", .wrapper = wrapper});
  EXPECT_EQ(result.status, 2);
  EXPECT_NE(result.err.find("--colour"), std::string::npos) << result.err;
  EXPECT_EQ(result.err.find("plait: "), result.err.rfind("plait: ")) << result.err;
}

TEST_F(DataCommand, AFaultInOneRanksRowsGivesOneMessage) {
  if (!has_mpirun()) GTEST_SKIP() << "built without MPI";
  write_bytes(table, "1,2\n3,4\n5,6\n7,8\n9,x\n");
  const auto result =
      run_plait({"data", "convert", "--data", table, "--output", folder / "a.h5"}, {.ranks = 3});
  EXPECT_EQ(result.status, 2);
  EXPECT_NE(result.err.find("plait: " + table + ": row 5"), std::string::npos) << result.err;
  EXPECT_EQ(result.err.find("plait: "), result.err.rfind("plait: ")) << result.err;
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace plait::test
