#include <plait/core/io/hdf5.hpp>
#include <plait/core/io/picture.hpp>

#include "command_line.hpp"

namespace plait::test {
namespace {

class NeuroTraining : public NeuroCommand {
 public:
  NeuroTraining() {
    save_random("x.npy", {5, 30, 26, 2});
    write_bytes(folder / "net.json", R"({"layers": [{"atoms": 6, "patch": 4, "lambda": 0.5},
                                                     {"atoms": 4, "patch": 2, "lambda": 0.05}]})");
  }

  const std::string learn =
      "learn --data @x.npy --config @net.json --batch 3 --crop 20 --steps 8 --precision double ";
  const std::string train =
      "spm train --data @clips.npy --labels @labels.npy --config @net.json --past 2 --batch 3 "
      "--crop 12 --steps 8 --precision double ";

  void make_clips() const {
    report(
        "spm scenes --count 12 --side 16 --frames 3 --output @clips.npy --output-labels "
        "@labels.npy");
  }

  std::vector<double> weights(const std::string& model) const {
    std::vector<double> all = values(model + ":/layers/0/dictionary");
    for (const double weight : values(model + ":/layers/1/dictionary")) all.push_back(weight);
    return all;
  }

  Index saved_step(const std::string& checkpoint) const {
    if (!exists(checkpoint)) return 0;
    return io::StoredFile::open(folder / checkpoint, io::kind_of(folder / checkpoint))
        .get<Index>("step");
  }

  /// Shell words that signal the command that follows them once `file` exists and `delay` is over.
  std::string signalling(const std::string& signal, const std::string& file, double delay) const {
    return text(
        "sh -c 'file=$1; shift; \"$@\" & until [ -e \"$file\" ] || ! kill -0 $!; do sleep 0.01; "
        "done; sleep ",
        delay, "; kill -", signal, " $!; wait $!' sh '", folder / file, "'");
  }
};

TEST_F(NeuroTraining, RunsKilledAtRandomMomentsEndLikeUnbrokenOnes) {
  make_clips();
  const auto delays = uniform_values<double>(3, 1, 0.03, 0.15);
  for (const std::string& command : {learn + "--warm-start ", train}) {
    std::filesystem::remove(folder / "run.h5");
    const std::string checkpointed =
        command + "--checkpoint @run.h5 --checkpoint-steps 1 --output @b.h5 ";
    for (const double delay : delays) {
      EXPECT_EQ(
          run(checkpointed + "--updates 1000000", {.prefix = signalling("KILL", "run.h5", delay)})
              .status,
          137);
    }
    const Index survived = saved_step("run.h5");
    ASSERT_GT(survived, 0);
    const std::string updates = text("--updates ", survived + 3);
    const auto resumed = report(checkpointed + updates);
    const auto unbroken = report(command + updates + " --output @a.h5");
    EXPECT_EQ(resumed["resumed_at"], survived);
    EXPECT_EQ(resumed["first_energy"], unbroken["first_energy"]);
    EXPECT_EQ(weights("b.h5"), weights("a.h5"));
  }
  EXPECT_EQ(values("b.h5:/readout"), values("a.h5:/readout"));
}

TEST_F(NeuroTraining, AFullBatchResumesWithTheCodesThatItCarries) {
  make_clips();
  const std::string clips = "spm train --data @clips.npy --past 2 ";
  for (const std::string& start :
       {std::string("learn --data @x.npy "), clips + "--oracle-only ", clips + "--full-batch "}) {
    SCOPED_TRACE(start);
    std::filesystem::remove(folder / "run.h5");
    const std::string command =
        start + "--atoms 4 --patch 4 --lambda 0.3 --output @m.h5 --updates ";
    report(command + "5");
    const std::vector<double> unbroken = values("m.h5:/layers/0/dictionary");
    report(command + "2 --checkpoint @run.h5");
    EXPECT_FALSE(values("run.h5:/layers/0/potentials").empty());
    EXPECT_EQ(report(command + "5 --checkpoint @run.h5")["resumed_at"], 2);
    EXPECT_EQ(values("m.h5:/layers/0/dictionary"), unbroken);
  }
  EXPECT_TRUE(refused(run(clips + "--warm-start --output @m.h5"), "warm start"));
}

