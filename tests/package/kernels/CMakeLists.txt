# A user's project that takes one part of an installed Plait, and has a -march of its own.
cmake_minimum_required(VERSION 3.25)
project(PlaitKernelsConsumer LANGUAGES CXX)

find_package(Plait 0.1 REQUIRED COMPONENTS kernels)
if(TARGET plait::comm OR TARGET plait::io OR DEFINED MPI_FOUND OR DEFINED HDF5_FOUND)
  message(FATAL_ERROR "The package looked for more than it was asked for.")
endif()

add_executable(product product.cpp)
target_link_libraries(product PRIVATE plait::kernels)
target_compile_options(product PRIVATE -march=native)

enable_testing()
add_test(NAME product COMMAND product)
