# A project of its own, for clang: the libFuzzer program of the UAI parser. docs/formats/ml.md has
# the commands.
cmake_minimum_required(VERSION 3.25)
project(PlaitFuzzUai LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
find_package(fmt REQUIRED)
configure_file(${root}/core/config.hpp.in include/plait/core/config.hpp)

add_executable(fuzz_uai uai.cpp ${root}/ml/src/lbp/uai.cpp ${root}/ml/src/lbp/factor_graph.cpp
  ${root}/core/src/memory.cpp)
set_target_properties(fuzz_uai PROPERTIES UNITY_BUILD ON)
target_include_directories(fuzz_uai PRIVATE ${root}/core/include ${root}/ml/include
  ${PROJECT_BINARY_DIR}/include)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=undefined)
target_compile_options(fuzz_uai PRIVATE -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS ${sanitizers})
target_link_options(fuzz_uai PRIVATE ${sanitizers})
target_link_libraries(fuzz_uai PRIVATE fmt::fmt)
