# Turns PLAIT_ARCH into compiler flags. They are public, since core's headers hold SIMD code.
set(PLAIT_ARCH native CACHE STRING "native, haswell, knl, knl-tiles, arm or generic")

if(PLAIT_ARCH MATCHES "^(native|haswell|knl)$")
  set(plait_arch_flags -march=${PLAIT_ARCH})
elseif(PLAIT_ARCH STREQUAL "knl-tiles")
  set(plait_arch_flags -march=haswell -mavx512f -mavx512cd)
elseif(PLAIT_ARCH STREQUAL "arm")
  set(plait_arch_flags -march=armv8.2-a)
elseif(NOT PLAIT_ARCH STREQUAL "generic")
  message(FATAL_ERROR "PLAIT_ARCH is '${PLAIT_ARCH}'; expected native, haswell, knl, knl-tiles, "
    "arm or generic.")
endif()
if(PLAIT_ARCH MATCHES "^knl")
  set(PLAIT_KNL_TILES ON)
endif()

# Intel's compiler would reorder sums and assume that nothing is infinite or not a number.
if(CMAKE_CXX_COMPILER_ID STREQUAL IntelLLVM)
  list(APPEND plait_arch_flags -fp-model=precise)
endif()
if(NOT kokkos_backend MATCHES "CUDA|HIP|SYCL")
  list(APPEND plait_arch_flags -ffp-contract=fast -fno-math-errno)
endif()

# The SIMD lane of this build, under the flags of the user, Kokkos and compiler wrappers too.
# config.hpp records it, since a program's kernels must use the library's lanes whatever its own
# flags are, and its instructions are passed on, since `native` may mean less where that is compiled.
function(plait_compiles_with macro result)
  get_directory_property(options COMPILE_OPTIONS)
  list(FILTER options INCLUDE REGEX "^-m")
  try_compile(compiles SOURCE_FROM_CONTENT check.cpp
    "#ifndef ${macro}\n#error\n#endif\nint main() {}\n" NO_CACHE
    COMPILE_DEFINITIONS ${options} ${plait_arch_flags} LINK_LIBRARIES Kokkos::kokkos)
  set(${result} ${compiles} PARENT_SCOPE)
endfunction()

if(kokkos_backend MATCHES "CUDA|HIP|SYCL")
  set(PLAIT_LANE_BYTES 0)
else()
  plait_compiles_with(__AVX512F__ has_avx512)
  plait_compiles_with(__AVX2__ has_avx2)
  if(has_avx512)
    set(PLAIT_LANE_BYTES 64)
    list(APPEND plait_arch_flags -mavx512f)
  elseif(has_avx2)
    set(PLAIT_LANE_BYTES 32)
    list(APPEND plait_arch_flags -mavx2)
  else()
    set(PLAIT_LANE_BYTES 16)
  endif()
endif()
