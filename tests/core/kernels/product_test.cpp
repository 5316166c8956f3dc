#include <plait/core/array.hpp>
#include <plait/core/batched_gemm.hpp>
#include <plait/core/blas.hpp>
#include <plait/core/fused_product.hpp>
#include <plait/core/names.hpp>

#include <cmath>

#include "support/support.hpp"

namespace plait::test {
namespace {

/// The plain definition, with both operands given as functions of their indices.
template <class Left, class Right>
std::vector<double> reference_product(ProductShape shape, const Left& left, const Right& right) {
  std::vector<double> out(static_cast<std::size_t>(shape.rows) * shape.columns);
  for (int m = 0; m < shape.rows; ++m) {
    for (int n = 0; n < shape.columns; ++n) {
      for (int k = 0; k < shape.depth; ++k) {
        out[m * shape.columns + n] += static_cast<double>(left(m, k)) * right(k, n);
      }
    }
  }
  return out;
}

/// An operand as the product sees it, by the standard library.
template <class T>
T rounded(T value, Multiply multiply) {
  if (sizeof(T) != 4 || multiply == Multiply::full) return value;
  const int bits = multiply == Multiply::bf16 ? 8 : 11;
  int exponent = 0;
  const T scaled = std::ldexp(std::frexp(value, &exponent), bits);
  return std::ldexp(multiply == Multiply::bf16 ? std::nearbyint(scaled) : std::round(scaled),
                    exponent - bits);
}

/// Overlapping windows on a signal, each made of runs of 5 entries.
template <class T>
struct Windows {
  const T* signal;
  KOKKOS_FUNCTION const T* row(int m) const { return signal + Index{2} * m; }
  KOKKOS_FUNCTION DepthLayout depth_layout() const { return {.run = 5, .run_stride = 9}; }
};

/// Row k is the elementwise product of rows k / 7 and k % 7.
template <class T>
struct RowProducts {
  Rows<T> factors;
  template <class L>
  KOKKOS_FUNCTION L operator()(int k, simd::Slice<L> at) const {
    return factors(k / 7, at) * factors(k % 7, at);
  }
};

/// Stores a product and adds it twice more, by the epilogues that the register tiles serve.
template <class T>
struct StoreThenAdd {
  ProductShape shape;
  Rows<T> left;
  Rows<T> right;
  T* out;
  const T* factors;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    block.multiply(shape, left, right, StoreRows<T>{out, shape.columns});
    block.multiply(LargeShape{shape}, left, right, AddRows<T>{out, shape.columns});
    block.multiply(WideShape{shape}, left, right, AddScaledRows<T>{out, shape.columns, factors});
  }
};

template <class T>
struct StoreOuter {
  ProductShape shape;
  Rows<T> left;
  OuterRows<T> right;
  T* out;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    block.multiply(WideShape{shape}, left, right, StoreRows<T>{out, shape.columns});
  }
};

template <class Real, KernelForm Kind>
struct Case {
  using T = Real;
  static constexpr KernelForm form = Kind;
};

template <class C>
class FusedProduct : public ::testing::Test {
 public:
  using T = typename C::T;
  static constexpr double tolerance = 200 * simd::epsilon<T>;

  template <class Left, class Right>
  static std::vector<T> run(ProductShape shape, const Left& left, const Right& right,
                            Multiply multiply = Multiply::full) {
    const auto out = zeros<T>(Exec(), "out", shape.rows, shape.columns);
    // Adding shows an entry that is delivered twice.
    fused_product<C::form>("product", Exec(), shape, left, right,
                           AddRows<T>{out.data(), shape.columns}, multiply);
    return download(Exec(), out);
  }

  static std::vector<ProductShape> shapes() {
    std::vector<ProductShape> all{{200, 130, 33}, {7, 64, 600}, {64, 256, 70}, {5, 4, 0},
                                  {0, 3, 2},      {97, 81, 16}, {50, 192, 131}};
    for (const int rows : {1, 3, 17, 100}) {
      for (const int columns : {1, 3, 17, 48, 100}) all.push_back({rows, columns, 104 - rows});
    }
    for (int rows = 1; rows <= 14; ++rows) all.push_back({rows, 8 * (rows % 8 + 1), 3});
    return all;
  }
};

using ProductCases =
    ::testing::Types<Case<float, default_form<>>, Case<double, default_form<>>,
                     Case<float, KernelForm::portable>, Case<double, KernelForm::portable>>;
