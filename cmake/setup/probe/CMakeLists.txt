# Configures only if the user's environment already offers Kokkos and Kokkos Kernels.
cmake_minimum_required(VERSION 3.25)
project(PlaitKokkosProbe CXX)
find_package(Kokkos REQUIRED)
find_package(KokkosKernels REQUIRED)
include(../../CheckKokkos.cmake)
