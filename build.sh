#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"

usage() {
  cat <<'EOF'
Usage: ./build.sh [--preset NAME] [--no-install] [build|setup|test|demo] [CMAKE_OPTION...]

  build   set up and build the library and build/NAME/bin/plait (the default)
  setup   install packages, provide Kokkos and configure, but build nothing
  test    build, then run the tests
  demo    build, then run the three strands on Fashion-MNIST

  --preset NAME  native (default), haswell, knl, knl-tiles, arm, serial, portable, lean, cuda,
                 hip, sycl or debug
  --no-install   install no packages: the dependencies come from modules or Spack

A Kokkos and Kokkos Kernels that CMake can find (CMAKE_PREFIX_PATH, Kokkos_ROOT) are used.
Otherwise both are built into PLAIT_CACHE (default ~/.cache/plait).
EOF
}

preset=native action=build install=yes cmake_options=()
while (($#)); do
  case $1 in
    --preset) preset=${2:?--preset needs a name}; shift ;;
    --no-install) install=no ;;
    build | setup | test | demo) action=$1 ;;
    -D*) cmake_options+=("$1") ;;
    -h | --help) usage; exit 0 ;;
    *) echo "build.sh: unknown argument '$1'; see ./build.sh --help" >&2; exit 2 ;;
  esac
  shift
done

[[ $install == no ]] || cmake/setup/packages.sh cmake/setup/{,command_and_test_}packages.txt
cmake/setup/kokkos.sh "$preset" "${cmake_options[@]}"
cmake --preset "$preset" --log-level=WARNING "${cmake_options[@]}" >/dev/null

export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
case $action in
  build) cmake --build --preset "$preset" --target plait_product ;;
  demo) cmake --build --preset "$preset" --target plait && "build/$preset/bin/plait" demo ;;
  test) cmake --build --preset "$preset" && ctest --preset "$preset" ;;
esac
