#include <filesystem>
#include <iterator>
#include <random>
#include <sstream>

#include "support/command.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;
using Words = std::vector<std::string>;

class CircuitCommand : public ::testing::Test {
 public:
  TemporaryFolder folder;
  const std::string tiny = data_file("circuits/tiny.json");
  const std::string model = folder / "m.h5";
  const std::string out = folder / "out.csv";

  std::string file(const std::string& name, const std::string& content) const {
    write_bytes(folder / name, content);
    return folder / name;
  }

  static CommandResult run(Words words, const CommandSettings& settings = {}) {
    words.insert(words.begin(), "circuit");
    words.emplace_back("--json");
    return run_plait(words, settings);
  }

  static nlohmann::json report(const Words& words, const CommandSettings& settings = {}) {
    const CommandResult result = run(words, settings);
    EXPECT_EQ(result.status, 0) << result.err;
    return result.json();
  }

  std::vector<double> written() const {
    std::string content = read_bytes(out);
    std::replace(content.begin(), content.end(), ',', ' ');
    std::istringstream stream(content);
    return {std::istream_iterator<double>(stream), {}};
  }

  /// A table of mixed types with gaps, whose label can be read from either column.
  std::string table() const {
    std::string content = "size,grade,kind\n";
    for (int i = 0; i < 60; ++i) {
      content += text(100.5 + 50 * (i % 2) + i % 7, ',', i % 9 == 0 ? "NA" : text(2 * (i % 2)), ',',
                      i % 2 == 0 ? "small" : "large", '\n');
    }
    return file("table.csv", content);
  }
};

TEST_F(CircuitCommand, CountsTheReferenceCircuit) {
  EXPECT_EQ(report({"new", "--shape", "1,28,28", "--region-graph", "quad-graph", "--layer",
                    "tucker", "--input", "categorical", "--units", "64"}),
            R"({"layers": {"symbolic": 4163, "folded": 26, "optimized": 16},
                "parameters": 421306626})"_json);
}

TEST_F(CircuitCommand, AnswersQueriesOnALayerList) {
  const Words common{"--model", tiny, "--data", file("x.csv", "0,1\n0,nan\n"), "--output", out};
  const auto answer = [&](Words words) {
    words.insert(words.end(), common.begin(), common.end());
    report(words);
    return written();
  };
  const double both = 0.203125;
  const double first = 0.3125;
  const double second = both / first;
  for (const char* semiring : {"lse-sum", "sum-product"}) {
    EXPECT_TRUE(all_close(answer({"eval", "--semiring", semiring}),
                          std::vector{std::log(both), std::log(first)}, 1e-6));
  }
  EXPECT_TRUE(
      all_close(answer({"marginal", "--hide", "0"}), std::vector{std::log(0.78125), 0.0}, 1e-6));
  EXPECT_TRUE(
      all_close(answer({"conditional", "--given", "0"}), std::vector{std::log(second), 0.0}, 1e-6));
  EXPECT_TRUE(all_close(answer({"expectation"}), std::vector{0.0, 1.0, 0.0, second}, 1e-6));
  EXPECT_TRUE(all_close(answer({"posterior"}),
                        std::vector<double>{1, 0, 0, 1, 1, 0, 1 - second, second}, 1e-6));
  EXPECT_EQ(answer({"complete"}), (std::vector<double>{0, 1, 0, 1}));
  EXPECT_NEAR(report({"eval", "--model", tiny, "--data", folder / "x.csv"})["bits_per_dimension"],
              -std::log2(both * first) / 4, 1e-6);
}

TEST_F(CircuitCommand, LearnsAMixedTableWithTextLabels) {
  report({"new", "--data", table(), "--label-column", "kind", "--region-graph", "chow-liu",
          "--units", "4", "--classes", "2", "--output", model});
  report({"train", "--model", model, "--data", table(), "--label-column", "kind", "--optimizer",
          "em", "--batch", "0", "--epochs", "30", "--output", folder / "trained.h5"});
  const std::string reordered = file("test.csv", "kind,grade,size\nlarge,,153\nsmall,0,101\n");
  EXPECT_EQ(report({"eval", "--model", folder / "trained.h5", "--data", reordered})["accuracy"],
            1.0);
}

TEST_F(CircuitCommand, TrainsAndScoresInReducedPrecision) {
  const Words data{"--data", table(), "--label-column", "kind"};
  const auto with_data = [&](Words words) {
    words.insert(words.end(), data.begin(), data.end());
    return words;
  };
  report(with_data({"new", "--units", "4", "--output", model}));
  for (const std::string command : {"eval", "marginal", "train"}) {
    const auto bits = [&](const char* multiply) -> double {
      return report(
          with_data({command, "--model", model, "--multiply", multiply}))["bits_per_dimension"];
    };
    const double full = bits("float");
    for (const char* multiply : {"tf32", "bf16"}) {
      const double rounded = bits(multiply);
      EXPECT_NEAR(rounded, full, 0.01) << command << ' ' << multiply;
      EXPECT_NE(rounded, full) << command << ' ' << multiply;
    }
  }
  const Words train{"train", "--model", model, "--checkpoint", folder / "state.h5"};
  Words rounded = with_data(train);
  rounded.insert(rounded.end(), {"--multiply", "bf16"});
  report(rounded);
  EXPECT_THAT(run(with_data(train)).err, HasSubstr("multiply"));
  EXPECT_THAT(run(with_data({"eval", "--model", model, "--multiply", "half"})).err,
              HasSubstr("bf16"));
}

