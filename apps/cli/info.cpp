#include <plait/core/ceilings.hpp>
#include <plait/core/io/formats.hpp>
#include <plait/core/runtime.hpp>

#include <nlohmann/json.hpp>

#include "commands.hpp"

namespace plait::cli {

Report ceilings_report(const Communicator& world) {
  world.barrier();
  const double flops = world.reduced(measure_flops_ceiling(Exec{}));
  const double bandwidth = world.reduced(measure_read_ceiling(Exec{}));
  return {{"flops", flops}, {"bytes_per_second", bandwidth}};
}

void add_info_commands(const Command& plait) {
  plait.add("info", "Show how Plait was built and what it runs on")
      .action([](const Invocation& invocation) {
        const BuildInfo info = build_info();
        return Report{{"version", info.version},
                      {"execution_space", info.execution_space},
                      {"simd", info.simd},
                      {"threads", info.threads},
                      {"ranks", invocation.world.size()},
                      {"kokkos_version", info.kokkos_version},
                      {"mpi", info.mpi},
                      {"gpu_aware_mpi", invocation.world.is_gpu_aware()},
                      {"reads", io::readable_formats()},
                      {"writes", io::writable_formats()}};
      });
  plait.add("ceilings", "Measure the peak rates of arithmetic and of reading, summed over ranks")
      .action([](const Invocation& invocation) { return ceilings_report(invocation.world); });
}

}  // namespace plait::cli
