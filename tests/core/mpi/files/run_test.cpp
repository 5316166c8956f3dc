#include <plait/core/run.hpp>

#include <sstream>

#include "support/support.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

/// Step s adds s times its position to each entry of an array that the ranks divide.
struct Summing {
  static constexpr Index size = 7;
  Interval own = world().share_of(size);
  HostArray<double, 1> sums{"sums", static_cast<std::size_t>(own.size())};
  Index taken = 0;

  Training training(Index steps, const io::Settings& settings = {}) {
    const auto step = [this](Index number) {
      for (Index i = 0; i < own.size(); ++i)
        sums(i) += static_cast<double>(number * (own.begin + i));
      ++taken;
    };
    const auto state = [this](const Fields& fields) {
      fields.in_place("arrays/sums", sums, {{size}, {own.begin}});
      fields.value("counts/taken", taken);
    };
    const RunIdentity identity{{"sums", 1}, settings, {{"rate", 1}}, StateLayout::distributed};
    return {.task = "sum", .steps = steps, .step = step, .state = state, .identity = identity};
  }
};

TEST(Runs, ResumeWhereTheyStoppedEarly) {
  const TemporaryFolder folder(world());
  const plait::Run run{Exec(), world(), {}, {.path = folder / "state.h5"}};
  Summing first;
  Training stopping = first.training(10);
  stopping.stops_early = [&] { return first.taken == 4; };
  EXPECT_EQ(run_training(run, stopping).steps.end, 4);

  Summing second;
  EXPECT_EQ(run_training(run, second.training(10)).steps.begin, 4);
  EXPECT_EQ(second.taken, 10);
  for (Index i = 0; i < second.own.size(); ++i)
    EXPECT_EQ(second.sums(i), 45 * (second.own.begin + i));
}

TEST(Runs, TakeASettingThatACheckpointLacksForItsDefault) {
  const TemporaryFolder folder(world());
  const plait::Run run{Exec(), world(), {}, {.path = folder / "state.h5"}};
  run_training(run, Summing().training(2));
  EXPECT_THAT(error_of([&] {
                run_training(run, Summing().training(3, {{"rate", 2}}));
              }),
              HasSubstr("the checkpoint has rate 1 and this run 2"));
  EXPECT_EQ(run_training(run, Summing().training(3, {{"rate", 1}})).steps.begin, 2);
}

TEST(Runs, PrintTheirLinesInTheirOwnUnit) {
  std::ostringstream lines;
  Summing summing;
  Training training = summing.training(4);
  training.unit = "rows";
  training.work_before = [](Index step) { return 10 * step; };
  training.note = [&] { return text("taken ", summing.taken); };
  training.steps_per_line = 2;
  run_training({Exec(), world(), {.stream = &lines, .every_seconds = 1e9}}, training);
  EXPECT_THAT(lines.str(),
              ::testing::MatchesRegex("sum: 20/40 rows .*taken 2\nsum: 40/40 rows .*taken 4\n"));
}

}  // namespace
}  // namespace plait::test
