#include <plait/patterns/patterns.hpp>

#include <numeric>

#include "support/support.hpp"

namespace plait::patterns {
namespace {

using test::all_close;
using test::error_of;
using test::uniform_values;
using testing::HasSubstr;

constexpr Index awkward_sizes[] = {0, 1, 3, 17, 100, 257, 4099, 70001};

struct Square {
  KOKKOS_FUNCTION float operator()(float x) const { return x * x; }
};
struct Difference {
  KOKKOS_FUNCTION float operator()(float a, float b) const { return a - b; }
};
struct Ramp {
  KOKKOS_FUNCTION float operator()(Index i) const { return static_cast<float>(i % 7); }
};
struct IsPositive {
  KOKKOS_FUNCTION bool operator()(float x) const { return x > 0; }
};
struct Twice {
  KOKKOS_FUNCTION Tuple<float, float> operator()(float x) const { return {x, x}; }
};
struct ValueAndSign {
  KOKKOS_FUNCTION Tuple<float, int> operator()(float x) const { return {x, x > 0 ? 1 : 0}; }
};

TEST(Patterns, ChainsMatchPlainLoops) {
  const Exec exec;
  for (const Index n : awkward_sizes) {
    const auto values = uniform_values<float>(n, 1);
    std::vector<double> expected(n);
    for (Index i = 0; i < n; ++i) expected[i] = std::pow(values[i] - Ramp{}(i), 2);
    const auto x = upload(exec, "x", values);
    const auto chain = map(zip(x, generate(n, Ramp{}), Difference{}), Square{});

    EXPECT_TRUE(all_close(download(exec, evaluate("chain", exec, chain)), expected, 1e-6)) << n;
    const double total = std::accumulate(expected.begin(), expected.end(), 0.0);
    EXPECT_NEAR(reduce("total", exec, chain), total, 2e-6 * total) << n;
    store_balanced("in place", exec, x, chain);
    EXPECT_TRUE(all_close(download(exec, x), expected, 1e-6)) << n;
  }
}

TEST(Patterns, OneLoopGivesSeveralResults) {
  const Exec exec;
  const auto values = uniform_values<float>(1001, 2);
  const auto x = upload(exec, "x", values);
  const auto [least, most] = map_reduce("range", exec, x, Twice{}, Each<Min, Max>{});
  EXPECT_EQ(least, *std::min_element(values.begin(), values.end()));
  EXPECT_EQ(most, *std::max_element(values.begin(), values.end()));

  const auto copies = allocate<float>(exec, "copies", 1001);
  const auto signs = allocate<int>(exec, "signs", 1001);
  store("both", exec, into(copies, signs), map(x, ValueAndSign{}));
  EXPECT_EQ(download(exec, copies), values);
  EXPECT_EQ(reduce("count", exec, signs),
            std::count_if(values.begin(), values.end(), IsPositive{}));

  double positive = 0;
  for (const float value : values) positive += std::max(value, 0.F);
  EXPECT_NEAR(filter_reduce("positive", exec, x, IsPositive{}), positive, 1e-3);
}

TEST(Patterns, ArgMinTakesTheFirstOfEqualsOrTheFirstNan) {
  const Exec exec;
  std::vector<float> values(5000, 3);
  values[4321] = values[777] = values[778] = -2;
  const auto x = upload(exec, "x", values);
  EXPECT_EQ(reduce("least", exec, indexed(x), ArgMin{}).index, 777);
  EXPECT_EQ(reduce("most", exec, indexed(x), ArgMax{}).index, 0);
  EXPECT_EQ(reduce("none", exec, indexed(Array<float, 1>()), ArgMin{}).index, -1);
  values[1001] = values[4000] = std::nanf("");
  const auto holed = upload(exec, "holed", values);
  EXPECT_EQ(reduce("least", exec, indexed(holed), ArgMin{}).index, 1001);
  EXPECT_TRUE(std::isnan(reduce("least", exec, holed, Min{})));
  EXPECT_TRUE(std::isnan(reduce("most", exec, holed, Max{})));
}

/// x ↦ scale · x + shift, modulo 2^64: composition is associative and does not commute.
struct Affine {
  std::uint64_t scale, shift;
};
struct Compose {
  KOKKOS_FUNCTION Affine operator()(Affine f, Affine g) const {
    return {g.scale * f.scale, g.scale * f.shift + g.shift};
  }
};
struct AffineAt {
  KOKKOS_FUNCTION Affine operator()(Index i) const {
    return {static_cast<std::uint64_t>(2 * i + 3), static_cast<std::uint64_t>(i * i + 1)};
  }
};

TEST(Patterns, ReducersThatDoNotCommuteKeepTheirOrder) {
  // In the last, a GPU's block takes more than one tile.
  for (const Index n : {0, 1, 3, 17, 100, 257, 4099, 70001, 800003}) {
    Affine expected{1, 0};
    for (Index i = 0; i < n; ++i) expected = Compose{}(expected, AffineAt{}(i));
    const Affine actual =
        reduce("compose", Exec(), generate(n, AffineAt{}), reducer(Affine{1, 0}, Compose{}));
    EXPECT_EQ(actual.shift, expected.shift) << n;
  }
}

TEST(Patterns, GroupsKeepTheOrderOfTheirTerms) {
  const Exec exec;
  constexpr Index n = 70001;
  for (const int groups : {1, 2, 300}) {
    // Half of the terms are in one group, and some in none.
    auto keys = uniform_values<int>(n, 5, -groups, groups + 2);
    for (int& key : keys) key = key < 0 ? groups / 2 : key;
    std::vector<Affine> expected(groups, {1, 0});
    for (Index i = 0; i < n; ++i) {
      if (keys[i] < groups) expected[keys[i]] = Compose{}(expected[keys[i]], AffineAt{}(i));
    }
    const auto table = allocate<Affine>(exec, "table", groups);
    group_by_reduce("compose", exec, table, upload(exec, "keys", keys), generate(n, AffineAt{}),
                    reducer(Affine{1, 0}, Compose{}));
    const auto actual = download(exec, table);
    for (int g = 0; g < groups; ++g) EXPECT_EQ(actual[g].shift, expected[g].shift) << g;
  }
}

struct Moments {
  KOKKOS_FUNCTION Tuple<Fixed<Index, 2>, Fixed<Fixed<Index, 2>, 2>> operator()(Index i) const {
    return {{{1, i}}, {{{{1, i}}, {{i, i * i}}}}};
  }
};

TEST(Patterns, SumsTuplesOfVectorsAndMatrices) {
  const auto [vector, matrix] = reduce("moments", Exec(), generate(1000, Moments{}));
  EXPECT_EQ(vector[0], 1000);
  EXPECT_EQ(matrix[1][0], 999 * 1000 / 2);
  EXPECT_EQ(matrix[1][1], 999 * 1000 * 1999 / 6);
}

TEST(Patterns, LongFloatSumsStayAccurate) {
  constexpr Index n = Index{1} << 25;
  EXPECT_NEAR(reduce("long", Exec(), generate(n, Ramp{})), 3.0 * n, 1e-6 * 3 * n);
}

TEST(Patterns, GroupByReduceMatchesPlainLoops) {
  const Exec exec;
  const Workspace workspace;
  struct Case {
    Index rows, groups, width;
  };
  for (const auto [rows, groups, width] :
       {Case{0, 3, 2}, Case{1, 1, 1}, Case{100, 17, 3}, Case{9001, 3, 17}, Case{50, 2, 700},
        Case{300, 900, 1}, Case{5000, 1, 2}, Case{20, 0, 3}, Case{70001, 20000, 1}}) {
    const auto values = uniform_values<float>(rows * width, 3);
    const auto keys = uniform_values<int>(rows, 4, -2, static_cast<double>(groups + 1));
    std::vector<double> sums(groups * width);
    std::vector<double> column_sums(width);
    std::vector<Index> counts(groups);
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < width; ++j) column_sums[j] += values[i * width + j];
      if (keys[i] < 0 || keys[i] >= groups) continue;
      ++counts[keys[i]];
      for (Index j = 0; j < width; ++j) sums[keys[i] * width + j] += values[i * width + j];
    }

