#include <plait/core/simd_math.hpp>

#include <numeric>

#include "support/support.hpp"

namespace plait {
namespace {

template <class T>
class Lanes : public ::testing::Test {};
using LaneScalars = ::testing::Types<float, double>;
TYPED_TEST_SUITE(Lanes, LaneScalars);

template <class T, class Function>
std::vector<T> by_lanes(const std::vector<T>& inputs, const Function& function) {
  std::vector<T> outputs(inputs.size());
  simd::for_each_slice<simd::Lane<T>>(static_cast<int>(inputs.size()), [&](auto at) {
    at.store(outputs.data(), function(at.load(inputs.data())));
  });
  return outputs;
}

/// The largest error in units of the last place, against a long double reference.
template <class T, class Function, class Reference>
double worst_ulps(const std::vector<T>& inputs, const Function& function,
                  const Reference& reference) {
  const std::vector<T> outputs = by_lanes(inputs, function);
  double worst = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const long double exact = reference(static_cast<long double>(inputs[i]));
    const T size = std::abs(static_cast<T>(exact));
    const auto ulps = static_cast<double>(std::abs(outputs[i] - exact) /
                                          (std::nextafter(size, simd::infinity<T>) - size));
    worst = std::isnan(ulps) ? simd::infinity<double> : std::max(worst, ulps);
  }
  return worst;
}

/// Arguments whose exponentials run from the smallest subnormal number to near the largest.
template <class T>
std::vector<T> exponents() {
  return test::uniform_values<T>(20011, 1, std::log(std::numeric_limits<T>::denorm_min()),
                                 std::log(simd::largest<T>) - 0.01);
}

constexpr auto lane_exp = [](auto x) { return simd::exp(x); };
constexpr auto lane_log = [](auto x) { return simd::log(x); };

TYPED_TEST(Lanes, ExpIsWithinTwoUlps) {
  const auto exact = [](long double x) { return std::exp(x); };
  EXPECT_LE(worst_ulps(exponents<TypeParam>(), lane_exp, exact), 2);
  EXPECT_LE(worst_ulps(test::uniform_values<TypeParam>(20011, 2), lane_exp, exact), 2);
}

TYPED_TEST(Lanes, LogIsWithinTwoUlps) {
  const auto exact = [](long double x) { return std::log(x); };
  auto everywhere = exponents<TypeParam>();
  for (auto& x : everywhere) x = std::exp(x);
  EXPECT_LE(worst_ulps(everywhere, lane_log, exact), 2);
  EXPECT_LE(worst_ulps(test::uniform_values<TypeParam>(20011, 3, 0.5, 2), lane_log, exact), 2);
}

TYPED_TEST(Lanes, ExpAndLogTreatSpecialValuesAsTheStandardLibrary) {
  using T = TypeParam;
  using ::testing::ElementsAre;
  using ::testing::IsNan;
  constexpr T inf = simd::infinity<T>;
  EXPECT_THAT(by_lanes<T>({0, -inf, inf, -1e30, 1e30, simd::not_a_number<T>}, lane_exp),
              ElementsAre(1, 0, inf, 0, inf, IsNan()));
  EXPECT_THAT(by_lanes<T>({1, 0, -0.0, inf, -1, -inf, simd::not_a_number<T>}, lane_log),
              ElementsAre(0, -inf, -inf, inf, IsNan(), IsNan(), IsNan()));
}

TYPED_TEST(Lanes, LogOfNormalIsLogFromTheSmallestNormalNumberToTheLargest) {
  using T = TypeParam;
  auto inputs = exponents<T>();
  for (auto& x : inputs) x = std::max(std::exp(x), simd::smallest_normal<T>);
  inputs.push_back(simd::largest<T>);
  EXPECT_EQ(by_lanes(inputs, [](auto x) { return simd::log_of_normal(x); }),
            by_lanes(inputs, lane_log));
}

TYPED_TEST(Lanes, MaxAndMinGiveTheSecondForATieOrNan) {
  using T = TypeParam;
  using L = simd::Lane<T>;
  const auto first = [](L lane) { return simd::entry(lane, 0); };
  const L zero{};
  const L nan = simd::broadcast<L>(simd::not_a_number<T>);
  const auto check = [&](const auto& pick) {
    EXPECT_EQ(first(pick(nan, zero)), 0);
    EXPECT_TRUE(std::isnan(first(pick(zero, nan))));
    EXPECT_TRUE(std::signbit(first(pick(zero, -zero))));
    EXPECT_FALSE(std::signbit(first(pick(-zero, zero))));
  };
  check([](L a, L b) { return simd::max(a, b); });
  check([](L a, L b) { return simd::min(a, b); });
}

TYPED_TEST(Lanes, AbsClearsTheSignOfZero) {
  const std::vector<TypeParam> inputs{0.0, -0.0, -2.0};
  for (const TypeParam size : by_lanes(inputs, [](auto x) { return simd::abs(x); })) {
    EXPECT_FALSE(std::signbit(size));
  }
}

TYPED_TEST(Lanes, SigmoidAndSoftplusHoldFarFromZero) {
  const auto inputs = test::uniform_values<TypeParam>(5003, 4, -80, 80);
  const auto sigmoid = [](auto x) { return simd::sigmoid(x); };
  const auto softplus = [](auto x) { return simd::softplus(x); };
  EXPECT_LE(worst_ulps(inputs, sigmoid, [](long double x) { return 1 / (1 + std::exp(-x)); }), 4);
  EXPECT_LE(worst_ulps(inputs, softplus, [](long double x) { return std::log1p(std::exp(x)); }), 4);
  EXPECT_THAT(by_lanes<TypeParam>({-1e4, 1e4}, sigmoid), ::testing::ElementsAre(0, 1));
  EXPECT_THAT(by_lanes<TypeParam>({-1e4, 1e4}, softplus), ::testing::ElementsAre(0, 1e4));
}

TYPED_TEST(Lanes, ARaggedSliceReadsZerosAndWritesNothingPastItsEnd) {
  using L = simd::Lane<TypeParam>;
  constexpr int width = simd::width<L>;
  const std::vector<TypeParam> ones(width, 1);
  for (int count = 1; count <= width; ++count) {
    const simd::Slice<L> at{0, count};
    EXPECT_EQ(simd::sum_of(at.load(ones.data())), count);
    std::vector<TypeParam> target(width, 0);
    at.store(target.data(), simd::broadcast<L>(1));
    EXPECT_EQ(std::accumulate(target.begin(), target.end(), 0.0), count);
    EXPECT_EQ(target[count - 1], 1);
  }
}

TYPED_TEST(Lanes, FoldsAndMasksSeeEveryEntry) {
  using L = simd::Lane<TypeParam>;
  for (int odd = 0; odd < simd::width<L>; ++odd) {
    const L lane = simd::generate<L>([&](int i) -> TypeParam { return i == odd ? 7 : 2; });
    EXPECT_EQ(simd::max_of(lane), 7);
    EXPECT_EQ(simd::min_of(-lane), -7);
    EXPECT_EQ(simd::mask_bits(lane > TypeParam{3}), 1U << odd);
  }
}

}  // namespace
}  // namespace plait
