// No command loses an input, saves a diverged model or resumes another run.
#include "command_line.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

class Safety : public CommandLine {
 public:
  Safety() {
    save("x.npy", uniform_values<double>(400, 1, 0, 1), {100, 4});
    report("circuit new --data @x.npy --units 2 --output @m.h5");
  }

  std::string bytes(const std::string& name) const { return read_bytes(folder / name); }
};

TEST_F(Safety, NoOutputReplacesAnInputUnderAnyName) {
  std::filesystem::create_hard_link(folder / "m.h5", folder / "hard.h5");
  std::filesystem::create_symlink(folder / "m.h5", folder / "soft.h5");
  const std::string before = bytes("m.h5");
  for (const char* line :
       {"circuit eval --data @x.npy --model @m.h5 --output",
        "circuit sample --count 1 --model @m.h5 --output",
        "circuit describe --model @m.h5 --graphviz",
        "circuit train --data @x.npy --model @m.h5 --checkpoint",
        "ml predict --data @x.npy --model @m.h5 --scores",
        "ml fit kmeans --data @x.npy --init @m.h5 --output",
        "ml lbp --model @x.npy --evidence @m.h5 --output",
        "neuro encode --data @x.npy --model @m.h5 --output",
        "neuro encode --data @x.npy --model @d.npy --mask @m.h5 --reconstruction"}) {
    for (const char* name : {" @m.h5", " @hard.h5", " @soft.h5"})
      EXPECT_TRUE(refused(run(text(line, name)), "would replace it")) << line << name;
  }
  EXPECT_EQ(bytes("m.h5"), before);
}

TEST_F(Safety, OneFileHoldsDataAndTheModelsOfEveryStrand) {
  report("data convert --data @x.npy --output @all.h5");
  const std::string data = " --data @all.h5:/data ";
  const int ranks = has_mpirun() ? 2 : 1;
  const auto fit = report("ml fit kmeans --output @all.h5:/models/ml" + data, ranks);
  const auto trained = report(
      "circuit train --model @m.h5 --split model --quiet --output @all.h5:/models/circuit" + data,
      ranks);
  report("neuro learn --signal --atoms 2 --patch 4 --updates 1 --output @all.h5:/models/neuro" +
         data);
  EXPECT_NEAR(report("ml predict --model @all.h5:/models/ml" + data)["inertia"], fit["inertia"],
              1e-4);
  EXPECT_NEAR(
      report("circuit eval --model @all.h5:/models/circuit" + data, ranks)["mean_log_likelihood"],
      trained["mean_log_likelihood"], 1e-4);
  EXPECT_GT(report("neuro encode --model @all.h5:/models/neuro" + data)["energy"], 0);
  EXPECT_EQ(report("data describe --model @all.h5:/models/neuro")["kind"], "neuro-model");
  EXPECT_TRUE(
      refused(run("ml fit kmeans --output @all.h5:/data" + data), "Plait did not write it"));
  EXPECT_TRUE(all_close(values("all.h5:/data"), values("x.npy"), 1e-7));
}

TEST_F(Safety, ADivergedRunKeepsTheOldOutputAndAWorseOneWarns) {
  write_bytes(folder / "out.h5", "old");
  const std::string train = "circuit train --model @m.h5 --data @x.npy --quiet --output @out.h5 ";
  EXPECT_TRUE(refused(run(train + "--optimizer sgd --learning-rate 1e6"), "diverged"));
  EXPECT_EQ(bytes("out.h5"), "old");
  EXPECT_THAT(run(train + "--learning-rate 3 --steps 1").err, HasSubstr("worse than it began"));
  EXPECT_EQ(run(train).err, "");

  const std::string rbm = "ml fit rbm --data @x.npy --hidden 8 --quiet --output @out.h5 ";
  EXPECT_THAT(run(rbm + "--learning-rate 100").err, HasSubstr("worse than it began"));
}

TEST_F(Safety, ACheckpointResumesOnlyItsOwnStart) {
  report("circuit new --data @x.npy --units 2 --seed 1 --output @other.h5");
  const std::string train = "circuit train --data @x.npy --quiet --checkpoint @k.h5 ";
  report(train + "--model @m.h5 --epochs 2 --output @m.h5");
  EXPECT_TRUE(refused(run(train + "--model @other.h5 --epochs 4"), "starting parameters"));
  EXPECT_EQ(report(train + "--model @m.h5 --epochs 4").at("epochs"), 4);
}

TEST_F(Safety, ACheckpointNoticesOneChangedValueInTheLastRow) {
  const Shape shape{600, 16, 16};
  std::vector<double> values = uniform_values<double>(entry_count(shape), 2, 0, 1);
  save("a.npy", values, shape);
  values.back() /= 2;
  save("b.npy", values, shape);
  report("circuit new --data @a.npy --input gaussian --units 1 --output @c.h5");
  for (const std::string train :
       {"ml fit rbm --hidden 2 --epochs 1", "circuit train --model @c.h5 --steps 1",
        "neuro learn --atoms 2 --patch 4 --updates 1 --batch 2 --scale 1",
        "neuro spm train --atoms 2 --patch 4 --updates 1 --batch 2 --scale 1"}) {
    const std::string line = train + " --quiet --checkpoint @k.h5 --output @out.h5 --data ";
    report(line + "@a.npy --restart", has_mpirun() ? 2 : 1);
    report(line + "@a.npy");
    EXPECT_TRUE(refused(run(line + "@b.npy"), "checksum of the data")) << train;
  }
}

}  // namespace
}  // namespace plait::test
