#include "placement.hpp"

#include <plait/core/execution.hpp>
#include <plait/core/runtime.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <sched.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <map>

namespace plait {
namespace {

#ifdef __clang__
constexpr const char* compiler = __VERSION__;
#else
constexpr const char* compiler = "GCC " __VERSION__;
#endif

struct RankPlace {
  std::array<char, 65> host{};
  /// Those that any of its threads may run on.
  cpu_set_t cpus{};
  int threads = HostExec().concurrency();
};

RankPlace own_place() {
  RankPlace place;
  gethostname(place.host.data(), place.host.size() - 1);
  // OpenMP may have pinned each thread, this one too, to its own core.
  std::vector<RankPlace> by_thread(place.threads);
  const auto ask = [&](Index thread) {
    sched_getaffinity(0, sizeof(cpu_set_t), &by_thread[thread].cpus);
  };
  const HostExec host;
  Kokkos::parallel_for("plait::core::affinity",
                       Range<HostExec>(host, 0, place.threads).set_chunk_size(1), ask);
  host.fence();
  for (const RankPlace& thread : by_thread) CPU_OR(&place.cpus, &place.cpus, &thread.cpus);
  return place;
}

/// Such as "0-3,8".
std::string cpu_list(const cpu_set_t& cpus) {
  std::string list;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &cpus)) continue;
    const int first = cpu;
    while (CPU_ISSET(cpu + 1, &cpus)) ++cpu;
    list += fmt::format("{}{}", list.empty() ? "" : ",", first);
    if (cpu > first) list += fmt::format("-{}", cpu);
  }
  return list;
}

std::string processor_name() {
  std::ifstream processors("/proc/cpuinfo");
  for (std::string line; std::getline(processors, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "unknown";
}

std::string mpi_library() {
#ifdef PLAIT_ENABLE_MPI
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  const std::string whole = version.data();
  return whole.substr(0, whole.find_first_of(",\n"));
#else
  return "none";
#endif
}

}  // namespace

nlohmann::ordered_json describe_placement(const Communicator& ranks) {
  const RankPlace own = own_place();
  const std::vector<RankPlace> places = ranks.all_gather(std::span(&own, 1));
  std::map<std::string, RankPlace> nodes;
  std::vector<std::string> binding;
  bool is_oversubscribed = false;
  for (const RankPlace& place : places) {
    RankPlace& node = nodes.try_emplace(place.host.data(), RankPlace{.threads = 0}).first->second;
    CPU_OR(&node.cpus, &node.cpus, &place.cpus);
    node.threads += place.threads;
    is_oversubscribed |= place.threads > CPU_COUNT(&place.cpus);
    if (place.host == places.front().host) binding.push_back(cpu_list(place.cpus));
  }
  for (const auto& [host, node] : nodes) is_oversubscribed |= node.threads > CPU_COUNT(&node.cpus);
  const BuildInfo build = build_info();
  return {{"plait_version", build.version},
          {"kokkos_version", build.kokkos_version},
          {"compiler", compiler},
          {"mpi_library", mpi_library()},
          {"execution_space", build.execution_space},
          {"simd", build.simd},
          {"machine", {{"host", own.host.data()}, {"processor", processor_name()}}},
          {"ranks", ranks.size()},
          {"threads", build.threads},
          {"nodes", nodes.size()},
          {"binding", binding},
          {"oversubscribed", is_oversubscribed}};
}

}  // namespace plait
