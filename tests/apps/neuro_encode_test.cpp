#include "command_line.hpp"

namespace plait::test {
namespace {

using NeuroEncode = NeuroCommand;

TEST_F(NeuroEncode, RepeatsPetaVisionsRunFromItsFiles) {
  const auto golden = nlohmann::json::parse(read_bytes(data_file("lca/golden.json")));
  save("x.npy", golden["input"], {16, 16, 1});
  for (const char* name : {"weights_shared.pvp", "activity_sparse.pvp", "recon_dense.pvp"}) {
    bring(text("lca/", name), name);
  }
  const std::string encode =
      "encode --dictionary @weights_shared.pvp --stride 2 --lambda 0.25 --solver lca --tau 10 ";
  const auto result =
      report(encode + "--data @x.npy --steps 50 --output @a.pvp --reconstruction @y.pvp");
  EXPECT_EQ(shape("a.pvp"), (Shape{1, 8, 8, 8}));
  const auto last_frame = [&](const std::string& name) {
    const std::vector<double> frames = values(name);
    return std::vector<double>(frames.begin() + std::ssize(frames) / 2, frames.end());
  };
  const std::vector<double> code = last_frame("activity_sparse.pvp");
  const std::vector<double> picture = last_frame("recon_dense.pvp");
  EXPECT_TRUE(all_close(values("a.pvp"), code, 1e-5));
  EXPECT_TRUE(all_close(values("y.pvp"), picture, 1e-5));

  double energy = 0;
  double active = 0;
  for (std::size_t p = 0; p < picture.size(); ++p)
    energy += std::pow(golden["input"][p].get<double>() - picture[p], 2) / 2;
  for (const double a : code) {
    energy += 0.25 * a;
    active += a != 0 ? 1.0 / 512 : 0;
  }
  EXPECT_NEAR(result["energy"], energy, 1e-4);
  EXPECT_EQ(result["active_fraction"], active);
  EXPECT_EQ(result["steps"], 50);
  EXPECT_NEAR(report(encode + "--data @x.npy --steps 0 --start @a.pvp")["energy"], energy, 1e-4);
  EXPECT_EQ(report(encode + "--data @recon_dense.pvp")["images"], 2);
}

TEST_F(NeuroEncode, BatchesThreadsAndRanksLeaveTheResultAlone) {
  save_random("x.h5", {5, 27, 22, 3});
  save_random("d.npy", {9, 5, 4, 3}, 0.2);
  std::vector<double> mask(Index{27} * 22, 1);
  for (std::size_t p = 0; p < mask.size(); p += 3) mask[p] = 0;
  save("mask.npy", mask, {27, 22});
  const std::string encode =
      "encode --data @x.h5 --dictionary @d.npy --stride 2,3 --lambda 0.2 --signed --steps 25 "
      "--local-mean 2 --scale 2 --mask @mask.npy --reference @x.h5 --peak 2 ";
  const auto expected = report(encode + "--output @a.npy --reconstruction @y.npy");
  EXPECT_EQ(shape("a.npy"), (Shape{5, 14, 8, 9}));
  for (const char* threads : {"1", "3"}) {
    EXPECT_EQ(run(encode + "--output @b.npy", {.prefix = text("OMP_NUM_THREADS=", threads)}).status,
              0);
    EXPECT_EQ(values("b.npy"), values("a.npy"));
  }
  const auto expect_same = [&](const std::string& flags, int ranks) {
    const auto got = report(encode + "--output @b.h5 --reconstruction @z.npy " + flags, ranks);
    EXPECT_NEAR(got["psnr"], expected["psnr"], 1e-4);
    EXPECT_NEAR(got["energy"].get<double>() / expected["energy"].get<double>(), 1, 1e-6);
    EXPECT_TRUE(all_close(values("b.h5"), values("a.npy"), 1e-5)) << flags;
    EXPECT_TRUE(all_close(values("z.npy"), values("y.npy"), 1e-5)) << flags;
  };
  expect_same("--batch 2", 1);
  if (!has_mpirun()) return;
  expect_same("--grid 2,2 --batch 3", 4);
  expect_same("--grid 1,1,3 --batch 4", 3);
}

TEST_F(NeuroEncode, AWorkingSetReachesTheSameMinimumOnAnyNumberOfThreads) {
  save_random("x.npy", {2, 40, 30, 1});
  save_random("d.npy", {9, 5, 4, 1}, 0.4);
  const std::string encode =
      "encode --data @x.npy --dictionary @d.npy --stride 1 --lambda 0.3 --signed --tol 1e-7 ";
  const auto all_units = report(encode + "--no-working-set");
  const auto by_default = report(encode + "--output @a.npy");
  EXPECT_NEAR(by_default["energy"].get<double>() / all_units["energy"].get<double>(), 1, 1e-5);
  EXPECT_LT(by_default["steps"], all_units["steps"]);
  EXPECT_EQ(run(encode + "--working-set --output @b.npy", {.prefix = "OMP_NUM_THREADS=3"}).status,
            0);
  EXPECT_EQ(values("b.npy"), values("a.npy"));
  EXPECT_TRUE(refused(run(encode + "--working-set --threshold hard"), "a hard or firm threshold"));
  EXPECT_TRUE(refused(run(encode + "--working-set --no-working-set"), "excludes"));
}

TEST_F(NeuroEncode, ReadsThreeAxesByTheDictionarysChannels) {
  save_random("stack.npy", {6, 9, 8});
  save_random("one.npy", {4, 2, 2, 1});
  save_random("eight.npy", {4, 2, 2, 8});
  report("encode --data @stack.npy --dictionary @one.npy --rows 2 --output @a.npy");
  EXPECT_EQ(shape("a.npy"), (Shape{2, 5, 4, 4}));
  report("encode --data @stack.npy --dictionary @eight.npy --rows 2 --output @a.npy");
  EXPECT_EQ(shape("a.npy"), (Shape{1, 3, 5, 4}));
}

TEST_F(NeuroEncode, RefusesBadInputAndWritesNothing) {
  save_random("x.npy", {8, 8, 3});
  save_random("d.npy", {4, 8, 8, 3});
  save_random("grey.npy", {4, 4, 4, 1});
  std::vector<double> holed(Index{40} * 40 * 3, 1);
  holed.back() = std::nan("");
  save("holed.npy", holed, {40, 40, 3});
  for (const int ranks : {1, 2}) {
    if (ranks > 1 && !has_mpirun()) break;
    const auto refuses = [&](const std::string& flags, const std::string& cause) {
      const CommandResult result = run("encode --output @a.npy " + flags, {.ranks = ranks});
      EXPECT_EQ(result.status, 2) << flags;
      EXPECT_THAT(result.err, ::testing::HasSubstr(cause));
      EXPECT_FALSE(exists("a.npy"));
    };
    refuses("--data @x.npy --dictionary @grey.npy", "expected the same channels");
    refuses("--data @holed.npy --dictionary @d.npy", "holed.npy");
    refuses("--data @x.npy --dictionary @d.npy --tau 0.01 --signed",
            ranks > 1 ? "smaller than its halo" : "diverged");
  }
  EXPECT_TRUE(refused(run("encode --data @x.npy --dictionary @d.npy --mask @holed.npy"),
                      "the mask has shape"));
  EXPECT_TRUE(
      refused(run("encode --data @x.npy --dictionary @d.npy --stride 0"), "--stride is 0;"));
  EXPECT_TRUE(refused(run("encode --data @x.npy --dictionary @d.npy --layer 2"), "layer 2"));
}

}  // namespace
}  // namespace plait::test
