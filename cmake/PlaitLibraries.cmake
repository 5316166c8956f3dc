# What each component links to, besides Kokkos. Plait's build and its installed package both read
# this file. The macros take REQUIRED or QUIET, and list in plait_missing what they do not find.
macro(plait_find package)
  find_package(${package} ${ARGN})
  if(NOT ${package}_FOUND)
    list(APPEND plait_missing ${package})
  endif()
endmacro()

# The whole find module of a C library that has no package file to rely on.
macro(plait_import_library package library header)
  find_library(${package}_LIBRARY ${library})
  find_path(${package}_INCLUDE_DIR ${header} PATH_SUFFIXES lib${library})
  include(FindPackageHandleStandardArgs)
  find_package_handle_standard_args(${package}
    REQUIRED_VARS ${package}_LIBRARY ${package}_INCLUDE_DIR)
  if(${package}_FOUND AND NOT TARGET Plait${package}::${library})
    add_library(Plait${package}::${library} UNKNOWN IMPORTED)
    set_target_properties(Plait${package}::${library} PROPERTIES
      IMPORTED_LOCATION ${${package}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${${package}_INCLUDE_DIR})
  endif()
endmacro()

# Those of the optional libraries that Plait was built with.
macro(plait_find_optional mode)
  foreach(plait_library ${ARGN})
    string(TOUPPER ${plait_library} plait_name)
    if(PLAIT_HAS_${plait_name})
      plait_find(${plait_library} MODULE ${mode})
    endif()
  endforeach()
endmacro()

macro(plait_find_for_kernels)
  plait_find(fmt ${ARGN})
  if(NOT PLAIT_BLAS_HAS_LAPACK)
    plait_find(LAPACK ${ARGN})
  endif()
endmacro()

macro(plait_find_for_comm)
  if(PLAIT_ENABLE_MPI)
    set(MPI_CXX_SKIP_MPICXX ON)
    plait_find(MPI ${ARGN} COMPONENTS CXX)
  endif()
endmacro()

macro(plait_find_for_io)
  # FindHDF5 compiles a C program.
  enable_language(C)
  set(HDF5_PREFER_PARALLEL ${PLAIT_ENABLE_MPI})
  plait_find(HDF5 ${ARGN} COMPONENTS C)
  plait_find(ZLIB ${ARGN})
  plait_find_optional(${ARGN} LZF Zip)
endmacro()

macro(plait_find_for_media)
  plait_find_optional(${ARGN} PNG JPEG TIFF Exif)
endmacro()

macro(plait_find_for_patterns)
  plait_find_optional(${ARGN} Highway)
endmacro()

macro(plait_find_for_ml)
  plait_find_optional(${ARGN} Scotch)
endmacro()