    const auto x = upload(exec, "x", values, rows, width);
    const auto key = upload(exec, "keys", keys);
    const auto table = allocate<double>(exec, "table", groups, width);
    group_by_reduce("sums", exec, table, key, x, Sum{}, workspace);
    EXPECT_TRUE(all_close(download(exec, table), sums, 1e-12)) << rows;
    const auto sizes = allocate<Index>(exec, "sizes", groups);
    group_by_reduce("sizes", exec, sizes, key, constant(1));
    EXPECT_EQ(download(exec, sizes), counts) << rows;
    const auto totals = allocate<double>(exec, "totals", width);
    reduce_rows("totals", exec, totals, x);
    EXPECT_TRUE(all_close(download(exec, totals), column_sums, 1e-12)) << rows;
  }
}

TEST(Patterns, TakeStridedViewsAndGapsBetweenRows) {
  const Exec exec;
  const auto matrix = upload(exec, "matrix", std::vector<float>{1, 2, 3, 4, 5, 6}, 2, 3);
  store("column", exec, Kokkos::subview(matrix, Kokkos::ALL, 0),
        map(Kokkos::subview(matrix, Kokkos::ALL, 2), Square{}));
  EXPECT_THAT(download(exec, matrix), testing::ElementsAre(9, 2, 3, 36, 5, 6));
  const auto left = Kokkos::subview(matrix, Kokkos::ALL, Kokkos::make_pair(0, 2));
  EXPECT_EQ(reduce("left", exec, left), 52);
}

TEST(Patterns, WrongSizesAreNamed) {
  const Exec exec;
  const auto three = zeros<float>(exec, "three", 3);
  const auto four = zeros<float>(exec, "four", 4);
  EXPECT_THAT(error_of([&] { zip(three, four, Difference{}); }),
              HasSubstr("has 4 elements; expected 3"));
  EXPECT_THAT(error_of([&] { store("copy", exec, three, four); }),
              HasSubstr("the target of copy has 3 entries; expected 4"));
  EXPECT_THAT(error_of([&] { generate(-2, Ramp{}); }), HasSubstr("-2 elements"));
  EXPECT_THAT(error_of([&] { reduce("ones", exec, constant(1)); }), HasSubstr("only constants"));
}

}  // namespace
}  // namespace plait::patterns
