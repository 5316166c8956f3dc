# As a project of its own, with clang, this builds one libFuzzer program per parser from the parsers'
# sources alone; docs/data.md has the commands. Inside Plait's build it only checks that they compile.
cmake_minimum_required(VERSION 3.25)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(core ${root}/core)

if(TARGET plait::core)
  add_library(fuzz_parsers OBJECT parsers.cpp one_thread.cpp)
  target_include_directories(fuzz_parsers PRIVATE ${core}/io/src)
  target_compile_definitions(fuzz_parsers PRIVATE PLAIT_FUZZED="csv")
  target_link_libraries(fuzz_parsers PRIVATE plait::core)
  plait_warnings(fuzz_parsers)
  foreach(parser uai layer_list network)
    add_library(fuzz_${parser} OBJECT ${parser}.cpp)
    target_include_directories(fuzz_${parser} PRIVATE ${root}/circuits/src)
    target_link_libraries(fuzz_${parser} PRIVATE plait::ml plait::circuits plait::neuro)
    plait_warnings(fuzz_${parser})
  endforeach()
  return()
endif()

project(PlaitFuzz LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 20)
find_package(fmt REQUIRED)
find_package(ZLIB REQUIRED)
configure_file(${core}/kernels/config.hpp.in include/plait/core/config.hpp)

set(sources boxes csv_header csv_layout csv_records csv_decoder decimal_search decoder elements input_file
  label_lines labels libsvm npy_idx output pvp source text_columns times words)
list(TRANSFORM sources PREPEND io/src/)
list(APPEND sources comm/src/communicator kernels/src/error kernels/src/labels kernels/src/memory
  kernels/src/names kernels/src/settings jobs/src/options jobs/src/warning)
list(TRANSFORM sources REPLACE ".+" "${core}/\\0.cpp")
add_library(parsers STATIC ${sources} one_thread.cpp)
set_target_properties(parsers PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(parsers PUBLIC ${core}/kernels/include ${core}/comm/include
  ${core}/jobs/include ${core}/io/include ${core}/io/src ${PROJECT_BINARY_DIR}/include)
target_compile_options(parsers PUBLIC -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS
  -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=undefined)
target_link_options(parsers PUBLIC -fsanitize=fuzzer,address,undefined)
target_link_libraries(parsers PUBLIC fmt::fmt ZLIB::ZLIB)

foreach(parser csv labels libsvm npy idx pvp)
  add_executable(fuzz_${parser} parsers.cpp)
  target_compile_definitions(fuzz_${parser} PRIVATE PLAIT_FUZZED="${parser}")
  target_link_libraries(fuzz_${parser} PRIVATE parsers)
endforeach()

function(fuzz_strand parser module)
  list(TRANSFORM ARGN REPLACE ".+" "${root}/${module}/src/\\0.cpp")
  add_executable(fuzz_${parser} ${parser}.cpp ${ARGN})
  set_target_properties(fuzz_${parser} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(fuzz_${parser} PRIVATE ${root}/${module}/include ${root}/${module}/src)
  target_link_libraries(fuzz_${parser} PRIVATE parsers)
endfunction()

fuzz_strand(uai ml/models lbp/uai lbp/uai_words lbp/factor_graph)
fuzz_strand(network neuro description/network files/network_file)
fuzz_strand(layer_list circuits files/layer_list symbolic/algebra symbolic/circuit symbolic/input
  symbolic/multiply symbolic/names symbolic/operators symbolic/parameter symbolic/properties)
