#include <plait/ml/rbm.hpp>

#include "../sample_support.hpp"

namespace plait::test {
namespace {

TEST(RbmRanks, AgreeWithOneRankAlsoAfterResumingOnIt) {
  auto data = overlapping_groups(47, 9, 2, 1);
  for (double& value : data.values) value = std::min(1.0, std::abs(value));
  const auto own = data.part(world().share_of(data.rows())).dense<double>();
  for (const bool persistent : {false, true}) {
    const TemporaryFolder folder(world());
    ml::RbmOptions options{.hidden = 7,
                           .batch = 5,
                           .epochs = 2,
                           .gibbs_steps = 2,
                           .persistent = persistent,
                           .shuffle = persistent};
    const auto alone = ml::Rbm<double>::fit(Exec(), data.dense<double>(), options);
    const auto expect_same = [&](const ml::Rbm<double>& model) {
      EXPECT_TRUE(
          all_close(download(Exec(), model.weights), download(Exec(), alone.weights), 1e-13));
      EXPECT_TRUE(all_close(download(Exec(), model.hidden_bias),
                            download(Exec(), alone.hidden_bias), 1e-13));
    };
    expect_same(ml::Rbm<double>::fit(Exec(), own, options, world()));

#ifdef PLAIT_ENABLE_IO
    options.checkpoint.path = folder / "state.h5";
    options.epochs = 1;
    ml::Rbm<double>::fit(Exec(), own, options, world());
    options.epochs = 2;
    if (world().is_root()) expect_same(ml::Rbm<double>::fit(Exec(), data.dense<double>(), options));
    world().barrier();
#endif
  }
}

TEST(RbmRanks, ThatDifferInOptionsWidthOrPrecisionAreRefused) {
  if (world().size() == 1) GTEST_SKIP();
  const int odd = world().rank() == 1 ? 1 : 0;
  const auto refusal = [](auto real, Index features, int hidden) {
    using T = decltype(real);
    return error_of([&] {
      ml::Rbm<T>::fit(Exec(), zeros<T>(Exec(), "x", 8, features), {.hidden = hidden}, world());
    });
  };
  using ::testing::HasSubstr;
  EXPECT_THAT(refusal(0.F, 3, 4 + odd),
              HasSubstr("hidden is 5 on rank 1, and hidden is 4 on rank 0"));
  EXPECT_THAT(refusal(0.F, 3 + odd, 4), HasSubstr("4 features; expected 3"));
  EXPECT_THAT(odd == 1 ? refusal(0.F, 3, 4) : refusal(0.0, 3, 4), HasSubstr("precision"));
}

}  // namespace
}  // namespace plait::test
