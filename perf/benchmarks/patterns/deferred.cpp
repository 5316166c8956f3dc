#include <plait/patterns/context.hpp>

#include <benchmark/benchmark.h>

#include <cmath>

// Graphs of many small ops that do not depend on each other, in both modes of a context.
namespace plait::patterns {
namespace {

constexpr int branches = 256;

/// Each branch scales a short vector and then takes a squared norm: 512 ops in two levels.
double small_loops(Context& context, const std::vector<Buffer<float>>& inputs) {
  std::vector<Buffer<float>> norms;
  norms.reserve(inputs.size());
  for (const Buffer<float>& x : inputs) {
    const auto y = context.evaluate("scale", map(
                                                 x, KOKKOS_LAMBDA(float a) { return 2 * a + 1; }));
    norms.push_back(context.map_reduce(
        "norm", y, KOKKOS_LAMBDA(float a) { return a * a; }));
  }
  context.finish();
  double total = 0;
  for (const Buffer<float>& norm : norms) total += norm.value();
  return total;
}

/// Each branch is a recurrence, which no loop can share among threads.
double small_tasks(Context& context, const std::vector<Buffer<float>>& inputs) {
  const auto smooth = [](Span<float> x) {
    float state = 0;
    for (float& value : x) value = state = std::sqrt(0.5F * (state + value));
  };
  for (const Buffer<float>& x : inputs) context.task("smooth", smooth, updates(x));
  context.finish();
  return inputs.back().value(inputs.back().size() - 1);
}

void graph(benchmark::State& state, Mode mode,
           double (*program)(Context&, const std::vector<Buffer<float>>&)) {
  Context context(Exec(), {.mode = mode});
  std::vector<Buffer<float>> inputs(branches);
  for (Buffer<float>& x : inputs) x = context.upload(std::vector<float>(state.range(0), 0.5F));
  state.counters["result"] = program(context, inputs);
  for ([[maybe_unused]] const auto round : state) {
    benchmark::DoNotOptimize(program(context, inputs));
  }
}

BENCHMARK_CAPTURE(graph, loops_immediate, Mode::immediate, small_loops)->Arg(1024)->UseRealTime();
BENCHMARK_CAPTURE(graph, loops_deferred, Mode::deferred, small_loops)->Arg(1024)->UseRealTime();
BENCHMARK_CAPTURE(graph, tasks_immediate, Mode::immediate, small_tasks)->Arg(1024)->UseRealTime();
BENCHMARK_CAPTURE(graph, tasks_deferred, Mode::deferred, small_tasks)->Arg(1024)->UseRealTime();

}  // namespace
}  // namespace plait::patterns
