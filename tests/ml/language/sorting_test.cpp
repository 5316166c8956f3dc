#include <plait/ml/moments.hpp>
#include <plait/ml/sorting.hpp>
#include <plait/ml/sparse_matrix.hpp>

#include <numeric>

#include "plain.hpp"

namespace plait::ml {
namespace {

using test::all_close;
using test::Plain;
using testing::ElementsAre;

template <class T>
void check_order(const std::vector<T>& values) {
  const Index count = std::ssize(values);
  SCOPED_TRACE(count);
  const Vector<T> v(Exec(), upload(Exec(), "v", values));
  std::vector<Index> up(count);
  std::iota(up.begin(), up.end(), Index{0});
  std::vector<Index> down = up;
  std::stable_sort(up.begin(), up.end(), [&](Index a, Index b) { return values[a] < values[b]; });
  std::stable_sort(down.begin(), down.end(),
                   [&](Index a, Index b) { return values[a] > values[b]; });
  std::vector<T> sorted = values;
  std::sort(sorted.begin(), sorted.end());
  EXPECT_TRUE(sort(v).to_vector() == sorted);
  EXPECT_TRUE(argsort(v).to_vector() == up);
  down.resize(std::min<Index>(count, 40));
  EXPECT_EQ(top_k(v, std::ssize(down)).positions.to_vector(), down);
  if (count > 0) {
    EXPECT_EQ(median(v), (static_cast<double>(sorted[(count - 1) / 2]) +
                          static_cast<double>(sorted[count / 2])) /
                             2);
  }
}

TEST(Sorting, MatchesTheStandardLibrary) {
  // The last is long enough for several threads.
  for (const Index count : {0, 1, 2, 77, team_form ? 4100 : 70001}) {
    check_order(test::uniform_values<float>(count, 1));
    check_order(test::uniform_values<double>(count, 2, -1e9, 1e9));
    check_order(test::uniform_values<int>(count, 3, -5, 5));
    if (count < 100) check_order(test::uniform_values<Index>(count, 4, -1e15, 1e15));
  }
}

TEST(Sorting, ASampleThatMisleadsCostsOnlyTime) {
  constexpr Index count = 4096;
  std::vector<float> values = test::uniform_values<float>(count, 1);
  for (Index k = 0; k < 128; ++k) values[patterns::detail::Scattered{count}(k)] += 10;
  check_order(values);
}

TEST(Sorting, NanIsLargestAndInfinitiesStay) {
  constexpr float inf = simd::infinity<float>;
  const Vector<float> v(Exec(), {0, -std::nanf(""), inf, -0.0F, -inf, std::nanf(""), 2});
  EXPECT_THAT(argsort(v).to_vector(), ElementsAre(4, 0, 3, 6, 2, 1, 5));
  EXPECT_THAT(argsort(v, Order::descending).to_vector(), ElementsAre(1, 5, 2, 6, 0, 3, 4));
  EXPECT_THAT(sort(v, Order::descending).slice(2, 7).to_vector(), ElementsAre(inf, 2, 0, 0, -inf));
  EXPECT_THAT(value_counts(v).counts.to_vector(), ElementsAre(1, 2, 1, 1, 2));
  EXPECT_TRUE(std::isnan(median(v)));
  const Matrix<float> rows = concatenate(transpose(v), transpose(where(v > 1, v, -inf)),
                                         transpose(cast<float>(range(Exec(), 0, 7))));
  EXPECT_THAT(row_top_k(rows, 3).positions.to_vector(), ElementsAre(1, 5, 2, 2, 6, 0, 6, 5, 4));
  EXPECT_THAT(test::error_of([&] { top_k(v, 8); }), testing::HasSubstr("is 8; expected 0 to 7"));
}

TEST(Sorting, TheTopOfEachRowIsThatOfTheRowAlone) {
  const Matrix<double> a = floor(300 * Plain::random(3, 700, 1).matrix<double>());
  for (const Index k : {0, 1, 20, 600}) {
    const Top<double, 2> top = row_top_k(a, k);
    EXPECT_EQ(top.positions.row(2).to_vector(),
              argsort(a.row(2), Order::descending).slice(0, k).to_vector());
    EXPECT_EQ(top.values.row(1).to_vector(),
              sort(a.row(1), Order::descending).slice(0, k).to_vector());
  }
}

TEST(Counting, HistogramsAndDistinctValues) {
  const Matrix<double> a(Exec(), {{0, 0.3, 0.7, 1}, {1, 0.25, 0.5, 0.3}});
  EXPECT_THAT(histogram(a, 4).counts.to_vector(), ElementsAre(1, 3, 2, 2));
  EXPECT_THAT(histogram(a, 4).edges.to_vector(), ElementsAre(0, 0.25, 0.5, 0.75, 1));
  EXPECT_THAT(histogram(a, 2, 0.3, 0.9).counts.to_vector(), ElementsAre(3, 1));
  EXPECT_THAT(histogram(0 * a, 3).counts.to_vector(), ElementsAre(0, 8, 0));
  EXPECT_THAT(test::error_of([&] { histogram(1 / a); }),
              testing::HasSubstr("expected finite ends"));
  EXPECT_THAT(unique(a).to_vector(), ElementsAre(0, 0.25, 0.3, 0.5, 0.7, 1));
  EXPECT_EQ(unique(a.slice(0, 0)).size(), 0);
  // Each edge belongs to the bin above it, however the division rounds.
  const Vector<double> edges = histogram(a, 49, -0.1, 0.6).edges;
  EXPECT_EQ(max(histogram(edges.slice(0, 49), 49, -0.1, 0.6).counts), 1);
}

TEST(Moments, AgreeForDenseSparseAndGroupedValuesAndLeaveOutNan) {
  const Exec exec;
  const Matrix<double> a(exec, {{1e9 + 1, 0, 2}, {1e9 + 3, 0, 0}, {1e9 + 8, 0, 4}});
  const auto expect = [](const Moments& found, double count, double mean, double squares) {
    EXPECT_TRUE(all_close(std::vector{found.count, found.mean, found.squares},
                          std::vector{count, mean, squares}, 1e-14));
  };
  for (const auto& all :
       {column_moments<double>(a), column_moments(exec, SparseMatrix<double>(a).samples()),
        group_moments(exec, upload(exec, "keys", std::vector{0, 1, 2, 0, 1, 2, 0, 1, 2}), a.view(),
                      3)}) {
    expect(all[0], 3, 1e9 + 4, 26);
    expect(all[1], 3, 0, 0);
    expect(all[2], 3, 2, 8);
  }
  a.set(1, 2, std::nan(""));
  std::vector<Moments> total = column_moments<double>(a.slice(0, 2));
  add_moments(total, column_moments<double>(a.slice(2, 3)));
  expect(total[0], 3, 1e9 + 4, 26);
  expect(total[2], 2, 3, 2);
}

TEST(SparseMatrices, MultiplyEachOther) {
  const auto thinned = [](Index rows, Index columns, std::uint64_t seed, double share) {
    Plain a = Plain::random(rows, columns, seed, 0, 1);
    for (double& x : a.entries) x = x < share ? x / share : 0;
    return a;
  };
  const Plain a = thinned(70, 9, 1, 0.2), b = thinned(9, 9000, 2, 0.002);
  const SparseMatrix<double> left(a.matrix<double>()), right(b.matrix<double>());
  const SparseMatrix<double> product = left * right;
  EXPECT_TRUE(all_close(product.dense().to_vector(), (a * b).entries, 1e-14));
  EXPECT_EQ(product.values().size(), sum(product.dense() > 0));
  require_values(Exec(), product.samples(), 10);
  EXPECT_THAT(test::error_of([&] { return right * left; }), testing::HasSubstr("sparse product"));
}

}  // namespace
}  // namespace plait::ml
