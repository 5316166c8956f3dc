#include <plait/patterns/patterns.hpp>

#include "../in_turn.hpp"

// Each chain of patterns stands beside the same loop written by hand in Kokkos.
namespace plait::patterns {
namespace {

struct ChainOperands {
  Exec exec;
  Array<float, 1> x, y, out;

  explicit ChainOperands(Index n)
      : x(allocate<float>(exec, "x", n)),
        y(allocate<float>(exec, "y", n)),
        out(zeros<float>(exec, "out", n)) {
    fill(exec, x, 1.5F);
    fill(exec, y, 0.25F);
  }
};

const std::string chain_label = "plait::patterns::chain";

void store_by_patterns(const ChainOperands& on) {
  const auto scaled = map(
      on.x, KOKKOS_LAMBDA(float a) { return 2 * a + 1; });
  const auto gaps = zip(
      scaled, on.y, KOKKOS_LAMBDA(float a, float b) { return a - b; });
  store(chain_label, on.exec, on.out,
        map(
            gaps, KOKKOS_LAMBDA(float d) { return d * d; }));
}

void store_by_hand(const ChainOperands& on) {
  const auto x = on.x;
  const auto y = on.y;
  const auto out = on.out;
  Kokkos::parallel_for(
      chain_label, Range<>(on.exec, 0, size_of(x)), KOKKOS_LAMBDA(Index i) {
        const float gap = 2 * x(i) + 1 - y(i);
        out(i) = gap * gap;
      });
}

void reduce_by_patterns(const ChainOperands& on) {
  const auto scaled = map(
      on.x, KOKKOS_LAMBDA(float a) { return 2 * a + 1; });
  const auto gaps = zip(
      scaled, on.y, KOKKOS_LAMBDA(float a, float b) { return a - b; });
  static_cast<void>(map_reduce(
      chain_label, on.exec, gaps, KOKKOS_LAMBDA(float d) { return d * d; }));
}

void reduce_by_hand(const ChainOperands& on) {
  const auto x = on.x;
  const auto y = on.y;
  float total = 0;
  Kokkos::parallel_reduce(
      chain_label, Range<>(on.exec, 0, size_of(x)),
      KOKKOS_LAMBDA(Index i, float& sum) {
        const float gap = 2 * x(i) + 1 - y(i);
        sum += gap * gap;
      },
      total);
}

void chain(benchmark::State& state, void (*by_patterns)(const ChainOperands&),
           void (*by_hand)(const ChainOperands&)) {
  const ChainOperands operands(state.range(0));
  time_in_turn(
      state, std::clamp<Index>((Index{1} << 21) / state.range(0), 1, 64),
      [&] { by_patterns(operands); }, [&] { by_hand(operands); });
}

BENCHMARK_CAPTURE(chain, store, store_by_patterns, store_by_hand)
    ->Arg(1 << 12)
    ->Arg(1 << 16)
    ->Arg(1 << 25)
    ->UseRealTime();
BENCHMARK_CAPTURE(chain, reduce, reduce_by_patterns, reduce_by_hand)
    ->Arg(1 << 12)
    ->Arg(1 << 16)
    ->Arg(1 << 25)
    ->UseRealTime();

}  // namespace
}  // namespace plait::patterns
