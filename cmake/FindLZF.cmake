# liblzf, which upstream ships without a package file. Defines PlaitLzf::lzf.
find_library(LZF_LIBRARY lzf)
find_path(LZF_INCLUDE_DIR lzf.h PATH_SUFFIXES liblzf)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LZF REQUIRED_VARS LZF_LIBRARY LZF_INCLUDE_DIR)

if(LZF_FOUND AND NOT TARGET PlaitLzf::lzf)
  add_library(PlaitLzf::lzf UNKNOWN IMPORTED)
  set_target_properties(PlaitLzf::lzf PROPERTIES
    IMPORTED_LOCATION ${LZF_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${LZF_INCLUDE_DIR})
endif()