TYPED_TEST_SUITE(FusedProduct, ProductCases);

TYPED_TEST(FusedProduct, StoresOverOldEntriesAndAddsToThem) {
  using T = typename TypeParam::T;
  for (const ProductShape shape : this->shapes()) {
    SCOPED_TRACE(text(shape.rows, " x ", shape.columns, " x ", shape.depth));
    const auto a = uniform_values<T>(Index{shape.rows} * shape.depth, 1);
    const auto b = uniform_values<T>(Index{shape.depth} * shape.columns, 2);
    const auto left = upload(Exec(), "left", a);
    const auto right = upload(Exec(), "right", b);
    const auto c = uniform_values<T>(shape.columns, 3);
    const auto factors = upload(Exec(), "factors", c);
    const auto out = allocate<T>(Exec(), "out", shape.rows, shape.columns);
    for (const Multiply multiply : {Multiply::full, Multiply::bf16, Multiply::tf32}) {
      SCOPED_TRACE(name_of(multiply));
      fill(Exec(), out, simd::not_a_number<T>);
      for_each_block<TypeParam::form>("product", Exec(), {.blocks = 1, .multiply = multiply},
                                      StoreThenAdd<T>{shape,
                                                      {left.data(), shape.depth},
                                                      {right.data(), shape.columns},
                                                      out.data(),
                                                      factors.data()});
      EXPECT_TRUE(all_close(
          download(Exec(), out),
          reference_product(
              shape, [&](int m, int k) { return rounded(a[m * shape.depth + k], multiply); },
              [&](int k, int n) {
                return (2.0 + c[n]) * rounded(b[k * shape.columns + n], multiply);
              }),
          3 * this->tolerance));
    }
  }
}

TYPED_TEST(FusedProduct, MatchesPlainLoopsInBothLayouts) {
  using T = typename TypeParam::T;
  for (const ProductShape shape : this->shapes()) {
    SCOPED_TRACE(text(shape.rows, " x ", shape.columns, " x ", shape.depth));
    const auto a = uniform_values<T>(Index{shape.rows} * shape.depth, 1);
    const auto b = uniform_values<T>(Index{shape.depth} * shape.columns, 2);
    const auto left = upload(Exec(), "left", a);
    const auto right = upload(Exec(), "right", b);
    EXPECT_TRUE(all_close(
        this->run(shape, Rows<T>{left.data(), shape.depth}, Rows<T>{right.data(), shape.columns}),
        reference_product(
            shape, [&](int m, int k) { return a[m * shape.depth + k]; },
            [&](int k, int n) { return b[k * shape.columns + n]; }),
        this->tolerance));
    EXPECT_TRUE(all_close(this->run(shape, Transposed<T>{left.data(), shape.rows},
                                    Transposed<T>{right.data(), shape.depth}),
                          reference_product(
                              shape, [&](int m, int k) { return a[k * shape.rows + m]; },
                              [&](int k, int n) { return b[n * shape.depth + k]; }),
                          this->tolerance));
  }
}

// A team reads the slow factor once for several rows if both numbers are multiples of its run.
TYPED_TEST(FusedProduct, FormsAnOuterProductFromAnyRowOn) {
  using T = typename TypeParam::T;
  static constexpr ProductShape shape{37, 131, 45};
  const auto a = uniform_values<T>(Index{shape.rows} * shape.depth, 1);
  const auto b = uniform_values<T>(Index{70} * shape.columns, 2);
  const auto left = upload(Exec(), "left", a);
  const auto factors = upload(Exec(), "factors", b);
  const Rows<T> fast{factors.data(), shape.columns};
  const auto out = allocate<T>(Exec(), "out", shape.rows, shape.columns);
  for (const int inner : {1, 7, 8, 12}) {
    for (const int first : {0, 3, 8}) {
      SCOPED_TRACE(text(inner, " fast rows, from row ", first));
      for_each_block<TypeParam::form>(
          "product", Exec(), {.blocks = 1},
          StoreOuter<T>{shape,
                        {left.data(), shape.depth},
                        {{fast.row(12), shape.columns}, fast, inner, first},
                        out.data()});
      const auto expected = reference_product(
          shape, [&](int m, int k) { return a[m * shape.depth + k]; },
          [&](int k, int n) {
            return b[(12 + (first + k) / inner) * shape.columns + n] *
                   b[(first + k) % inner * shape.columns + n];
          });
      EXPECT_TRUE(all_close(download(Exec(), out), expected, this->tolerance));
    }
  }
}