TEST_F(CircuitCommand, DescribesExportsAndDraws) {
  report({"new", "--shape", "4,4", "--units", "2", "--layer", "tucker", "--output", model});
  const auto description = report({"describe", "--model", model, "--graphviz", folder / "m.dot"});
  EXPECT_EQ(description["folds"].size(), 7U);
  EXPECT_EQ(description["queries"]["sample"], "yes");
  EXPECT_THAT(description["queries"]["square"].get<std::string>(), HasSubstr("no: layer"));
  EXPECT_THAT(read_bytes(folder / "m.dot"), HasSubstr("-> 80;"));

  report({"sample", "--model", model, "--count", "5", "--output", folder / "s.png"});
  EXPECT_EQ(read_bytes(folder / "s.png").substr(1, 3), "PNG");
  report({"sample", "--model", model, "--count", "5", "--batch", "2", "--output", out});
  ASSERT_EQ(written().size(), 80U);
  report({"export", "--model", model, "--output", folder / "m.json"});
  EXPECT_NEAR(report({"eval", "--model", model, "--data", out})["mean_log_likelihood"],
              report({"eval", "--model", folder / "m.json", "--data", out})["mean_log_likelihood"],
              1e-4);
}

TEST_F(CircuitCommand, RefusesBadInputAndWritesNothing) {
  const auto eval = [&](const std::string& path, const std::string& rows) {
    return run({"eval", "--model", path, "--data", file("x.csv", rows), "--output", out});
  };
  EXPECT_TRUE(refused(eval(tiny, "0,1\n1,2\n"), "x.csv: row 2, column 2 of the data is 2"));
  EXPECT_TRUE(refused(eval(tiny, "0,1,1\n"), "3 columns"));
  EXPECT_TRUE(refused(eval(folder / "absent.h5", "0,1\n"), "absent.h5"));
  const std::string stored = read_bytes(data_file("stored/circuit-1.h5"));
  EXPECT_TRUE(
      refused(eval(file("cut.h5", stored.substr(0, stored.size() / 2)), "0,1\n"), "cut.h5"));
  report({"new", "--shape", "2", "--input", "embedding:2", "--units", "2", "--square", "--output",
          model});
  EXPECT_TRUE(
      refused(run({"complete", "--model", model, "--data", file("x.csv", "0,\n"), "--output", out}),
              "does not support 'complete': layer"));
  EXPECT_FALSE(std::filesystem::exists(out));
  EXPECT_TRUE(refused(run({"new", "--shape", "1,64,64", "--layer", "tucker", "--units", "1000",
                           "--output", folder / "big.h5"}),
                      "TiB"));
  EXPECT_FALSE(std::filesystem::exists(folder / "big.h5"));
}

TEST_F(CircuitCommand, GivesOneResultForAnyThreadsOrRanks) {
  report({"new", "--shape", "6,6", "--units", "5", "--categories", "3", "--output", model});
  report({"sample", "--model", model, "--count", "300", "--output", out});
  const Words train{"train",    "--model", model,         "--data", out,
                    "--epochs", "2",       "--precision", "double"};
  const double alone = report(train, {.prefix = "OMP_NUM_THREADS=1"})["mean_log_likelihood"];
  EXPECT_EQ(report(train, {.prefix = "OMP_NUM_THREADS=3"})["mean_log_likelihood"], alone);
  if (!has_mpirun()) return;
  EXPECT_NEAR(report(train, {.ranks = 2})["mean_log_likelihood"], alone, 1e-9);
  report({"sample", "--model", model, "--count", "300", "--output", folder / "split.csv"},
         {.ranks = 3});
  EXPECT_EQ(read_bytes(folder / "split.csv"), read_bytes(out));
}

TEST_F(CircuitCommand, ResumesToTheSameModelAfterKills) {
  report({"new", "--data", table(), "--drop-columns", "kind", "--units", "3", "--output", model});
  std::mt19937 generator(1);
  for (const std::string optimizer : {"adam", "em"}) {
    Words train{"train",
                "--model",
                model,
                "--data",
                table(),
                "--drop-columns",
                "kind",
                "--optimizer",
                optimizer,
                "--epochs",
                "40",
                "--batch",
                "8",
                "--validation",
                "0.2",
                "--patience",
                "40",
                "--output",
                folder / "t.json"};
    const Stopwatch watch;
    report(train);
    const double seconds = watch.seconds();
    const std::string expected = read_bytes(folder / "t.json");
    std::filesystem::remove(folder / "t.json");

    train.insert(train.end(),
                 {"--checkpoint", folder / (optimizer + ".h5"), "--checkpoint-steps", "1"});
    for (int kill = 0; kill < 4; ++kill) {
      const double delay = seconds + 0.001 * static_cast<double>(generator() % 80);
      const int status = run(train, {.prefix = text("timeout -s KILL ", delay)}).status;
      EXPECT_TRUE(status == 137 || status == 0) << status;
    }
    report(train);
    EXPECT_EQ(read_bytes(folder / "t.json"), expected) << optimizer;
  }
}

TEST_F(CircuitCommand, ResumesFromTheStoredCheckpoint) {
  Words train{"train",   "--model", tiny,       "--data", data_file("circuits/tiny.csv"),
              "--batch", "2",       "--epochs", "3"};
  const double expected = report(train)["mean_log_likelihood"];
  const std::string checkpoint =
      file("c.h5", read_bytes(data_file("stored/circuit-checkpoint-1.h5")));
  train.insert(train.end(), {"--checkpoint", checkpoint});
  EXPECT_NEAR(report(train)["mean_log_likelihood"], expected, 1e-5);
  train.insert(train.end(), {"--learning-rate", "0.5"});
  EXPECT_TRUE(refused(run(train), "learning_rate"));
}

}  // namespace
}  // namespace plait::test
