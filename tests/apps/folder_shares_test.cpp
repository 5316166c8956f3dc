// Under mpirun, every command that reads a folder has each rank decode only its own images.
#include <plait/core/io/picture.hpp>

#include <fstream>
#include <set>

#include "apps/command_line.hpp"

namespace plait::test {
namespace {

class FolderShares : public CommandLine {
 public:
  static constexpr int ranks = 3;
  static constexpr int images = 14;

  /// An image's first byte is its number. Only the last has colour.
  void draw(const std::string& name, Index growth) const {
    for (int i = 0; i < images; ++i) {
      io::Picture picture{12 + i % 3 * growth, 12, i + 1 == images ? 3 : 1};
      const Index bytes = picture.height * picture.width * picture.channels;
      for (const double value : uniform_values<double>(bytes, i, 0, 255))
        picture.pixels.push_back(static_cast<std::uint8_t>(value));
      picture.pixels[0] = static_cast<std::uint8_t>(i);
      const std::string subfolder = folder / text(name, i < images / 2 ? "/0" : "/1");
      std::filesystem::create_directories(subfolder);
      io::write_png(text(subfolder, '/', i, ".png"), picture);
    }
  }

  void SetUp() override {
    if (!has_mpirun()) GTEST_SKIP() << "built without MPI";
    draw("alike", 0);
  }

  /// Runs `line` on one rank and on several, whose `output` must give the same `result`: by
  /// default, its values.
  void expect_shared(const std::string& line, const std::string& output,
                     const std::string& grid = "",
                     std::function<std::vector<double>()> result = {}) const {
    if (!result) result = [&] { return values(output); };
    SCOPED_TRACE(line + grid);
    const std::string file = output.substr(0, output.find(':'));
    report(line + " --precision double --output @" + file);
    const std::vector<double> alone = result();

    const TemporaryFolder logs;
    const CommandResult shared = run(
        line + grid + " --precision double --output @" + file,
        {.ranks = ranks, .prefix = text(preloaded("png_log"), " PNG_LOG_IN='", logs / "", "'")});
    ASSERT_EQ(shared.status, 0) << shared.err;
    EXPECT_TRUE(all_close(result(), alone, 1e-9));

    constexpr int share = (images + ranks - 1) / ranks;
    std::vector<int> decoders(images);
    for (const auto& log : std::filesystem::directory_iterator(logs / "")) {
      std::ifstream numbers(log.path());
      std::multiset<int> read(std::istream_iterator<int>(numbers), {});
      const auto headers = static_cast<int>(read.erase(-1));
      const std::set<int> decoded(read.begin(), read.end());
      EXPECT_LE(decoded.size(), share);
      // A header is read again with its pixels, and a command may open a folder twice.
      EXPECT_LE(headers - 2 * std::ssize(read), 2 * (share + 1));
      for (const int image : decoded) ++decoders[image];
    }
    EXPECT_THAT(decoders, ::testing::Each(1));
  }
};

TEST_F(FolderShares, OfTables) {
  expect_shared("data convert --data @alike", "x.npy");
  expect_shared("ml fit naive-bayes --data @alike", "m.h5:/log_probabilities");
  expect_shared("ml predict --model @m.h5 --data @alike", "p.npy");
}

TEST_F(FolderShares, OfCircuits) {
  const auto scored = [&](const std::string& line) {
    SCOPED_TRACE(line);
    expect_shared(line, "c.h5", "", [&] {
      return std::vector<double>{report(
          "circuit eval --model @c.h5 --data @alike --precision double")["mean_log_likelihood"]};
    });
  };
  scored("circuit fit --data @alike --validation-data @alike --effort 0.0001 --quiet");
  scored("circuit new --data @alike --units 1");
  std::filesystem::rename(folder / "c.h5", folder / "m.h5");
  scored("circuit train --model @m.h5 --data @alike --steps 2 --batch 6 --quiet");
  expect_shared("circuit eval --model @c.h5 --data @alike", "l.npy");
}

TEST_F(FolderShares, OfImages) {
  draw("mixed", 2);
  const std::string learn =
      "neuro learn --atoms 2 --patch 4 --stride 2 --steps 3 --updates 3 --batch 4 --standardize "
      "--quiet --checkpoint @k.h5 ";
  // A checkpoint of several ranks is one rank's too.
  expect_shared(learn + "--restart --data @alike --crop 0", "d.npy", " --grid 3,1,1");
  report(learn + "--data @alike --crop 0 --precision double --output @m.h5");
  expect_shared(learn + "--restart --data @mixed --crop 8", "d.npy", " --grid 1,1,3");
  report(learn + "--data @mixed --crop 8 --precision double --output @m.h5");

  const std::string encode = "neuro encode --model @m.h5 --steps 3 --quiet ";
  expect_shared(encode + "--data @alike --batch 1", "c.npy", " --grid 3,1,1");
  expect_shared(encode + "--data @alike --batch 4 --mask @alike", "c.npy", " --grid 1,1,3");
  expect_shared(encode + "--data @mixed --pool mean", "c.npy");
}

TEST_F(FolderShares, OfFrames) {
  const std::string train =
      "neuro spm train --data @alike --atoms 2 --patch 4 --stride 2 --past 2 --steps 3 --updates 2 "
      "--batch 3 --quiet --checkpoint @k.h5 --restart";
  expect_shared(train, "m.h5:/layers/0/dictionary");
  for (const char* grid : {" --grid 3,1,1", " --grid 1,1,3"}) {
    expect_shared(
        "neuro spm predict --model @m.h5 --data @alike --regions @alike --steps 3 --batch 5 "
        "--quiet",
        "f.npy", grid);
  }
}

TEST_F(FolderShares, ABrokenImageOfAnyRankIsNamedOnce) {
  const std::string whole = read_bytes(folder / "alike/1/11.png");
  report("neuro learn --data @alike --atoms 2 --patch 4 --steps 1 --updates 1 --output @m.h5");
  for (const std::size_t length : {std::size_t{20}, whole.size() - 30}) {
    write_bytes(folder / "alike/1/11.png", whole.substr(0, length));
    const CommandResult result = run(
        "neuro encode --model @m.h5 --data @alike --batch 2 --steps 1 --quiet", {.ranks = ranks});
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, ::testing::HasSubstr("11.png: is a truncated"));
    EXPECT_EQ(result.err.find("11.png"), result.err.rfind("11.png"));
  }
}

}  // namespace
}  // namespace plait::test
