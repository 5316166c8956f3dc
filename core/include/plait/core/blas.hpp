#pragma once

#include <plait/core/array.hpp>

namespace plait {

struct GemmOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  double beta = 0;
};

/// c = alpha · op(a) · op(b) + beta · c, by Kokkos Kernels and the BLAS beneath it.
/// With beta = 0, c is not read.
void gemm(const Exec& exec, const Array<const float, 2>& a, const Array<const float, 2>& b,
          const Array<float, 2>& c, GemmOptions options = {});
void gemm(const Exec& exec, const Array<const double, 2>& a, const Array<const double, 2>& b,
          const Array<double, 2>& c, GemmOptions options = {});

}  // namespace plait
