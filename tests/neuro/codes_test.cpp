// Borders, a λ for each unit, sparse codes and decoding, against plain loops.
#include <plait/neuro/learner.hpp>

#include "neuro/reference.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

TEST(Borders, WrapAroundOrFoldBackAsPlainLoopsDo) {
  const Exec exec;
  // The second image is smaller than a patch, which so meets its pixels several times.
  for (const neuro::BatchShape batch : {neuro::BatchShape{2, 13, 11, 2}, {1, 2, 3, 1}}) {
    for (const Border border : {Border::periodic, Border::mirror}) {
      const auto plain = plain_layers(
          {{5, {7, 6}, {2, 1}, {0.2}, 1, border}, {4, {3, 1}, {1, 2}, {0.05}, 0.5, border}}, batch);
      const Doubles image = random_doubles(entries_of(batch), 1);
      Doubles mask = random_doubles(entries_of(batch), 2);
      for (double& seen : mask) seen = seen > -0.5 ? 1 : 0;
      neuro::Coder<double> coder(
          exec, batch, device_layers<double>(plain),
          {.solver = neuro::Solver::lca, .steps = 30, .tolerance = 0, .tau = 60});
      coder.set_images(exec, on_device<double>(image, batch), on_device<double>(mask, batch));
      const double energy = coder.settle(exec).energy;
      const std::vector<Doubles> codes = plain_lca(plain, image, 60, 30, mask);
      EXPECT_TRUE(all_close(download(exec, coder.codes(exec)), codes[0], 1e-10));
      EXPECT_NEAR(energy, PlainState(plain, image, codes, mask).energy, 1e-9);
      EXPECT_TRUE(all_close(download(exec, coder.reconstruction(exec)),
                            plain[0].synthesise(codes[0]), 1e-10));
    }
  }
}

/// At the minimum, a unit's drive is its λ if it is active, and no larger if it is silent.
void expect_minimum(const PlainLayer& layer, const Doubles& image, const Doubles& code,
                    const Doubles& lambdas, double energy) {
  const Doubles residual = layer.residual(image, code);
  const Doubles drive = layer.analyse(residual);
  double expected = std::inner_product(residual.begin(), residual.end(), residual.begin(), 0.0) / 2;
  double worst = 0;
  for (std::size_t u = 0; u < code.size(); ++u) {
    const double lambda = lambdas[u % lambdas.size()];
    const double size = layer.spec.sparsity.signed_codes ? std::abs(drive[u]) : drive[u];
    worst = std::max(
        worst, code[u] != 0 ? std::abs(drive[u] - std::copysign(lambda, code[u])) : size - lambda);
    expected += lambda * std::abs(code[u]);
  }
  EXPECT_LT(worst, 2e-3);
  EXPECT_NEAR(energy, expected, 1e-8);
}

TEST(Lambdas, OfEachAtomOrUnitGiveTheMinimumOnAnyBorder) {
  const Exec exec;
  const neuro::BatchShape batch{2, 9, 10, 2};
  const Doubles image = random_doubles(entries_of(batch), 1);
  for (const Border border : {Border::zero, Border::periodic, Border::mirror}) {
    const PlainLayer layer(
        {5, {4, 5}, {2, 2}, {.lambda = 7, .signed_codes = border != Border::zero}, 1, border},
        batch);
    Doubles of_units = uniform_values<double>(entries_of(layer.code()), 2, 0.05, 0.9);
    of_units[1] = 0;
    const Doubles of_atoms(of_units.begin(), of_units.begin() + 5);
    for (neuro::SolverOptions options :
         {neuro::SolverOptions{.working_set = true}, {}, {.solver = neuro::Solver::lca}}) {
      options.steps = 20000;
      options.tolerance = 1e-11;
      neuro::Coder<double> coder(exec, batch, {layer.layer<double>()}, options);
      for (const Doubles& lambdas : {of_atoms, of_units}) {
        lambdas.size() == 5 ? coder.set_lambdas(exec, upload(exec, "lambdas", lambdas))
                            : coder.set_lambdas(exec, on_device<double>(lambdas, layer.code()));
        coder.set_images(exec, on_device<double>(image, batch));
        const double energy = coder.settle(exec).energy;
        expect_minimum(layer, image, download(exec, coder.codes(exec)), lambdas, energy);
      }
      EXPECT_THAT(
          error_of([&] { coder.set_lambdas(exec, upload(exec, "lambdas", Doubles(5, -1))); }),
          HasSubstr("a lambda is negative"));
    }
  }
}

