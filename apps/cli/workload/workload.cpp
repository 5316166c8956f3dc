#include <plait/circuits/split.hpp>
#include <plait/core/error.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/timing.hpp>

#include <nlohmann/json.hpp>

#include <filesystem>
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
  std::string strand = "neuro";
  int ranks = 1;
};

using WorkloadMaker = Workload (*)(const Problem&, const Invocation&);

/// The steps are timed, and the one write of the model stands beside them as the phase `io`.
Report timed_run(const Workload& workload, const std::string& scratch, const Communicator& world) {
  Report report = Report::parse(timing_of(world, [&](Phases& /*own*/) { workload.run(); }));
  report["flop_count"] = workload.flop_count;
  report["byte_count"] = workload.byte_count;
  if (workload.parts > 0) report["parts"] = workload.parts;
  if (scratch.empty()) return report;
  const Report saving = Report::parse(timing_of(world, [&](Phases& /*own*/) {
    const PhaseTimer timer(world.log(), Phase::io);
    workload.save(scratch);
  }));
  report["phases"]["io"] = saving["phases"]["io"];
  if (world.is_root()) std::filesystem::remove(scratch);
  return report;
}

Report run_record(const std::string& strand, const WorkloadFlags& flags) {
  const Problem& problem = flags.problem;
  Report record{{"kind", "run"},
                {"format_version", 2},
                {"strand", strand},
                {"mode", flags.mode},
                {"commit", flags.commit},
                {"preset", flags.preset},
                {"groups", problem.groups},
                {"problem",
                 {{"height", problem.height},
                  {"width", problem.width},
                  {"batch", problem.batch},
                  {"steps", problem.steps}}}};
  if (strand == "circuit") record["split"] = problem.split;
  return record;
}

Report traffic_report(const Traffic& traffic, int ranks) {
  PhaseLog sums;
  Report transfers = Report::array();
  for (const Transfer& transfer : traffic.transfers) {
    if (transfer.reducing_ranks == 1 || transfer.cost.messages == 0) continue;
    sums[transfer.phase].messages += transfer.cost.messages;
    sums[transfer.phase].bytes += transfer.cost.bytes;
    transfers.push_back({{"messages", transfer.cost.messages},
                         {"bytes", transfer.cost.bytes},
                         {"reducing_ranks", transfer.reducing_ranks},
                         {"overlaps", transfer.overlaps}});
  }
  const auto sum_of = [&](Phase phase) {
    return Report{{"messages", sums[phase].messages}, {"bytes", sums[phase].bytes}};
  };
  return {{"ranks", ranks},
          {"grid", traffic.grid},
          {"flop_count", traffic.flop_count},
          {"byte_count", traffic.byte_count},
          {"halo_wait", sum_of(Phase::halo_wait)},
          {"all_reduce", sum_of(Phase::all_reduce)},
          {"transfers", transfers},
          {"votes", traffic.votes},
          {"exact_sums", traffic.exact_sums}};
}

void add_problem_flags(const Command& command, Problem& problem, const std::string& name) {
  command.option("--height", problem.height, "Of a sample").at_least(1);
  command.option("--width", problem.width, "Of a sample").at_least(1);
  command.option("--batch", problem.batch, "Samples per step, over all ranks").at_least(1);
  command.option("--steps", problem.steps, "Updates of the model").at_least(1);
  if (name == "neuro" || name == "traffic") {
    command.option("--groups", problem.groups, "Groups that share the batch; 0 chooses")
        .at_least(0);
  }
  if (name == "circuit" || name == "traffic") {
    command.option("--split", problem.split, "What the ranks divide of a circuit")
        .one_of(names_of(circuits::Split{}));
  }
}

void add_workload(const Command& group, const std::string& strand, const std::string& description,
                  WorkloadMaker make) {
  const auto flags = std::make_shared<WorkloadFlags>();
  const Command command = group.add(strand, description);
  add_problem_flags(command, flags->problem, strand);
  command.option("--scratch", flags->scratch,
                 "Time writing the model to this new file, then remove it");
  command.option("--mode", flags->mode, "The kind of study, for the record");
  command.option("--preset", flags->preset, "The build's name, for the record");
  command.option("--commit", flags->commit, "The source's commit, for the record");
  command.flag("--no-ceilings", flags->no_ceilings, "Skip the probes that a roofline needs");
  command.action([=](const Invocation& invocation) {
    const Communicator& world = invocation.world;
    require(invocation.precision != Precision::float64, "workloads run in float only");
    world.fail_together([&] {
      if (flags->scratch.empty() || !world.is_root()) return;
      io::require_writable(flags->scratch);
      require(!std::filesystem::exists(flags->scratch), flags->scratch,
              " exists; --scratch needs a new file");
    });
    Report record = run_record(strand, *flags);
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
      group.add("traffic", "Count what a workload would compute and send; run nothing");
  add_problem_flags(traffic, flags->problem, "traffic");
  traffic.option("--strand", flags->strand, "The workload").one_of({"neuro", "circuit", "kmeans"});
  traffic.option("--ranks", flags->ranks, "The ranks to count for").at_least(1);
  traffic.action([flags](const Invocation& /*unused*/) {
    const auto count = flags->strand == "neuro"     ? neuro_traffic
                       : flags->strand == "circuit" ? circuit_traffic
                                                    : kmeans_traffic;
    return traffic_report(count(flags->problem, flags->ranks), flags->ranks);
  });
}

}  // namespace plait::cli
