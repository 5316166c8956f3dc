#include <plait/ml/fused.hpp>

#include "../sample_support.hpp"

namespace plait::ml {
namespace {

using test::all_close;
using test::HostRows;
using testing::HasSubstr;

/// a bᵀ by plain loops.
std::vector<double> products_of_rows(const HostRows& a, const HostRows& b) {
  std::vector<double> all(a.rows() * b.rows());
  for (Index i = 0; i < std::ssize(all); ++i) {
    for (Index k = 0; k < a.features; ++k)
      all[i] += a.row(i / b.rows())[k] * b.row(i % b.rows())[k];
  }
  return all;
}

struct Cube {
  template <class T>
  KOKKOS_FUNCTION T operator()(T x) const {
    return x * x * x;
  }
};

template <class T>
void expect_fused_layer(Index rows, Index columns, Index depth, double tolerance) {
  SCOPED_TRACE(text(rows, "×", columns, ", depth ", depth));
  const Exec exec;
  const HostRows left = test::overlapping_groups(rows, depth, 1, 1);
  const HostRows right = test::overlapping_groups(columns, depth, 1, 4);
  const Matrix<T> x(exec, left.dense<T>());
  const Matrix<T> w(exec, right.dense<T>());
  const Vector<T> bias = cast<T>(range(exec, 0, columns)) / 128;
  const Matrix<T> means(exec, rows, columns);
  const Matrix<T> states = Matrix<T>(exec, rows, columns + 2).slice({0, rows}, {1, columns + 1});
  const Random random{3};
  fuse(set(means, sigmoid(product(x, transpose(w)) - transpose(bias))),
       set(states, map(means, Cube{}) + uniform<T>(random, range(exec, 5, rows + 5), columns)));

  std::vector<double> expected = products_of_rows(left, right);
  std::vector<double> drawn(expected.size());
  for (Index i = 0; i < rows * columns; ++i) {
    expected[i] = 1 / (1 + std::exp(static_cast<double>(i % columns) / 128 - expected[i]));
    drawn[i] = std::pow(expected[i], 3) + random.uniform<T>(5 * columns + i);
  }
  EXPECT_TRUE(all_close(means.to_vector(), expected, tolerance));
  EXPECT_TRUE(all_close(states.to_vector(), drawn, tolerance));
}

TEST(Fuse, StatementsMatchPlainLoopsAtAwkwardShapes) {
  for (const auto& [rows, columns, depth] :
       {std::array<Index, 3>{1, 1, 1}, {7, 33, 5}, {200, 130, 70}, {97, 16, 300}}) {
    expect_fused_layer<float>(rows, columns, depth, 1e-5);
    expect_fused_layer<double>(rows, columns, depth, 1e-13);
  }
}

TEST(Fuse, EveryKindOfFactorAndTargetGivesTheSameProduct) {
  const Exec exec;
  const HostRows left = test::overlapping_groups(101, 19, 1, 1);
  const HostRows right = test::overlapping_groups(135, 19, 1, 4);
  const std::vector<double> expected = products_of_rows(left, right);
  const Matrix<double> a(exec, left.dense<double>());
  const Matrix<double> b = transpose(Matrix<double>(exec, right.dense<double>()));
  const Matrix<double> out(exec, 101, 135);
  const auto expect_product = [&](const Matrix<double>& result) {
    EXPECT_TRUE(all_close(result.to_vector(), expected, 1e-13));
    out.assign(0);
  };
  const Matrix<double> turned = transpose(a);
  fuse(set(out, product(transpose(turned), b)));
  expect_product(out);
  fuse(set(out, product(2 * a, b / 2)));
  expect_product(out);
  const IndexVector backwards = 100 - range(exec, 0, 101);
  fuse(set(out[backwards], product(a[backwards], b)));
  expect_product(out);
  const Matrix<double> wide(exec, 135, 101);
  fuse(set(transpose(wide), product(compressed_rows(left.sparse<double>()), b)));
  expect_product(transpose(wide));
  expect_product(product(a, b));
}

TEST(Fuse, RefusesWrongShapesAndReadsOfOtherEntriesOfATarget) {
  const Matrix<float> square(Exec(), {{1, 2}, {3, 4}});
  const Matrix<float> wide(Exec(), 2, 3);
  EXPECT_THAT(test::error_of([&] { fuse(set(wide, square)); }), HasSubstr("expected a 2×3 matrix"));
  EXPECT_THAT(test::error_of([&] { fuse(set(wide, product(wide, wide))); }),
              HasSubstr("expected it to fit"));
  EXPECT_THAT(test::error_of([&] { fuse(set(wide, product(square, wide))); }),
              HasSubstr("other entries"));
  EXPECT_THAT(test::error_of([&] { fuse(set(transpose(square), square)); }),
              HasSubstr("other entries"));
  EXPECT_THAT(square.to_vector(), testing::ElementsAre(1, 2, 3, 4));
}

}  // namespace
}  // namespace plait::ml
