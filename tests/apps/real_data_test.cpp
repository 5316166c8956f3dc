// Results that must not depend on a column's unit, the order of axes, or a sample's batch.
#include <plait/core/io/picture.hpp>

#include "command_line.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;
using RealData = CommandLine;

TEST_F(RealData, ACircuitLearnsTheSameInAnyUnit) {
  const auto noise = uniform_values<double>(400, 1);
  for (const std::string optimizer : {"em", "adam", "sgd --learning-rate 0.01"}) {
    std::vector<double> scores;
    for (const double unit : {1.0, 1e-6, 1e6}) {
      std::vector<double> values = noise;
      for (std::size_t i = 0; i < values.size(); i += 2)
        values[i] = i < 200 ? 0 : unit * (5 + noise[i]);
      save("x.npy", values, {200, 2});
      report("circuit new --data @x.npy --region-graph mixture --units 4 --output @m.h5");
      const auto trained =
          report("circuit train --model @m.h5 --data @x.npy --epochs 30 --optimizer " + optimizer);
      scores.push_back(trained.at("mean_log_likelihood").get<double>() + std::log(unit));
    }
    EXPECT_TRUE(all_close(scores, std::vector(3, scores[0]), 1e-3)) << optimizer;
  }
}

TEST_F(RealData, ACircuitOfRedPicturesSamplesRed) {
  std::filesystem::create_directory(folder / "red");
  io::Picture red{3, 3, 3};
  for (int p = 0; p < 9; ++p) red.pixels.insert(red.pixels.end(), {255, 0, 0});
  for (const char* name : {"red/1.png", "red/2.png"}) io::write_png(folder / name, red);
  report("circuit new --data @red --units 2 --output @m.h5");
  const auto sample_after = [&](const std::string& flags) {
    report("circuit train --model @m.h5 --data @red --optimizer em --pseudocount 0 --output @t.h5" +
           flags);
    report("circuit sample --model @t.h5 --count 1 --output @s.npy");
    return values("s.npy");
  };
  std::vector<double> planes(27);
  std::fill_n(planes.begin(), 9, 255);
  EXPECT_EQ(sample_after(""), planes);
  EXPECT_EQ(sample_after(" --keep-axes"),
            std::vector<double>(red.pixels.begin(), red.pixels.end()));

  report("circuit new --shape 4,8 --units 1 --output @wide.h5");
  save("tall.npy", std::vector<double>(32), {1, 8, 4});
  EXPECT_TRUE(refused(run("circuit eval --model @wide.h5 --data @tall.npy"), "--keep-axes"));
}

TEST_F(RealData, ThreeAxesAreManyGreyPicturesUnlessTheLastIsShort) {
  for (const auto& [given, expected] :
       {std::pair{Shape{20, 6, 5}, Shape{20, 6, 5, 1}}, {Shape{20, 6, 3}, Shape{1, 20, 6, 3}}}) {
    save_random("x.npy", given);
    report("data convert --data @x.npy --output @x.pvp");
    EXPECT_EQ(shape("x.pvp"), expected);
  }
  save_random("first.npy", {2, 3, 8, 8});
  EXPECT_THAT(
      run("neuro learn --data @first.npy --atoms 2 --patch 2 --updates 1 --output @d.h5").err,
      HasSubstr("move the channels last"));
}

TEST_F(RealData, RoundingThatErasesAColumnIsToldOnce) {
  write_bytes(folder / "x.csv", "a,time\n0.1,1000000001\n0.2,999999998\n0.3,1000000003\n");
  const std::string fit = "ml fit kmeans --clusters 2 --data @x.csv --output @m.h5";
  const std::string told = run(fit + " --precision float", {.ranks = has_mpirun() ? 2 : 1}).err;
  EXPECT_THAT(told, HasSubstr("too coarse for the values of column 'time'"));
  EXPECT_EQ(std::count(told.begin(), told.end(), '\n'), 1);
  EXPECT_EQ(run(fit).err, "");
  EXPECT_NEAR(report(fit)["inertia"], 2.02, 1e-9);
  EXPECT_EQ(run(fit + " --precision float --drop-columns time").err, "");
}

TEST_F(RealData, ACodeDoesNotDependOnItsBatch) {
  std::vector<double> images = uniform_values<double>(Index{3} * 256, 1);
  for (int p = 0; p < 256; ++p) images[p] *= 1000;
  save("x.npy", images, {3, 16, 16});
  save_random("d.npy", {8, 4, 4, 1}, 0.3);
  for (const char* solver : {"fista", "fista --no-working-set", "lca", "lca --adaptive"}) {
    const std::string encode = text(
        "neuro encode --data @x.npy --dictionary @d.npy --stride 2 --lambda 0.1 --precision double "
        "--solver ",
        solver);
    report(encode + " --batch 1 --output @alone.npy");
    report(encode + " --batch 3 --output @together.npy", has_mpirun() ? 2 : 1);
    EXPECT_TRUE(all_close(values("together.npy"), values("alone.npy"), 1e-8)) << solver;
  }
}

TEST_F(RealData, ALargeHoleInARampIsFilledWithTheRamp) {
  std::vector<double> ramp;
  std::vector<double> mask;
  std::vector<double> holed;
  for (int y = 0; y < 50; ++y) {
    for (int x = 0; x < 50; ++x) {
      ramp.push_back(50 + 2 * y + x);
      mask.push_back(std::min(x, y) >= 10 && std::max(x, y) < 40 ? 0 : 1);
      holed.push_back(mask.back() == 0 ? NAN : ramp.back());
    }
  }
  save("x.npy", holed, {50, 50});
  save("mask.npy", mask, {50, 50});
  save_random("d.npy", {4, 4, 4, 1}, 0.3);
  report(
      "neuro encode --data @x.npy --mask @mask.npy --dictionary @d.npy --lambda 100 --local-mean 3 "
      "--reconstruction @y.npy",
      has_mpirun() ? 2 : 1);
  const std::vector<double> restored = values("y.npy");
  for (std::size_t p = 0; p < ramp.size(); ++p) {
    if (mask[p] == 0) {
      ASSERT_NEAR(restored[p], ramp[p], 0.05) << p;
    }
  }
}

TEST_F(RealData, SparseCentresLieAmongFeaturesThatNoRowHas) {
  write_bytes(folder / "x.svm", "0 7:1 900000:2\n0 7:3 900000:2\n0 5:40\n0 5:42\n");
  const std::string fit = "ml fit kmeans --clusters 2 --data @x.svm --output @m.h5";
  EXPECT_EQ(report(fit, has_mpirun() ? 2 : 1).at("inertia"), 4);
  EXPECT_EQ(report("ml predict --model @m.h5 --data @x.svm").at("inertia"), 4);
}

}  // namespace
}  // namespace plait::test
