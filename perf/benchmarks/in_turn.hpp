#pragma once

#include <plait/core/execution.hpp>
#include <plait/core/phase_log.hpp>

#include <benchmark/benchmark.h>

#include <algorithm>
#include <vector>

namespace plait {

/// Times two pieces of work in alternating bursts, so that a machine's drift affects both alike.
/// The counters are the median seconds of each, and how many times faster the first is.
template <class Work, class Baseline>
void time_in_turn(benchmark::State& state, Index repeats, const Work& work,
                  const Baseline& baseline) {
  const auto burst = [repeats](const auto& run) {
    const Stopwatch watch;
    for (Index i = 0; i < repeats; ++i) run();
    Exec().fence();
    return watch.seconds() / static_cast<double>(repeats);
  };
  std::vector<double> times;
  std::vector<double> baseline_times;
  for ([[maybe_unused]] const auto round : state) {
    baseline_times.push_back(burst(baseline));
    times.push_back(burst(work));
  }
  const auto median = [](std::vector<double>& values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
  };
  state.counters["seconds"] = median(times);
  state.counters["baseline_seconds"] = median(baseline_times);
  state.counters["speedup"] = median(baseline_times) / median(times);
}

}  // namespace plait
