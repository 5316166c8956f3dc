#include <plait/ml/inference.hpp>

#include "ml/factor_graph_support.hpp"

namespace plait::test {
namespace {

TEST(DividedInference, GivesOneRanksBits) {
  const Exec exec;
  const ml::FactorGraph graph = shuffled_grid(4, 5);
  for (const Index rows : {1, 23}) {
    std::vector<int> states(rows * 20, ml::unobserved);
    for (Index i = 0; i < std::ssize(states); i += 7) states[i] = static_cast<int>(i % 2);
    const Interval own = world().share_of(rows);
    const auto share = std::span(states).subspan(own.begin * 20, own.size() * 20);
    for (const double effort : {1, 0}) {
      const auto whole =
          ml::infer(exec, graph, upload(exec, "all", states, rows, 20), {.effort = effort});
      const auto part = ml::infer(exec, graph, upload(exec, "own", share, own.size(), 20),
                                  {.effort = effort}, world());
      EXPECT_EQ(part.exact, effort > 0);
      EXPECT_EQ(world().all_gather<double>(download(exec, part.marginals)),
                download(exec, whole.marginals));
      EXPECT_EQ(world().all_gather<double>(download(exec, part.log_partitions)),
                download(exec, whole.log_partitions));
    }
  }
}

TEST(DividedInference, RefusesOnAllRanksWhatOneHasWrong) {
  const Exec exec;
  const bool is_last = world().rank() == world().size() - 1;
  const auto row = upload(exec, "row", std::array{0, is_last ? 3 : 0, 0, 0}, 1, 4);
  EXPECT_THAT(error_of([&] { ml::infer(exec, shuffled_grid(2, 2), row, {}, world()); }),
              ::testing::HasSubstr(text("row ", world().size(), " of the evidence")));
  if (world().size() == 1) return;
  EXPECT_THAT(error_of([&] {
                ml::infer(exec, is_last ? shuffled_grid(1, 4) : shuffled_grid(2, 2), row, {},
                          world());
              }),
              ::testing::HasSubstr("different graphs"));
}

}  // namespace
}  // namespace plait::test
