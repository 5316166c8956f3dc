#include <plait/core/runtime.hpp>

#include "support/support.hpp"

namespace {
const plait::Communicator* all_ranks = nullptr;
}

const plait::Communicator& plait::test::world() { return *all_ranks; }

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  all_ranks = &runtime.world();
  GTEST_FLAG_SET(brief, true);
  ::testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