TEST(Lambdas, ThatAreAllAlikeActAsTheLayersOwnUnderEveryThreshold) {
  const Exec exec;
  const neuro::BatchShape batch{1, 9, 10, 1};
  const auto image = on_device<double>(random_doubles(entries_of(batch), 1), batch);
  for (const auto threshold : {neuro::Threshold::hard, neuro::Threshold::firm}) {
    for (const auto solver :
         {neuro::Solver::ista, neuro::Solver::lca, neuro::Solver::petavision_ista}) {
      const auto settled = [&](double lambda, const Doubles& lambdas) {
        const neuro::Sparsity sparsity{lambda, threshold,
                                       threshold == neuro::Threshold::firm ? lambda / 2 : 0};
        const PlainLayer layer({3, {4, 4}, {2, 2}, sparsity}, batch);
        neuro::Coder<double> coder(exec, batch, {layer.layer<double>()},
                                   {.solver = solver, .steps = 25, .tolerance = 0});
        if (!lambdas.empty()) coder.set_lambdas(exec, upload(exec, "lambdas", lambdas));
        coder.set_images(exec, image);
        const double energy = coder.settle(exec).energy;
        Doubles found = download(exec, coder.codes(exec));
        found.push_back(energy);
        return found;
      };
      EXPECT_TRUE(all_close(settled(3, Doubles(3, 0.25)), settled(0.25, {}), 1e-10));
    }
  }
}

TEST(Codes, ComeSparseAndDecodeWhateverTheirSigns) {
  const Exec exec;
  const neuro::BatchShape batch{2, 11, 8, 2};
  const auto plain = plain_layers({{6, {5, 4}, {2, 2}, {0.4}}, {4, {3, 3}, {2, 1}, {0.05}}}, batch);
  const auto layers = device_layers<float>(plain);
  neuro::Coder<float> coder(exec, batch, layers, {.steps = 30});
  coder.set_images(exec, on_device<float>(random_doubles(entries_of(batch), 1), batch));
  const Index active = coder.settle(exec).active_units;
  const ml::SparseMatrix<float> sparse = coder.sparse_codes(exec);
  EXPECT_EQ(sparse.dense().to_vector(), download(exec, coder.codes(exec)));
  EXPECT_EQ(sparse.values().size() + coder.sparse_codes(exec, 1).values().size(), active);

  const Doubles top = random_doubles(entries_of(plain[1].code()), 2);
  const Doubles middle = plain[1].synthesise(top);
  EXPECT_TRUE(all_close(download(exec, neuro::Decoder<float>(exec, batch, layers)
                                           .decode(exec, on_device<float>(top, plain[1].code()))),
                        plain[0].synthesise(middle), 1e-5));
  const auto codes = on_device<float>(middle, plain[0].code());
  EXPECT_EQ(shape_of(neuro::decode(exec, codes, layers[0])), (Shape{2, 12, 8, 2}));
  EXPECT_TRUE(all_close(download(exec, neuro::decode(exec, codes, layers[0], neuro::Plane{11, 8})),
                        plain[0].synthesise(middle), 1e-5));
  EXPECT_THAT(error_of([&] {
                neuro::decode(exec, codes, layers[0], neuro::Plane{10, 8});
              }),
              HasSubstr("the codes"));
}

}  // namespace
}  // namespace plait::test
