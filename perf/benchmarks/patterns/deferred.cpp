#include <plait/patterns/context.hpp>

#include <cmath>

#include "../in_turn.hpp"

// Graphs of many small ops that do not depend on each other, deferred against immediate.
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

struct GraphRun {
  using Program = double (*)(Context&, const std::vector<Buffer<float>>&);
  Context context;
  std::vector<Buffer<float>> inputs = std::vector<Buffer<float>>(branches);
  double result = 0;

  GraphRun(Mode mode, Index size) : context(Exec(), {.mode = mode}) {
    for (Buffer<float>& x : inputs) x = context.upload(std::vector<float>(size, 0.5F));
  }
};

void graph(benchmark::State& state, GraphRun::Program program) {
  GraphRun deferred(Mode::deferred, state.range(0));
  GraphRun immediate(Mode::immediate, state.range(0));
  time_in_turn(
      state, 1, [&] { deferred.result = program(deferred.context, deferred.inputs); },
      [&] { immediate.result = program(immediate.context, immediate.inputs); });
  if (deferred.result != immediate.result) state.SkipWithError("the modes disagree");
}

BENCHMARK_CAPTURE(graph, loops, small_loops)->Arg(1024)->UseRealTime();
BENCHMARK_CAPTURE(graph, tasks, small_tasks)->Arg(1024)->UseRealTime();

}  // namespace
}  // namespace plait::patterns
