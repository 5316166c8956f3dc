# The parts of FFmpeg that decode video. Sets PlaitVideo_INCLUDE_DIRS and PlaitVideo_LIBRARY_DIRS.
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(PlaitVideo QUIET libavformat libavcodec libavutil libswscale)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(FFmpeg REQUIRED_VARS PlaitVideo_FOUND)
