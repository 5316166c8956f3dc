plait_module(core Kokkos::kokkos)

configure_file(config.hpp.in include/plait/core/config.hpp)
target_include_directories(plait_core PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/include>)
target_compile_options(plait_core PUBLIC ${plait_arch_flags})
target_link_libraries(plait_core PRIVATE Kokkos::kokkoskernels HDF5::HDF5 ZLIB::ZLIB PNG::PNG
  JPEG::JPEG PkgConfig::PlaitVideo PlaitCsv::csv)

if(PLAIT_ENABLE_MPI)
  target_link_libraries(plait_core PUBLIC MPI::MPI_CXX)
endif()
if(PLAIT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=undefined)
  target_compile_options(plait_core PUBLIC ${sanitizers} -D_GLIBCXX_ASSERTIONS)
  target_link_options(plait_core PUBLIC ${sanitizers})
endif()
