#include <plait/core/blas.hpp>

#include <atomic>
#include <chrono>
#include <thread>

#include "ops.hpp"

namespace plait::patterns {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

const std::vector<float> one_two_three{1, 2, 3};

Buffer<float> scaled(Context& context, const Buffer<float>& x, float factor,
                     const OpName& name = "scale") {
  return context.evaluate(name, map(x, ops::Scale{factor}));
}

Index ops_run(const Context& context) {
  return context.counts().run_on_host + context.counts().run_on_device;
}

TEST(Context, AHostReadRunsOnlyWhatItNeeds) {
  Context context{Exec()};
  const auto x = context.upload(one_two_three);
  const auto wanted = scaled(context, scaled(context, x, 2), 5);
  const auto held = scaled(context, x, 3);
  scaled(context, scaled(context, x, 7), 7);
  EXPECT_EQ(ops_run(context), 0);

  EXPECT_THAT(wanted.to_vector(), ElementsAre(10, 20, 30));
  EXPECT_EQ(ops_run(context), 2);
  EXPECT_EQ(context.counts().dropped, 2);
  EXPECT_EQ(held.value(2), 9);
  EXPECT_EQ(ops_run(context), 3);
}

TEST(Context, AWriteWaitsForEarlierReadersAndHidesEarlierWrites) {
  Context context{Exec()};
  const auto x = context.upload(one_two_three);
  const auto before = scaled(context, x, 2);
  context.store("never seen", x, map(before, ops::Scale{100}));
  context.store("overwrite", x, map(before, ops::Scale{-1}));
  EXPECT_THAT(x.to_vector(), ElementsAre(-2, -4, -6));
  EXPECT_EQ(context.counts().dropped, 1);

  const auto reader = scaled(context, x, 2);
  context.for_each("bump", indices(2), ops::BumpEven{}, updates(x));
  EXPECT_THAT(x.to_vector(), ElementsAre(-1, -4, -5));
  EXPECT_THAT(reader.to_vector(), ElementsAre(-4, -8, -12));
}

TEST(Context, AChainIsOneKernelAndALevelSharesOne) {
  Context context{Exec()};
  const auto x = context.upload(one_two_three);
  std::vector<Buffer<float>> results;
  results.reserve(20);
  for (int i = 0; i < 20; ++i) {
    results.push_back(context.evaluate("chain", map(map(x, ops::Scale{2}), ops::Scale{3})));
  }
  context.finish();
  EXPECT_EQ(context.counts().kernels, 1);
  EXPECT_EQ(context.counts().temporaries, 20);
  EXPECT_THAT(results.back().to_vector(), ElementsAre(6, 12, 18));
}

TEST(Context, IndependentTasksRunAtTheSameTime) {
  if (HostExec().concurrency() < 2) GTEST_SKIP() << "needs two threads";
  Context context{Exec()};
  std::atomic<int> arrived = 0;
  // Each task waits for the other, which only ends well if they overlap.
  const auto meet = [&arrived](Span<int> met) {
    ++arrived;
    for (int tries = 0; arrived < 2 && tries < 10000; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    met[0] = arrived;
  };
  const auto first = context.zeros<int>(1);
  const auto second = context.zeros<int>(1);
  context.task("first", meet, writes(first));
  context.task("second", meet, writes(second));
  context.compute(first, second);
  EXPECT_EQ(first.value() + second.value(), 4);
}

TEST(Context, EffectsRunInProgramOrder) {
  Context context{Exec()};
  const auto x = context.upload(one_two_three);
  std::vector<float> seen;
  const auto note = [&seen](Span<const float> values) { seen.push_back(values[0]); };
  context.task("deep", note, reads(scaled(context, scaled(context, x, 2), 2)));
  context.task("shallow", note, reads(x));
  EXPECT_TRUE(seen.empty());
  context.finish();
  EXPECT_THAT(seen, ElementsAre(4, 1));
}

TEST(Context, AnExternalCallWritesAWrappedView) {
  const Exec exec;
  const auto product = zeros<float>(exec, "product", 3, 3);
  Context context(exec);
  const auto outer = [](const Exec& on, Span<const float> x, Span<float> out) {
    const Array<const float, 2> row(x.data(), 1, 3);
    gemm(on, row, row, Array<float, 2>(out.data(), 3, 3), {.transpose_a = true});
  };
  context.external("outer", outer, reads(scaled(context, context.upload(one_two_three), 2)),
                   writes(context.wrap(product)));
  context.finish();
  EXPECT_THAT(download(exec, product), ElementsAre(4, 8, 12, 8, 16, 24, 12, 24, 36));
}

TEST(Context, GivesTheResultsOfThePatterns) {
  Context context{Exec()};
  const auto x = context.upload(std::vector<float>{1, -2, 0, 4, -5, 6});
  const auto keys = map(x, ops::Bucket{});
  EXPECT_EQ(context.filter_reduce("positive", x, ops::Above{0}).value(), 11);
  EXPECT_THAT(context.group_by_reduce("sums", keys, x, 3).to_vector(), ElementsAre(-7, 0, 11));
  EXPECT_THAT(context.group_by_reduce_rows("columns", constant(0), x, 2, 1).to_vector(),
              ElementsAre(-4, 8));
  const auto groups = context.group_by("groups", keys, x, 3);
  EXPECT_THAT(groups.values.to_vector(), ElementsAre(-2, -5, 0, 1, 4, 6));
  EXPECT_THAT(groups.offsets.to_vector(), ElementsAre(0, 2, 3, 6));
  EXPECT_THAT(context.flat_map("copies", x, ops::Bucket{}, detail::WholeElement{}).to_vector(),
              ElementsAre(1, 1, 0, 4, 4, 6, 6));
}

TEST(Context, BuffersArePooled) {
  Context context(Exec(), {.window = 8});
  auto x = context.upload(std::vector<float>(1000, 1));
  for (int i = 0; i < 200; ++i) x = scaled(context, x, -1);
  EXPECT_EQ(x.value(999), 1);
  EXPECT_EQ(context.counts().temporaries, 200);
  EXPECT_LE(context.counts().allocations, 3);

  const Index before = context.counts().allocations;
  context.release_unused();
  EXPECT_EQ(scaled(context, x, 2).value(), 2);
  EXPECT_EQ(context.counts().allocations, before + 1);
}

TEST(Placement, GoesBySizeThenByDataAndMovesOnlyWhatIsNeeded) {
  Context context(Exec(), {.device_threshold = 100, .simulate_device = true});
  const Counts& counts = context.counts();
  const auto small = context.upload(one_two_three);
  EXPECT_EQ(scaled(context, small, 2).value(), 2);
  EXPECT_EQ(counts.run_on_host, 1);
  EXPECT_EQ(counts.bytes_moved, 0);

  const auto large = context.upload(std::vector<float>(100, 1));
  const auto total = context.reduce("total", scaled(context, scaled(context, large, 2), 3));
  const auto doubled = scaled(context, total, 2, "small, but its input is on the device");
  EXPECT_EQ(doubled.value(), 1200);
  EXPECT_EQ(counts.run_on_device, 4);
  EXPECT_EQ(counts.uploads, 1);
  EXPECT_EQ(counts.downloads, 1);
  EXPECT_EQ(counts.bytes_moved, 101 * 4);

  EXPECT_EQ(context.reduce("the copy is still there", large).value(), 100);
  EXPECT_EQ(counts.uploads, 1);
  context.task(
      "host write", [](Span<float> values) { values[0] = 11; }, updates(large));
  EXPECT_EQ(context.reduce("the copy is stale", large).value(), 110);
  EXPECT_EQ(counts.uploads, 2);

  context.store({"overwrite", Place::device}, small, map(small, ops::Scale{3}));
  EXPECT_EQ(small.value(2), 9);
  EXPECT_EQ(counts.uploads, 3);
}

TEST(Placement, AWrappedViewIsCurrentAfterFinish) {
  const Exec exec;
  const auto view = upload(exec, "view", one_two_three);
  Context context(exec, {.simulate_device = true});
  const auto x = context.wrap(view);
  context.store({"on the host", Place::host}, x, map(x, ops::Scale{2}));
  context.finish();
  EXPECT_THAT(download(exec, view), ElementsAre(2, 4, 6));
  fill(exec, view, 5.F);
  EXPECT_EQ(x.value(), 5);
}

TEST(Placement, AWrappedViewIsCurrentAfterItsContextHasGone) {
  for (const bool simulate_device : {false, true}) {
    const auto view = upload(Exec(), "view", one_two_three);
    {
      Context context(Exec(), {.simulate_device = simulate_device});
      const auto x = context.wrap(view);
      context.store({"on the host", Place::host}, x, map(x, ops::Scale{2}));
    }
    EXPECT_THAT(download(Exec(), view), ElementsAre(2, 4, 6));
  }
}

TEST(Context, DrawsItsGraphWithLabelsAsText) {
  Context context{Exec()};
  const auto x = context.upload(one_two_three);
  const auto y = scaled(context, x, 2, {"a \"b\"\n\\N &lt;", Place::host});
  context.store("overwrite x", x, constant(0.F));
  scaled(context, y, 2);
  const std::string dot = context.graphviz();
  EXPECT_THAT(dot, HasSubstr(R"(op0 [label="a \"b\" \\N &amp;lt;)"));
  EXPECT_THAT(dot, HasSubstr("op0 -> op1 [style=dashed];\n"));
  EXPECT_THAT(dot, HasSubstr("op0 -> op2;\n"));
  EXPECT_THAT(dot, testing::Not(HasSubstr("op1 -> op2")));
}

TEST(Context, MisuseIsNamed) {
  Buffer<float> orphan;
  EXPECT_THAT(error_of([&] { orphan.size(); }), HasSubstr("a buffer is empty"));
  {
    Context context{Exec()};
    orphan = context.upload(one_two_three);
    EXPECT_THAT(error_of([&] { context.store("copy", context.zeros<float>(2), orphan); }),
                HasSubstr("the target of copy has 2 entries; expected 3"));
    EXPECT_THAT(error_of([&] { orphan.value(3); }), HasSubstr("expected 0 to 2"));
    Context other{Exec()};
    EXPECT_THAT(error_of([&] { scaled(other, orphan, 1); }), HasSubstr("another context"));

    context.task("undeclared read", [&] { orphan.value(); });
    EXPECT_THAT(error_of([&] { context.finish(); }), HasSubstr("from inside one of its ops"));
    EXPECT_THAT(error_of([&] { orphan.value(); }), HasSubstr("from inside one of its ops"));
  }
  EXPECT_THAT(error_of([&] { orphan.value(); }), HasSubstr("after its context has ended"));
}

}  // namespace
}  // namespace plait::patterns
