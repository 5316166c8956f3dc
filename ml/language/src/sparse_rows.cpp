#include "sparse_rows.hpp"

#include "points.hpp"

namespace plait::ml {
namespace {

constexpr int sparse_rows_together = 32;

template <class T, class R>
struct CombineRightRows {
  SparsePoints<T> points;
  const R* right;
  R* product;
  int columns;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<R>;
    constexpr int width = simd::width<L>;
    constexpr int span = simd::is_vector<L> ? 4 * width : 1;
    const Index top = block.index() * sparse_rows_together;
    const int spans = ceil_div(columns, span);
    block.for_each(rows_from(top, sparse_rows_together, points.rows) * spans, [&](int task) {
      const Index row = top + task / spans;
      const int first = task % spans * span;
      const int count = simd::min(+span, columns - first);
      if (count <= width) return combine<L, 1>(row, first, count);
      if (count <= 2 * width) return combine<L, 2>(row, first, count);
      count <= 3 * width ? combine<L, 3>(row, first, count) : combine<L, 4>(row, first, count);
    });
  }

  template <class L, int Lanes>
  KOKKOS_FORCEINLINE_FUNCTION void combine(Index row, int first, int count) const {
    constexpr int width = simd::width<L>;
    const auto lane = [&](int i) PLAIT_INLINE {
      return simd::Slice<L>{first + i * width, i + 1 < Lanes ? width : count - i * width};
    };
    L sums[Lanes] = {};
    for (Index e = points.starts[row]; e < points.starts[row + 1]; ++e) {
      const R* const line = right + Index{points.features[e]} * columns;
      for (int i = 0; i < Lanes; ++i) sums[i] += R{points.values[e]} * lane(i).load(line);
    }
    for (int i = 0; i < Lanes; ++i) lane(i).store(product + row * columns, sums[i]);
  }
};

}  // namespace

template <class T, class R>
void multiply_sparse_rows(const Samples<T>& samples, const Matrix<const R>& right,
                          const Matrix<R>& product) {
  require(right.columns() <= simd::largest<int> / sparse_rows_together, "a sparse product has ",
          right.columns(), " columns; expected fewer than 2^26");
  for_each_block("plait::ml::sparse_product", product.exec(),
                 {.blocks = ceil_div(samples.rows, sparse_rows_together), .multiplies = false},
                 CombineRightRows<T, R>{sparse_points(samples), right.data(), product.data(),
                                        static_cast<int>(right.columns())});
}

template decltype(multiply_sparse_rows<float, float>) multiply_sparse_rows<float, float>;
template decltype(multiply_sparse_rows<float, double>) multiply_sparse_rows<float, double>;
template decltype(multiply_sparse_rows<double, double>) multiply_sparse_rows<double, double>;

}  // namespace plait::ml
