#include "apps/command_line.hpp"

namespace plait::test {
namespace {

class SplitCircuit : public CommandLine {
 public:
  SplitCircuit() {
    group = {"circuit"};
    report(making + " --output @new.h5");
    report("sample --model @new.h5 --count 203 --output @x.csv");
    report("sample --model @new.h5 --count 31 --seed 1 --output @v.npy");
  }

  const std::string making = "new --shape 6,6 --units 5 --categories 3 --precision double";
  const std::string training =
      "train --model @new.h5 --data @x.csv --validation-data @v.npy --epochs 2 --batch 50 "
      "--precision double";

  std::vector<double> raw(const std::string& model) const { return values(model + ":/raw"); }
};

TEST_F(SplitCircuit, StreamsRowsThatExceedItsMemory) {
  EXPECT_EQ(report(training + " --output @held.h5")["streamed"], false);
  EXPECT_EQ(report(training + " --data-memory 0.02 --output @streamed.h5")["streamed"], true);
  EXPECT_EQ(raw("streamed.h5"), raw("held.h5"));
}

TEST_F(SplitCircuit, IsMadeTrainedAndScoredAsOnOneRank) {
  if (!has_mpirun()) GTEST_SKIP();
  report(making + " --output @parts.h5", 3);
  EXPECT_EQ(raw("parts.h5"), raw("new.h5"));

  const auto alone = report(training + " --output @alone.h5");
  const std::string resuming = training + " --checkpoint @c.h5";
  EXPECT_EQ(report(resuming + " --steps 3 --split model", 3)["split"], "model");
  EXPECT_EQ(report(resuming + " --steps 5 --split rows", 2)["split"], "rows");
  report(resuming + " --steps 7");
  const auto both = report(resuming + " --parts 2 --data-memory 0.01 --output @both.h5", 4);
  EXPECT_EQ(both["parts"], 2);
  EXPECT_NEAR(both["validation_loss"], alone["validation_loss"], 1e-9);
  EXPECT_TRUE(all_close(raw("both.h5"), raw("alone.h5"), 1e-8));

  report("export --model @both.h5 --output @both.json --precision double", 2);
  const std::string scoring = "eval --data @v.npy --hide 3-7 --batch 8 --precision double";
  report(scoring + " --model @alone.h5 --output @alone.npy");
  report(scoring + " --model @both.json --output @split.npy --split model", 3);
  EXPECT_TRUE(all_close(values("split.npy"), values("alone.npy"), 1e-8));
}

TEST_F(SplitCircuit, NamesABadValueInAnotherRanksShare) {
  if (!has_mpirun()) GTEST_SKIP();
  std::vector<double> rows = values("x.csv");
  rows[36 * 200 + 4] = 7;
  save("x.csv", rows, {203, 36});
  const CommandResult result = run(training + " --split model", {.ranks = 2});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, ::testing::HasSubstr("x.csv: row 201, column 5 of the data is 7"));
}

}  // namespace
}  // namespace plait::test