TEST_F(NeuroTraining, ATerminationSignalSavesAndStops) {
  const CommandResult result =
      run(learn + "--updates 1000000 --checkpoint @run.h5 --checkpoint-steps 2 --output @a.h5",
          {.prefix = signalling("TERM", "run.h5", 0)});
  EXPECT_THAT(result.err, ::testing::HasSubstr(text("after step ", saved_step("run.h5"))));
  EXPECT_FALSE(exists("a.h5"));
  EXPECT_TRUE(refused(run(learn + "--lambda 0.7 --checkpoint @run.h5 --output @a.h5"), "network"));
}

TEST_F(NeuroTraining, ARunResumesOnAnotherNumberOfRanks) {
  if (!has_mpirun()) GTEST_SKIP() << "needs MPI";
  make_clips();
  for (const std::string& command : {learn + "--warm-start ", train, train + "--full-batch "}) {
    report(command + "--updates 4 --output @a.h5");
    report(command + "--updates 2 --checkpoint @run.h5 --restart --output @b.h5 --grid 2,2", 4);
    EXPECT_EQ(report(command + "--updates 4 --checkpoint @run.h5 --output @b.h5", 3)["resumed_at"],
              2);
    EXPECT_TRUE(all_close(weights("b.h5"), weights("a.h5"), 1e-9));
  }
}

TEST_F(NeuroTraining, LearnsFromPhotographsOfManySizes) {
  std::filesystem::create_directory(folder / "photos");
  for (const Index side : {20, 33}) {
    io::Picture picture{side, side + 5, side == 20 ? 1 : 3, {}};
    for (Index i = 0; i < side * (side + 5) * picture.channels; ++i) {
      picture.pixels.push_back(i / picture.channels % (side + 5) % 7 < 3 ? 200 : 40);
    }
    io::write_png(folder / text("photos/", side, ".png"), picture);
  }
  const std::string photos = "learn --data @photos --atoms 8 --patch 6 --updates 25 --batch 4 ";
  report(photos + "--output @colour.npy");
  EXPECT_EQ(shape("colour.npy").back(), 3);
  const auto result =
      report(photos + "--grey --output @m.h5 --atom-sheet @atoms.png --energy-curve @e.png");
  EXPECT_LT(result["energy"], 0.8 * result["first_energy"].get<double>());
  EXPECT_TRUE(exists("atoms.png") && exists("e.png"));
  report(photos + "--grey --output @d.pvp");
  EXPECT_EQ(values("d.pvp"), values("m.h5:/layers/0/dictionary"));
  // The stripes' own spread is 10 dB.
  EXPECT_GT(
      report("encode --model @m.h5 --data @photos/33.png --reference @photos/33.png --lambda 0.2")
          ["psnr"],
      25);
}

TEST_F(NeuroTraining, TheSpmHalvesTheErrorOnObjectAndBackground) {
  report("spm scenes --count 500 --seed 1 --output @train.npy --output-labels @y.npy");
  report(
      "spm scenes --count 24 --seed 2 --output @test.npy --output-regions @r.npy "
      "--output-labels @t.npy");
  report(
      "spm train --data @train.npy --labels @y.npy --atoms 64 --patch 6 --lambda 1 "
      "--batch 6 --steps 25 --updates 150 --oracle-only --output @m.h5");
  const auto result = report(
      "spm predict --model @m.h5 --data @test.npy --regions @r.npy --labels @t.npy --steps 80 "
      "--lambda 0.3 --output @f.npy --output-labels @p.csv --picture @p.png");
  EXPECT_LT(result["object_error_ratio"], 0.5);
  EXPECT_LT(result["background_error_ratio"], 0.5);
  EXPECT_EQ(shape("p.csv").front(), 24);

  const std::vector<double> clips = values("test.npy");
  const std::vector<double> forecasts = values("f.npy");
  const std::size_t frame = std::size_t{32} * 32;
  double forecast_error = 0;
  double repeat_error = 0;
  for (std::size_t i = 0; i < forecasts.size(); ++i) {
    const std::size_t last = (i / frame * 8 + 7) * frame + i % frame;
    forecast_error += std::pow(forecasts[i] - clips[last], 2);
    repeat_error += std::pow(clips[last - frame] - clips[last], 2);
  }
  EXPECT_NEAR(result["error_ratio"], forecast_error / repeat_error, 1e-6);
}

