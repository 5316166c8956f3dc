#include <plait/core/progress.hpp>
#include <plait/core/watch.hpp>

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace plait {
namespace {

TEST(Watch, HearsItsOwnThreadWhileNoInnerOneDoes) {
  std::vector<Index> heard;
  Progress("early", "steps").update(0);
  {
    const Watch outer([&](const Progress& progress) { heard.push_back(progress.done()); });
    Progress({}, "silent", 10, "rows").update(1);
    std::thread([] { Progress("elsewhere", "steps").update(2); }).join();
    {
      const Watch inner([](const Progress& /*any*/) { throw std::logic_error("stop"); });
      EXPECT_THROW(Progress("inner", "steps").update(3), std::logic_error);
    }
    Progress("outer", "steps").update(4);
  }
  Progress("late", "steps").update(5);
  EXPECT_EQ(heard, (std::vector<Index>{1, 4}));
}

}  // namespace
}  // namespace plait
