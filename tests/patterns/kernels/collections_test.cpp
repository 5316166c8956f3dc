#include <plait/patterns/collections.hpp>

#include <numeric>

#include "support/support.hpp"

namespace plait::patterns {
namespace {

constexpr Index collection_sizes[] = {0, 1, 3, 17, 100, 4099, 70001};

struct IsMultipleOfThree {
  KOKKOS_FUNCTION bool operator()(int x) const { return x % 3 == 0; }
};
struct Remainder {
  KOKKOS_FUNCTION int operator()(int x) const { return x % 4; }
};
struct Offset {
  KOKKOS_FUNCTION Index operator()(int x, Index k) const { return 10 * x + k; }
};
struct LastUnlessZero {
  KOKKOS_FUNCTION int operator()(int a, int b) const { return b != 0 ? b : a; }
};
struct AddTo {
  int* bins;
  KOKKOS_FUNCTION void operator()(int x) const { Kokkos::atomic_add(bins + (x & 1), 1); }
};

TEST(Collections, ScansMatchTheStandardLibrary) {
  const Exec exec;
  for (const Index n : collection_sizes) {
    const auto values = test::uniform_values<int>(n, 1, -3, 4);
    const auto x = upload(exec, "x", values);
    const auto out = allocate<int>(exec, "out", n);
    std::vector<int> expected(n);

    scan("carry", exec, out, x, Scan::inclusive, reducer(0, LastUnlessZero{}));
    std::partial_sum(values.begin(), values.end(), expected.begin(), LastUnlessZero{});
    EXPECT_EQ(download(exec, out), expected) << n;

    scan("in place", exec, x, x, Scan::exclusive);
    std::exclusive_scan(values.begin(), values.end(), expected.begin(), 0);
    EXPECT_EQ(download(exec, x), expected) << n;
  }
}

TEST(Collections, FilterAndFlatMapKeepTheOrder) {
  const Exec exec;
  for (const Index n : collection_sizes) {
    const auto values = test::uniform_values<int>(n, 2, -20, 100);
    std::vector<int> kept;
    std::vector<Index> expanded;
    for (const int x : values) {
      if (x % 3 == 0) kept.push_back(x);
      for (Index k = 0; k < x % 4; ++k) expanded.push_back(10 * x + k);
    }
    const auto x = upload(exec, "x", values);
    EXPECT_EQ(download(exec, filter("kept", exec, x, IsMultipleOfThree{})), kept) << n;
    EXPECT_EQ(download(exec, flat_map("expanded", exec, x, Remainder{}, Offset{})), expanded) << n;
  }
}

TEST(Collections, GroupByIsStableAndDropsOtherKeys) {
  const Exec exec;
  for (const Index n : collection_sizes) {
    for (const Index groups : {0, 1, 7, 1000}) {
      const auto keys = test::uniform_values<int>(n, 3, -2, static_cast<double>(groups + 2));
      std::vector<std::vector<Index>> buckets(groups);
      for (Index i = 0; i < n; ++i) {
        if (keys[i] >= 0 && keys[i] < groups) buckets[keys[i]].push_back(i);
      }
      std::vector<Index> offsets{0};
      std::vector<Index> members;
      for (const auto& bucket : buckets) {
        members.insert(members.end(), bucket.begin(), bucket.end());
        offsets.push_back(static_cast<Index>(members.size()));
      }
      const auto grouped = group_by("groups", exec, upload(exec, "keys", keys), indices(n), groups);
      EXPECT_EQ(download(exec, grouped.offsets), offsets) << n << ' ' << groups;
      EXPECT_EQ(download(exec, grouped.values), members) << n << ' ' << groups;
    }
  }
}

struct Scattered {
  KOKKOS_FUNCTION int operator()(Index i) const { return static_cast<int>(i * i % 8191 % 15); }
};

// Here a GPU's blocks take several tiles each.
TEST(Collections, LongSequencesKeepTheirOrder) {
  const Exec exec;
  constexpr Index n = 2400011;
  const auto x = generate(n, Scattered{});
  std::vector<int> values(n);
  for (Index i = 0; i < n; ++i) values[i] = Scattered{}(i);

  const auto sums = allocate<int>(exec, "sums", n);
  scan("sums", exec, sums, x);
  std::vector<int> expected(n);
  std::partial_sum(values.begin(), values.end(), expected.begin());
  EXPECT_TRUE(download(exec, sums) == expected);

  std::vector<Index> members;
  for (int group = 0; group < 3; ++group) {
    for (Index i = 0; i < n; ++i) {
      if (values[i] == group) members.push_back(i);
    }
  }
  EXPECT_TRUE(download(exec, group_by("groups", exec, x, indices(n), 3).values) == members);
}

TEST(Collections, ForEachVisitsEveryElementOnce) {
  const Exec exec;
  const auto values = test::uniform_values<int>(5003, 4, 0, 100);
  const auto bins = zeros<int>(exec, "bins", 2);
  for_each("parity", exec, upload(exec, "x", values), AddTo{bins.data()});
  const auto odd = std::count_if(values.begin(), values.end(), [](int x) { return x % 2 == 1; });
  EXPECT_THAT(download(exec, bins), testing::ElementsAre(5003 - odd, odd));
}

}  // namespace
}  // namespace plait::patterns
