#include <plait/circuits/queries.hpp>
#include <plait/circuits/training.hpp>

#include "images.hpp"

namespace plait::circuits {
namespace {

/// One update on 256 rows, without the setting up.
void train_step(benchmark::State& state, SumProduct layer, int units, Optimizer optimizer) {
  constexpr Index steps = 2;
  const Exec exec;
  const Circuit circuit = benchmark_circuit(layer, units);
  const ParameterStore<float> store(exec, circuit);
  const auto images = random_images(exec, 256 * steps);
  for ([[maybe_unused]] auto iteration : state) {
    const TrainOptions options{.optimizer = optimizer, .epochs = 1, .score = false};
    state.SetIterationTime(train(exec, circuit, store, images, options).seconds / steps);
  }
  state.counters["flops"] = {3 * 2 * multiply_adds(circuit) * 256,
                             benchmark::Counter::kIsIterationInvariantRate};
}

void in_manual_time(benchmark::internal::Benchmark* cases) {
  cases->UseManualTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(train_step, cp_adam, SumProduct::cp, 64, Optimizer::adam)->Apply(in_manual_time);
BENCHMARK_CAPTURE(train_step, cp_em, SumProduct::cp, 64, Optimizer::em)->Apply(in_manual_time);
BENCHMARK_CAPTURE(train_step, tucker_32_adam, SumProduct::tucker, 32, Optimizer::adam)
    ->Apply(in_manual_time);

void sample(benchmark::State& state, SumProduct layer, int units) {
  const Exec exec;
  const Circuit circuit = benchmark_circuit(layer, units);
  Queries<float> queries(circuit, ParameterStore<float>(exec, circuit));
  queries.sample(exec, 128);
  for ([[maybe_unused]] auto iteration : state) {
    queries.sample(exec, 128);
    exec.fence();
  }
  state.SetItemsProcessed(128 * state.iterations());
}

BENCHMARK_CAPTURE(sample, cp, SumProduct::cp, 64)->Apply(in_real_time);
BENCHMARK_CAPTURE(sample, tucker_32, SumProduct::tucker, 32)->Apply(in_real_time);

}  // namespace
}  // namespace plait::circuits
