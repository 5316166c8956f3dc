#!/usr/bin/env bash
# Usage: kokkos.sh [--check] PRESET [CMAKE_OPTION...]
# Builds Kokkos and Kokkos Kernels 3.4.01 for a preset, unless the user has their own.
# --check stops before the build, which is all that needs Plait's packages.
# PLAIT_KOKKOS_SOURCE names a folder that kokkos_source.sh has filled, and PLAIT_OPENBLAS one with
# an OpenMP build of OpenBLAS.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
check=no
[[ $1 != --check ]] || { check=yes; shift; }
preset=$1
user_options=("${@:2}")
cache=${PLAIT_CACHE:-$HOME/.cache/plait}

give_up() {
  echo "$1" >&2
  echo "Install Kokkos and Kokkos Kernels (${least:-3.4} or later) and add them to CMAKE_PREFIX_PATH." >&2
  exit 1
}

# CMake 4 lists them only when it is verbose.
preset_variables=$(cmake -S "$here/../.." --preset "$preset" -N --log-level=VERBOSE)
setting() {
  { sed -n "s/^ *$1\(:[A-Z]*\)\?=\"\(.*\)\"/\2/p" <<<"$preset_variables"
    printf '%s\n' "${user_options[@]}" | sed -n "s/^-D$1\(:[A-Z]*\)\?=//p"; } | tail -n 1
}
backend=$(setting PLAIT_BACKEND)
flavour=$(setting PLAIT_KOKKOS_FLAVOUR)
cuda_arch=$(setting PLAIT_CUDA_ARCH)
prefix=$cache/kokkos-$flavour${cuda_arch:+-$cuda_arch}
[[ ! -e $prefix/complete ]] || exit 0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if cmake -S "$here/probe" -B "$work/probe" -G Ninja -DPLAIT_BACKEND="$backend" "${user_options[@]}" \
  >/dev/null 2>&1; then
  echo "Using the Kokkos in $(sed -n 's/^Kokkos_DIR:[A-Z]*=//p' "$work/probe/CMakeCache.txt")"
  exit 0
fi

[[ ! $backend =~ HIP|SYCL ]] ||
  least=4.7 give_up "No Kokkos for $backend was found, and this script builds none."

if [[ -v PLAIT_KOKKOS_SOURCE ]]; then
  cp -r "$PLAIT_KOKKOS_SOURCE"/{kokkos,kokkos-kernels} "$work"
else
  "$here/kokkos_source.sh" "$work" || give_up "The source of Kokkos could not be had."
fi
[[ $check == no ]] || exit 0

# Kokkos 3.4 predates Hopper, C++20 under nvcc and two signatures of CUDA 13.
adapt_to_cuda_13() {
  cd "$work/kokkos"
  sed -i 's/^default_arch="sm_35"/default_arch="sm_80"/; s/|-std=c++17)/|-std=c++17|-std=c++20)/' \
    bin/nvcc_wrapper
  sed -i -e '/^KOKKOS_ARCH_OPTION(AMPERE86/a KOKKOS_ARCH_OPTION(HOPPER90 GPU "Hopper CC 9.0")' \
    -e '/^CHECK_CUDA_ARCH(AMPERE86/a CHECK_CUDA_ARCH(HOPPER90 sm_90)' \
    -e 's/OR KOKKOS_ARCH_AMPERE86/& OR KOKKOS_ARCH_HOPPER90/' cmake/kokkos_arch.cmake
  sed -i '0,/^#ifdef KOKKOS_ENABLE_CUDA/s//#if 0/' core/src/Cuda/Kokkos_Cuda_Half.hpp
  # It cannot export the targets of CMake 4's FindCUDAToolkit, so it uses its own older copy.
  sed -i 's/^IF(CMAKE_VERSION VERSION_GREATER_EQUAL "3.17.0")/IF(FALSE)/' cmake/Modules/FindTPLCUDA.cmake
  nvcc --version | grep -qE 'release (1[3-9]|[2-9][0-9])\.' || return 0
  sed -i '/cudaMemPrefetchAsync/s/space.cuda_device(),/(cudaMemLocation{cudaMemLocationTypeDevice, &}), 0,/' \
    core/src/Cuda/Kokkos_CudaSpace.cpp
  sed -i 's/&cuda_node, 1))/\&cuda_node, nullptr, 1))/' core/src/Cuda/Kokkos_Cuda_Graph_Impl.hpp
}

install_project() {
  local log=$prefix.log
  { cmake -S "$work/$1" -B "$work/build-$1" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_CXX_STANDARD=17 -DCMAKE_CXX_EXTENSIONS=OFF \
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON "${@:2}" &&
    cmake --build "$work/build-$1" --target install; } >"$log" 2>&1 ||
    give_up "$(tail -n 20 "$log")"$'\n'"Building $1 failed; see $log."
}

# By its own path: Debian's alternatives prefer the pthread build, which fights Kokkos's threads.
openblas=${PLAIT_OPENBLAS:-/usr/lib/$(${CXX:-g++} -print-multiarch)/openblas-openmp}
kokkos=(-DKokkos_ENABLE_SERIAL=ON -DKokkos_ENABLE_OPENMP=ON)
kernels=(-DKokkos_ROOT="$prefix" -DKokkosKernels_ADD_DEFAULT_ETI=OFF
  -DKokkosKernels_ENABLE_TPL_BLAS=ON -DBLAS_LIBRARY_DIRS="$openblas" -DBLAS_LIBRARIES=openblas
  -DLAPACK_LIBRARY_DIRS="$openblas" -DLAPACK_LIBRARIES=openblas)
# Given, since finding it out takes a Fortran compiler.
kernels+=('-DF77_BLAS_MANGLE=(name,NAME) name ## _')
case $flavour in
  haswell) kokkos+=(-DKokkos_ARCH_HSW=ON) ;;
  knl) kokkos+=(-DKokkos_ARCH_KNL=ON) ;;
  serial) kokkos+=(-DKokkos_ENABLE_OPENMP=OFF) ;;
  debug) kokkos+=(-DKokkos_ENABLE_DEBUG_BOUNDS_CHECK=ON) ;;
  cuda)
    command -v nvcc >/dev/null || { echo "Install the CUDA toolkit and put nvcc on PATH." >&2; exit 1; }
    kokkos+=(-DKokkos_ENABLE_CUDA=ON -DKokkos_ENABLE_CUDA_LAMBDA=ON -DKokkos_ENABLE_CUDA_CONSTEXPR=ON
      "-DKokkos_ARCH_$cuda_arch=ON" -DCMAKE_CXX_COMPILER="$work/kokkos/bin/nvcc_wrapper")
    kernels+=(-DCMAKE_CXX_COMPILER="$prefix/bin/nvcc_wrapper"
      -DKokkosKernels_ENABLE_TPL_CUBLAS=ON -DKokkosKernels_ENABLE_TPL_CUSPARSE=OFF)
    ;;
esac

echo "Building Kokkos and Kokkos Kernels into $prefix"
# From version 13 on, GCC's other headers no longer bring this one along.
sed -i '0,/^#include/s//#include <cstdint>\n&/' "$work/kokkos/core/src/impl/Kokkos_MemoryPool.cpp"
[[ $flavour != cuda ]] || (adapt_to_cuda_13)
install_project kokkos "${kokkos[@]}"
install_project kokkos-kernels "${kernels[@]}"
touch "$prefix/complete"
