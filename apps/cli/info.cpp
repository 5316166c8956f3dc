#include <plait/core/runtime.hpp>

#include <nlohmann/json.hpp>

#include "commands.hpp"

namespace plait::cli {

void add_info_command(const Command& plait) {
  plait.add("info", "Show how Plait was built and what it runs on")
      .action([](const Invocation& invocation) {
        const BuildInfo info = build_info();
        return Report{{"version", info.version},
                      {"execution_space", info.execution_space},
                      {"simd", info.simd},
                      {"threads", info.threads},
                      {"ranks", invocation.world.size()},
                      {"kokkos_version", info.kokkos_version},
                      {"mpi", info.mpi}};
      });
}

}  // namespace plait::cli
