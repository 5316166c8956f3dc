#include <plait/core/blas.hpp>
#include <plait/core/fused_product.hpp>

#include <benchmark/benchmark.h>

namespace plait {
namespace {

/// The fused product with a plain store, or Kokkos Kernels' product, on rows × columns × depth.
template <bool Fused>
void product(benchmark::State& state) {
  const Exec exec;
  const ProductShape shape{static_cast<int>(state.range(0)), static_cast<int>(state.range(1)),
                           static_cast<int>(state.range(2))};
  const auto left = allocate<float>(exec, "plait::perf::left", shape.rows, shape.depth);
  const auto right = allocate<float>(exec, "plait::perf::right", shape.depth, shape.columns);
  const auto out = allocate<float>(exec, "plait::perf::out", shape.rows, shape.columns);
  fill(exec, left, 0.5F);
  fill(exec, right, 0.25F);
  for ([[maybe_unused]] auto iteration : state) {
    if constexpr (Fused) {
      fused_product("plait::perf::product", exec, shape, Rows<float>{left.data(), shape.depth},
                    Rows<float>{right.data(), shape.columns},
                    StoreRows<float>{out.data(), shape.columns});
    } else {
      gemm(exec, left, right, out);
    }
    exec.fence();
  }
  state.counters["flops"] = {2.0 * shape.rows * shape.columns * shape.depth,
                             benchmark::Counter::kIsIterationInvariantRate};
}

/// The contraction of a Tucker layer: a block streams its own weights past an outer product.
struct TuckerLayers {
  static constexpr int batch = 128;
  int units;
  const float* weights;
  const float* inputs;
  float* outputs;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index size = Index{units} * units * units;
    const float* const own = weights + block.index() * size;
    const Rows<float> x{inputs, batch};
    constexpr Index lead = 8192;
    block.multiply(WideShape{{units, batch, units * units}}, Transposed<float>{own, units},
                   OuterRows<float>{x, {x.row(units), batch}, units},
                   StoreRows<float>{outputs + block.index() * units * batch, batch},
                   {own + lead, (size - lead) * Index{sizeof(float)}});
  }
};

void tucker_product(benchmark::State& state) {
  const Exec exec;
  constexpr int units = 64;
  constexpr int batch = TuckerLayers::batch;
  const Index layers = state.range(0);
  const auto weights = allocate<float>(exec, "plait::perf::weights", layers, units, units, units);
  const auto inputs = allocate<float>(exec, "plait::perf::inputs", 2, units, batch);
  const auto outputs = allocate<float>(exec, "plait::perf::outputs", layers, units, batch);
  fill(exec, weights, 0.25F);
  fill(exec, inputs, 0.5F);
  for ([[maybe_unused]] auto iteration : state) {
    for_each_block("plait::perf::tucker", exec, {.blocks = layers},
                   TuckerLayers{units, weights.data(), inputs.data(), outputs.data()});
    exec.fence();
  }
  state.counters["flops"] = {2.0 * static_cast<double>(weights.size()) * batch,
                             benchmark::Counter::kIsIterationInvariantRate};
}

BENCHMARK(tucker_product)->Arg(8)->UseRealTime()->Unit(benchmark::kMicrosecond);

void product_shapes(benchmark::internal::Benchmark* cases) {
  cases->Args({4096, 128, 192})->Args({16384, 64, 784})->Args({256, 512, 784});
  cases->Args({1024, 1024, 1024})->Args({1000, 100, 17});
  cases->UseRealTime()->Unit(benchmark::kMicrosecond);
}

BENCHMARK(product<true>)->Name("fused_product")->Apply(product_shapes);
BENCHMARK(product<false>)->Name("blas_product")->Apply(product_shapes);

}  // namespace
}  // namespace plait
