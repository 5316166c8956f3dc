# The install that build.sh made for this preset. As PATHS it comes after any of the user's.
if(PLAIT_KOKKOS_FLAVOUR)
  set(cache "$ENV{HOME}/.cache/plait")
  if(DEFINED ENV{PLAIT_CACHE})
    set(cache "$ENV{PLAIT_CACHE}")
  endif()
  string(JOIN "-" fallback_kokkos "${cache}/kokkos" ${PLAIT_KOKKOS_FLAVOUR} ${PLAIT_CUDA_ARCH})
endif()

find_package(Kokkos QUIET PATHS ${fallback_kokkos})
find_package(KokkosKernels QUIET PATHS ${fallback_kokkos})
if(NOT Kokkos_FOUND OR NOT KokkosKernels_FOUND)
  message(FATAL_ERROR "Kokkos or Kokkos Kernels was not found. Add both to CMAKE_PREFIX_PATH, "
    "or let `./build.sh --preset NAME setup` build them.")
endif()
include(${CMAKE_CURRENT_LIST_DIR}/CheckKokkos.cmake)

macro(plait_find)
  find_package(${ARGV} REQUIRED)
endmacro()
include(${CMAKE_CURRENT_LIST_DIR}/PlaitLibraries.cmake)
if(PLAIT_ENABLE_MPI AND NOT HDF5_IS_PARALLEL)
  message(FATAL_ERROR "MPI needs a parallel HDF5 (Debian: libhdf5-openmpi-dev). "
    "Set HDF5_ROOT to one, or PLAIT_ENABLE_MPI=OFF.")
endif()

find_package(nlohmann_json 3 REQUIRED)
find_package(CLI11 2 REQUIRED)

find_program(CCACHE ccache)
if(CCACHE AND PROJECT_IS_TOP_LEVEL AND NOT kokkos_backend STREQUAL CUDA)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE} CACHE STRING "Compiler launcher")
endif()

# Under nvcc, fmt 9 turns constexpr off but still has code that needs it.
if(kokkos_backend STREQUAL CUDA)
  add_compile_definitions(FMT_CONSTEVAL= FMT_USE_CONSTEXPR=1)
endif()
