plait_module(kernels Kokkos::kokkos)

configure_file(config.hpp.in include/plait/core/config.hpp)
target_sources(plait_kernels PUBLIC FILE_SET HEADERS BASE_DIRS ${CMAKE_CURRENT_BINARY_DIR}/include
  FILES ${CMAKE_CURRENT_BINARY_DIR}/include/plait/core/config.hpp)
target_compile_options(plait_kernels PUBLIC ${plait_arch_flags})
target_link_libraries(plait_kernels PRIVATE Kokkos::kokkoskernels)
if(NOT PLAIT_BLAS_HAS_LAPACK)
  target_link_libraries(plait_kernels PRIVATE LAPACK::LAPACK)
endif()

# The host plays a team's 256 threads here, which tests cannot afford to do unoptimised.
if(PLAIT_PORTABLE_KERNELS)
  set_source_files_properties(src/host_threads.cpp PROPERTIES
    COMPILE_OPTIONS -O3 SKIP_UNITY_BUILD_INCLUSION ON)
endif()

# Nothing calls the check, so the linker must be told to take it from the archive.
target_link_options(plait_kernels INTERFACE LINKER:-u,plait_check_processor)

if(PLAIT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=undefined)
  target_compile_options(plait_kernels PUBLIC ${sanitizers} -D_GLIBCXX_ASSERTIONS)
  target_link_options(plait_kernels PUBLIC ${sanitizers})
endif()
