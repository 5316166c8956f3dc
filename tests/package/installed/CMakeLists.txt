# A user's project that links an installed Plait. released/ holds the examples of the release
# f622c0a, which must keep working: never edit them.
cmake_minimum_required(VERSION 3.25)
project(InstalledPlaitConsumer LANGUAGES CXX)

find_package(Plait 0.1 REQUIRED COMPONENTS core patterns ml circuits neuro)

enable_testing()
file(GLOB sources released/*.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  string(REGEX MATCH "^[a-z]+" module ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE plait::${module})
  add_test(NAME ${name} COMMAND ${name})
endforeach()

add_executable(transitive transitive.cpp)
target_link_libraries(transitive PRIVATE plait::patterns)
add_test(NAME transitive COMMAND transitive)
