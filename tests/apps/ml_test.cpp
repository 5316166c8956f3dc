#include <plait/core/io/hdf5.hpp>

#include "support/command.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

class MlCommand : public ::testing::Test {
 public:
  const TemporaryFolder folder;
  const std::string model = folder / "model.h5";
  const std::string fruit =
      file("fruit.csv",
           "size,kind,sugar\n1,lime,0\n2,lime,1\n1,lime,1\n1,fig,9\n0,fig,8\n2,fig,9\n"
           "9,melon,6\n8,melon,5\n9,melon,4\n");

  std::string file(const std::string& name, const std::string& content) const {
    write_bytes(folder / name, content);
    return folder / name;
  }

  static nlohmann::json ml(std::vector<std::string> arguments,
                           const CommandSettings& settings = {}) {
    arguments.insert(arguments.begin(), "ml");
    arguments.emplace_back("--json");
    const CommandResult result = run_plait(arguments, settings);
    EXPECT_EQ(result.status, 0) << result.err;
    return result.json();
  }

  std::vector<double> parameter(const std::string& kind, const std::string& name) const {
    return io::StoredFile::open(model, {kind, 1}).read<double>(name);
  }
};

TEST_F(MlCommand, ClassifiersGiveTextBackAndMatchColumnsByName) {
  const auto unseen =
      file("unseen.csv", "sugar,kind,size\n9,fig,1\n5,melon,9\n0,kiwi,2\n0,lime,2\n");
  const std::vector<std::vector<std::string>> fits{{"gda"},
                                                   {"gda", "--stream"},
                                                   {"naive-bayes", "--likelihood", "gaussian"},
                                                   {"svm", "--C", "10"}};
  for (std::vector<std::string> fit : fits) {
    fit.insert(fit.begin(), "fit");
    fit.insert(fit.end(), {"--data", fruit, "--label-column", "kind", "--output", model});
    EXPECT_GT(ml(fit)["seconds"], 0);
    const auto report = ml({"predict", "--model", model, "--data", unseen, "--output",
                            folder / "p.csv", "--scores", folder / "s.csv"});
    EXPECT_EQ(report["accuracy"], 0.75);
    EXPECT_THAT(read_bytes(folder / "p.csv"), ::testing::EndsWith("fig\nmelon\nlime\nlime\n"));
  }
}

TEST_F(MlCommand, ALibsvmTestFileLinesUpAndOddLabelsSurvive) {
  const auto training = file("train.svm", "-7 1:3 3:1\n-7 1:2 3:2\n40 2:3 4:1\n40 2:2\n");
  for (const std::string name : {"svm", "naive-bayes"}) {
    ml({"fit", name, "--data", training, "--output", model});
    const auto report = ml({"predict", "--model", model, "--data",
                            file("test.svm", "40 2:3\n-7 3:3\n"), "--output", folder / "p.csv"});
    EXPECT_EQ(report["accuracy"], 1);
    EXPECT_THAT(read_bytes(folder / "p.csv"), ::testing::EndsWith("40\n-7\n"));
  }
}

TEST_F(MlCommand, AnSvmIsTheSameOnAnyNumberOfRanks) {
  if (!has_mpirun()) GTEST_SKIP() << "built without MPI";
  const auto weights = file("w.csv", "1\n2\n0.5\n1\n0\n3\n1\n1\n2\n");
  const auto answers = [&](int ranks) {
    const auto fit =
        ml({"fit", "svm", "--data", fruit, "--label-column", "kind", "--weights", weights,
            "--class-weight", "balanced", "--standardize", "--probability", "--output", model},
           {.ranks = ranks});
    std::vector<double> all{fit["objective"], fit["iterations"], fit["support_vectors"]};
    const auto stored = io::StoredFile::open(model, {"svm", 2});
    for (const std::string name : {"coefficients", "intercepts", "sigmoids", "support"}) {
      const auto values = stored.read<double>(name);
      all.insert(all.end(), values.begin(), values.end());
    }
    return all;
  };
  EXPECT_TRUE(all_close(answers(4), answers(1), 1e-7));
}

