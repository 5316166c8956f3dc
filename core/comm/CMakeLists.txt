plait_module(comm plait::kernels)

if(PLAIT_ENABLE_MPI)
  target_link_libraries(plait_comm PUBLIC MPI::MPI_CXX)
endif()
