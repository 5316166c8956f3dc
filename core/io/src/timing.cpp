#include <plait/core/timing.hpp>

#include <plait/core/error.hpp>
#include <plait/core/execution.hpp>
#include <plait/core/io/output.hpp>

#include <nlohmann/json.hpp>

#include <sys/resource.h>

#include <array>
#include <cstdlib>
#include <set>
#include <sstream>

#include "placement.hpp"

namespace plait {
namespace {

constexpr std::array<std::pair<Phase, const char*>, 3> logged_phases{
    {{Phase::halo_wait, "halo_wait"}, {Phase::all_reduce, "all_reduce"}, {Phase::io, "io"}}};

Index peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return Index{usage.ru_maxrss} * 1024;
}

/// Seconds over the ranks, and the traffic of the busiest.
nlohmann::ordered_json phase_report(const Communicator& ranks, const PhaseCost& cost) {
  return {{"min", ranks.reduced(cost.seconds, Reduction::min)},
          {"mean", ranks.reduced(cost.seconds) / ranks.size()},
          {"max", ranks.reduced(cost.seconds, Reduction::max)},
          {"messages", ranks.reduced(cost.messages, Reduction::max)},
          {"bytes", ranks.reduced(cost.bytes, Reduction::max)}};
}

/// A rank need not have entered each.
std::set<std::string> names_on_any_rank(const Phases& own, const Communicator& ranks) {
  std::string joined;
  for (const auto& [name, seconds] : own.seconds()) joined += name + '\0';
  const std::vector<char> all = ranks.all_gather<char>(joined);
  std::istringstream stream(std::string(all.begin(), all.end()));
  std::set<std::string> names;
  for (std::string name; std::getline(stream, name, '\0');) names.insert(name);
  return names;
}

}  // namespace

double Phases::seconds_in_phases() const {
  double total = 0;
  for (const auto& [phase, name] : logged_phases) total += ranks_.log()[phase].seconds;
  for (const auto& [name, seconds] : seconds_) total += seconds;
  return total;
}

void Phases::time(const std::string& name, const std::function<void()>& work) {
  Kokkos::fence();
  const double before = seconds_in_phases();
  const Stopwatch watch;
  work();
  Kokkos::fence();
  const double own = watch.seconds() - (seconds_in_phases() - before);
  seconds_[name] += own;
}

std::string timing_of(const Communicator& ranks, const std::function<void(Phases&)>& work) {
  Phases own(ranks);
  ranks.barrier();
  PhaseLog before = ranks.log();
  own.time("compute", [&] { work(own); });
  PhaseLog after = ranks.log();

  std::map<std::string, PhaseCost> costs;
  for (const auto& [phase, name] : logged_phases) {
    costs[name] = {after[phase].seconds - before[phase].seconds,
                   after[phase].messages - before[phase].messages,
                   after[phase].bytes - before[phase].bytes};
  }
  for (const auto& [name, seconds] : own.seconds()) costs[name].seconds += seconds;
  double seconds = 0;
  for (const auto& [name, cost] : costs) seconds += cost.seconds;

  nlohmann::ordered_json phases{{"compute", nullptr}};
  for (const auto& [phase, name] : logged_phases) phases[name] = nullptr;
  for (const std::string& name : names_on_any_rank(own, ranks)) phases[name] = nullptr;
  for (const auto& phase : phases.items()) phase.value() = phase_report(ranks, costs[phase.key()]);
  nlohmann::ordered_json timing{
      {"seconds", ranks.reduced(seconds, Reduction::max)},
      {"phases", phases},
      {"peak_memory_bytes", ranks.reduced(peak_resident_bytes(), Reduction::max)}};
  timing.update(describe_placement(ranks));
  return timing.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

std::string report_timing(const Communicator& ranks, const std::function<void(Phases&)>& work) {
  std::string timing = timing_of(ranks, work);
  ranks.fail_together([&] {
    const char* const path = std::getenv("PLAIT_TIMING_FILE");
    if (path != nullptr && ranks.is_root()) io::write_text(path, timing);
  });
  return timing;
}

}  // namespace plait
