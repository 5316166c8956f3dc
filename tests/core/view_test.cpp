#include <plait/core/blas.hpp>
#include <plait/core/cholesky.hpp>
#include <plait/core/names.hpp>
#include <plait/core/sparse_product.hpp>

#include "support/layouts.hpp"
#include "support/tools.hpp"

namespace plait {
namespace {

using test::for_each_layout;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Doubles = std::vector<double>;

TEST(Views, OfAnyLayoutAreReadInRowMajorOrder) {
  const Exec exec;
  const auto values = test::uniform_values<float>(3 * 5000, 1);
  for_each_layout(upload(exec, "long rows", values, 3, 5000), [&](const auto& view) {
    EXPECT_EQ(download(exec, view), values);
    const auto on_host = to_host(exec, view);
    EXPECT_TRUE(std::equal(values.begin(), values.end(), on_host.data()));
    EXPECT_EQ(download(exec, to_device(exec, view)), values);
    EXPECT_EQ(download(exec, upload(exec, "again", view)), values);
    const PackedArray<const float, 2> member = view;
    EXPECT_EQ(download(exec, reshape(member, values.size())), values);
    EXPECT_THAT(test::error_of([&] { reshape(view, values.size()); }),
                HasSubstr("a reshaped array has gaps"));
  });
  const std::vector<short> shorts{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  for_each_layout(upload(exec, "three axes", shorts, 2, 3, 2),
                  [&](const auto& view) { EXPECT_EQ(download(exec, view), shorts); });
}

TEST(Views, AreWrittenAndTheirGapsAreNot) {
  const Exec exec;
  const auto wide = zeros<double>(exec, "wide", 2, 3);
  const auto left = Kokkos::subview(wide, Kokkos::ALL, std::pair(0, 2));
  fill(exec, left, 7);
  EXPECT_THAT(download(exec, wide), ElementsAre(7, 7, 0, 7, 7, 0));
  for_each_layout(upload(exec, "source", Doubles{1, 2, 3, 4}, 2, 2), [&](const auto& view) {
    fill(exec, wide, 0);
    plait::copy(exec, left, view);
    EXPECT_THAT(download(exec, wide), ElementsAre(1, 2, 0, 3, 4, 0));
    fill(exec, view, 5);
    EXPECT_THAT(download(exec, view), Each(5));
  });
}

TEST(Views, PassWithoutACopyIfContiguous) {
  const Exec exec;
  const auto array = zeros<float>(exec, "array", 4, 3);
  const auto address = [&](const AnyView<const float, 2>& view) {
    return view.packed(exec).data();
  };
  EXPECT_EQ(address(array), array.data());
  EXPECT_EQ(address(Kokkos::subview(array, std::pair(1, 3), Kokkos::ALL)), array.data() + 3);
  EXPECT_EQ(address(Kokkos::View<float**, Kokkos::LayoutStride, Memory>(array)), array.data());
  EXPECT_EQ((PackedArray<const float, 2>(array).data()), array.data());
  EXPECT_EQ(to_device(exec, array).data(), array.data());
}

TEST(Views, EnterAndLeaveProducts) {
  const Exec exec;
  const auto a = upload(exec, "a", Doubles{1, 2, 3, 4}, 2, 2);
  for_each_layout(a, [&](const auto& factor) {
    for_each_layout(a, [&](const auto& result) {
      gemm(exec, factor, factor, result, {.beta = 1});
      EXPECT_THAT(download(exec, result), ElementsAre(8, 12, 18, 26));
    });
  });
  const CompressedRows<double> sparse{2, upload(exec, "offsets", std::vector<Index>{0, 2, 3}),
                                      upload(exec, "columns", std::vector<int>{0, 1, 1}),
                                      upload(exec, "values", Doubles{1, 2, 3})};
  spmv(exec, sparse, Kokkos::subview(a, Kokkos::ALL, 0), Kokkos::subview(a, Kokkos::ALL, 1));
  EXPECT_THAT(download(exec, a), ElementsAre(1, 7, 3, 9));
}

TEST(SparseProduct, AgreesWithPlainLoopsOnShortAndLongRows) {
  constexpr int width = 2000;
  const Doubles x = test::uniform_values<double>(width, 1);
  for (const int longest : {0, 9, 1500}) {
    std::vector<Index> offsets{0};
    std::vector<int> columns;
    Doubles values;
    Doubles expected(300);
    for (int row = 0; row < 300; ++row) {
      for (int e = 0; e < row * 37 % (longest + 1); ++e) {
        columns.push_back(row + e);
        values.push_back(x[e] - row);
        expected[row] += values.back() * x[row + e];
      }
      offsets.push_back(std::ssize(values));
    }
    test::expect_own_labels_and_instance([&](const Exec& exec) {
      const std::string label = "plait::test";
      const auto y = upload(exec, label, Doubles(300, NAN));
      spmv<double>(exec,
                   {width, upload(exec, label, offsets), upload(exec, label, columns),
                    upload(exec, label, values)},
                   upload(exec, label, x), y);
      EXPECT_TRUE(test::all_close(download(exec, y), expected, 1e-11));
    });
  }
}

TEST(Views, TheInteriorOfAFieldIsRowsOrAnImage) {
  const Exec exec;
  const auto values = test::uniform_values<double>(5 * 6 * 4 * 2, 1);
  Doubles of_plane, of_volume;
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (i / 48 % 4 == 0 || i / 8 % 6 % 5 == 0) continue;
    of_plane.push_back(values[i]);
    if (i / 2 % 4 % 3 != 0) of_volume.push_back(values[i]);
  }
  for_each_layout(upload(exec, "plane", values, 5, 6, 8), [&](const auto& field) {
    const auto rows = AnyView<const double, 2>(interior(field, 1)).packed(exec);
    const auto image = AnyView<const double, 4>(interior(field, 1)).packed(exec);
    EXPECT_THAT(shape_of(rows), ElementsAre(12, 8));
    EXPECT_THAT(shape_of(image), ElementsAre(1, 3, 4, 8));
    EXPECT_EQ(download(exec, rows), of_plane);
    EXPECT_EQ(download(exec, image), of_plane);
  });
  const auto volume = upload(exec, "volume", values, 5, 6, 4, 2);
  EXPECT_EQ(download(exec, AnyView<const double, 2>(interior(volume, 1)).packed(exec)), of_volume);
  EXPECT_THAT(test::error_of([&] { interior(volume, 3); }), HasSubstr("cannot have 3 ghost cells"));
}

TEST(PivotedCholesky, FindsDependentVariablesAtAnyScale) {
  const Exec exec;
  // The last variable is twice the first, the second is tiny and the third is constant.
  const Doubles matrix{4, 1e-9, 0, 8, 1e-9, 1e-18, 0, 2e-9, 0, 0, 0, 0, 8, 2e-9, 0, 16};
  const PivotedCholesky cholesky(exec, upload(exec, "matrix", matrix, 4, 4), 1e-12);
  EXPECT_EQ(cholesky.rank(), 2);
  EXPECT_THAT(cholesky.dependent(), ElementsAre(2, 3));
  const auto x =
      download(exec, cholesky.solve(exec, upload(exec, "b", Doubles{6, 3e-9, 0, 12}, 1, 4)));
  EXPECT_TRUE(test::all_close(x, Doubles{1, 2e9, 0, 0}, 1e-12));
  EXPECT_EQ(PivotedCholesky(exec, zeros<double>(exec, "zeros", 2, 2), 0).rank(), 0);
}

enum class Fruit { fig, lime };
Names names_of(Fruit /*any*/) { return {"fig", "lime"}; }

TEST(Names, AreParsedAndSpelled) {
  EXPECT_EQ(name_of(Fruit::lime), "lime");
  EXPECT_EQ(named<Fruit>("lime", "the fruit"), Fruit::lime);
  EXPECT_EQ(test::error_of([] { named<Fruit>("ki\nwi", "the fruit"); }),
            "the fruit is 'ki?wi'; expected one of fig, lime");
}

}  // namespace
}  // namespace plait
