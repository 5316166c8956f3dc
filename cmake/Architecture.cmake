# Turns PLAIT_ARCH into compiler flags. They are public, since core's headers hold SIMD code.
set(PLAIT_ARCH native CACHE STRING "native, haswell, knl, knl-tiles or generic")

if(PLAIT_ARCH MATCHES "^(native|haswell|knl)$")
  set(plait_arch_flags -march=${PLAIT_ARCH})
elseif(PLAIT_ARCH STREQUAL "knl-tiles")
  set(plait_arch_flags -march=haswell -mavx512f -mavx512cd)
elseif(NOT PLAIT_ARCH STREQUAL "generic")
  message(FATAL_ERROR "PLAIT_ARCH is '${PLAIT_ARCH}'; expected native, haswell, knl, knl-tiles "
    "or generic.")
endif()
if(PLAIT_ARCH MATCHES "^knl")
  set(PLAIT_KNL_TILES ON)
endif()

if(NOT kokkos_backend STREQUAL CUDA)
  list(APPEND plait_arch_flags -ffp-contract=fast -fno-math-errno)
endif()
