# A user's project that links an installed Plait. Its sources are the examples, copied beside it.
cmake_minimum_required(VERSION 3.25)
project(InstalledPlaitConsumer LANGUAGES CXX)

find_package(Plait 0.1 REQUIRED COMPONENTS patterns ml circuits neuro)

enable_testing()
foreach(module patterns ml circuits neuro)
  file(GLOB sources ${module}*.cpp)
  list(GET sources 0 source)
  add_executable(${module} ${source})
  target_link_libraries(${module} PRIVATE plait::${module})
  add_test(NAME ${module} COMMAND ${module})
endforeach()
