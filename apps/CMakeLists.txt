if(PLAIT_ENABLE_IO AND (PLAIT_BUILD_APPS OR PLAIT_BUILD_TESTS))
  find_package(CLI11 2 REQUIRED)
  plait_executable(plait GLOB cli/*.cpp cli/*/*.cpp
    LINK plait::ml plait::circuits plait::neuro CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
  target_include_directories(plait PRIVATE cli)
  add_dependencies(plait_product plait)
  install(TARGETS plait)

  # Packed with every build of the command, so that it records the command's commit.
  set(scaling_tool ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/plait-scaling)
  add_custom_target(plait_scaling VERBATIM COMMAND ${CMAKE_COMMAND} -DOUTPUT=${scaling_tool}
    -DWORK=${CMAKE_CURRENT_BINARY_DIR}/scaling -DPRESET=${PLAIT_ARCH}
    -P ${PROJECT_SOURCE_DIR}/perf/scaling/pack.cmake)
  add_dependencies(plait plait_scaling)
  install(PROGRAMS ${scaling_tool} TYPE BIN)
endif()

if(PLAIT_BUILD_TESTS)
  add_subdirectory(examples)
endif()
