#pragma once

namespace plait::detail {

/// Consumes the `--kokkos-*` arguments.
void start_kokkos(int& argc, char** argv);

}  // namespace plait::detail
