#include <plait/core/ceilings.hpp>

#include <plait/core/array.hpp>
#include <plait/core/block.hpp>
#include <plait/core/stopwatch.hpp>

#include <algorithm>

namespace plait {
namespace {

constexpr KernelForm native_form = on_host<> ? KernelForm::host_simd : KernelForm::portable;
constexpr int probe_columns =
    on_host<> ? simd::width<simd::Lane<float>> : work_sizes<native_form>.block_threads;

struct MultiplyAddChains {
  /// Enough to cover the latency of two pipelines, and few enough for sixteen registers.
  static constexpr int chains = 12;
  static constexpr int steps = 1 << 15;
  float* values;
  float factor;

  template <class L, int... Chain>
  KOKKOS_FORCEINLINE_FUNCTION L run(L start, std::integer_sequence<int, Chain...> /*all*/) const {
    L lanes[] = {(start + static_cast<float>(Chain))...};
    for (int step = 0; step < steps; ++step) ((lanes[Chain] = lanes[Chain] * factor + start), ...);
    return (lanes[Chain] + ...);
  }

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    float* const own = values + block.index() * probe_columns;
    block.template for_each_slice<float>(probe_columns, [&](auto at) {
      at.store(own, run(at.load(own) * factor, std::make_integer_sequence<int, chains>{}));
    });
  }
};

struct StreamSums {
  /// One core reaches its bandwidth only with several streams in flight.
  static constexpr int streams = 8;
  static constexpr int columns = 1 << 16;
  const float* values;
  float* sums;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const float* const own = values + block.index() * streams * columns;
    const auto total = block.template sum<float>(columns, [&](auto at) PLAIT_INLINE {
      auto lane = at.load(own);
      for (int stream = 1; stream < streams; ++stream) lane += at.load(own + stream * columns);
      return lane;
    });
    block.single([&] { sums[block.index()] = total; });
  }
};

template <class Kernel>
double best_seconds(const std::string& label, const Exec& exec, Index blocks,
                    const Kernel& kernel) {
  double best = simd::infinity<double>;
  const Stopwatch all;
  do {
    const Stopwatch round;
    for_each_block<native_form>(label, exec, {.blocks = blocks}, kernel);
    exec.fence();
    best = std::min(best, round.seconds());
  } while (all.seconds() < 0.5);
  return best;
}

}  // namespace

double measure_flops_ceiling(const Exec& exec) {
  const Index blocks = on_host<> ? Index{256} * exec.concurrency() : 8192;
  const auto values = zeros<float>(exec, "plait::core::flops_probe", blocks * probe_columns);
  const double flops = 2.0 * MultiplyAddChains::chains * MultiplyAddChains::steps *
                       static_cast<double>(size_of(values));
  return flops / best_seconds("plait::core::flops_probe", exec, blocks,
                              MultiplyAddChains{values.data(), 0.01F});
}

double measure_read_ceiling(const Exec& exec, Index bytes) {
  require_positive("the size of the read probe", static_cast<double>(bytes));
  constexpr Index per_block = Index{StreamSums::streams} * StreamSums::columns;
  const Index blocks = ceil_div(bytes, per_block * Index{sizeof(float)});
  const auto values = zeros<float>(exec, "plait::core::read_probe", blocks * per_block);
  const auto sums = allocate<float>(exec, "plait::core::read_probe_sums", blocks);
  exec.fence();
  return static_cast<double>(values.size() * sizeof(float)) /
         best_seconds("plait::core::read_probe", exec, blocks,
                      StreamSums{values.data(), sums.data()});
}

int processor_lane_bytes() {
#if defined(__x86_64__) && PLAIT_LANE_BYTES > 0
  return __builtin_cpu_supports("avx512f") ? 64 : __builtin_cpu_supports("avx2") ? 32 : 16;
#else
  return architecture.lane_bytes;
#endif
}

}  // namespace plait
