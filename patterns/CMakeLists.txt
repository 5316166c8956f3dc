plait_module(patterns plait::kernels)

# A program that links any module may use all of core. Installed, PlaitConfig.cmake sees to that.
target_link_libraries(plait_patterns INTERFACE $<BUILD_INTERFACE:plait::core>)

if(PLAIT_HAS_HIGHWAY)
  set_property(SOURCE src/sorting/sorting.cpp PROPERTY COMPILE_DEFINITIONS PLAIT_HAS_HIGHWAY)
  target_link_libraries(plait_patterns PRIVATE PlaitHighway::hwy_contrib)
endif()
