#pragma once

#include <plait/circuits/templates.hpp>
#include <plait/core/array.hpp>
#include <plait/core/random.hpp>

#include <benchmark/benchmark.h>

namespace plait::circuits {

inline Circuit benchmark_circuit(SumProduct layer, int units = 64) {
  return image_circuit({1, 28, 28}, ImageGraph::quad_graph, {.layer = layer, .units = units});
}

inline Array<float, 2> random_images(const Exec& exec, Index rows) {
  std::vector<float> pixels(rows * 784);
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    pixels[i] = static_cast<float>(Random{}.below(256, i));
  }
  return upload(exec, "plait::perf::images", pixels, rows, 784);
}

/// Per data row, in the sum layers of a forward pass.
inline double multiply_adds(const Circuit& circuit) {
  Index count = 0;
  for (const Layer& layer : circuit.layers()) {
    if (layer.kind == LayerKind::sum) count += layer.parameters[0]->size();
  }
  return static_cast<double>(count);
}

inline void in_real_time(benchmark::internal::Benchmark* cases) {
  cases->UseRealTime()->Unit(benchmark::kMillisecond);
}

}  // namespace plait::circuits
