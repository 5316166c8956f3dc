# A user's project that builds Plait as a part of itself, without MPI or any codec.
cmake_minimum_required(VERSION 3.25)
project(FetchedPlaitConsumer LANGUAGES C CXX)

set(PLAIT_ENABLE_MPI OFF CACHE BOOL "")
foreach(package LZF Zip PNG JPEG TIFF Exif FFmpeg CLI11)
  set(CMAKE_DISABLE_FIND_PACKAGE_${package} ON)
endforeach()

include(FetchContent)
FetchContent_Declare(Plait GIT_REPOSITORY ${PLAIT_URL} GIT_TAG ${PLAIT_COMMIT})
FetchContent_MakeAvailable(Plait)

add_executable(no_codecs no_codecs.cpp)
target_link_libraries(no_codecs PRIVATE plait::core)

enable_testing()
add_test(NAME no_codecs COMMAND no_codecs)