TEST_F(NeuroTraining, StoredFilesOfVersionOneOpenWhole) {
  for (const char* kind :
       {"neuro-model", "neuro-checkpoint", "neuro-spm", "neuro-spm-checkpoint"}) {
    bring(text("stored/", kind, "-1.h5"), text(kind, ".h5"));
  }
  std::vector<double> ramps(Index{2} * 3 * 4 * 4);
  for (std::size_t i = 0; i < ramps.size(); ++i) ramps[i] = static_cast<double>(i * i % 11);
  save("images.npy", ramps, {6, 4, 4, 1});
  save("clips.npy", ramps, {2, 3, 4, 4, 1});
  save("labels.npy", {3, 5}, {2});
  const std::string tiny =
      " --atoms 2 --patch 2 --lambda 0.5 --batch 2 --steps 5 --updates 2 "
      "--learning-rate 0.5 --rate-half-life 0 --scale 0.25 --precision double --output @again.h5 "
      "--checkpoint ";

  EXPECT_EQ(
      report("learn --data @images.npy --warm-start" + tiny + "@neuro-checkpoint.h5")["resumed_at"],
      2);
  EXPECT_EQ(values("again.h5:/layers/0/dictionary"), values("neuro-model.h5:/layers/0/dictionary"));
  EXPECT_EQ(report("encode --data @images.npy --model @neuro-model.h5")["energy"],
            report("encode --data @images.npy --model @again.h5")["energy"]);

  const std::string clips = " --data @clips.npy --labels @labels.npy ";
  EXPECT_EQ(report("spm train --past 2" + clips + tiny + "@neuro-spm-checkpoint.h5")["resumed_at"],
            2);
  EXPECT_EQ(values("again.h5:/readout"), values("neuro-spm.h5:/readout"));
  EXPECT_EQ(report("spm predict" + clips + "--model @neuro-spm.h5")["forecast_error"],
            report("spm predict" + clips + "--model @again.h5")["forecast_error"]);
  EXPECT_TRUE(refused(run("spm predict" + clips + "--model @neuro-model.h5"), "neuro-model"));
}

TEST_F(NeuroTraining, TheSpmSlidesAlongASequenceOfFrames) {
  save_random("film.npy", {90, 12, 14});
  report(
      "spm train --data @film.npy --past 3 --future 2 --atoms 5 --patch 4 --lambda 0.5 --batch 2 "
      "--steps 5 --updates 8 --output @m.h5");
  const std::string predict = "spm predict --model @m.h5 --data @film.npy --steps 10 --first 70 ";
  EXPECT_EQ(report(predict + "--every 3 --batch 4 --output @all.npy")["clips"], 6);
  EXPECT_EQ(shape("all.npy"), (Shape{12, 12, 14, 1}));
  const auto blind = report(predict + "--rows 73 --output @next.npy");
  EXPECT_FALSE(blind.contains("forecast_error"));
  std::vector<double> first_clip = values("all.npy");
  first_clip.resize(std::size_t{2} * 12 * 14);
  EXPECT_EQ(values("next.npy"), first_clip);
  EXPECT_TRUE(refused(run(predict + "--rows 72"), "clips of 2 frames"));
  if (!has_mpirun()) return;
  report(predict + "--every 3 --grid 1,2,2 --output @shared.npy --picture @p.png", 4);
  EXPECT_TRUE(all_close(values("shared.npy"), values("all.npy"), 1e-5));
}

}  // namespace
}  // namespace plait::test
