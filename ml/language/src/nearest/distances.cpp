#include "nearest/distances.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>

#include "points.hpp"

namespace plait::ml::nearest {
namespace {

/// A team's threads that share one long row, so that their reads coalesce.
constexpr int threads_per_row = 32;
constexpr int shared_rows = 32;

template <class Points, class T = typename Points::Scalar>
struct MeasureRows {
  Points points;
  DistanceQuery<T> query;
  T* out;
  double* block_sums;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index first = block.index() * measured_together;
    const int rows = rows_from(first, measured_together, points.rows);
    if constexpr (!Points::sparse && team_form) {
      if (points.columns >= threads_per_row) {
        for (int top = 0; top < rows; top += shared_rows)
          measure_together(block, first + top, rows_from(top, shared_rows, rows));
        return add_up(block, first, rows);
      }
    }
    block.for_each(rows, [&](int m) {
      for (int p = 0; p < query.count; ++p) {
        const Index j = point_of(first + m, p);
        write(first + m, p,
              points.template squared_distance<L>(first + m, query.points + j * points.columns,
                                                  query.squared_norms[j]));
      }
    });
    add_up(block, first, rows);
  }

  KOKKOS_FORCEINLINE_FUNCTION Index point_of(Index i, int p) const {
    return query.labels == nullptr ? p : query.labels[i];
  }

  KOKKOS_FORCEINLINE_FUNCTION void write(Index i, int p, T square) const {
    out[p * points.rows + i] = query.caps == nullptr ? square : simd::min(query.caps[i], square);
  }

  template <class Block>
  KOKKOS_FUNCTION void measure_together(const Block& block, Index first, int rows) const {
    constexpr int stride = threads_per_row + 1;
    T* const parts = block.template scratch<T>();
    for (int p = 0; p < query.count; ++p) {
      block.for_each(rows * threads_per_row, [&](int t) {
        const int m = t / threads_per_row;
        const T* const own = points.row(first + m);
        const T* const other = query.points + point_of(first + m, p) * points.columns;
        T sum = 0;
        for (int f = t % threads_per_row; f < points.columns; f += threads_per_row)
          sum += (own[f] - other[f]) * (own[f] - other[f]);
        parts[m * stride + t % threads_per_row] = sum;
      });
      block.for_each(rows, [&](int m) {
        T sum = 0;
        for (int t = 0; t < threads_per_row; ++t) sum += parts[m * stride + t];
        write(first + m, p, sum);
      });
    }
  }

  template <class Block>
  KOKKOS_FUNCTION void add_up(const Block& block, Index first, int rows) const {
    using Wide = typename Block::template Lane<double>;
    for (int p = 0; p < query.count; ++p) {
      const double sum = block.template sum<double>(rows, [&](auto at) {
        return simd::convert<Wide>(at.load(out + p * points.rows + first));
      });
      block.single(
          [&] { block_sums[p * ceil_div(points.rows, measured_together) + block.index()] = sum; });
    }
  }
};

}  // namespace

template <class T>
void measure_distances(const Exec& exec, const Samples<T>& samples, const DistanceQuery<T>& query,
                       T* out, double* block_sums) {
  with_points(samples, [&](auto points) {
    for_each_block("plait::ml::nearest_distances", exec,
                   {.blocks = ceil_div(samples.rows, measured_together),
                    .scratch_bytes = shared_rows * (threads_per_row + 1) * Index{sizeof(T)}},
                   MeasureRows<decltype(points)>{points, query, out, block_sums});
  });
}

template <class T>
void row_distances(const Exec& exec, const Samples<T>& samples, const DistanceQuery<T>& query,
                   T* out) {
  const auto sums = allocate<double>(exec, "plait::ml::nearest_distance_sums",
                                     ceil_div(samples.rows, measured_together));
  measure_distances(exec, samples, query, out, sums.data());
  exec.fence();
}

template <class T>
std::vector<T> fetch_rows(const Exec& exec, const Samples<T>& samples, RowSplit split,
                          const std::vector<Index>& rows, const Communicator& ranks) {
  const Index n = samples.features;
  const auto is_own = [&](Index row) {
    return row >= split.first && row < split.first + samples.rows;
  };
  std::vector<int> own;
  for (const Index row : rows) {
    if (is_own(row)) own.push_back(static_cast<int>(row - split.first));
  }
  const auto list = upload(exec, "plait::ml::nearest_fetch_list", own);
  const auto gathered = allocate<T>(exec, "plait::ml::nearest_fetched", own.size(), n);
  gather_rows(exec, samples, list.data(), size_of(list), StoreRows<T>{gathered.data(), n});
  const auto values = download(exec, gathered);

  std::vector<T> all(rows.size() * n);
  Index next = 0;
  for (std::size_t m = 0; m < rows.size(); ++m) {
    if (is_own(rows[m])) std::copy_n(values.data() + n * next++, n, all.data() + m * n);
  }
  ranks.all_reduce(std::span(all));
  return all;
}

template <class T>
Matrix<T> squared_distances(const Samples<T>& samples, const Matrix<const T>& points) {
  const Exec& exec = points.exec();
  const Vector<double> norms = row_sums(square(cast<double>(points)));
  auto squares = Matrix<T>::uninitialized(exec, points.rows(), samples.rows);
  const auto sums =
      Matrix<double>::uninitialized(exec, points.rows(), ceil_div(samples.rows, measured_together));
  measure_distances<T>(exec, samples,
                       {points.data(), norms.data(), static_cast<int>(points.rows())},
                       squares.data(), sums.data());
  exec.fence();
  return squares;
}

PLAIT_INSTANTIATE(squared_distances);
PLAIT_INSTANTIATE(measure_distances);
PLAIT_INSTANTIATE(row_distances);
PLAIT_INSTANTIATE(fetch_rows);

}  // namespace plait::ml::nearest
