find_package(benchmark REQUIRED)

add_library(plait_benchmark_main STATIC EXCLUDE_FROM_ALL benchmarks/main.cpp)
target_link_libraries(plait_benchmark_main PUBLIC plait::core benchmark::benchmark)
plait_warnings(plait_benchmark_main)

# Not part of the default build; the target `benchmarks` builds them all.
add_custom_target(benchmarks)
foreach(module core patterns ml circuits neuro)
  set(sources benchmarks/${module}/*.cpp)
  if(PLAIT_ENABLE_IO)
    list(APPEND sources benchmarks/${module}/files/*.cpp)
  endif()
  plait_executable(bench_${module} GLOB ${sources}
    LINK plait::${module} plait_benchmark_main)
  if(TARGET bench_${module})
    set_target_properties(bench_${module} PROPERTIES EXCLUDE_FROM_ALL ON)
    add_dependencies(benchmarks bench_${module})
  endif()
endforeach()

if(PLAIT_ENABLE_IO)
  plait_executable(bench_survey GLOB benchmarks/survey/*.cpp LINK plait::ml plait::circuits plait::neuro)
  set_target_properties(bench_survey PROPERTIES EXCLUDE_FROM_ALL ON)
  add_dependencies(benchmarks bench_survey)
endif()

# It shares the operands' memory with its peers, which run on the host.
find_package(Eigen3 3.4 QUIET NO_MODULE)
if(Eigen3_FOUND AND PLAIT_HAS_HIGHWAY)
  plait_executable(bench_language GLOB benchmarks/language/*.cpp
    LINK plait::language plait_benchmark_main Eigen3::Eigen PlaitHighway::hwy_contrib)
  set_target_properties(bench_language PROPERTIES EXCLUDE_FROM_ALL ON UNITY_BUILD OFF)
  add_dependencies(benchmarks bench_language)
endif()
