add_subdirectory(kernels)
add_subdirectory(comm)
add_subdirectory(jobs)
set(parts plait::kernels plait::comm plait::jobs)
if(PLAIT_ENABLE_IO)
  add_subdirectory(io)
  add_subdirectory(media)
  list(APPEND parts plait::io plait::media)
endif()

# All the parts that there are. PlaitConfig.cmake makes its own, of those that it has loaded.
add_library(plait_core INTERFACE)
add_library(plait::core ALIAS plait_core)
target_link_libraries(plait_core INTERFACE ${parts})
