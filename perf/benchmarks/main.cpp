#include <plait/core/runtime.hpp>

#include <benchmark/benchmark.h>

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const plait::BuildInfo info = plait::build_info();
  benchmark::AddCustomContext("execution_space", info.execution_space);
  benchmark::AddCustomContext("simd", info.simd);
  benchmark::AddCustomContext("threads", std::to_string(info.threads));
  benchmark::AddCustomContext("kokkos_version", info.kokkos_version);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