TEST_F(MlCommand, KMeansStartsFromGivenCentresOnAnyNumberOfRanks) {
  const auto start = file("start.csv", "sugar,size\n0,0\n9,0\n5,5\n");
  for (const int ranks : {1, has_mpirun() ? 2 : 1}) {
    const auto fit = ml(
        {"fit", "kmeans", "--data", fruit, "--drop-columns", "kind", "--init", start, "--divide-by",
         "2", "--tol", "0", "--output", model, "--labels-output", folder / "l.csv"},
        {.ranks = ranks});
    EXPECT_NEAR(fit["inertia"], 20.0 / 3 / 4, 1e-5);
    EXPECT_EQ(fit["iterations"], 2);
    EXPECT_THAT(read_bytes(folder / "l.csv"), ::testing::EndsWith("0\n0\n0\n1\n1\n1\n2\n2\n2\n"));
    const auto again = ml({"predict", "--model", model, "--data", fruit, "--drop-columns", "kind"},
                          {.ranks = ranks});
    EXPECT_EQ(again["inertia"], fit["inertia"]);
  }
}

TEST_F(MlCommand, TakesRoundedProductsAndTwoLevels) {
  const auto fit = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.end(),
                     {"--data", fruit, "--drop-columns", "kind", "--divide-by", "11"});
    return ml(arguments);
  };
  EXPECT_NEAR(
      fit({"fit", "kmeans", "--clusters", "3", "--hierarchical", "--multiply", "bf16"})["inertia"],
      20.0 / 3 / 121, 1e-6);
  const double full = fit({"fit", "rbm", "--quiet"})["reconstruction_error"];
  const double rounded =
      fit({"fit", "rbm", "--quiet", "--multiply", "bf16"})["reconstruction_error"];
  EXPECT_NE(rounded, full);
  EXPECT_NEAR(rounded, full, 0.2 * full);
  EXPECT_TRUE(refused(run_plait({"ml", "fit", "rbm", "--data", fruit, "--multiply", "half"}),
                      "--multiply"));
}

TEST_F(MlCommand, LimitsAreReported) {
  const auto graph = file("g.uai", "MARKOV 2 2 2 1 2 0 1 4 1 2 3 4");
  const std::vector<std::vector<std::string>> runs{
      {"ml", "fit", "kmeans", "--data", fruit, "--label-column", "kind", "--clusters", "2"},
      {"ml", "fit", "svm", "--data", fruit, "--label-column", "kind"},
      {"ml", "lbp", "--model", graph, "--schedule", "synchronous"}};
  for (auto arguments : runs) {
    arguments.insert(arguments.end(), {"--max-iter", "1", "--json"});
    const CommandResult result = run_plait(arguments);
    EXPECT_EQ(result.json()["converged"], false);
    EXPECT_THAT(result.err, HasSubstr("--max-iter"));
  }
}

TEST_F(MlCommand, BeliefPropagationWritesMarginalsGivenEvidence) {
  const auto graph = file("g.uai", "BAYES 2 2 3 2 1 0 2 0 1 2 0.5 0.5 6 0.25 0.75 0 0.75 0 0.25");
  const auto report = ml({"lbp", "--model", graph, "--evidence", file("g.evid", "1 1 0"),
                          "--output", folder / "m.h5", "--states-output", folder / "s.csv"});
  EXPECT_EQ(report["converged"], true);
  const auto marginals = io::StoredFile::open(folder / "m.h5", io::kind_of(folder / "m.h5"))
                             .read<double>("marginals", {2, 3});
  EXPECT_TRUE(all_close(marginals, std::vector{0.25, 0.75, 0.0, 1.0, 0.0, 0.0}, 1e-6));
  EXPECT_THAT(read_bytes(folder / "s.csv"), ::testing::EndsWith("1\n0\n"));
  EXPECT_TRUE(refused(run_plait({"ml", "lbp", "--model", file("cut.uai", "MARKOV 2 2")}),
                      "cut.uai, line 1"));
}

