#include <plait/core/sparse_product.hpp>

#include <plait/core/block.hpp>

namespace plait {
namespace {

/// Kokkos Kernels' product takes no execution-space instance before its version 4.
template <class T>
struct MultiplySparseRows {
  const Index* offsets;
  const int* columns;
  const T* values;
  const T* x;
  T* y;
  Index rows;
  /// With 1, the block's threads or lanes share the row; else each thread takes whole rows.
  int block_rows;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index top = block.index() * block_rows;
    if (block_rows == 1) {
      const Index first = offsets[top];
      const auto count = static_cast<int>(offsets[top + 1] - first);
      const T total = block.template sum<T>(count, [&](simd::Slice<L> at) PLAIT_INLINE {
        const int* const own = columns + first + at.first;
        return at.load(values + first) *
               simd::generate<L>([&](int i) { return i < at.count ? x[own[i]] : T{}; });
      });
      return block.single([&] { y[top] = total; });
    }
    block.for_each(static_cast<int>(simd::min<Index>(block_rows, rows - top)), [&](int m) {
      T total{};
      for (Index e = offsets[top + m]; e < offsets[top + m + 1]; ++e) {
        total += values[e] * x[columns[e]];
      }
      y[top + m] = total;
    });
  }
};

}  // namespace

template <class T>
void spmv(const Exec& exec, const CompressedRows<T>& a,
          const std::type_identity_t<AnyView<const T, 1>>& x,
          const std::type_identity_t<AnyView<T, 1>>& y) {
  constexpr int long_row = 256;
  const Index rows = size_of(a.offsets) - 1;
  require_shape("the right factor of a sparse product", x.shape(), {a.width});
  require_shape("the result of a sparse product", y.shape(), {rows});
  const Array<const T, 1> factor = x.packed(exec);
  const Array<T, 1> result = y.packed(exec);
  const int block_rows = size_of(a.values) >= long_row * rows ? 1 : 256;
  for_each_block("plait::core::spmv", exec, {.blocks = ceil_div(rows, block_rows)},
                 MultiplySparseRows<T>{a.offsets.data(), a.columns.data(), a.values.data(),
                                       factor.data(), result.data(), rows, block_rows});
  y.unpack(exec, result);
}

template void spmv(const Exec&, const CompressedRows<float>&, const AnyView<const float, 1>&,
                   const AnyView<float, 1>&);
template void spmv(const Exec&, const CompressedRows<double>&, const AnyView<const double, 1>&,
                   const AnyView<double, 1>&);

}  // namespace plait
