# What the static libraries link to. Plait's build and its installed package both read this file,
# each with its own plait_find.
if(PLAIT_ENABLE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  plait_find(MPI COMPONENTS CXX)
endif()

set(HDF5_PREFER_PARALLEL ${PLAIT_ENABLE_MPI})
plait_find(HDF5 COMPONENTS C)
plait_find(fmt)
plait_find(ZLIB)
plait_find(PNG)
plait_find(JPEG)
plait_find(PkgConfig)
pkg_check_modules(PlaitVideo REQUIRED QUIET IMPORTED_TARGET
  libavformat libavcodec libavutil libswscale)

if(NOT TARGET PlaitCsv::csv)
  find_library(PLAIT_CSV_LIBRARY csv REQUIRED)
  find_path(PLAIT_CSV_INCLUDE_DIR csv.h REQUIRED)
  add_library(PlaitCsv::csv UNKNOWN IMPORTED)
  set_target_properties(PlaitCsv::csv PROPERTIES
    IMPORTED_LOCATION ${PLAIT_CSV_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${PLAIT_CSV_INCLUDE_DIR})
endif()
