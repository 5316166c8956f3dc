#pragma once

#include <plait/core/any_view.hpp>

namespace plait {

struct GemmOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  double beta = 0;
};

/// c = alpha · op(a) · op(b) + beta · c, by Kokkos Kernels and the BLAS beneath it.
/// With beta = 0, c is not read.
void gemm(const Exec& exec, const AnyView<const float, 2>& a, const AnyView<const float, 2>& b,
          const AnyView<float, 2>& c, GemmOptions options = {});
void gemm(const Exec& exec, const AnyView<const double, 2>& a, const AnyView<const double, 2>& b,
          const AnyView<double, 2>& c, GemmOptions options = {});

}  // namespace plait
