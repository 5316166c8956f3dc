#include <plait/ml/rbm.hpp>

#include <numeric>

#include "application_answers.hpp"

namespace plait::test {
namespace {

/// Row i holds the bits of i.
HostRows all_binary_rows(int bits) {
  HostRows rows{{}, bits};
  for (int i = 0; i < bits << bits; ++i) rows.values.push_back(i / bits >> i % bits & 1);
  return rows;
}

/// Σ_h exp(−energy(v, h)) for every v.
std::vector<double> enumerated_masses(const ml::Rbm<double>& model) {
  const auto weights = download(Exec(), model.weights);
  const auto b = download(Exec(), model.visible_bias);
  const auto c = download(Exec(), model.hidden_bias);
  std::vector<double> masses(std::size_t{1} << b.size());
  for (std::size_t v = 0; v < masses.size(); ++v) {
    for (std::size_t h = 0; h < std::size_t{1} << c.size(); ++h) {
      double sum = 0;
      for (std::size_t j = 0; j < c.size(); ++j) sum += (h >> j & 1) != 0 ? c[j] : 0;
      for (std::size_t i = 0; i < b.size(); ++i) {
        if ((v >> i & 1) == 0) continue;
        sum += b[i];
        for (std::size_t j = 0; j < c.size(); ++j)
          sum += (h >> j & 1) != 0 ? weights[i * c.size() + j] : 0;
      }
      masses[v] += std::exp(sum);
    }
  }
  return masses;
}

TEST(Rbm, MatchesScikitLearnGivenItsWeights) {
  const ml::Rbm<double> model{upload(Exec(), "weights", application_answer("/rbm/weights"), 4, 3),
                              upload(Exec(), "b", application_answer("/rbm/visible_bias")),
                              upload(Exec(), "c", application_answer("/rbm/hidden_bias")),
                              {}};
  const HostRows visible = application_rows("/rbm/visible");
  for (const auto& samples :
       {ml::Samples<double>(visible.dense<double>()), visible.sparse<double>()}) {
    EXPECT_TRUE(all_close(download(Exec(), model.predict(Exec(), samples)),
                          application_answer("/rbm/hidden"), 1e-14));
    EXPECT_TRUE(all_close(download(Exec(), model.free_energy(Exec(), samples)),
                          application_answer("/rbm/free_energy"), 1e-14));
  }
}

TEST(Rbm, LearnsTwoPatternsByEnumeration) {
  const HostRows states = all_binary_rows(6);
  constexpr int patterns[] = {0b000111, 0b111000};
  HostRows data{{}, 6};
  for (int i = 0; i < 1100; ++i) {
    data.values.insert(data.values.end(), states.row(patterns[i % 2]),
                       states.row(patterns[i % 2] + 1));
  }
  for (const bool persistent : {false, true}) {
    const auto samples = data.dense<double>();
    const auto model = ml::Rbm<double>::fit(
        Exec(), samples, {.hidden = 3, .batch = 100, .epochs = 25, .persistent = persistent});
    const auto masses = enumerated_masses(model);
    const double total = std::accumulate(masses.begin(), masses.end(), 0.0);
    for (const int pattern : patterns) EXPECT_GT(masses[pattern] / total, 0.25);

    std::vector<double> energies = masses;
    for (double& energy : energies) energy = -std::log(energy);
    EXPECT_TRUE(all_close(download(Exec(), model.free_energy(Exec(), states.dense<double>())),
                          energies, 1e-13));

    const auto rebuilt = download(Exec(), model.reconstruct(Exec(), samples));
    EXPECT_TRUE(all_close(rebuilt, data.values, 0.1));
    EXPECT_NEAR(model.reconstruction_error(Exec(), samples),
                squared_gap(rebuilt.data(), data.row(0), 6600) / 6600, 1e-12);
  }
}

#ifdef PLAIT_ENABLE_IO
TEST(Rbm, AResumedRunEqualsAnUnbrokenOne) {
  const TemporaryFolder folder;
  const auto samples = all_binary_rows(5).dense<float>();
  ml::RbmOptions options{.hidden = 4, .batch = 5, .epochs = 8, .persistent = true};
  const auto unbroken = ml::Rbm<float>::fit(Exec(), samples, options);
  options.checkpoint.path = folder / "state.h5";
  options.epochs = 3;
  ml::Rbm<float>::fit(Exec(), samples, options);
  options.epochs = 8;
  EXPECT_EQ(download(Exec(), ml::Rbm<float>::fit(Exec(), samples, options).weights),
            download(Exec(), unbroken.weights));

  const auto error = [&] {
    return error_of([&] { ml::Rbm<float>::fit(Exec(), samples, options); });
  };
  options.epochs = 2;
  EXPECT_THAT(error(), ::testing::HasSubstr("is at update 48; expected at most the 12"));
  options.learning_rate = 0.2;
  EXPECT_THAT(error(), ::testing::HasSubstr("learning_rate"));
}
#else
TEST(Rbm, RefusesACheckpointInABuildWithoutFiles) {
  const auto samples = all_binary_rows(2).dense<float>();
  EXPECT_THAT(error_of([&] { ml::Rbm<float>::fit(Exec(), samples, {.checkpoint = {"state.h5"}}); }),
              ::testing::HasSubstr("PLAIT_ENABLE_IO=OFF"));
}
#endif

TEST(Rbm, RefusesBadOptionsAndReportsDivergence) {
  const auto error_for = [](const ml::RbmOptions& options) {
    return error_of(
        [&] { ml::Rbm<float>::fit(Exec(), all_binary_rows(3).dense<float>(), options); });
  };
  EXPECT_EQ(error_for({.hidden = 2, .batch = 1000, .epochs = 1}), "");
  EXPECT_THAT(error_for({.hidden = 0}), ::testing::StartsWith("hidden is 0"));
  EXPECT_THAT(error_for({.momentum = 1}), ::testing::StartsWith("momentum is 1"));
  EXPECT_THAT(error_for({.hidden = 2, .learning_rate = 1e30}),
              ::testing::HasSubstr("lower the learning rate"));
}

}  // namespace
}  // namespace plait::test
