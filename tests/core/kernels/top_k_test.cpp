#include <plait/core/array.hpp>
#include <plait/core/top_k.hpp>

#include <algorithm>
#include <cmath>

#include "support/support.hpp"

namespace plait {
namespace {

/// Names run against the columns, so that a tie decided by position shows.
struct ListLargest {
  const double* values;
  int columns;
  int k;
  int* names;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    auto* const best = block.template scratch<Largest<double>>();
    top_k(
        block, best, k, columns, [&](auto at) { return at.load(values); },
        [&](int i) { return columns - i; });
    block.for_each(k, [&](int i) { names[i] = best[i].column; });
  }
};

TEST(TopK, MatchesASortWithTiesAndGaps) {
  for (const int columns : {0, 1, 7, 300, 700}) {
    auto values = test::uniform_values<double>(columns, columns);
    std::vector<std::pair<double, int>> sorted;
    for (int i = 0; i < columns; ++i) {
      values[i] = std::round(20 * values[i]);
      if (i % 5 == 3) values[i] = i % 2 == 0 ? -simd::infinity<double> : std::nan("");
      if (std::isfinite(values[i])) sorted.emplace_back(-values[i], columns - i);
    }
    std::sort(sorted.begin(), sorted.end());
    const auto on_device = upload(Exec(), "values", values);
    for (const int k : {1, 5, 32, 260}) {
      std::vector<int> expected(k, -1);
      for (int i = 0; i < k && i < std::ssize(sorted); ++i) expected[i] = sorted[i].second;
      const auto names = allocate<int>(Exec(), "names", k);
      for_each_block("top_k", Exec(), {1, top_k_room(k) * Index{sizeof(Largest<double>)}},
                     ListLargest{on_device.data(), columns, k, names.data()});
      EXPECT_EQ(download(Exec(), names), expected) << k << " of " << columns;
    }
  }
}

}  // namespace
}  // namespace plait
