#pragma once

#include <plait/ml/building.hpp>

#include <functional>

#include "../in_turn.hpp"

namespace plait::ml {

/// Each side does the work, and `result` then says what it has computed.
struct Sides {
  std::function<void()> plait;
  std::function<void()> peer;
  std::function<double()> result;
  double tolerance = 1e-3;
};

/// Registers "name/details". The operands exist only while it runs.
inline void compare(const std::string& name, const std::function<Sides()>& make) {
  const auto run = [make](benchmark::State& state) {
    const Sides sides = make();
    sides.peer();
    const double expected = sides.result();
    sides.plait();
    if (!(std::abs(sides.result() - expected) <= sides.tolerance * std::abs(expected)))
      return state.SkipWithError(
          text("computed ", sides.result(), ", and the peer ", expected).c_str());
    const Stopwatch watch;
    sides.plait();
    time_in_turn(state, static_cast<Index>(1 + 3e-4 / watch.seconds()), sides.plait, sides.peer);
  };
  benchmark::RegisterBenchmark(name.c_str(), run)->Iterations(7);
}

/// Draws the sizes that are not fixed. PLAIT_BENCHMARK_SEED chooses others.
inline Index drawn_size(double least, double most, std::uint64_t draw) {
  const char* const seed = std::getenv("PLAIT_BENCHMARK_SEED");
  const Random random{seed != nullptr ? std::stoull(seed) : 0};
  return static_cast<Index>(least * std::pow(most / least, random.uniform<double>(draw)));
}

template <class T>
inline constexpr const char* precision_name = sizeof(T) == 4 ? "float" : "double";

}  // namespace plait::ml