TEST_F(MlCommand, BeliefPropagationGivesOneRanksFilesOnSeveral) {
  if (!has_mpirun()) GTEST_SKIP();
  std::string ring = "MARKOV\n9\n2 3 2 3 2 3 2 3 4\n8\n";
  for (int v = 0; v < 8; ++v) ring += text("2 ", v, " ", (v + 3) % 8, "\n");
  for (int v = 0; v < 8; ++v) ring += text("6 1 2 ", v + 1, " 0.5 3 ", 9 - v, "\n");
  const auto run = [&](int ranks, const std::string& output, std::vector<std::string> flags) {
    flags.insert(flags.begin(), {"lbp", "--model", file("g.uai", ring), "--evidence",
                                 file("g.evid", "2 5 1 8 3"), "--precision", "double", "--output",
                                 folder / output, "--states-output", folder / "s.txt"});
    const auto report = ml(flags, {.ranks = ranks});
    EXPECT_EQ(report["shared_variables"] > 0, ranks > 1);
    std::vector<double> numbers{
        report["factors"], report["iterations"],
        report[report.contains("log_score") ? "log_score" : "log_partition"]};
    std::istringstream words(read_bytes(folder / output) + read_bytes(folder / "s.txt"));
    if (output == "m.MAR") words.ignore(3);
    for (double number = 0; words >> number;) numbers.push_back(number);
    EXPECT_GT(numbers.size(), 40U);
    return numbers;
  };
  EXPECT_TRUE(all_close(run(3, "m.MAR", {}), run(1, "m.MAR", {}), 1e-12));
  EXPECT_TRUE(
      all_close(run(4, "m.txt", {"--max-product"}), run(1, "m.txt", {"--max-product"}), 1e-12));
}

// A triangle whose neighbours are twice as likely to agree, and whose first variable has odds of 3.
constexpr const char* triangle =
    "MARKOV 3 2 2 2 4 2 0 1 2 1 2 2 0 2 1 0 4 2 1 1 2 4 2 1 1 2 4 2 1 1 2 2 1 3";

TEST_F(MlCommand, InfersExactlyOnACycle) {
  const auto graph = file("g.uai", triangle);
  for (const int ranks : {1, has_mpirun() ? 3 : 1}) {
    const auto report =
        ml({"infer", "--model", graph, "--output", folder / "m.npy"}, {.ranks = ranks});
    EXPECT_EQ(report["exact"], true);
    EXPECT_NEAR(report["log_partition"], std::log(56), 1e-12);
    const auto marginals = io::read_data<double>(folder / "m.npy");
    EXPECT_EQ(marginals.shape, (Shape{3, 2}));
    EXPECT_NEAR(marginals.values(1, 1), 34.0 / 56, 1e-12);
  }
  EXPECT_NEAR(ml({"infer", "--model", graph, "--max-product"})["log_score"], std::log(24), 1e-12);
  const CommandResult loose =
      run_plait({"ml", "infer", "--model", graph, "--effort", "0", "--json"});
  EXPECT_EQ(loose.json()["exact"], false);
  EXPECT_THAT(loose.err, HasSubstr("--effort"));
}

