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

# Most BLAS libraries hold LAPACK too, and a second one could clash with the first.
include(CheckCXXSourceCompiles)
block()
  set(CMAKE_REQUIRED_LIBRARIES Kokkos::kokkoskernels)
  # A check would get nvcc's flags from Kokkos, but not the launcher that turns to nvcc.
  if(kokkos_backend STREQUAL CUDA AND TARGET Kokkos::BLAS)
    set(CMAKE_REQUIRED_LIBRARIES Kokkos::BLAS)
  endif()
  check_cxx_source_compiles("extern \"C\" void dpstrf_(); int main() { dpstrf_(); }"
    PLAIT_BLAS_HAS_LAPACK)
endblock()

include(${CMAKE_CURRENT_LIST_DIR}/PlaitLibraries.cmake)
plait_find_for_kernels(REQUIRED)
plait_find_for_comm(REQUIRED)

# Highway, Scotch and each codec are optional; CMAKE_DISABLE_FIND_PACKAGE_<name> leaves one out.
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
set(PLAIT_HAS_HIGHWAY OFF)
if(NOT kokkos_backend MATCHES "CUDA|HIP|SYCL")
  find_package(Highway MODULE QUIET)
  if(Highway_FOUND)
    set(PLAIT_HAS_HIGHWAY ON)
  else()
    message(NOTICE "Plait is built without Highway, and sorts without SIMD.")
  endif()
endif()

set(PLAIT_HAS_SCOTCH OFF)
if(PLAIT_ENABLE_MPI)
  find_package(Scotch 7 MODULE QUIET)
  if(Scotch_FOUND)
    set(PLAIT_HAS_SCOTCH ON)
  else()
    message(NOTICE "Plait is built without PT-Scotch, and cuts factor graphs only into ranges.")
  endif()
endif()

if(PLAIT_ENABLE_IO)
  set(TIFF_least 4.5)
  foreach(codec LZF Zip PNG JPEG TIFF Exif FFmpeg)
    find_package(${codec} ${${codec}_least} MODULE QUIET)
    string(TOUPPER ${codec} name)
    if(${codec}_FOUND)
      set(PLAIT_HAS_${name} ON)
    else()
      set(PLAIT_HAS_${name} OFF)
      message(NOTICE "Plait is built without ${codec}, and will not read what needs it.")
    endif()
  endforeach()

  plait_find_for_io(REQUIRED)
  if(PLAIT_ENABLE_MPI AND NOT HDF5_IS_PARALLEL)
    message(FATAL_ERROR "MPI needs a parallel HDF5 (Debian: libhdf5-openmpi-dev). "
      "Set HDF5_ROOT to one, or PLAIT_ENABLE_MPI=OFF.")
  endif()
  find_package(nlohmann_json 3 REQUIRED)
endif()

find_program(CCACHE ccache)
if(CCACHE AND PROJECT_IS_TOP_LEVEL AND NOT kokkos_backend STREQUAL CUDA)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE} CACHE STRING "Compiler launcher")
endif()

# Under nvcc, fmt 9 turns constexpr off but still has code that needs it.
if(kokkos_backend STREQUAL CUDA)
  add_compile_definitions(FMT_CONSTEVAL= FMT_USE_CONSTEXPR=1)
endif()
