#include <plait/neuro/network.hpp>

#include <rapidcheck.h>

#include "support/support.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

const std::string sample_network = R"({"layers": [
  {"atoms": 32, "patch": [8, 6], "stride": 2, "lambda": 0.5},  // the image layer
  {"atoms": 16.0, "patch": 3, "threshold": "firm", "width": 0.1, "signed": true, "weight": 2}]})";

TEST(NetworkFile, ReadsEveryKeyAndWritesItBack) {
  const neuro::Network expected{{32, {8, 6}, {2, 2}, {0.5}},
                                {16, {3, 3}, {2, 2}, {1, neuro::Threshold::firm, 0.1, true}, 2}};
  EXPECT_EQ(neuro::parse_network(sample_network), expected);
  EXPECT_EQ(neuro::parse_network(neuro::network_json(expected)), expected);
}

TEST(NetworkFile, NamesWhatIsWrong) {
  const auto refusal = [](const std::string& layers) {
    return error_of([&] { neuro::parse_network("{\"layers\": [" + layers + "]}"); });
  };
  EXPECT_THAT(refusal(""), HasSubstr("0 layers"));
  EXPECT_THAT(refusal(R"({}, {"lamda": 1})"), HasSubstr(R"("lamda" of layer 2 is unknown)"));
  EXPECT_THAT(refusal(R"({"atoms": 1.5})"), HasSubstr("whole number"));
  EXPECT_THAT(refusal(R"({"atoms": 4, "atoms": 5})"), HasSubstr("twice"));
  EXPECT_THAT(refusal(R"({"stride": [2, 0]})"), HasSubstr("the stride is 2 x 0"));
  EXPECT_THAT(refusal(R"({"lambda": "1"})"), HasSubstr("expected a number"));
  EXPECT_THAT(refusal(R"({"atoms": 4,})"), HasSubstr("line 1"));
  EXPECT_THAT(refusal(std::string(100000, '[')), HasSubstr("nested"));
}

TEST(NetworkFile, ADamagedFileIsReadOrRefusedInOneLine) {
  EXPECT_TRUE(rc::check([](std::size_t position, char replacement) {
    std::string damaged = sample_network;
    damaged[position % damaged.size()] = replacement;
    RC_ASSERT(error_of([&] { neuro::parse_network(damaged); }).find('\n') == std::string::npos);
  }));
}

}  // namespace
}  // namespace plait::test
