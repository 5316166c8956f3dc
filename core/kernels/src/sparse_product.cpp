#include <plait/core/sparse_product.hpp>

#include <plait/core/block.hpp>
#include <plait/core/detail/instantiate.hpp>

namespace plait {
namespace {

/// Blocks take like amounts of work and not of rows, since the lengths of real rows differ widely.
/// A row counts as so many entries beside its own.
constexpr int row_overhead = 8;
constexpr int block_work = 8192;
/// A block's threads or lanes share a row of this length; a shorter one is one thread's.
constexpr int long_row = 256;

/// Kokkos Kernels' product takes no execution-space instance before its version 4.
template <class T>
struct MultiplySparseRows {
  const Index* offsets;
  const int* columns;
  const T* values;
  const T* x;
  T* y;
  Index rows;

  KOKKOS_FUNCTION Index first_row_of(Index block) const {
    Index low = 0;
    for (Index high = rows; low < high;) {
      const Index middle = (low + high) / 2;
      if (offsets[middle] - offsets[0] + row_overhead * middle < block * block_work) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  /// Four sums, so that no addition waits for the one before.
  KOKKOS_FORCEINLINE_FUNCTION T short_product(Index e, Index end) const {
    T sums[4] = {};
    for (; e + 4 <= end; e += 4) {
      for (int i = 0; i < 4; ++i) sums[i] += values[e + i] * x[columns[e + i]];
    }
    for (; e < end; ++e) sums[0] += values[e] * x[columns[e]];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index top = first_row_of(block.index());
    const auto count = static_cast<int>(first_row_of(block.index() + 1) - top);
    const Index* const starts = offsets + top;
    const auto is_long = [&](int m) { return starts[m + 1] - starts[m] >= long_row; };
    block.for_each(count, [&](int m) {
      if (!is_long(m)) y[top + m] = short_product(starts[m], starts[m + 1]);
    });
    int* const listed = block.template scratch<int>();
    const int long_rows = block.select(count, listed, is_long);
    for (int i = 0; i < long_rows; ++i) {
      const Index first = starts[listed[i]];
      const auto length = static_cast<int>(starts[listed[i] + 1] - first);
      const T total = block.template sum<T>(length, [&](simd::Slice<L> at) PLAIT_INLINE {
        const int* const own = columns + first + at.first;
        return at.load(values + first) *
               simd::generate<L>([&](int j) { return j < at.count ? x[own[j]] : T{}; });
      });
      block.single([&] { y[top + listed[i]] = total; });
    }
  }
};

}  // namespace

template <class T>
void spmv(const Exec& exec, const CompressedRows<T>& a,
          const std::type_identity_t<AnyView<const T, 1>>& x,
          const std::type_identity_t<AnyView<T, 1>>& y) {
  const Index rows = size_of(a.offsets) - 1;
  require_shape("the right factor of a sparse product", x.shape(), {a.width});
  require_shape("the result of a sparse product", y.shape(), {rows});
  const Array<const T, 1> factor = x.packed(exec);
  const Array<T, 1> result = y.packed(exec);
  for_each_block("plait::core::spmv", exec,
                 {.blocks = ceil_div(size_of(a.values) + row_overhead * rows, block_work),
                  .scratch_bytes = (block_work / row_overhead + 1) * Index{sizeof(int)}},
                 MultiplySparseRows<T>{a.offsets.data(), a.columns.data(), a.values.data(),
                                       factor.data(), result.data(), rows});
  y.unpack(exec, result);
}

PLAIT_INSTANTIATE(spmv);

}  // namespace plait