TEST(Divisor, IsExactBesideMultiplesUpToTheLargestInt) {
  constexpr int most = simd::largest<int>;
  for (const int divisor : {1, 2, 3, 7, 64, 65, 641, 65537, (1 << 30) + 1, most}) {
    const int last = most / divisor * divisor;
    for (const int number : {0, divisor - 1, divisor, last - 1, last, most})
      EXPECT_EQ(Divisor(divisor).quotient(number), number / divisor) << number << " / " << divisor;
  }
}

TYPED_TEST(FusedProduct, ReadsWindowsInPlaceAndPacksAGeneratedOperand) {
  using T = typename TypeParam::T;
  for (const ProductShape shape : this->shapes()) {
    SCOPED_TRACE(text(shape.rows, " x ", shape.columns, " x ", shape.depth));
    const auto a = uniform_values<T>(Index{2} * (shape.rows + shape.depth + 5), 3);
    const auto b = uniform_values<T>(Index{shape.depth + 7} * shape.columns, 4);
    const auto signal = upload(Exec(), "signal", a);
    const auto factors = upload(Exec(), "factors", b);
    const auto expected = reference_product(
        shape, [&](int m, int k) { return a[2 * m + k / 5 * 9 + k % 5]; },
        [&](int k, int n) { return b[k / 7 * shape.columns + n] * b[k % 7 * shape.columns + n]; });
    EXPECT_TRUE(all_close(this->run(shape, Windows<T>{signal.data()},
                                    RowProducts<T>{{factors.data(), shape.columns}}),
                          expected, this->tolerance));
  }
}

TEST(Multiply, RoundsTiesAndSpecialValuesAsTheHardwareDoes) {
  EXPECT_EQ(widened(to_bf16(1 + 0x1p-8F)), 1);
  EXPECT_EQ(widened(to_bf16(1 + 0x3p-8F)), 1 + 0x1p-6F);
  EXPECT_EQ(simd::round_to_tf32(-1 - 0x1p-11F), -1 - 0x1p-10F);
  EXPECT_EQ(widened(to_bf16(1e-39F)), 0);
  for (const Multiply multiply : {Multiply::bf16, Multiply::tf32}) {
    EXPECT_EQ(simd::round_operand(-simd::infinity<float>, multiply), -simd::infinity<float>);
    EXPECT_EQ(simd::round_operand(simd::largest<float>, multiply), simd::infinity<float>);
    for (const std::uint32_t nan : {0x7F800001U, 0xFFFFFFFFU})
      EXPECT_TRUE(std::isnan(simd::round_operand(simd::bit_cast<float>(nan), multiply)));
  }
}

TYPED_TEST(FusedProduct, RoundsFloatOperandsOfEveryKindAndSumsInFull) {
  using T = typename TypeParam::T;
  for (const ProductShape shape : this->shapes()) {
    const int rows = shape.rows;
    const int columns = shape.columns;
    const int depth = shape.depth;
    const auto a = uniform_values<T>(Index{rows + 2} * (depth + 5) * 2, 1);
    const auto b = uniform_values<T>(Index{depth} * columns, 2);
    const auto left = upload(Exec(), "left", a);
    const auto right = upload(Exec(), "right", b);
    for (const Multiply multiply : {Multiply::bf16, Multiply::tf32}) {
      SCOPED_TRACE(text(rows, " x ", columns, " x ", depth, " in ", name_of(multiply)));
      const auto round = [&](T value) { return rounded(value, multiply); };
      const auto check = [&](const auto& lefts, const auto& rights, const auto& place) {
        EXPECT_TRUE(all_close(this->run(shape, lefts, rights, multiply),
                              reference_product(
                                  shape, [&](int m, int k) { return round(a[place(m, k)]); },
                                  [&](int k, int n) { return round(b[k * shape.columns + n]); }),
                              this->tolerance));
      };
      const auto by_rows = [&](int m, int k) { return m * shape.depth + k; };
      const auto by_columns = [&](int m, int k) { return k * shape.rows + m; };
      const Rows<T> plain{right.data(), columns};
      check(Rows<T>{left.data(), depth}, plain, by_rows);
      check(Transposed<T>{left.data(), rows}, plain, by_columns);
      check(Windows<T>{left.data()}, plain, [](int m, int k) { return 2 * m + k / 5 * 9 + k % 5; });
      if constexpr (sizeof(T) == 4) {
        if (multiply != Multiply::bf16) continue;
        const auto narrowed = [](const std::vector<T>& values) {
          std::vector<Bf16> halves(values.size());
          std::transform(values.begin(), values.end(), halves.begin(), to_bf16);
          return upload(Exec(), "halves", halves);
        };
        const auto narrow_left = narrowed(a);
        const auto narrow_right = narrowed(b);
        check(Transposed<Bf16>{narrow_left.data(), rows}, plain, by_columns);
        check(Rows<Bf16>{narrow_left.data(), depth}, plain, by_rows);
        check(Rows<T>{left.data(), depth}, Rows<Bf16>{narrow_right.data(), columns}, by_rows);
      }
    }
  }
}