TEST_F(MlCommand, InfersForEachSampleOfTheEvidence) {
  const auto graph = file("g.uai", triangle);
  // The words of the first would also make one sample.
  for (const auto& evidence :
       {file("a.evid", "2\r\n1 0 1 # first\r\n0\r\n"), file("b.csv", "a,b,c\n1,,\n,,\n")}) {
    const auto report = ml({"infer", "--model", graph, "--evidence", evidence, "--scores-output",
                            folder / "z.npy", "--output", folder / "m.MAR"},
                           {.ranks = has_mpirun() ? 3 : 1});
    EXPECT_EQ(report["rows"], 2);
    EXPECT_TRUE(all_close(download(Exec(), io::read_data<double>(folder / "z.npy").values),
                          std::array{std::log(42), std::log(56)}, 1e-12));
    EXPECT_THAT(read_bytes(folder / "m.MAR"),
                ::testing::ContainsRegex("^MAR\n2\n3 2 0 1 .*\n3 2 0.25 0.75 "));
  }
  const auto run = [&](const char* command, const char* content) {
    return run_plait(
        {"ml", command, "--model", graph, "--evidence", file("c.evid", content), "--json"});
  };
  EXPECT_EQ(run("infer", "2\n1 0\n2 0\n").json()["rows"], 1);
  EXPECT_EQ(run("infer", "3 1 0 1 0 2 1 0 2 1").json()["rows"], 3);
  EXPECT_TRUE(refused(run("lbp", "2\n1 0 1\n0\n"), "has 2 samples"));
  EXPECT_TRUE(refused(run("infer", "2\n0\n2 1 0 1 1\n"),
                      "sample 2: the evidence puts variable 1 in two states"));
}

TEST_F(MlCommand, RanksWriteAndReadAPathWithAColon) {
  if (!has_mpirun()) GTEST_SKIP();
  const std::string path = folder / "run-12:30.h5";
  // Open MPI's own MPI-IO, and then ROMIO, which it names by its version.
  for (const char* prefix : {"", "OMPI_MCA_io=^ompio"}) {
    const CommandSettings ranks{.ranks = 2, .prefix = prefix};
    ml({"infer", "--model", file("g.uai", triangle), "--output", path}, ranks);
    EXPECT_EQ(ml({"fit", "kmeans", "--data", path, "--clusters", "2"}, ranks)["samples"], 3);
  }
}

TEST_F(MlCommand, BadSamplesAreRefusedAndLeaveNoModel) {
  const auto fit = [&](const std::string& name, const std::string& content) {
    return run_plait({"ml", "fit", name, "--data", file("d.csv", content), "--label-column", "y",
                      "--output", model});
  };
  for (const std::string name : {"kmeans", "svm", "rbm"}) {
    const CommandResult result = fit(name, "a,b,y\n1,2,u\n3,NA,v\n");
    EXPECT_TRUE(refused(result, "missing"));
    EXPECT_THAT(result.err, ::testing::AllOf(HasSubstr("row 2"), HasSubstr("column")));
  }
  EXPECT_TRUE(refused(fit("svm", "a,y\n1,u\n3,u\n"), "d.csv: the labels hold one class only, 'u'"));
  EXPECT_TRUE(refused(fit("kmeans", "a,y\n1,u\n3,u\n"), "d.csv: --clusters is 8"));
  EXPECT_TRUE(refused(run_plait({"ml", "fit", "gda", "--data", file("d.csv", "1,2\n3,4\n")}),
                      "has no labels"));
  EXPECT_FALSE(std::filesystem::exists(model));
}

TEST_F(MlCommand, WrongAndCorruptModelsAreRefused) {
  const auto predict = [&](const std::string& path) {
    return run_plait({"ml", "predict", "--model", path, "--data", file("d.csv", "1,2,3\n"),
                      "--output", folder / "p.csv"});
  };
  const std::string whole = read_bytes(data_file("stored/svm-1.h5"));
  EXPECT_TRUE(refused(predict(file("cut.h5", whole.substr(0, whole.size() / 2))), "cut.h5"));
  EXPECT_TRUE(refused(predict(fruit), "fruit.csv"));
  EXPECT_TRUE(refused(predict(data_file("stored/rbm-checkpoint-1.h5")), "rbm-checkpoint"));
  EXPECT_TRUE(refused(predict(data_file("stored/kmeans-1.h5")), "d.csv"));
  io::write_stored(model, {"kmeans", 3}, {}, [](const io::Group& /*file*/) {});
  EXPECT_TRUE(refused(predict(model), "version"));
  EXPECT_TRUE(
      refused(run_plait({"ml", "predict", "--model", model, "--data", fruit, "--output", model}),
              "would replace it"));
  EXPECT_FALSE(std::filesystem::exists(folder / "p.csv"));
}

