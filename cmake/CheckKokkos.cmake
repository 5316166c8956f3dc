# Stops unless the Kokkos that was found runs on PLAIT_BACKEND by default.
set(kokkos_backend SERIAL)
foreach(backend OPENMP HIP SYCL CUDA)
  if(backend IN_LIST Kokkos_DEVICES)
    set(kokkos_backend ${backend})
  endif()
endforeach()

if(PLAIT_BACKEND AND NOT PLAIT_BACKEND STREQUAL kokkos_backend)
  message(FATAL_ERROR "This build is for ${PLAIT_BACKEND}, but the Kokkos in ${Kokkos_DIR} runs on "
    "${kokkos_backend}. Set Kokkos_ROOT and KokkosKernels_ROOT to a matching install.")
endif()
if(Kokkos_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "Plait needs Kokkos 3.4 or later; ${Kokkos_DIR} holds ${Kokkos_VERSION}.")
endif()
