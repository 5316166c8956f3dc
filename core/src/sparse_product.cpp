#include <plait/core/sparse_product.hpp>

#include <KokkosSparse_CrsMatrix.hpp>
#include <KokkosSparse_spmv.hpp>

namespace plait {

template <class T>
void spmv(const Exec& exec, const CompressedRows<T>& a, const Array<const T, 1>& x,
          const Array<T, 1>& y) {
  const Index rows = size_of(a.offsets) - 1;
  require_shape("the right factor of a sparse product", shape_of(x), {a.width});
  require_shape("the result of a sparse product", shape_of(y), {rows});
  if (a.values.size() == 0) return fill(exec, y, T{});

  using Matrix = KokkosSparse::CrsMatrix<const T, const int, Kokkos::Device<Exec, Memory>,
                                         Kokkos::MemoryTraits<Kokkos::Unmanaged>, const Index>;
  const Matrix matrix("plait::core::sparse_matrix", static_cast<int>(rows),
                      static_cast<int>(a.width), size_of(a.values),
                      typename Matrix::values_type(a.values.data(), a.values.size()),
                      typename Matrix::row_map_type(a.offsets.data(), a.offsets.size()),
                      typename Matrix::index_type(a.columns.data(), a.columns.size()));
  // The call that every supported version has runs on the default instance.
  exec.fence();
  KokkosSparse::spmv("N", T{1}, matrix, x, T{0}, y);
  Exec().fence();
}

template void spmv(const Exec&, const CompressedRows<float>&, const Array<const float, 1>&,
                   const Array<float, 1>&);
template void spmv(const Exec&, const CompressedRows<double>&, const Array<const double, 1>&,
                   const Array<double, 1>&);

}  // namespace plait
