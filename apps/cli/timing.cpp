#include "timing.hpp"

#include <plait/core/execution.hpp>
#include <plait/core/runtime.hpp>

#include <nlohmann/json.hpp>

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <fstream>

namespace plait::cli {
namespace {

Report machine_report() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::ifstream processors("/proc/cpuinfo");
  std::string line;
  while (std::getline(processors, line) && !line.starts_with("model name")) {
  }
  const std::string processor = processors ? line.substr(line.find(':') + 2) : "unknown";
  return {{"host", host.data()}, {"processor", processor}};
}

Index peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return Index{usage.ru_maxrss} * 1024;
}

/// Seconds over the ranks, and the traffic of the busiest.
Report phase_report(const Communicator& world, const PhaseCost& cost) {
  return {{"min", world.reduced(cost.seconds, Reduction::min)},
          {"mean", world.reduced(cost.seconds) / world.size()},
          {"max", world.reduced(cost.seconds, Reduction::max)},
          {"messages", world.reduced(cost.messages, Reduction::max)},
          {"bytes", world.reduced(cost.bytes, Reduction::max)}};
}

}  // namespace

Report time_phases(const Communicator& world, const std::function<void()>& work) {
  Exec{}.fence();
  world.barrier();
  PhaseLog before = world.log();
  const Stopwatch watch;
  work();
  Exec{}.fence();
  const double seconds = watch.seconds();
  PhaseLog after = world.log();

  Report phases{{"compute", nullptr}};
  double computing = seconds;
  for (const auto& [phase, name] : {std::pair{Phase::halo_wait, "halo_wait"},
                                    {Phase::all_reduce, "all_reduce"},
                                    {Phase::io, "io"}}) {
    const PhaseCost cost{after[phase].seconds - before[phase].seconds,
                         after[phase].messages - before[phase].messages,
                         after[phase].bytes - before[phase].bytes};
    phases[name] = phase_report(world, cost);
    computing -= cost.seconds;
  }
  phases["compute"] = phase_report(world, {.seconds = computing});
  return {{"seconds", world.reduced(seconds, Reduction::max)},
          {"phases", phases},
          {"peak_memory_bytes", world.reduced(peak_resident_bytes(), Reduction::max)}};
}

Report describe_run(const Communicator& world) {
  const BuildInfo build = build_info();
  return {{"plait_version", build.version},
          {"kokkos_version", build.kokkos_version},
          {"execution_space", build.execution_space},
          {"simd", build.simd},
          {"machine", machine_report()},
          {"ranks", world.size()},
          {"threads", build.threads}};
}

}  // namespace plait::cli
