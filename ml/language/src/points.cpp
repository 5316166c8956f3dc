#include "points.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <numeric>
#include <vector>

namespace plait::ml {
namespace {

constexpr int gathered_together = 8;

template <class Points, class T = typename Points::Scalar>
struct GatherRows {
  Points points;
  const int* rows;
  Index count;
  StoreRows<T> target;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index first = block.index() * gathered_together;
    const Index end = first + rows_from(first, gathered_together, count);
    for (Index m = first; m < end; ++m) {
      if (m + 1 < end) points.prefetch(rows[m + 1]);
      points.expand(block, rows[m], target.data + m * target.stride);
    }
  }
};

}  // namespace

Array<int, 1> counting(const Exec& exec, Index count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return upload(exec, "plait::ml::counting", numbers);
}

template <class T>
void gather_rows(const Exec& exec, const Samples<T>& samples, const int* rows, Index count,
                 StoreRows<T> target) {
  with_points(samples, [&](auto points) {
    for_each_block("plait::ml::gather_rows", exec, {.blocks = ceil_div(count, gathered_together)},
                   GatherRows<decltype(points)>{points, rows, count, target});
  });
}

PLAIT_INSTANTIATE(gather_rows);

}  // namespace plait::ml
