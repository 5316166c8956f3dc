#include <plait/core/checkpoint.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/io/picture.hpp>
#include <plait/core/io/writer.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/progress.hpp>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "files.hpp"

// HDF5 1.10 does not free what it has read of metadata that it then finds corrupt.
extern "C" const char* __lsan_default_suppressions() { return "leak:libhdf5"; }

namespace plait::test {
namespace {

using Outputs = Files;

TEST_F(Outputs, EveryFormatKeepsShapeNamesAndEveryBit) {
  const Numbers values = uniform_values<double>(12, 1);
  const std::vector<std::string> names{"=a", "b, c", "d"};
  for (const std::string name : {"a.NPY", "a.h5", "a.csv", "a.tsv", "a.txt"}) {
    io::ArrayWriter<double> writer(folder / name, {4, 3}, {.column_names = names});
    writer.write_rows(1, std::span(values).subspan(3));
    writer.write_rows(0, std::span(values).first(3));
    writer.commit();
    io::DataReader reader(folder / name);
    EXPECT_EQ(reader.shape(), (Shape{4, 3})) << name;
    EXPECT_EQ(all_values(reader), values) << name;
    EXPECT_EQ(reader.columns().names == names, name != "a.NPY") << name;
  }
  EXPECT_EQ(file_count(), 5);
}

TEST_F(Outputs, AnUnfinishedFileLeavesTheOldOneAndNothingElse) {
  for (const char* name : {"a.npy", "a.h5", "a.csv"}) {
    const std::string message = error_of([&] {
      io::ArrayWriter<double> writer(saved(name, "old"), {2, 2});
      writer.write_rows(0, counting(2));
      writer.commit();
    });
    EXPECT_TRUE(mentions(message, "got 2 entries"));
    EXPECT_EQ(read_bytes(folder / name), "old");
  }
  EXPECT_EQ(file_count(), 3);
}

TEST_F(Outputs, AFullDiskIsAFaultThatLeavesTheOldFile) {
  rlimit unlimited{};
  getrlimit(RLIMIT_FSIZE, &unlimited);
  const Numbers values = uniform_values<double>(100000, 1);
  for (const char* name : {"a.npy", "a.h5", "a.csv"}) {
    for (const rlim_t room : {100, 100000, 500000}) {
      saved(name, "old");
      const auto handler = std::signal(SIGXFSZ, SIG_IGN);
      const rlimit small{room, unlimited.rlim_max};
      setrlimit(RLIMIT_FSIZE, &small);
      bool fault = false;
      try {
        io::write_array(folder / name, values, {1000, 100});
      } catch (const Fault&) {
        fault = true;
      }
      setrlimit(RLIMIT_FSIZE, &unlimited);
      std::signal(SIGXFSZ, handler);
      EXPECT_TRUE(fault) << name << ' ' << room;
      EXPECT_EQ(read_bytes(folder / name), "old");
    }
  }
  EXPECT_EQ(file_count(), 3);
}

TEST_F(Outputs, ALinkIsWrittenThroughAndPermissionsAreKept) {
  namespace fs = std::filesystem;
  fs::permissions(saved("real", "old"), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real", folder / "link");
  io::write_text(folder / "link", "new");
  EXPECT_EQ(read_bytes(folder / "real"), "new");
  EXPECT_EQ(fs::status(folder / "real").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Outputs, UnwritablePathsAreFoundUpFront) {
  EXPECT_TRUE(
      mentions(error_of([&] { io::require_writable(folder / "no/a.npy"); }), "No such file"));
  EXPECT_TRUE(mentions(error_of([&] { io::require_writable(folder.path()); }), "a folder"));
  EXPECT_TRUE(
      mentions(error_of([&] { io::require_array_output(folder / "a.xlsx"); }), "expected npy"));
  io::require_array_output(folder / "a.npy");
  EXPECT_EQ(file_count(), 0);
}

TEST_F(Outputs, AStoredFileKeepsAllThatItWasGiven) {
  const io::Settings settings{{"units", 64},  {"rate", 0.1},           {"layer", "é"},
                              {"fold", true}, {"shape", Shape{1, 28}}, {"note", ""}};
  const io::Columns columns{2, {"x", "y"}, "kind", true};
  const io::Labels labels{{1, 0}, {"a", "b"}};
  const std::vector<int> large(20000, 7);
  io::write_stored(folder / "m.h5", {"model", 2}, settings, [&](const io::Group& file) {
    file.write("layers/0/weight", counting(24), {2, 3, 4});
    file.write("large", large);
    file.write("none", Numbers{});
    file.write_text("plan", "{}");
    file.write_columns("columns", columns);
    file.write_labels("classes", labels);
  });
  const auto file = io::StoredFile::open(folder / "m.h5", {"model", 3});
  EXPECT_EQ(file.kind().version, 2);
  EXPECT_EQ(file.plait_version(), PLAIT_VERSION);
  EXPECT_EQ(file.settings(), settings);
  EXPECT_EQ(file.group("layers").read<double>("0/weight", {2, 3, 4}), counting(24));
  EXPECT_EQ(file.read<int>("large"), large);
  EXPECT_TRUE(file.read<float>("none").empty());
  EXPECT_EQ(file.read_text("plan"), "{}");
  EXPECT_EQ(file.read_columns("columns"), columns);
  EXPECT_EQ(file.read_labels("classes"), labels);
  EXPECT_FALSE(file.has("layers/1/weight"));
  const io::Dataset weight = file.dataset("layers/0/weight");
  for (Index first = 0; first < 24; ++first) {
    for (Index end = first; end <= 24; ++end) {
      Numbers part(end - first);
      weight.read_flat(first, std::span(part));
      ASSERT_TRUE(std::equal(part.begin(), part.end(), counting(24).begin() + first));
    }
  }
  EXPECT_TRUE(
      mentions(error_of([&] { file.read<float>("large", {3}); }), "m.h5:/large has shape [20000]"));
  EXPECT_TRUE(mentions(error_of([&] { file.get<double>("kind"); }), "wrong type"));
  EXPECT_TRUE(mentions(error_of([&] {
                         io::StoredFile::open(folder / "m.h5", {"model", 1});
                       }),
                       "newer"));
  EXPECT_TRUE(mentions(error_of([&] { io::StoredFile::open(folder / "m.h5", {"rbm"}); }),
                       "'model'; expected 'rbm'"));
  EXPECT_TRUE(mentions(error_of([&] { io::kind_of(io_sample("h5py.h5")); }), "not one of Plait's"));
}

TEST_F(Outputs, DamageToASmallStoredFileNeverPassesUnseen) {
  const std::string bytes = read_bytes(data_file("stored/array-1.h5"));
  for (std::size_t at = 0; at < bytes.size(); at += 7) {
    std::string damaged = bytes;
    damaged[at] ^= 0x10;
    const std::string path = saved("a.h5", damaged);
    error_of([&] { EXPECT_EQ(values_in(path), counting(6)) << at; });
  }
}

TEST(StoredSamples, ArrayVersion1OpensWhole) {
  const std::string path = data_file("stored/array-1.h5");
  io::DataReader reader(path);
  EXPECT_EQ(reader.shape(), (Shape{2, 3}));
  EXPECT_EQ(reader.columns().names, (std::vector<std::string>{"a", "b", "c"}));
  EXPECT_EQ(all_values(reader), counting(6));
  EXPECT_EQ(io::StoredFile::open(path, {"array", 1}).settings(),
            (io::Settings{{"source", "table.csv"}}));
}

TEST(Pictures, ASheetPlacesAndScalesItsTiles) {
  const Numbers tiles{-1, 1, 0, 2};
  const auto pixels = [&](const io::SheetOptions& options) {
    return io::tile_sheet<double>(tiles, {2, 1, 2}, options).pixels;
  };
  using Bytes = std::vector<std::uint8_t>;
  EXPECT_EQ(pixels({.columns = 2, .gap = 0}), (Bytes{0, 170, 85, 255}));
  EXPECT_EQ(pixels({.gap = 0, .contrast = io::Contrast::tile_symmetric}),
            (Bytes{0, 255, 128, 255}));
  EXPECT_EQ(pixels({.columns = 2, .zoom = 2}).size(), 4U * 11);
  EXPECT_EQ(
      io::tile_sheet<double>(counting(6), {1, 3, 1, 2},
                             {.gap = 0, .contrast = io::Contrast::fixed, .channels_first = true})
          .pixels,
      (Bytes{0, 2, 4, 1, 3, 5}));
}

TEST(Pictures, ARisingCurveRisesAndOddOnesAreDrawn) {
  const io::Picture plot = io::plot_curves({{"", {}, {0, NAN, 2}}});
  std::vector<Index> blue;
  for (Index i = 0; i < plot.height * plot.width; ++i) {
    if (plot.pixels[3 * i] == 0) blue.push_back(i);
  }
  ASSERT_FALSE(blue.empty());
  EXPECT_GT(blue.front() % plot.width, blue.back() % plot.width + plot.width / 2);
  EXPECT_EQ(io::plot_curves({{"flat", {}, {3, 3}}, {"none"}}, {.log_y = true}).pixels.size(),
            plot.pixels.size());
}

/// A loop whose state depends on every step. `hook` runs before each checkpoint is considered.
double train_toy(const CheckpointOptions& options, Index steps, double rate = 0.5,
                 const std::function<void(Index)>& hook = {}) {
  Numbers state(5000, 1);
  const auto save = [&](const io::Group& file) { file.write("state", state); };
  Checkpointer checkpoints(options, {"toy"}, {{"rate", rate}});
  for (Index step =
           checkpoints.resume([&](const io::Group& file) { file.read_into("state", state); });
       step < steps; ++step) {
    for (double& value : state) value += rate * std::sin(value + static_cast<double>(step));
    if (hook) hook(step + 1);
    checkpoints.after_step(step + 1, save);
  }
  checkpoints.finish(steps, save);
  return state.back();
}

TEST_F(Outputs, SignalsSaveAndStopAndTheRunGoesOn) {
  const CheckpointOptions options{.path = folder / "c.h5", .on_signals = true};
  const auto saved_step = [&] {
    return io::StoredFile::open(options.path, {"toy"}).get<int>("step");
  };
  const auto signals = [&](Index step) {
    if (step == 2) std::raise(SIGUSR1);
    if (step < 5) return;
    EXPECT_EQ(saved_step(), 2);
    std::raise(SIGTERM);
  };
  EXPECT_THROW(train_toy(options, 9, 0.5, signals), Interrupted);
  EXPECT_EQ(saved_step(), 5);
  EXPECT_TRUE(
      mentions(error_of([&] { train_toy(options, 9, 0.25); }), "rate 0.5 and this run 0.25"));
  EXPECT_EQ(train_toy(options, 9, 0.5, [](Index step) { EXPECT_GT(step, 5); }), train_toy({}, 9));
  EXPECT_EQ(train_toy({.path = options.path, .restart = true}, 3, 0.25), train_toy({}, 3, 0.25));
}

TEST_F(Outputs, ARunKilledAtRandomMomentsEndsAsAnUnbrokenOne) {
  const CheckpointOptions options{.path = folder / "c.h5", .every_steps = 1};
  std::mt19937 random(4);
  for (int attempt = 0; attempt < 12; ++attempt) {
    const pid_t child = fork();
    if (child == 0) _exit(error_of([&] { train_toy(options, 100); }).empty() ? 0 : 1);
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 20000));
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_TRUE(WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : WEXITSTATUS(status) == 0);
  }
  EXPECT_EQ(train_toy({.path = options.path}, 100), train_toy({}, 100));
  EXPECT_EQ(file_count(), 1);
}

TEST(Progress, ShowsRateAndTimeLeftWhenDue) {
  std::ostringstream lines;
  Progress progress({&lines, 1000}, "train", 200, "rows", 40);
  progress.update(45);
  EXPECT_EQ(lines.str(), "");
  progress.print(50, "loss 2");
  EXPECT_TRUE(mentions(lines.str(), "train: 50/200 rows (25%), "));
  EXPECT_TRUE(mentions(lines.str(), " rows/s, "));
  EXPECT_TRUE(mentions(lines.str(), " s left, loss 2\n"));
}

TEST(MemoryCheck, NamesTheSizeThatIsNeeded) {
  EXPECT_EQ(error_of([] { require_memory("the model", 1 << 25); }), "");
  EXPECT_TRUE(
      mentions(error_of([] { require_memory("the model", 0x1.8p50); }), "the model needs 1.5 PiB"));
}

}  // namespace
}  // namespace plait::test
