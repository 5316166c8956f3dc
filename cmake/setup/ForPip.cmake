# What build.sh does before CMake, for `pip install`, which starts CMake itself.

# Without PLAIT_BACKEND, a Kokkos of any back end will do.
set(search)
foreach(name PLAIT_BACKEND CMAKE_PREFIX_PATH CMAKE_CXX_COMPILER Kokkos_ROOT KokkosKernels_ROOT)
  if(DEFINED ${name} OR name STREQUAL PLAIT_BACKEND)
    string(REPLACE ";" "\;" value "${${name}}")
    list(APPEND search "-D${name}=${value}")
  endif()
endforeach()

# Nobody would see a prompt of sudo here, so only root installs packages.
execute_process(COMMAND id -u OUTPUT_VARIABLE user OUTPUT_STRIP_TRAILING_WHITESPACE)
if(user STREQUAL 0 AND NOT DEFINED ENV{PLAIT_NO_INSTALL})
  # An install that cannot succeed should leave the system as it was.
  execute_process(COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/kokkos.sh --check native ${search}
    COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/packages.sh
    ${CMAKE_CURRENT_LIST_DIR}/packages.txt ${CMAKE_CURRENT_LIST_DIR}/python_packages.txt)
endif()

execute_process(COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/kokkos.sh native ${search}
  COMMAND_ERROR_IS_FATAL ANY)
