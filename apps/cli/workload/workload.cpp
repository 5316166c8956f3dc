#include <plait/core/error.hpp>
#include <plait/core/execution.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/runtime.hpp>

#include <nlohmann/json.hpp>

#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <memory>

#include "commands.hpp"
#include "workload.hpp"

namespace plait::cli {
namespace {

struct WorkloadFlags {
  Problem problem;
  std::string scratch;
  std::string mode = "strong";
  std::string preset = "unknown";
  std::string commit = "unknown";
  bool no_ceilings = false;
  int ranks = 1;
};

using WorkloadMaker = Workload (*)(const Problem&, const Invocation&);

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

/// Seconds over the ranks, and the traffic of the busiest.
Report phase_report(const Communicator& world, const PhaseCost& cost) {
  return {{"min", world.reduced(cost.seconds, Reduction::min)},
          {"mean", world.reduced(cost.seconds) / world.size()},
          {"max", world.reduced(cost.seconds, Reduction::max)},
          {"messages", world.reduced(cost.messages, Reduction::max)},
          {"bytes", world.reduced(cost.bytes, Reduction::max)}};
}

Report timed_run(const Workload& workload, const std::string& scratch, const Communicator& world) {
  Exec{}.fence();
  world.barrier();
  world.log() = {};
  const Stopwatch running;
  workload.run();
  Exec{}.fence();
  const double seconds = running.seconds();
  PhaseLog log = world.log();

  PhaseCost saving;
  if (!scratch.empty()) {
    const Stopwatch watch;
    workload.save(scratch);
    saving.seconds = watch.seconds();
    world.barrier();
    if (world.is_root()) std::filesystem::remove(scratch);
  }
  const double waiting = log[Phase::halo_wait].seconds + log[Phase::all_reduce].seconds;
  return {{"seconds", world.reduced(seconds, Reduction::max)},
          {"flop_count", workload.flop_count},
          {"byte_count", workload.byte_count},
          {"phases",
           {{"compute", phase_report(world, {.seconds = seconds - waiting})},
            {"halo_wait", phase_report(world, log[Phase::halo_wait])},
            {"all_reduce", phase_report(world, log[Phase::all_reduce])},
            {"io", phase_report(world, saving)}}}};
}

Report run_record(const std::string& strand, const WorkloadFlags& flags, int ranks) {
  const BuildInfo build = build_info();
  const Problem& problem = flags.problem;
  return {{"kind", "run"},
          {"format_version", 1},
          {"plait_version", build.version},
          {"strand", strand},
          {"mode", flags.mode},
          {"commit", flags.commit},
          {"preset", flags.preset},
          {"execution_space", build.execution_space},
          {"simd", build.simd},
          {"machine", machine_report()},
          {"ranks", ranks},
          {"threads", build.threads},
          {"groups", problem.groups},
          {"problem",
           {{"height", problem.height},
            {"width", problem.width},
            {"batch", problem.batch},
            {"steps", problem.steps}}}};
}

void add_problem_flags(const Command& command, Problem& problem, bool has_groups) {
  command.option("--height", problem.height, "Of a sample").at_least(1);
  command.option("--width", problem.width, "Of a sample").at_least(1);
  command.option("--batch", problem.batch, "Samples per step, over all ranks").at_least(1);
  command.option("--steps", problem.steps, "Updates of the model").at_least(1);
  if (has_groups) {
    command.option("--groups", problem.groups, "Groups that share the batch; 0 chooses")
        .at_least(0);
  }
}

void add_workload(const Command& group, const std::string& strand, const std::string& description,
                  WorkloadMaker make) {
  const auto flags = std::make_shared<WorkloadFlags>();
  const Command command = group.add(strand, description);
  add_problem_flags(command, flags->problem, make == neuro_workload);
  command.option("--scratch", flags->scratch,
                 "Time writing the model to this new file, then remove it");
  command.option("--mode", flags->mode, "The kind of study, for the record");
  command.option("--preset", flags->preset, "The build's name, for the record");
  command.option("--commit", flags->commit, "The source's commit, for the record");
  command.flag("--no-ceilings", flags->no_ceilings, "Skip the probes that a roofline needs");
  command.action([=](const Invocation& invocation) {
    const Communicator& world = invocation.world;
    require(invocation.precision == "float", "workloads run in float only");
    world.fail_together([&] {
      if (flags->scratch.empty() || !world.is_root()) return;
      io::require_writable(flags->scratch);
      require(!std::filesystem::exists(flags->scratch), flags->scratch,
              " exists; --scratch needs a new file");
    });
    Report record = run_record(strand, *flags, world.size());
    record.update(timed_run(make(flags->problem, invocation), flags->scratch, world));
    if (!flags->no_ceilings) record["ceilings"] = ceilings_report(world);
    return record;
  });
}

}  // namespace

void add_workload_commands(const Command& plait) {
  const Command group = plait.add("workload", "Time a strand's main job, for scaling studies");
  add_workload(group, "neuro", "Dictionary learning: 20 LCA steps and an update per step",
               neuro_workload);
  add_workload(group, "circuit", "Adam on a quad-graph CP circuit of 64 units", circuit_workload);
  add_workload(group, "kmeans", "Lloyd's rounds with 64 clusters", kmeans_workload);

  const auto flags = std::make_shared<WorkloadFlags>();
  const Command traffic =
      group.add("traffic", "Count what `workload neuro` would send; run nothing");
  add_problem_flags(traffic, flags->problem, true);
  traffic.option("--ranks", flags->ranks, "The ranks to count for").at_least(1);
  traffic.action([flags](const Invocation& /*unused*/) {
    return neuro_traffic(flags->problem, flags->ranks);
  });
}

}  // namespace plait::cli