TEST(Gemm, MatchesPlainLoopsForEveryTransposition) {
  constexpr ProductShape shape{17, 5, 9};
  const auto a = uniform_values<double>(Index{17} * 9, 5);
  const auto b = uniform_values<double>(Index{9} * 5, 6);
  for (const bool flip_a : {false, true}) {
    for (const bool flip_b : {false, true}) {
      const auto out = allocate<double>(Exec(), "out", 17, 5);
      fill(Exec(), out, simd::not_a_number<double>);
      gemm(Exec(), upload(Exec(), "a", a, flip_a ? 9 : 17, flip_a ? 17 : 9),
           upload(Exec(), "b", b, flip_b ? 5 : 9, flip_b ? 9 : 5), out,
           {.transpose_a = flip_a, .transpose_b = flip_b});
      const auto expected = reference_product(
          shape, [&](int m, int k) { return a[flip_a ? k * 17 + m : m * 9 + k]; },
          [&](int k, int n) { return b[flip_b ? n * 9 + k : k * 5 + n]; });
      EXPECT_TRUE(all_close(download(Exec(), out), expected, 1e-13));

      const auto left = upload(Exec(), "a", a);
      const auto right = upload(Exec(), "b", b);
      BatchedGemm<double> lists;
      const int list = lists.add(Exec(), shape, {{left.data(), right.data(), out.data()}},
                                 {flip_a, flip_b, true});
      lists.run(Exec(), list, 1);
      std::vector<double> sums = download(Exec(), out);
      for (double& sum : sums) sum /= 2;
      EXPECT_TRUE(all_close(sums, expected, 1e-13));
    }
  }
}

TEST(Gemm, BatchesTakePackedLeftOperandsAndRoundTheRightOnes) {
  const Exec exec;
  constexpr int count = 3;
  constexpr ProductShape shape{40, 24, 16};
  constexpr Index of_left = Index{shape.depth} * shape.rows;
  constexpr Index of_right = Index{shape.depth} * shape.columns;
  constexpr Index of_out = Index{shape.rows} * shape.columns;
  std::vector<Bf16> a(count * of_left);
  std::vector<float> b(count * of_right);
  for (Index i = 0; i < std::ssize(a); ++i) a[i] = to_bf16(std::sin(static_cast<float>(i)));
  for (Index i = 0; i < std::ssize(b); ++i) b[i] = std::cos(static_cast<float>(i));
  const auto left = upload(exec, "a", a);
  const auto right = upload(exec, "b", b);
  const auto out = zeros<float>(exec, "out", count * of_out);
  std::vector<BatchedGemm<float>::Operands> products(count);
  for (Index p = 0; p < count; ++p)
    products[p] = BatchedGemm<float>::Operands{nullptr, right.data() + p * of_right,
                                               out.data() + p * of_out, left.data() + p * of_left};
  BatchedGemm<float> lists;
  lists.run(exec, lists.add(exec, shape, products), count - 1);
  std::vector<double> expected(out.size());
  for (Index i = 0; i < (count - 1) * of_out; ++i) {
    for (Index k = 0; k < shape.depth; ++k) {
      expected[i] +=
          double{widened(a[i / of_out * of_left + k * shape.rows + i % of_out / shape.columns])} *
          simd::round_to_bf16(b[i / of_out * of_right + k * shape.columns + i % shape.columns]);
    }
  }
  EXPECT_TRUE(all_close(download(exec, out), expected, 1e-5));
}

TEST(Gemm, NamesTheOperandThatDoesNotFit) {
  const auto a = zeros<float>(Exec(), "a", 2, 3);
  EXPECT_EQ(error_of([&] { gemm(Exec(), a, a, a); }),
            "the right factor of a product has shape [2, 3]; expected [3, 3]");
}

}  // namespace
}  // namespace plait::test
