#include <plait/core/checkpoint.hpp>
#include <plait/core/io/data.hpp>
#include <plait/core/io/writer.hpp>

#include <csignal>

#include "core/files/files.hpp"

namespace plait::test {
namespace {

bool is_last_rank() { return world().rank() == world().size() - 1; }

TEST(FilesOnRanks, SharesOfRowsAreWrittenAndReadInRankOrder) {
  const TemporaryFolder folder(world());
  const Interval share = world().share_of(5);
  const Numbers all = counting(15);
  const auto mine = std::span(all).subspan(3 * share.begin, 3 * share.size());
  for (const char* name : {"a.npy", "a.h5", "a.csv", "a.pvp"}) {
    io::write_array(folder / name, mine, {share.size(), 3}, {}, world());
    EXPECT_EQ(values_in(folder / name), all) << name;
    const auto data = io::read_data<float>(folder / name, {.label_column = "0"}, world());
    EXPECT_EQ(data.rows, share);
    EXPECT_EQ(data.classes.values, (Numbers{0, 3, 6, 9, 12}));
    for (Index row = 0; row < share.size(); ++row) {
      EXPECT_EQ(data.labels.values[row], mine[3 * row]);
      EXPECT_EQ(data.values(row, 1), mine[3 * row + 2]);
    }
  }
}

TEST(FilesOnRanks, BoxesOfColumnsMoveCollectively) {
  const TemporaryFolder folder(world());
  const Interval share = world().share_of(4);
  const io::Box box{{0, share.begin}, {3, share.size()}};
  std::vector<float> mine;
  for (Index i = 0; i < 12; ++i) {
    if (i % 4 >= share.begin && i % 4 < share.end) mine.push_back(static_cast<float>(i));
  }
  for (const char* name : {"a.npy", "a.h5", "a.csv"}) {
    io::ArrayWriter<float> writer(folder / name, {3, 4}, {}, world());
    writer.write_box(box, mine);
    writer.commit();
    const io::ReadOptions options{.text = {.header = false}};
    EXPECT_EQ(values_in(folder / name, options), counting(12)) << name;
    Numbers again(mine.size());
    io::DataReader(folder / name, options, world()).read_box(box, std::span(again));
    EXPECT_TRUE(all_close(again, mine, 0)) << name;
  }
}

TEST(FilesOnRanks, AFaultInOneShareThrowsOnAll) {
  const TemporaryFolder folder(world());
  if (world().is_root()) write_bytes(folder / "a.csv", "1,2\n3,4\n5,6\n7,\n");
  world().barrier();
  EXPECT_TRUE(
      mentions(error_of([&] { io::read_data<float>(folder / "a.csv", {}, world()); }), "row 4"));
  EXPECT_TRUE(mentions(
      error_of([&] { io::write_array(folder / "no/a.h5", counting(1), {1}, {}, world()); }),
      "No such file"));
}

TEST(FilesOnRanks, ASignalToOneRankStopsAllAtOneStep) {
  for (const StateLayout layout : {StateLayout::replicated, StateLayout::distributed}) {
    const TemporaryFolder folder(world());
    const CheckpointOptions options{.path = folder / "c.h5", .on_signals = true};
    Index step = 0;
    const auto run = [&] {
      Checkpointer checkpoints(options, {"toy"}, {}, world(), layout);
      while (++step < 10) {
        if (step == 3 && is_last_rank()) std::raise(SIGTERM);
        checkpoints.after_step(step,
                               [&](const io::Group& file) { file.write("state", counting(step)); });
      }
    };
    EXPECT_THROW(run(), Interrupted);
    EXPECT_EQ(step, world().size() == 1 ? 3 : 4);
    const auto load = [&](const io::Group& file) {
      EXPECT_EQ(file.read<double>("state"), counting(step));
    };
    EXPECT_EQ(Checkpointer(options, {"toy"}, {}, world(), layout).resume(load), step);
    const std::string refusal = error_of([&] {
      Checkpointer(options, {"toy"}, {{"rate", 1}}, world(), layout).resume(load);
    });
    EXPECT_TRUE(mentions(refusal, "rate unset"));
  }
}

}  // namespace
}  // namespace plait::test
