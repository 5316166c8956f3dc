#include "nearest/distances.hpp"

#include <algorithm>

#include "points.hpp"

namespace plait::ml::nearest {
namespace {

template <class Points, class T = typename Points::Scalar>
struct MeasureRows {
  Points points;
  DistanceQuery<T> query;
  T* out;
  double* block_sums;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    using Wide = typename Block::template Lane<double>;
    const Index first = block.index() * measured_together;
    const int rows = rows_from(first, measured_together, points.rows);
    block.for_each(rows, [&](int m) {
      const Index i = first + m;
      const T cap = query.caps == nullptr ? simd::infinity<T> : query.caps[i];
      for (int p = 0; p < query.count; ++p) {
        const Index j = query.labels == nullptr ? p : query.labels[i];
        out[p * points.rows + i] =
            simd::min(cap, points.template squared_distance<L>(i, query.points + j * points.columns,
                                                               query.squared_norms[j]));
      }
    });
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
                   {.blocks = ceil_div(samples.rows, measured_together)},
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

template void measure_distances(const Exec&, const Samples<float>&, const DistanceQuery<float>&,
                                float*, double*);
template void measure_distances(const Exec&, const Samples<double>&, const DistanceQuery<double>&,
                                double*, double*);
template void row_distances(const Exec&, const Samples<float>&, const DistanceQuery<float>&,
                            float*);
template void row_distances(const Exec&, const Samples<double>&, const DistanceQuery<double>&,
                            double*);
template std::vector<float> fetch_rows(const Exec&, const Samples<float>&, RowSplit,
                                       const std::vector<Index>&, const Communicator&);
template std::vector<double> fetch_rows(const Exec&, const Samples<double>&, RowSplit,
                                        const std::vector<Index>&, const Communicator&);

}  // namespace plait::ml::nearest
