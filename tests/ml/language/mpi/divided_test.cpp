#include <plait/ml/factorisations.hpp>
#include <plait/ml/moments.hpp>
#include <plait/ml/sorting.hpp>
#include <plait/ml/sum.hpp>

#include "../plain.hpp"

namespace plait::ml {
namespace {

using test::all_close;
using test::Plain;

/// The last rank has no rows.
Matrix<double> divided_copy(const Matrix<double>& whole) {
  const Communicator& ranks = test::world();
  const int holders = std::max(1, ranks.size() - 1);
  const Interval own =
      ranks.rank() < holders ? share_of(whole.rows(), ranks.rank(), holders) : Interval{};
  return whole.slice(own.begin, own.end).clone().over_ranks(ranks);
}

std::vector<double> answers_for(const Matrix<double>& x, const Matrix<double>& y) {
  const Matrix<double> w = Plain::random(4, 2, 3).matrix<double>();
  const Vector<double> u = y.column(0);
  const Matrix<double> hidden = tanh(x * w) - column_means(y);
  std::vector<double> all{sum(x),
                          mean(x),
                          norm(hidden),
                          dot(u, x.column(1)),
                          max(x),
                          min(x),
                          variance(u),
                          log_sum_exp(x),
                          median(u),
                          static_cast<double>(argmax(u)),
                          static_cast<double>(sum(x > 0)),
                          static_cast<double>(x.total_rows()),
                          transpose(u) * u,
                          sum(x[find(u > 0)]),
                          sum(row_log_sum_exp(x)),
                          sum(row_top_k(x, 2).values)};
  const auto add = [&](const auto& more) {
    for (const auto value : more.gathered().to_vector()) all.push_back(static_cast<double>(value));
  };
  add(hidden);
  add(transpose(x) * y);
  add(transpose(x) * u);
  add(evaluate(transpose(u) * x));
  add(row_sums(transpose(x)));
  add(column_max(x));
  add(column_argmin(x));
  add(column_variances(x));
  add(row_argmax(x));
  add(side_by_side(x, u));
  add(cumulative_sum(u));
  add(argsort(u));
  add(histogram(x, 3).counts);
  add(least_squares(x, u));
  return all;
}

TEST(Divided, RowsGiveWhatTheWholeMatrixGives) {
  const Matrix<double> x = Plain::random(23, 4, 1).matrix<double>(),
                       y = Plain::random(23, 2, 2).matrix<double>();
  EXPECT_TRUE(all_close(answers_for(divided_copy(x), divided_copy(y)), answers_for(x, y), 1e-12));

  std::vector<Moments> moments = column_moments<double>(divided_copy(x));
  join_moments(moments, test::world());
  EXPECT_NEAR(moments[3].variance(), variance(x.column(3)), 1e-14);

  x.set(0, 1, std::nan(""));
  EXPECT_TRUE(std::isnan(max(divided_copy(x))) && std::isnan(column_min(divided_copy(x)).get(1)));
}

TEST(Divided, OrderAndCountsKeepTiesAndInfinities) {
  const auto answers = [](const Matrix<double>& x) {
    const Vector<double> u = x.column(0);
    const auto [values, counts] = value_counts(x);
    const auto top = top_k(u, u.total_rows() / 2);
    return std::tuple(median(u), median(x), median(cast<float>(x)), values.to_vector(),
                      counts.to_vector(), top.values.to_vector(), top.positions.to_vector());
  };
  for (const Index rows : {1, 2, 23, 24}) {
    for (const double shift : {-7.5, 0.0, 3.0}) {
      const Matrix<double> x = floor(3 * Plain::random(rows, 3, rows).matrix<double>()) + shift;
      x.set(0, 1, -simd::infinity<double>);
      x.set(rows - 1, 0, simd::infinity<double>);
      EXPECT_EQ(answers(divided_copy(x)), answers(x)) << rows << " rows, shifted by " << shift;
    }
  }
}

TEST(Divided, ColumnsAreRefused) {
  const Matrix<double> x = divided_copy(Plain::random(23, 4, 1).matrix<double>());
  EXPECT_THAT(test::error_of([&] { return x * transpose(x); }),
              testing::HasSubstr("columns divided"));
  EXPECT_THAT(test::error_of([&] { return Matrix<double>(transpose(x)); }),
              testing::HasSubstr("columns divided"));
}

}  // namespace
}  // namespace plait::ml
