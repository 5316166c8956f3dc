#include <plait/ml/algebra.hpp>
#include <plait/ml/image.hpp>
#include <plait/ml/sparse_matrix.hpp>
#include <plait/ml/sum.hpp>

#include "support/support.hpp"

// nvcc allows no KOKKOS_LAMBDA in a test's body, so those are in functions.
namespace plait::ml {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

Matrix<double> two_by_three() { return {Exec(), {{1, 2, 3}, {4, 5, 6}}}; }

TEST(Language, ExpressionsReadAsInMatlab) {
  const Matrix<double> a = two_by_three();
  const Vector<double> u(Exec(), {1, -1});
  const Vector<double> v(Exec(), {2, 0, 1});
  EXPECT_THAT(evaluate(2 * v - 1 + times(v, v) / 2).to_vector(), ElementsAre(5, -1, 1.5));
  EXPECT_THAT(evaluate(a - u + transpose(v)).to_vector(), ElementsAre(2, 1, 3, 7, 6, 8));
  EXPECT_THAT((a * v).to_vector(), ElementsAre(5, 14));
  EXPECT_THAT((transpose(a) * u).to_vector(), ElementsAre(-3, -3, -3));
  EXPECT_THAT(evaluate(transpose(u) * a).to_vector(), ElementsAre(-3, -3, -3));
  EXPECT_THAT((a * transpose(a)).to_vector(), ElementsAre(14, 32, 32, 77));
  EXPECT_THAT(evaluate(u * transpose(v)).to_vector(), ElementsAre(2, 0, 1, -2, 0, -1));
  EXPECT_EQ(transpose(v) * v, 5);
  EXPECT_EQ(sum(a > 2), 4);
  EXPECT_EQ(mean(a), 3.5);
  EXPECT_EQ(max(a), 6);
  EXPECT_EQ(argmin(v), 1);
  EXPECT_DOUBLE_EQ(norm(v), std::sqrt(5));
}

TEST(Language, SumsOfColumnsLieAlongTheRowsOfASquareMatrixToo) {
  const Matrix<double> a(Exec(), {{1, 2}, {31, 40}});
  EXPECT_THAT(evaluate(a - column_sums(a) / 2).to_vector(), ElementsAre(-15, -19, 15, 19));
  EXPECT_THAT(evaluate(a - transpose(column_sums(a)) / 2).to_vector(),
              ElementsAre(-15, -19, 15, 19));
  EXPECT_THAT(evaluate(a - row_sums(a) / 2).to_vector(), ElementsAre(-0.5, 0.5, -4.5, 4.5));
  const auto means = evaluate(column_sums(two_by_three()) / 2);
  EXPECT_THAT(evaluate(two_by_three() - means).to_vector(),
              ElementsAre(-1.5, -1.5, -1.5, 1.5, 1.5, 1.5));
}

TEST(Language, NoExtremeOverlooksANan) {
  for (const Index place : {0, 77, 4999}) {
    const Vector<double> r(Exec(), 5000);
    r.set(place, std::nan(""));
    EXPECT_TRUE(std::isnan(max(abs(r))) && std::isnan(min(r)));
    EXPECT_TRUE(std::isnan(sum(maximum(r, 0))) && std::isnan(sum(minimum(0, r))));
    EXPECT_EQ(argmax(r), place);
  }
}

TEST(Language, WholeNumbersAreScaledByTheFactorAsGiven) {
  const Vector<int> v(Exec(), {2, 10});
  v *= 1.5;
  EXPECT_THAT(v.to_vector(), ElementsAre(3, 15));
  v /= 0.5;
  EXPECT_THAT(v.to_vector(), ElementsAre(6, 30));
}

TEST(Language, AnExpressionKeepsItsOperandsAlive) {
  const auto doubled = 2 * two_by_three().row(1);
  const Matrix<double> other(Exec(), {{9, 9, 9}, {9, 9, 9}});
  EXPECT_THAT(evaluate(doubled).to_vector(), ElementsAre(8, 10, 12));
}

TEST(Language, WritesToASliceReachItsParent) {
  const Matrix<double> a = two_by_three();
  a.column(0) = a.column(2);
  a.row(1) += 10;
  a.slice({0, 1}, {1, 3}) = 0;
  a.set(1, 1, -1);
  EXPECT_THAT(a.to_vector(), ElementsAre(3, 0, 0, 16, -1, 16));
  EXPECT_THAT(a.diagonal().to_vector(), ElementsAre(3, -1));
  EXPECT_EQ(a.get(1, 2), 16);

  Vector<double> named = a.row(0);
  named = named + 1;
  EXPECT_EQ(a.get(0, 0), 3);
  EXPECT_THAT((a.slice({0, 2}, {0, 2}) * a).to_vector(), ElementsAre(9, 0, 0, 32, 1, -16));
}

TEST(Language, AnAssignmentMayReadItsTarget) {
  const Matrix<double> square(Exec(), {{1, 2}, {3, 4}});
  square.assign(transpose(square));
  EXPECT_THAT(square.to_vector(), ElementsAre(1, 3, 2, 4));
  square -= transpose(square.row(0));
  EXPECT_THAT(square.to_vector(), ElementsAre(0, 0, 1, 1));

  const IndexVector v = range(Exec(), 0, 5);
  v.slice(1, 5) = v.slice(0, 4);
  EXPECT_THAT(v.to_vector(), ElementsAre(0, 0, 1, 2, 3));
}

TEST(Language, IndexVectorsPickAndPut) {
  const Vector<double> v(Exec(), {5, -1, 7, -2});
  const IndexVector negative = find(v < 0);
  EXPECT_THAT(negative.to_vector(), ElementsAre(1, 3));
  v.put(negative, -v[negative]);
  EXPECT_THAT(v.to_vector(), ElementsAre(5, 1, 7, 2));
  EXPECT_THAT(range(Exec(), 2, 9, 3).to_vector(), ElementsAre(2, 5, 8));
  EXPECT_EQ(range(Exec(), 2, -9).size(), 0);
  EXPECT_THAT(evaluate(two_by_three()[IndexVector(Exec(), {1, 0})]).to_vector(),
              ElementsAre(4, 5, 6, 1, 2, 3));
}

TEST(Language, WrongShapesAreNamed) {
  const Matrix<double> a = two_by_three();
  const Vector<double> v(Exec(), 3);
  EXPECT_THAT(error_of([&] { a += v; }),
              HasSubstr("is a vector of 3 entries; expected it to fit the left, a 2×3 matrix"));
  EXPECT_THAT(error_of([&] { a.row(0) = a.column(0); }),
              HasSubstr("a vector of 2 entries; expected a vector of 3"));
  EXPECT_THAT(error_of([&] { return a * a; }), HasSubstr("a 2×3 matrix; expected 3 rows"));
  EXPECT_THAT(error_of([&] { a.row(2); }), HasSubstr("rows [2, 3) are asked for"));
  EXPECT_THAT(error_of([&] { v[range(Exec(), 1, 4)]; }),
              HasSubstr("entry 2 of an index vector is 3; expected 0 to 2"));
  EXPECT_THAT(error_of([&] { return Vector<double>(Exec(), -1); }), HasSubstr("a size is -1"));
}

void check_sums_of_numbers() {
  const Exec exec;
  const auto itself = KOKKOS_LAMBDA(Index i) { return i; };
  EXPECT_EQ(sum(exec, 1000, 5000, itself), (1000 + 4999) * 4000 / 2);
  EXPECT_EQ(sum(exec, -3, 2, itself), -5);
  EXPECT_EQ(sum(exec, 7, 7, itself), 0);
  EXPECT_EQ(sum(exec, 7, 2, itself), 0);
  EXPECT_EQ(sum_if(
                exec, 1, 10, KOKKOS_LAMBDA(Index i) { return i % 2 == 0; }, itself),
            20);
  EXPECT_THAT(make_vector(exec, 3, 6, itself).to_vector(), ElementsAre(3, 4, 5));
}
TEST(Language, SumsAnyRangeOfNumbers) { check_sums_of_numbers(); }

void check_sums_of_arrays() {
  const Exec exec;
  const Matrix<double> a = two_by_three();
  const auto [count, rows, products] = sum(
      exec, 0, 2,
      KOKKOS_LAMBDA(Index i) { return patterns::tuple(1, a(i), 2 * outer(a(i), a(0))); });
  EXPECT_EQ(count, 2);
  EXPECT_THAT(rows.to_vector(), ElementsAre(5, 7, 9));
  EXPECT_THAT(products.to_vector(), ElementsAre(10, 20, 30, 14, 28, 42, 18, 36, 54));

  const auto scaled = KOKKOS_LAMBDA(Index i) { return a(0)(i) * a.local(); };
  EXPECT_THAT(sum_if(
                  exec, -1, 3, KOKKOS_LAMBDA(Index i) { return i > 0; }, scaled)
                  .to_vector(),
              ElementsAre(5, 10, 15, 20, 25, 30));
  const Matrix<double> total = two_by_three();
  sum_into(total, 0, 0, scaled);
  EXPECT_EQ(norm(total), 0);

  const auto head = KOKKOS_LAMBDA(Index i) { return a(1).slice(0, i); };
  EXPECT_THAT(aggregate(exec, 0, 4, head).to_vector(), ElementsAre(4, 4, 5, 4, 5, 6));
  EXPECT_THAT(error_of([&] { sum(exec, 1, 3, head); }), HasSubstr("differ in shape"));
  EXPECT_THAT(make_rows(
                  exec, 0, 2, KOKKOS_LAMBDA(Index i) { return a * a(i); })
                  .to_vector(),
              ElementsAre(14, 32, 32, 77));
}
TEST(Language, SumsVectorsMatricesAndTuples) { check_sums_of_arrays(); }

void check_windows() {
  const Exec exec;
  const Image<double> image = make_matrix(
      exec, 6, 5, KOKKOS_LAMBDA(Index i, Index j) { return 10.0 * i + j; });
  const auto largest = KOKKOS_LAMBDA(const Reference<double, 2>& window) { return max(window); };
  EXPECT_THAT(map_windows(image, {.height = 2, .width = 3, .stride = 2}, largest).to_vector(),
              ElementsAre(12, 14, 32, 34, 52, 54));
  EXPECT_THAT(correlate(image.slice(0, 2), Matrix<double>(exec, {{1, 0}, {0, 2}})).to_vector(),
              ElementsAre(22, 25, 28, 31));
  EXPECT_THAT(error_of([&] { map_windows(image, {.height = 7}, largest); }),
              HasSubstr("[1, 7, 3]; expected from 1 to [1, 6, 5]"));

  const Video<double> video(image, 3);
  video.frame(2) *= 2;
  const Video<double> motion = map_windows(
      video, {.height = 2, .width = 4, .frames = 2},
      KOKKOS_LAMBDA(const Clip<double>& clip) { return mean(clip(1) - clip(0)); });
  EXPECT_EQ(motion.frames(), 2);
  EXPECT_THAT(motion.stacked().to_vector(), ElementsAre(20, 20, 66.5, 67.5));
}
TEST(Language, WindowsSlideOverImagesAndVideos) { check_windows(); }

TEST(SparseMatrices, AgreeWithDenseOnes) {
  const Exec exec;
  const auto thinned = [&](std::uint64_t seed) {
    const Matrix<double> values(
        exec, upload(exec, "a", test::uniform_values<double>(1700, seed), 100, 17));
    return Matrix<double>(times(values, values > 0.7));
  };
  const Matrix<double> a = thinned(1);
  const Matrix<double> b = thinned(2);
  const SparseMatrix<double> sparse_a(a);
  const SparseMatrix<double> sparse_b(b);
  EXPECT_EQ(sparse_a.values().size(), sum(a > 0));
  EXPECT_TRUE(test::all_close((sparse_a * b.diagonal()).to_vector(), (a * b.diagonal()).to_vector(),
                              1e-14));
  EXPECT_TRUE(test::all_close((transpose(sparse_a) * b).to_vector(), (transpose(a) * b).to_vector(),
                              1e-14));
  EXPECT_EQ((sparse_a - 2 * sparse_b).dense().to_vector(), evaluate(a - 2 * b).to_vector());
  EXPECT_EQ(times(sparse_a, sparse_b).dense().to_vector(), evaluate(times(a, b)).to_vector());
  EXPECT_THAT(error_of([&] { return sparse_a * a.column(0); }), HasSubstr("sparse product"));
}

TEST(SparseMatrices, AreBuiltFromEntriesInAnyOrder) {
  using Entries = std::vector<SparseMatrix<double>::Entry>;
  const SparseMatrix<double> a(Exec(), 3, 2, Entries{{2, 1, 1}, {0, 1, 2}, {2, 0, 3}, {2, 1, 4}});
  EXPECT_THAT(a.dense().to_vector(), ElementsAre(0, 2, 0, 0, 3, 5));
  const SparseMatrix<double> empty(Exec(), 2, 2, Entries{});
  EXPECT_THAT((transpose(empty) * a.dense().row(2)).to_vector(), ElementsAre(0, 0));
  EXPECT_THAT(error_of([] {
                return SparseMatrix<double>(Exec(), 3, 2, Entries{{0, 2, 1}});
              }),
              HasSubstr("at (0, 2); expected it inside 3×2"));
}

}  // namespace
}  // namespace plait::ml
