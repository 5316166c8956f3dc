# A user's project that builds Plait as a part of itself. Its source is an example, copied beside it.
cmake_minimum_required(VERSION 3.25)
project(FetchedPlaitConsumer LANGUAGES C CXX)

include(FetchContent)
FetchContent_Declare(Plait GIT_REPOSITORY ${PLAIT_URL} GIT_TAG ${PLAIT_COMMIT})
FetchContent_MakeAvailable(Plait)

add_executable(consumer core.cpp)
target_link_libraries(consumer PRIVATE plait::core)

enable_testing()
add_test(NAME consumer COMMAND consumer)
