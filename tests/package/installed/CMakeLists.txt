# A user's project that links an installed Plait: one example of each module, from the folder EXAMPLES.
cmake_minimum_required(VERSION 3.25)
project(InstalledPlaitConsumer LANGUAGES CXX)

find_package(Plait 0.1 REQUIRED COMPONENTS core patterns language ml circuits neuro)

enable_testing()
foreach(name core patterns ml_kmeans circuits neuro)
  string(REGEX MATCH "^[a-z]+" module ${name})
  add_executable(${name} ${EXAMPLES}/${name}.cpp)
  target_link_libraries(${name} PRIVATE plait::${module})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
# For `Runtime`.
target_link_libraries(patterns PRIVATE plait::comm)
