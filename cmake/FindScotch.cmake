# PT-Scotch 7 or later, which is three libraries. Defines PlaitScotch::ptscotch.
find_path(Scotch_INCLUDE_DIR ptscotch.h PATH_SUFFIXES scotch)
find_library(Scotch_LIBRARY ptscotch)
find_library(Scotch_SERIAL_LIBRARY scotch)
find_library(Scotch_ERROR_LIBRARY ptscotcherr)
if(EXISTS "${Scotch_INCLUDE_DIR}/scotch.h")
  file(STRINGS "${Scotch_INCLUDE_DIR}/scotch.h" Scotch_VERSION REGEX "define SCOTCH_VERSION ")
  string(REGEX MATCH "[0-9]+" Scotch_VERSION "${Scotch_VERSION}")
endif()
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Scotch VERSION_VAR Scotch_VERSION
  REQUIRED_VARS Scotch_LIBRARY Scotch_SERIAL_LIBRARY Scotch_ERROR_LIBRARY Scotch_INCLUDE_DIR)
if(Scotch_FOUND AND NOT TARGET PlaitScotch::ptscotch)
  add_library(PlaitScotch::ptscotch INTERFACE IMPORTED)
  target_include_directories(PlaitScotch::ptscotch INTERFACE ${Scotch_INCLUDE_DIR})
  target_link_libraries(PlaitScotch::ptscotch INTERFACE
    ${Scotch_LIBRARY} ${Scotch_SERIAL_LIBRARY} ${Scotch_ERROR_LIBRARY})
endif()
