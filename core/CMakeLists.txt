plait_module(core Kokkos::kokkos)

configure_file(config.hpp.in include/plait/core/config.hpp)
target_sources(plait_core PUBLIC FILE_SET HEADERS BASE_DIRS ${CMAKE_CURRENT_BINARY_DIR}/include
  FILES ${CMAKE_CURRENT_BINARY_DIR}/include/plait/core/config.hpp)
target_compile_options(plait_core PUBLIC ${plait_arch_flags})
target_link_libraries(plait_core PRIVATE Kokkos::kokkoskernels HDF5::HDF5 ZLIB::ZLIB PNG::PNG
  JPEG::JPEG PkgConfig::PlaitVideo PlaitCsv::csv)

# Nothing calls the check, so the linker must be told to take it from the archive.
target_link_options(plait_core INTERFACE LINKER:-u,plait_check_processor)

if(PLAIT_ENABLE_MPI)
  target_link_libraries(plait_core PUBLIC MPI::MPI_CXX)
endif()
if(PLAIT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=undefined)
  target_compile_options(plait_core PUBLIC ${sanitizers} -D_GLIBCXX_ASSERTIONS)
  target_link_options(plait_core PUBLIC ${sanitizers})
endif()
