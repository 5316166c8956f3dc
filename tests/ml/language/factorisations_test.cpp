#include <plait/ml/factorisations.hpp>

#include "plain.hpp"

namespace plait::ml {
namespace {

using test::all_close;
using test::error_of;
using test::Plain;
using testing::HasSubstr;

template <class T>
Plain plain_of(const Matrix<T>& a) {
  const std::vector<T> entries = a.to_vector();
  return {a.rows(), a.columns(), {entries.begin(), entries.end()}};
}

Plain plain_identity(Index size) {
  return Plain::of(size, size, [](Index i, Index j) { return i == j ? 1 : 0; });
}

template <class T>
void check_factors(Index rows, Index columns, int layout) {
  SCOPED_TRACE(text(rows, "×", columns));
  const double tolerance = 10 * test::tolerance_of<T>;
  const Plain a = Plain::random(rows, columns, 1);
  const Index rank = std::min(rows, columns);
  const auto expect_orthonormal = [&](const Plain& q) {
    EXPECT_TRUE(all_close((q.turned() * q).entries, plain_identity(q.columns).entries, tolerance));
  };
  const Qr<T> factors = qr(a.matrix<T>(layout));
  const Plain r = plain_of(factors.r);
  expect_orthonormal(plain_of(factors.q));
  EXPECT_TRUE(all_close((plain_of(factors.q) * r).entries, a.entries, tolerance));
  for (Index i = 1; i < rank; ++i) EXPECT_EQ(r(i, i - 1), 0);

  const Svd<T> parts = svd(a.matrix<T>(layout));
  expect_orthonormal(plain_of(parts.u));
  expect_orthonormal(plain_of(parts.vt).turned());
  EXPECT_TRUE(all_close(
      (plain_of(parts.u) * plain_of(diagonal_matrix(parts.values)) * plain_of(parts.vt)).entries,
      a.entries, tolerance));
  const std::vector<T> values = parts.values.to_vector();
  EXPECT_TRUE(std::is_sorted(values.rbegin(), values.rend()) && std::ssize(values) == rank);

  // The residual is orthogonal to the columns.
  const Plain b = Plain::random(rows, 2, 2);
  const Plain x = plain_of(least_squares(a.matrix<T>(layout), b.matrix<T>(layout)));
  EXPECT_TRUE(all_close((a.turned() * (a * x)).entries, (a.turned() * b).entries, 10 * tolerance));

  Plain spd = a * a.turned();
  for (Index i = 0; i < rows; ++i) spd(i, i) += 5;
  const Matrix<T> s = spd.matrix<T>(layout);
  const Plain l = plain_of(cholesky(s));
  EXPECT_TRUE(all_close((l * l.turned()).entries, spd.entries, tolerance));
  for (Index i = 1; i < rows; ++i) EXPECT_EQ(l(i - 1, i), 0);
  const Eigenpairs<T> pairs = eigh(s);
  const Plain vectors = plain_of(pairs.vectors);
  expect_orthonormal(vectors);
  EXPECT_TRUE(all_close((spd * vectors).entries,
                        (vectors * plain_of(diagonal_matrix(pairs.values))).entries,
                        10 * tolerance));
  EXPECT_NEAR(log_determinant(s), sum(log(pairs.values)), 100 * tolerance);

  // Not symmetric, so that a transposition would show.
  for (Index i = 1; i < rows; ++i) spd(i, 0) += 1;
  EXPECT_TRUE(all_close((spd * plain_of(solve(spd.matrix<T>(layout), b.matrix<T>(layout)))).entries,
                        b.entries, tolerance));
  EXPECT_TRUE(all_close((spd * plain_of(inverse(spd.matrix<T>(layout)))).entries,
                        plain_identity(rows).entries, tolerance));
}

TEST(Factorisations, MultiplyBackToTheirMatrix) {
  int layout = 0;
  for (const auto& [rows, columns] :
       {std::pair<Index, Index>{0, 0}, {0, 3}, {3, 0}, {1, 1}, {5, 5}, {4, 9}, {70, 51}}) {
    check_factors<float>(rows, columns, layout++ % test::layouts);
    check_factors<double>(rows, columns, layout % test::layouts);
  }
}

TEST(Factorisations, GiveKnownAnswers) {
  const Exec exec;
  const Matrix<double> a(exec, {{0, 2}, {3, 1}});
  EXPECT_TRUE(
      all_close(solve(a, Vector<double>(exec, {4, 5})).to_vector(), std::vector{1.0, 2.0}, 1e-15));
  EXPECT_NEAR(determinant(a), -6, 1e-14);
  EXPECT_NEAR(log_determinant(a), std::log(6), 1e-15);
  const Matrix<double> twice(exec, {{1, 1}, {2, 2}});
  EXPECT_EQ(determinant(twice), 0);
  EXPECT_TRUE(all_close(least_squares(twice, Vector<double>(exec, {2, 4})).to_vector(),
                        std::vector{1.0, 1.0}, 1e-14));
  const Matrix<double> in_other_units(exec, {{1e-30, 2e-30}, {0, 1e30}});
  EXPECT_TRUE(all_close(solve(in_other_units, Vector<double>(exec, {3e-30, 1e30})).to_vector(),
                        std::vector{1.0, 1.0}, 1e-14));
}

TEST(Factorisations, NameWhatIsWrong) {
  const Exec exec;
  const Matrix<double> singular(exec, {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}});
  const Vector<double> b(exec, 3);
  EXPECT_THAT(error_of([&] { solve(singular, b); }), HasSubstr("of solve is singular"));
  EXPECT_THAT(error_of([&] { inverse(0 * singular); }), HasSubstr("of inverse is singular"));
  EXPECT_THAT(error_of([&] { log_determinant(singular / 7); }), HasSubstr("singular"));
  EXPECT_THAT(error_of([&] { inverse(singular.slice(0, 2)); }),
              HasSubstr("a 2×3 matrix; expected a square"));
  EXPECT_THAT(error_of([&] { solve(singular, b.slice(0, 2)); }),
              HasSubstr("has 2 rows; expected 3"));
  EXPECT_THAT(error_of([&] { eigh(singular); }),
              HasSubstr("3 at (0, 2) and 7 at (2, 0); expected a symmetric"));
  EXPECT_THAT(error_of([&] { cholesky(singular + transpose(singular)); }),
              HasSubstr("not positive definite from row 1"));
  EXPECT_THAT(error_of([&] { least_squares(singular, 1 / b); }),
              HasSubstr("right-hand side of least_squares has the entry inf at (0, 0)"));
  singular.set(1, 2, std::nan(""));
  EXPECT_THAT(error_of([&] { svd(singular); }), HasSubstr("nan at (1, 2); expected finite"));
  EXPECT_THAT(error_of([&] { qr(singular); }), HasSubstr("expected finite"));
}

}  // namespace
}  // namespace plait::ml
