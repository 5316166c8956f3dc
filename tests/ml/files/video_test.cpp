#include <plait/core/io/writer.hpp>
#include <plait/ml/image.hpp>

#include "support/support.hpp"

namespace plait::ml {
namespace {

TEST(Language, ReadsAVideoFrameByFrame) {
  const test::TemporaryFolder folder;
  io::write_array(folder / "v.npy", std::vector<float>{1, 2, 3, 4, 5, 6, 7, 8}, {2, 2, 2});
  EXPECT_THAT(Video<double>::read(Exec(), folder / "v.npy").frame(1).to_vector(),
              ::testing::ElementsAre(5, 6, 7, 8));
}

}  // namespace
}  // namespace plait::ml
