#include <plait/core/blas.hpp>

#include <KokkosBlas3_gemm.hpp>

namespace plait {
namespace {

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