TEST_F(MlCommand, AnRbmKilledAtRandomMomentsEndsWithTheSameBits) {
  const std::string state = folder / "state.h5";
  const auto fit = [&](Index epochs, const std::string& checkpoint, const std::string& prefix) {
    return run_plait({"ml",
                      "fit",
                      "rbm",
                      "--data",
                      fruit,
                      "--label-column",
                      "kind",
                      "--divide-by",
                      "9",
                      "--hidden",
                      "5",
                      "--batch",
                      "3",
                      "--epochs",
                      text(epochs),
                      "--persistent",
                      "--output",
                      model,
                      "--checkpoint",
                      checkpoint,
                      "--checkpoint-steps",
                      prefix.empty() ? "0" : "1"},
                     {.prefix = prefix})
        .status;
  };
  // Kills a command a little after it has written a checkpoint of its own.
  const std::string killer =
      file("kill.sh", R"(state=$1 delay=$2; shift 2; touch "$state.mark"; "$@" &
while kill -0 $! && [ ! "$state" -nt "$state.mark" ]; do sleep 0.002; done
sleep "$delay"; kill -KILL $!; wait $!)");
  for (const double delay : uniform_values<double>(4, 1, 0.001, 0.02)) {
    EXPECT_EQ(fit(100'000'000, state, text("bash '", killer, "' '", state, "' ", delay)), 128 + 9);
  }
  const auto reached = io::StoredFile::open(state, {"rbm-checkpoint", 1}).get<Index>("step");
  EXPECT_GE(reached, 4);
  EXPECT_FALSE(std::filesystem::exists(model));

  ASSERT_EQ(fit(reached / 3 + 2, state, ""), 0);
  const auto resumed = parameter("rbm", "weights");
  ASSERT_EQ(fit(reached / 3 + 2, folder / "unbroken.h5", ""), 0);
  EXPECT_EQ(parameter("rbm", "weights"), resumed);
}

TEST_F(MlCommand, MaxProductReportsPossibleStatesOrWarns) {
  const std::string states = folder / "states.csv";
  const auto report = ml({"lbp", "--model", file("a.uai", "MARKOV 2 2 2 1 2 0 1 4 0 5 5 0"),
                          "--max-product", "--states-output", states});
  EXPECT_NEAR(report.at("log_score"), std::log(5), 1e-12);
  EXPECT_EQ(read_bytes(states), "0\n1\n");
  const auto odd_cycle =
      file("b.uai", "MARKOV 3 2 2 2 3 2 0 1 2 1 2 2 0 2 4 0 1 1 0 4 0 1 1 0 4 0 1 1 0");
  EXPECT_THAT(run_plait({"ml", "lbp", "--model", odd_cycle, "--max-product"}).err,
              HasSubstr("probability 0"));
}

TEST_F(MlCommand, ManyRowsAndClassesAreScoredInBatches) {
  std::string table;
  for (int i = 0; i < 12000; ++i)
    table += text(i % 1000, ',', 10 * (i % 1000) + i / 1000 % 2, '\n');
  const std::string data = file("many.csv", table);
  for (std::vector<std::string> fit : {std::vector<std::string>{"fit", "gda"},
                                       {"fit", "naive-bayes", "--likelihood", "gaussian"}}) {
    fit.insert(fit.end(), {"--data", data, "--label-column", "0", "--output", model});
    ml(fit);
    EXPECT_EQ(
        ml({"predict", "--model", model, "--data", data, "--label-column", "0"}).at("accuracy"), 1);
  }
}

}  // namespace
}  // namespace plait::test
