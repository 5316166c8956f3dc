#include <plait/ml/fused.hpp>
#include <plait/ml/sum.hpp>

#include <numeric>

#include "plain.hpp"

namespace plait::ml {
namespace {

using test::all_close;
using test::Plain;
using test::tolerance_of;
using testing::ElementsAre;

// Empty, narrower than a lane, across the ends of runs, long enough for several partial results.
constexpr std::array<Index, 2> awkward_shapes[] = {
    {0, 3}, {3, 0}, {1, 1}, {1, 70}, {70, 1}, {5, 3}, {701, 3}, {131, 20}, {37, 150}, {3, 33001}};

template <class Check>
void for_each_shape(const Check& check) {
  int turn = 0;
  for (const auto& [rows, columns] : awkward_shapes) {
    for (int layout = 0; layout < test::layouts; ++layout, ++turn) {
      if (team_form && rows * columns > 10000 && layout == 1) continue;
      SCOPED_TRACE(text(rows, "×", columns, " in layout ", layout));
      check(rows, columns, layout, (layout + turn / test::layouts) % test::layouts);
    }
  }
}

template <class T>
void check_assignments(Index rows, Index columns, int layout, int other_layout) {
  const Plain a = Plain::random(rows, columns, 1), b = Plain::random(columns, rows, 2);
  const Plain u = Plain::random(rows, 1, 3), v = Plain::random(columns, 1, 4);
  const Matrix<T> out = Plain{rows, columns}.matrix<T>(other_layout);
  out.assign(where(a.matrix<T>(layout) > 0 && !(u.vector<T>() > 0.5),
                   exp(a.matrix<T>(layout)) - u.vector<T>(),
                   times(transpose(b.matrix<double>(other_layout)), transpose(v.vector<T>()))));
  const Plain expected = Plain::of(rows, columns, [&](Index i, Index j) {
    return a(i, j) > 0 && !(u(i) > 0.5) ? std::exp(a(i, j)) - u(i) : b(j, i) * v(j);
  });
  EXPECT_TRUE(all_close(out.to_vector(), expected.entries, tolerance_of<T>));
  out.assign(transpose(b.matrix<T>(layout)));
  EXPECT_TRUE(all_close(out.to_vector(), b.turned().entries, 0));
}

TEST(Evaluator, AssignmentsMatchPlainLoopsInEveryLayout) {
  for_each_shape(check_assignments<float>);
  for_each_shape(check_assignments<double>);
}

template <class T>
void check_rows(const Plain& a, const Matrix<T>& rows, const Matrix<T>& turned) {
  std::vector<double> sums, largest, places, soft, variances;
  for (Index i = 0; i < a.rows; ++i) {
    const auto row = std::span(a.entries).subspan(i * a.columns, a.columns);
    const auto top = std::max_element(row.begin(), row.end());
    sums.push_back(std::accumulate(row.begin(), row.end(), 0.0));
    largest.push_back(row.empty() ? -HUGE_VAL : *top);
    places.push_back(row.empty() ? -1.0 : static_cast<double>(top - row.begin()));
    double exponentials = 0, squares = 0;
    for (const double x : row) {
      exponentials += std::exp(x);
      squares += std::pow(x - sums.back() / static_cast<double>(a.columns), 2);
    }
    soft.push_back(std::log(exponentials));
    variances.push_back(squares / static_cast<double>(a.columns));
  }
  const double tolerance = 20 * tolerance_of<T>;
  EXPECT_TRUE(all_close(row_sums(rows).to_vector(), sums, tolerance));
  EXPECT_TRUE(all_close(column_sums(turned).to_vector(), sums, tolerance));
  EXPECT_TRUE(all_close(row_max(rows).to_vector(), largest, 0));
  EXPECT_TRUE(all_close(evaluate(-column_min(-turned)).to_vector(), largest, 0));
  EXPECT_TRUE(all_close(row_argmax(rows).to_vector(), places, 0));
  EXPECT_TRUE(all_close(column_argmax(turned).to_vector(), places, 0));
  EXPECT_TRUE(all_close(row_log_sum_exp(rows).to_vector(), soft, tolerance));
  if (a.columns > 0) {
    EXPECT_TRUE(all_close(column_variances(turned).to_vector(), variances, tolerance));
  }
}

template <class T>
void check_reductions(Index rows, Index columns, int layout, int other_layout) {
  const Plain a = Plain::random(rows, columns, 5);
  const Matrix<T> x = a.matrix<T>(layout);
  check_rows(a, x, a.turned().matrix<T>(other_layout));
  const auto& all = a.entries;
  EXPECT_NEAR(sum(x), std::accumulate(all.begin(), all.end(), 0.0), 100 * tolerance_of<T>);
  EXPECT_EQ(sum(x > 0.25),
            std::count_if(all.begin(), all.end(), [](double e) { return e > 0.25; }));
  if (all.empty()) return;
  EXPECT_EQ(min(x), *std::min_element(all.begin(), all.end()));
  EXPECT_EQ(argmin(-a.vector<T>()), std::max_element(all.begin(), all.end()) - all.begin());
}

TEST(Evaluator, ReductionsMatchPlainLoopsInEveryLayout) {
  for_each_shape(check_reductions<float>);
  for_each_shape(check_reductions<double>);
}

TEST(Evaluator, LinesKeepTheirNansAndInfinities) {
  const double nan = std::nan("");
  const Matrix<double> a(Exec(), {{1, nan, 3, nan},
                                  {2, 7, 7, 0},
                                  {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL},
                                  {1000, 1000, 0, 0}});
  EXPECT_THAT(row_argmax(a).to_vector(), ElementsAre(1, 1, 0, 0));
  const Matrix<double> tall = a[range(Exec(), 0, 40) / 10];
  EXPECT_EQ(row_argmax(tall).to_vector(),
            evaluate(cast<Index>(range(Exec(), 0, 40) < 20)).to_vector());
  EXPECT_THAT(column_argmin(a).to_vector(), ElementsAre(2, 0, 2, 0));
  EXPECT_THAT(find(isnan(row_min(a))).to_vector(), ElementsAre(0));
  const auto soft = row_log_sum_exp(a).to_vector();
  EXPECT_TRUE(std::isnan(soft[0]) && soft[2] == -HUGE_VAL);
  EXPECT_DOUBLE_EQ(soft[3], 1000 + std::log(2));
  EXPECT_DOUBLE_EQ(log_sum_exp(a.row(3)), soft[3]);
  EXPECT_TRUE(any(isnan(a)) && !all(isfinite(a)) && all(a.row(1) >= 0) && !any(a.slice(0, 0)));
}

struct LastNonZero {
  KOKKOS_FUNCTION int operator()(int a, int b) const { return b != 0 ? b : a; }
};

TEST(Evaluator, AnyReducerRunsAlongEitherAxisInOrder) {
  for (int layout = 0; layout < test::layouts; ++layout) {
    const Matrix<int> a = Plain{2, 3, {1, 2, 3, 0, 5, 0}}.matrix<int>(layout);
    const auto last = patterns::reducer(0, LastNonZero{});
    EXPECT_THAT(reduce_each_row(a, last).to_vector(), ElementsAre(3, 5));
    EXPECT_THAT(reduce_each_column(a, last).to_vector(), ElementsAre(1, 5, 3));
    EXPECT_EQ(reduce(a, last), 5);
    EXPECT_THAT(reduce_each_row(cast<float>(a), patterns::Product{}).to_vector(),
                ElementsAre(6, 0));
    EXPECT_THAT(column_means(a).to_vector(), ElementsAre(0.5, 3.5, 1.5));
  }
}

struct Reciprocal {
  KOKKOS_FUNCTION int operator()(int x) const { return 100 / x; }
};

TEST(Evaluator, NoFunctionSeesAnEntryThatDoesNotExist) {
  const Vector<int> v(Exec(), {1, 2, 50});
  EXPECT_THAT(evaluate(map(v, Reciprocal{}) + 100 / v).to_vector(), ElementsAre(200, 100, 4));
  EXPECT_EQ(sum(100 / v), 152);
}

template <class T>
void check_functions() {
  constexpr T inf = simd::infinity<T>;
  std::vector<T> xs{0,
                    -T{0},
                    1,
                    -1,
                    2,
                    -2.5,
                    inf,
                    -inf,
                    simd::not_a_number<T>,
                    simd::smallest_normal<T> / 4,
                    simd::largest<T>,
                    T(1e-20),
                    T(-1e10)};
  for (const T x : test::uniform_values<T>(400, 1, -12, 12))
    xs.insert(xs.end(), {x, std::exp(x * 4), x / 100});
  const Vector<T> x(Exec(), upload(Exec(), "x", xs));
  const auto expect_like = [&](const Vector<T>& got, double ulps, const auto& reference) {
    const std::vector<T> values = got.to_vector();
    for (std::size_t i = 0; i < xs.size(); ++i) {
      const auto wanted = static_cast<T>(reference(static_cast<long double>(xs[i])));
      const T slack = static_cast<T>(ulps) * simd::epsilon<T> *
                      std::max(std::abs(wanted), simd::smallest_normal<T>);
      EXPECT_TRUE(values[i] == wanted || (std::isnan(values[i]) && std::isnan(wanted)) ||
                  (std::isfinite(wanted) && std::abs(values[i] - wanted) <= slack))
          << "at " << xs[i] << ": " << values[i] << ", not " << wanted;
    }
  };
  expect_like(sqrt(x), 0, [](long double a) { return std::sqrt(static_cast<T>(a)); });
  expect_like(sqrt(square(floor(abs(x)) + 1)), 0, [](long double a) {
    const T whole = std::floor(std::abs(static_cast<T>(a))) + 1;
    return std::sqrt(whole * whole);
  });
  expect_like(tanh(x), 4, [](long double a) { return std::tanh(a); });
  expect_like(floor(x), 0, [](long double a) { return std::floor(a); });
  expect_like(pow(x, 2), 0.5, [](long double a) { return a * a; });
  for (const T y : {T(0), T(0.5), T(-1.7), T(3), T(-2), T(17), T(40.25), inf}) {
    SCOPED_TRACE(y);
    expect_like(pow(x, y), 3 + std::min<double>(std::abs(y), 100),
                [&](long double a) { return std::pow(a, static_cast<long double>(y)); });
  }
  expect_like(pow(T{1.5}, x), 1030, [](long double a) { return std::pow(1.5L, a); });
}

TEST(Evaluator, FunctionsAreWithinAFewUnitsInTheLastPlace) {
  check_functions<float>();
  check_functions<double>();
}

template <class T>
void check_product(Index rows, Index depth, Index columns) {
  SCOPED_TRACE(text(rows, "×", depth, "×", columns));
  const Plain a = Plain::random(rows, depth, 1), b = Plain::random(depth, columns, 2);
  const Plain expected = a * b;
  const double tolerance = 20 * tolerance_of<T>;
  for (int layout = 0; layout < test::layouts * test::layouts; ++layout) {
    const Matrix<T> left = a.matrix<T>(layout % test::layouts),
                    right = b.matrix<T>(layout / test::layouts);
    EXPECT_TRUE(all_close((left * right).to_vector(), expected.entries, tolerance)) << layout;
    if (columns == 1) {
      EXPECT_TRUE(all_close((left * right.column(0)).to_vector(), expected.entries, tolerance))
          << layout;
    }
    if (rows == 1) {
      EXPECT_TRUE(all_close(evaluate(transpose(left.row(0)) * right).to_vector(), expected.entries,
                            tolerance))
          << layout;
    }
  }
}

TEST(Products, MatchPlainLoopsAtEveryShapeAndLayout) {
  for (const auto& [rows, depth, columns] : {std::array<Index, 3>{0, 3, 2},
                                             {2, 0, 3},
                                             {1, 1, 1},
                                             {101, 3, 1},
                                             {37, 70, 1},
                                             {2, 33001, 1},
                                             {1, 50, 131},
                                             {45, 100, 2},
                                             {3, 100, 45},
                                             {100, 7, 130},
                                             {9, 2500, 21},
                                             {70, 66, 65}}) {
    check_product<float>(rows, depth, columns);
    check_product<double>(rows, depth, columns);
  }
}

TEST(Products, OfAMatrixAndItsTransposeAreSymmetric) {
  const Plain a = Plain::random(30, 300, 1);
  const Matrix<double> x = a.matrix<double>();
  const Matrix<double> gram = transpose(x) * x;
  EXPECT_TRUE(all_close(gram.to_vector(), (a.turned() * a).entries, 1e-13));
  EXPECT_LE(max(abs(gram - transpose(gram))), 1e-14);
}

void check_column_major() {
  const Exec exec;
  const Kokkos::View<double**, Kokkos::LayoutLeft, Memory> view("left", 2, 3);
  const Matrix<double> a(exec, view);
  a.assign(Matrix<double>(exec, {{1, 2, 3}, {4, 5, 6}}));
  a.row(1) *= 2;
  a.set(0, 2, 0);
  EXPECT_EQ(a.data(), view.data());
  EXPECT_THAT(download(exec, view), ElementsAre(1, 2, 0, 8, 10, 12));
  EXPECT_THAT(a.diagonal().to_vector(), ElementsAre(1, 10));
  EXPECT_THAT(make_vector(
                  exec, 0, 2, KOKKOS_LAMBDA(Index i) { return dot(a(i), a(0)) + a(i, 1); })
                  .to_vector(),
              ElementsAre(7, 38));
  EXPECT_THAT(
      sum(
          exec, 0, 2, KOKKOS_LAMBDA(Index i) { return where(i == 0, a(i), 2 * a(i) - a(0)); })
          .to_vector(),
      ElementsAre(16, 20, 24));

  const Matrix<double> square = Matrix<double>(exec, 3, 3).transposed();
  const Matrix<double> other = Matrix<double>(exec, {{1, 0}, {1, 1}, {0, 2}}).transposed();
  fuse(set(square, product(transpose(a), other) + 1));
  EXPECT_THAT(square.to_vector(), ElementsAre(2, 10, 17, 3, 13, 21, 1, 13, 25));
  const Matrix<double> b = a.clone();
  fuse(set(b, product(a, square) - a));
  EXPECT_THAT(b.to_vector(), ElementsAre(7, 34, 59, 50, 356, 634));
}
TEST(Evaluator, ColumnMajorViewsAreReadAndWrittenInPlace) { check_column_major(); }

TEST(Building, MakesJoinsAndPrints) {
  const Exec exec;
  const Matrix<double> a(exec, {{1, 2}, {3, 4}});
  const Vector<double> v(exec, {5, -6.5});
  EXPECT_THAT(concatenate(v, 2 * v).to_vector(), ElementsAre(5, -6.5, 10, -13));
  EXPECT_THAT(concatenate(a, transpose(v), identity<double>(exec, 2)).to_vector(),
              ElementsAre(1, 2, 3, 4, 5, -6.5, 1, 0, 0, 1));
  EXPECT_THAT(side_by_side(v, a, diagonal_matrix(v)).to_vector(),
              ElementsAre(5, 1, 2, 5, 0, -6.5, 3, 4, 0, -6.5));
  EXPECT_THAT(test::error_of([&] { side_by_side(a, a.slice(0, 1)); }),
              testing::HasSubstr("a 1×2 matrix; expected a 2×2"));
  EXPECT_THAT(cumulative_sum(range(exec, 1, 5) > 1).to_vector(), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(row_cumulative_sums(a).to_vector(), ElementsAre(1, 3, 3, 7));
  EXPECT_THAT(column_cumulative_sums(a).to_vector(), ElementsAre(1, 2, 4, 6));
  EXPECT_EQ(text(v, side_by_side(a, v), v.slice(0, 0)), "[5  -6.5][1  2     5\n 3  4  -6.5][]");
  EXPECT_EQ(text(range(exec, 0, 2000)), "[0  1  2  ...  1997  1998  1999]");

  const Random random{7};
  EXPECT_EQ(random_uniform<float>(exec, random, 70, 99).get(69, 98),
            random.uniform<float>(70 * 99 - 1));
  const Vector<double> normal = random_normal<double>(exec, random, 40000);
  EXPECT_NEAR(mean(normal), 0, 0.02);
  EXPECT_NEAR(variance(normal), 1, 0.03);
}

}  // namespace
}  // namespace plait::ml
