plait_executable(plait GLOB cli/*.cpp cli/*/*.cpp
  LINK plait::ml plait::circuits plait::neuro CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
target_include_directories(plait PRIVATE cli)
install(TARGETS plait)

if(PLAIT_BUILD_TESTS)
  file(GLOB examples CONFIGURE_DEPENDS examples/*.cpp)
  foreach(source ${examples})
    cmake_path(GET source STEM name)
    plait_executable(example_${name} GLOB ${source} LINK plait::ml plait::circuits plait::neuro)
    add_test(NAME example_${name} COMMAND example_${name})
    set_tests_properties(example_${name} PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
  endforeach()
endif()
