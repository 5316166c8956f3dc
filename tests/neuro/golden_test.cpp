#include <plait/neuro/learner.hpp>

#include <nlohmann/json.hpp>

#include "neuro/reference.hpp"

namespace plait::test {
namespace {

constexpr neuro::BatchShape golden_batch{1, 16, 16, 1};

const nlohmann::json& golden() {
  static const auto data = nlohmann::json::parse(read_bytes(data_file("lca/golden.json")));
  return data;
}

/// Runs PetaVision's case with these changes and compares all that it recorded of a variant.
template <class T>
void expect_golden(const nlohmann::json& expected, neuro::Sparsity sparsity,
                   neuro::SolverOptions options) {
  const Exec exec;
  options.tau = 10;
  options.tolerance = 0;
  const bool learns = expected.contains("dictionary");
  options.steps = learns ? 10 : 50;
  neuro::Learner<T> learner(
      exec, golden_batch, {{on_device<T>(golden()["dictionary"], {8, 4, 4, 1}), {2, 2}, sparsity}},
      options,
      {.rate = 0.5,
       .momentum = std::exp(-0.5),
       .decay = 0.01,
       .scale = neuro::UpdateScale::count,
       .lagged_residual = true});
  neuro::Coder<T>& coder = learner.coder();
  coder.set_images(exec, on_device<T>(golden()["input"], golden_batch));
  for (int done = 0; done < 50; done += options.steps) {
    coder.settle(exec);
    if (learns) learner.update(exec);
  }
  const auto expect_close = [&](const char* key, const Array<const T, 4>& actual) {
    if (!expected.contains(key)) return;
    EXPECT_TRUE(all_close(download(exec, actual), expected[key].get<Doubles>(), 1e-5)) << key;
  };
  ASSERT_TRUE(expected.contains("a"));
  expect_close("a", coder.codes(exec));
  expect_close("u", coder.potentials(exec));
  expect_close("recon", coder.reconstruction(exec));
  expect_close("dictionary", learner.layers()[0].dictionary);
}

void expect_variant(const std::string& name, neuro::Sparsity sparsity,
                    const neuro::SolverOptions& options) {
  const auto& expected = name.empty() ? golden()["final"] : golden()["variants"][name]["final"];
  expect_golden<float>(expected, sparsity, options);
  expect_golden<double>(expected, sparsity, options);
}

constexpr neuro::Solver golden_lca = neuro::Solver::lca;

TEST(PetaVision, Soft) { expect_variant("", {0.25}, {golden_lca}); }

TEST(PetaVision, Hard) { expect_variant("hard", {0.25, neuro::Threshold::hard}, {golden_lca}); }

TEST(PetaVision, Firm) {
  expect_variant("firm", {0.25, neuro::Threshold::firm, 0.25}, {golden_lca});
}

TEST(PetaVision, Momentum) {
  expect_variant("momentum", {0.25}, {.solver = golden_lca, .momentum = 0.5});
}

TEST(PetaVision, Ista) { expect_variant("ista", {0.25}, {neuro::Solver::petavision_ista}); }

TEST(PetaVision, Warm) {
  expect_variant("warm", {0.25}, {.solver = golden_lca, .initial_potential = 0.5});
}

TEST(PetaVision, Adaptive) {
  expect_variant("adaptive", {0.25},
                 {.solver = golden_lca, .adaptive = {{0.5, 0.6, 0.03, 0.05, 1, 0.25}}});
}

TEST(PetaVision, Learning) { expect_variant("learn", {0.25}, {golden_lca}); }

}  // namespace
}  // namespace plait::test
