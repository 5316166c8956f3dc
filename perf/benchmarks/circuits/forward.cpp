#include <plait/circuits/plan.hpp>
#include <plait/circuits/templates.hpp>

#include <benchmark/benchmark.h>

#include "images.hpp"

namespace plait::circuits {
namespace {

/// One batch through the 28 × 28 quad-graph circuit with 64 units.
void forward(benchmark::State& state, SumProduct layer, PlanOptions options) {
  const Exec exec;
  const Circuit circuit = benchmark_circuit(layer);
  const ParameterStore<float> store(exec, circuit);
  store.freeze(exec, options.multiply);
  Plan<float> plan(exec, circuit, store, options);
  const auto images = random_images(exec, options.batch);
  const auto results = plan.evaluate(exec, images);
  for ([[maybe_unused]] auto iteration : state) {
    plan.evaluate(exec, images, results);
    exec.fence();
  }
  state.counters["flops"] = {2 * multiply_adds(circuit) * options.batch,
                             benchmark::Counter::kIsIterationInvariantRate};
}

BENCHMARK_CAPTURE(forward, tucker_128, SumProduct::tucker, {})->Apply(in_real_time);
BENCHMARK_CAPTURE(forward, tucker_1, SumProduct::tucker, {.batch = 1})->Apply(in_real_time);
BENCHMARK_CAPTURE(forward, tucker_128_tf32, SumProduct::tucker, {.multiply = Multiply::tf32})
    ->Apply(in_real_time);
BENCHMARK_CAPTURE(forward, tucker_128_bf16, SumProduct::tucker, {.multiply = Multiply::bf16})
    ->Apply(in_real_time);
BENCHMARK_CAPTURE(forward, tucker_1_bf16, SumProduct::tucker,
                  {.batch = 1, .multiply = Multiply::bf16})
    ->Apply(in_real_time);
BENCHMARK_CAPTURE(forward, tucker_128_plain, SumProduct::tucker, {.fold = false, .optimize = false})
    ->Apply(in_real_time);
BENCHMARK_CAPTURE(forward, tucker_128_folded, SumProduct::tucker, {.optimize = false})
    ->Apply(in_real_time);
BENCHMARK_CAPTURE(forward, tucker_128_fused, SumProduct::tucker, {.products = Products::fused})
    ->Apply(in_real_time);
BENCHMARK_CAPTURE(forward, tucker_128_blas, SumProduct::tucker, {.products = Products::blas})
    ->Apply(in_real_time);
BENCHMARK_CAPTURE(forward, cp_128_blas, SumProduct::cp, {.products = Products::blas})
    ->Apply(in_real_time);
BENCHMARK_CAPTURE(forward, cp_128, SumProduct::cp, {})->Apply(in_real_time);
BENCHMARK_CAPTURE(forward, cp_1, SumProduct::cp, {.batch = 1})->Apply(in_real_time);
BENCHMARK_CAPTURE(forward, cp_128_plain, SumProduct::cp, {.fold = false, .optimize = false})
    ->Apply(in_real_time);
BENCHMARK_CAPTURE(forward, cp_128_folded, SumProduct::cp, {.optimize = false})->Apply(in_real_time);

}  // namespace
}  // namespace plait::circuits
