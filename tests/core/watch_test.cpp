#include <plait/core/progress.hpp>
#include <plait/core/watch.hpp>

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace plait {
namespace {

TEST(Watch, HearsItsOwnThreadWhileNoInnerOneDoes) {
  std::vector<Index> heard;
  report_headway({"early", 0, "steps"});
  {
    const Watch outer([&](const Headway& headway) { heard.push_back(headway.done); });
    Progress({}, "silent", 10, "rows").update(1);
    std::thread([] { report_headway({"elsewhere", 2, "steps"}); }).join();
    {
      const Watch inner([](const Headway& /*any*/) { throw std::logic_error("stop"); });
      EXPECT_THROW(report_headway({"inner", 3, "steps"}), std::logic_error);
    }
    report_headway({"outer", 4, "steps"});
  }
  report_headway({"late", 5, "steps"});
  EXPECT_EQ(heard, (std::vector<Index>{1, 4}));
}

}  // namespace
}  // namespace plait
