// Each strand's usual job, from raw tables to its result.
#include <plait/core/io/hdf5.hpp>

#include "apps/command_line.hpp"

namespace plait::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;

class Jobs : public CommandLine {
 public:
  const int two_ranks = has_mpirun() ? 2 : 1;

  /// The job follows from the age, and nobody has a pet.
  Jobs() {
    std::string table = "age,job,pets\n";
    for (int i = 0; i < 90; ++i)
      table += text(20 + i % 3 * 25 + i % 7, ',', std::array{"student", "nurse", "retired"}[i % 3],
                    ",0\n");
    write_bytes(folder / "people.csv", table);
    write_bytes(folder / "odd.csv", "job,age,pets\npilot,45,0\nnurse,48,1\n,72,0\n");
  }

  std::string content(const std::string& name) const { return read_bytes(folder / name); }
};

TEST_F(Jobs, ATableWithTextIsFittedSampledAndCompleted) {
  const nlohmann::json jobs{"nurse", "retired", "student"};
  EXPECT_EQ(report("data describe --data @people.csv")["categories"]["job"], jobs);
  const auto fit = report(
      "circuit fit --data @people.csv --validation-data @people.csv --effort 0.002 --output @m.h5",
      two_ranks);
  EXPECT_EQ(fit["inputs"], (nlohmann::json{{"count", 1}, {"categorical", 2}}));
  EXPECT_NEAR(report("circuit eval --model @m.h5 --data @people.csv")["mean_log_likelihood"],
              fit["validation_log_likelihood"], 1e-4);
  EXPECT_EQ(report("data describe --model @m.h5")["categories"]["job"], jobs);

  report("circuit sample --model @m.h5 --count 20 --output @s.csv");
  EXPECT_THAT(content("s.csv"),
              MatchesRegex("age,job,pets\n([0-9]+,(student|nurse|retired),[01]\n){20}"));
  const auto odd = report("circuit eval --model @m.h5 --data @odd.csv", two_ranks);
  EXPECT_EQ(odd["unseen"], 1);
  EXPECT_GT(odd["mean_log_likelihood"], -15);
  for (const std::string query : {"complete", "expectation"}) {
    report("circuit " + query + " --model @m.h5 --data @odd.csv --output @c.csv",
           query == "complete" ? two_ranks : 1);
    EXPECT_EQ(content("c.csv"), "job,age,pets\npilot,45,0\nnurse,48,1\nretired,72,0\n");
  }
  EXPECT_GT(report("circuit conditional --model @m.h5 --data @people.csv --given age")
                ["mean_log_likelihood"],
            -0.2);
}

TEST_F(Jobs, OtherCircuitsTakeUnseenValuesAsMissingWhenAsked) {
  report("circuit new --data @people.csv --units 3 --output @m.h5");
  write_bytes(folder / "blank.csv", "age,job,pets\n45,,0\n48,nurse,\n72,,0\n");
  EXPECT_TRUE(refused(run("circuit eval --model @m.h5 --data @odd.csv"),
                      "'pilot', which training never saw (--unseen missing"));
  const auto trained = report(
      "circuit train --model @m.h5 --data @people.csv --validation-data @odd.csv --unseen missing "
      "--output @m.h5");
  const auto scored = report("circuit eval --model @m.h5 --data @odd.csv --unseen missing");
  EXPECT_EQ(scored["unseen"], 2);
  EXPECT_EQ(scored["mean_log_likelihood"],
            report("circuit eval --model @m.h5 --data @blank.csv")["mean_log_likelihood"]);
  EXPECT_NEAR(trained["validation_log_likelihood"], scored["mean_log_likelihood"], 1e-4);
}

TEST_F(Jobs, AGridIsSearchedAndItsBestPredictsProbabilities) {
  write_bytes(
      folder / "w.csv", "weight\n" + [] {
        std::string lines;
        for (int i = 0; i < 90; ++i) lines += text(1 + i % 2, '\n');
        return lines;
      }());
  for (const std::string model : {"svm --gamma 1000,1 --C 10", "linear --loss hinge --C 1e-6,10"}) {
    const auto search =
        report("ml cross-validate " + model +
                   " --data @people.csv --label-column job --standardize --probability "
                   "--class-weight balanced --weights @w.csv --folds 3 --output @m.h5",
               two_ranks);
    EXPECT_EQ(search["grid"].size(), 2);
    EXPECT_EQ(search["best"]["C"], 10);
    EXPECT_GE(search["accuracy"], search["grid"][0]["accuracy"]);
    report("ml predict --model @m.h5 --data @people.csv --rows 3 --probabilities @p.csv");
    EXPECT_THAT(content("p.csv"), ::testing::StartsWith("p(nurse),p(retired),p(student)\n"));
    EXPECT_TRUE(all_close(values("p.csv"), std::vector{0, 0, 1, 1, 0, 0, 0, 1, 0}, 0.49));
  }
  EXPECT_EQ(report("ml cross-validate gda --data @people.csv --label-column job --shrinkage 0,0.5")
                ["accuracy"],
            1);
  EXPECT_TRUE(refused(run("ml cross-validate naive-bayes --data @odd.csv --label-column pets "
                          "--drop-columns job --folds 2"),
                      "class '1' has one sample"));
}

TEST_F(Jobs, RealValuedLabelsGetAWarningAndARegression) {
  std::string table = "x,y\n";
  for (int i = 0; i < 30; ++i) table += text(i, ',', 2.5 * i + 1, '\n');
  write_bytes(folder / "line.csv", table);
  const std::string data = " --data @line.csv --label-column y --output @m.h5";
  EXPECT_THAT(run("ml fit svm" + data).err, HasSubstr("30 distinct numbers"));
  EXPECT_EQ(report("ml cross-validate linear --loss squared --C 0.001,1000" + data)["best"]["C"],
            1000);
  EXPECT_LT(
      report("ml predict --model @m.h5 --data @line.csv --output @p.npy")["mean_squared_error"],
      1e-5);
  EXPECT_NEAR(values("p.npy")[10], 26, 1e-2);
}

TEST_F(Jobs, MarginalsAreWrittenAsTheCompetitionsAre) {
  write_bytes(folder / "m.uai", "MARKOV 2 2 3 1 2 0 1 6 1 1 0 2 2 2");
  EXPECT_NEAR(report("ml lbp --model @m.uai --precision double --output @m.MAR")["log_partition"],
              std::log(8), 1e-12);
  std::istringstream words(content("m.MAR").substr(4));
  EXPECT_THAT(content("m.MAR"), ContainsRegex("^MAR\n2 2 "));
  EXPECT_TRUE(all_close(std::vector<double>(std::istream_iterator<double>(words), {}),
                        std::vector<double>{2, 2, 0.25, 0.75, 3, 0.375, 0.375, 0.25}, 1e-12));
}

TEST_F(Jobs, AnArrayOfColourImagesIsFittedAsPixels) {
  std::vector<double> pixels = uniform_values<double>(Index{20} * 5 * 2 * 3, 1, 0, 255);
  for (double& pixel : pixels) pixel = std::round(pixel);
  save("x.npy", pixels, {20, 5, 2, 3});
  const auto fit = report("circuit fit --data @x.npy --effort 0.001 --output @m.h5");
  EXPECT_EQ(fit["inputs"]["categorical"], 30);
  EXPECT_EQ(fit["candidates"][0]["region_graph"], "quad-graph");
  report("circuit complete --model @m.h5 --data @x.npy --output @c.npy");
  EXPECT_EQ(values("c.npy")[10], pixels[1]);
}

}  // namespace
}  // namespace plait::test
