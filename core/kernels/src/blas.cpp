#include <plait/core/blas.hpp>

#include <plait/core/fused_product.hpp>

#include <KokkosKernels_config.h>

#include <algorithm>

// Kokkos Kernels has no vendor's product for SYCL.
#if defined(KOKKOS_ENABLE_SYCL) ||                                                \
    (defined(KOKKOS_ENABLE_HIP) && !defined(KOKKOSKERNELS_ENABLE_TPL_ROCBLAS)) || \
    (defined(KOKKOS_ENABLE_CUDA) && !defined(KOKKOSKERNELS_ENABLE_TPL_CUBLAS))
#define PLAIT_OWN_GEMM
#else
#include <KokkosBlas3_gemm.hpp>
#endif

namespace plait {
namespace {

/// A matrix or its transpose, for either side of a product with scalar lanes.
template <class T>
struct EitherWay : SteppedRows<T> {
  KOKKOS_FUNCTION T operator()(int k, simd::Slice<T> at) const {
    return this->row(k)[at.first * this->layout.step];
  }
};

template <class T>
EitherWay<T> either_way(const Array<const T, 2>& matrix, bool transposed) {
  const Index stride = extent(matrix, 1);
  return {{matrix.data(), transposed ? 1 : stride, {.step = transposed ? stride : 1}}};
}

template <class T>
struct ScaleAndAdd {
  T* data;
  Index stride;
  T alpha;
  T beta;

  KOKKOS_FUNCTION void operator()(int m, simd::Slice<T> at, T sum) const {
    T& entry = data[m * stride + at.first];
    entry = beta == 0 ? alpha * sum : alpha * sum + beta * entry;
  }
};

/// On a device, Kokkos Kernels adds the parts of a small aᵀ · b atomically, even if it has cuBLAS.
/// That does not repeat.
[[maybe_unused]] bool needs_own_product([[maybe_unused]] GemmOptions options,
                                        [[maybe_unused]] Index results) {
#ifdef PLAIT_OWN_GEMM
  return true;
#else
  return options.transpose_a && !options.transpose_b && results < 100;
#endif
}

template <class T>
void checked_gemm(const Exec& exec, const Array<const T, 2>& a, const Array<const T, 2>& b,
                  const Array<T, 2>& c, GemmOptions options) {
  const Index rows = extent(a, options.transpose_a ? 1 : 0);
  const Index depth = extent(a, options.transpose_a ? 0 : 1);
  const Index columns = extent(b, options.transpose_b ? 0 : 1);
  require_shape("the right factor of a product", shape_of(b),
                options.transpose_b ? Shape{columns, depth} : Shape{depth, columns});
  require_shape("the result of a product", shape_of(c), {rows, columns});
  if (c.size() == 0) return;

  const auto beta = static_cast<T>(options.beta);
  if (depth == 0) {
    T* const out = c.data();
    Kokkos::parallel_for(
        "plait::core::scale", Range<>(exec, 0, size_of(c)),
        KOKKOS_LAMBDA(Index i) { out[i] = beta == 0 ? T{} : beta * out[i]; });
    return;
  }
  if constexpr (team_form) {
    if (needs_own_product(options, size_of(c))) {
      require(std::max({rows, columns, depth}) <= simd::largest<int>, "a product is ", rows, "×",
              columns, " with depth ", depth, "; expected each below 2^31");
      fused_product("plait::core::gemm", exec,
                    {static_cast<int>(rows), static_cast<int>(columns), static_cast<int>(depth)},
                    either_way<T>(a, options.transpose_a), either_way<T>(b, options.transpose_b),
                    ScaleAndAdd<T>{c.data(), columns, static_cast<T>(options.alpha), beta});
      return;
    }
  }
#ifndef PLAIT_OWN_GEMM
  const char* const op_a = options.transpose_a ? "T" : "N";
  const char* const op_b = options.transpose_b ? "T" : "N";
#if KOKKOS_VERSION >= 40000
  KokkosBlas::gemm(exec, op_a, op_b, static_cast<T>(options.alpha), a, b, beta, c);
#else
  // This version runs on the default instance only.
  exec.fence();
  KokkosBlas::gemm(op_a, op_b, static_cast<T>(options.alpha), a, b, beta, c);
  Exec().fence();
#endif
#endif
}

template <class T>
void gemm_on_views(const Exec& exec, const AnyView<const T, 2>& a, const AnyView<const T, 2>& b,
                   const AnyView<T, 2>& c, GemmOptions options) {
  const Array<T, 2> result = c.packed(exec);
  checked_gemm<T>(exec, a.packed(exec), b.packed(exec), result, options);
  c.unpack(exec, result);
}

}  // namespace

void gemm(const Exec& exec, const AnyView<const float, 2>& a, const AnyView<const float, 2>& b,
          const AnyView<float, 2>& c, GemmOptions options) {
  gemm_on_views<float>(exec, a, b, c, options);
}

void gemm(const Exec& exec, const AnyView<const double, 2>& a, const AnyView<const double, 2>& b,
          const AnyView<double, 2>& c, GemmOptions options) {
  gemm_on_views<double>(exec, a, b, c, options);
}

}  // namespace plait
