#include <plait/neuro/learner.hpp>

#include <benchmark/benchmark.h>

#include "inputs.hpp"

namespace plait::benchmarks {
namespace {

/// Items are LCA steps, and `flops` counts the dense analysis.
void lca_steps(benchmark::State& state, neuro::BatchShape batch, neuro::LayerSpec spec) {
  constexpr int steps = 200;
  const Exec exec;
  const auto images = textured_images(batch);
  neuro::Coder<float> coder(
      exec, batch, {{random_unit_atoms(spec, batch.channels), spec.stride, spec.sparsity}},
      {.solver = neuro::Solver::lca, .steps = steps, .tolerance = 0, .tau = 20});
  for ([[maybe_unused]] auto iteration : state) {
    coder.set_images(exec, images);
    state.counters["active"] = coder.settle(exec).active_fraction();
  }
  const Index multiply_adds = neuro::forecast_traffic(batch, {spec}, 1).steps[0].multiply_adds;
  state.SetItemsProcessed(state.iterations() * steps);
  state.counters["flops"] = {2.0 * steps * static_cast<double>(multiply_adds),
                             benchmark::Counter::kIsIterationInvariantRate};
}

/// The Hebbian sums of a settled code and the change of the dictionary.
void dictionary_update(benchmark::State& state, neuro::BatchShape batch, neuro::LayerSpec spec) {
  const Exec exec;
  neuro::Learner<float> learner(
      exec, batch, {{random_unit_atoms(spec, batch.channels), spec.stride, spec.sparsity}},
      {.solver = neuro::Solver::lca, .steps = 200, .tolerance = 0, .tau = 20});
  learner.coder().set_images(exec, textured_images(batch));
  state.counters["active"] = learner.coder().settle(exec).active_fraction();
  for ([[maybe_unused]] auto iteration : state) {
    learner.update(exec);
    exec.fence();
  }
}

const bool solver_cases = [] {
  const auto add = [](const char* name, neuro::BatchShape batch, neuro::LayerSpec spec) {
    benchmark::RegisterBenchmark(name, lca_steps, batch, spec)
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  };
  add("lca_steps/128x128", {1, 128, 128, 3}, {.atoms = 128});
  add("lca_steps/16_of_32x32", {16, 32, 32, 3}, {.atoms = 128});
  add("lca_steps/patch_12_stride_4", {1, 256, 256, 3}, {128, {12, 12}, {4, 4}});
  add("lca_steps/405x405", {1, 405, 405, 3}, {.atoms = 128});
  benchmark::RegisterBenchmark("dictionary_update/128x128", dictionary_update,
                               neuro::BatchShape{1, 128, 128, 3}, neuro::LayerSpec{.atoms = 128})
      ->UseRealTime()
      ->Unit(benchmark::kMillisecond);
  return true;
}();

}  // namespace
}  // namespace plait::benchmarks
