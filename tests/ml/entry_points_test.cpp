#include <plait/ml/belief_propagation.hpp>
#include <plait/ml/language.hpp>
#include <plait/ml/nearest.hpp>

#include "ml/every_model.hpp"
#include "support/layouts.hpp"
#include "support/tools.hpp"

namespace plait::ml {
namespace {

using test::answers_of;
using test::for_each_fit;
using test::for_each_layout;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

static_assert(FittedModel<KMeans<float>> && FittedModel<Rbm<float>> &&
              !FittedModel<Samples<float>>);

TEST(EntryPoints, KMeansOfAColumnSubviewIgnoresTheOtherColumn) {
  const Exec exec;
  const auto w =
      upload(exec, "w", std::vector<float>{1, 1, 100, 1, 1, 100, 1, 1, 100, 1, 1, 100}, 4, 3);
  const auto fit =
      KMeans<float>::fit(exec, Kokkos::subview(w, Kokkos::ALL, std::pair(0, 2)), {.clusters = 1});
  EXPECT_THAT(download(exec, fit.model.centres), ElementsAre(1, 1));
}

TEST(EntryPoints, EveryModelTakesSamplesOfAnyLayout) {
  const Exec exec;
  const test::Pixels pixels;
  const auto x = pixels.on(exec);
  const Targets y = encode_labels(exec, pixels.labels);
  std::vector<Samples<double>> layouts;
  for_each_layout(x, [&](const auto& view) { layouts.emplace_back(view); });
  EXPECT_EQ(prepare<double>(exec, x).dense.data(), x.data());
  for_each_fit([&](const auto& fit) {
    const auto expected = answers_of(exec, fit(exec, x, y, {}), x);
    for (const Samples<double>& samples : layouts) {
      EXPECT_EQ(answers_of(exec, fit(exec, samples, y, {}), samples), expected);
    }
  });
}

TEST(EntryPoints, CentresLabelsAndMatricesMayHaveAnyLayout) {
  const Exec exec;
  const auto x = upload(exec, "x", std::vector<double>{0, 1, 10, 20, 0, 3}, 3, 2);
  const auto start = upload(exec, "start", std::vector<double>{9, 19, 1, 1}, 2, 2);
  for_each_layout(start, [&](const auto& view) {
    const auto fit =
        KMeans<double>::fit(exec, x, {.clusters = 2, .initial_centres = view, .max_iterations = 1});
    EXPECT_THAT(download(exec, fit.model.centres), ElementsAre(10, 20, 0, 2));
    EXPECT_THAT(row_sums(Matrix<const double>(exec, to_device(exec, view))).to_vector(),
                ElementsAre(28, 2));
  });
  for_each_layout(x, [&](const auto& view) {
    Nearest<double> nearest(view, Matrix<double>(exec, start));
    nearest.update(Matrix<double>(exec, start));
    EXPECT_THAT(nearest.labels().to_vector(), ElementsAre(1, 0, 1));
    EXPECT_THAT(test::error_of([&] { require_values<double>(exec, view, 15); }),
                HasSubstr("20 at row 2, column 2"));
  });
  const io::Labels classes{.values = {5, 7}};
  for_each_layout(upload(exec, "y", std::vector<int>{1, 0, 1}), [&](const auto& view) {
    EXPECT_THAT(decode_labels(exec, view, classes).values, ElementsAre(7, 5, 7));
    EXPECT_EQ(accuracy(exec, view, classes, {.values = {7, 5, 7}}), 1);
    EXPECT_THAT(download(exec, Gda<double>::fit(exec, x, {view, classes}).means),
                ElementsAre(10, 20, 0, 2));
  });
}

TEST(EntryPoints, EveryModelPreparesSamplesAsItsTrainingSamplesWere) {
  const Exec exec;
  const test::Pixels pixels;
  test::Pixels divided = pixels;
  for (double& value : divided.values) value /= 255;
  const Targets y = encode_labels(exec, pixels.labels);
  const Samples<double> dense = pixels.on(exec);
  const Samples<double> sparse = SparseMatrix<double>(Matrix<double>(exec, pixels.on(exec)));
  for_each_fit([&](const auto& fit) {
    const auto expected = answers_of(exec, fit(exec, divided.on(exec), y, {}), divided.on(exec));
    for (const Samples<double>& stored : {dense, sparse}) {
      const Samples<double> prepared = prepare(exec, stored, {.divide_by = 255});
      const auto model = fit(exec, prepared, y, {});
      EXPECT_TRUE(test::all_close(answers_of(exec, model, stored), expected, 1e-2));
      EXPECT_EQ(answers_of(exec, model, prepared), answers_of(exec, model, stored));
      EXPECT_THAT(test::error_of([&] { model.predict(exec, prepare(exec, stored, {2})); }),
                  HasSubstr("already divided by 2"));
    }
  });
  EXPECT_EQ(download(exec, dense.dense), pixels.values);
}

TEST(EntryPoints, RunOnTheGivenInstanceUnderOurLabels) {
  const test::Pixels pixels;
  const Kokkos::View<double**, Kokkos::LayoutLeft, Memory> left("left", 40, 3);
  Kokkos::deep_copy(left, pixels.on(Exec()));
  for_each_fit([&](const auto& fit) {
    test::expect_own_labels_and_instance([&](const Exec& exec) {
      const Samples<double> sparse = SparseMatrix<double>(Matrix<double>(exec, pixels.on(exec)));
      for (const Samples<double>& x : {Samples<double>(left), sparse}) {
        answers_of(exec, fit(exec, prepare(exec, x, {255}), encode_labels(exec, pixels.labels), {}),
                   x);
      }
    });
  });
  test::expect_own_labels_and_instance([&](const Exec& exec) {
    const Matrix<double> x(exec, pixels.on(exec));
    const Vector<double> ones(exec, {1, 1, 1});
    EXPECT_TRUE(test::all_close((SparseMatrix<double>(x) * ones).to_vector(),
                                row_sums(x).to_vector(), 1e-12));
    const std::vector<double> unary(8, 1);
    BeliefPropagation<double> beliefs(
        exec, pairwise_model(Graph::grid(exec, 2, 2), 2, unary, std::span(unary).first(4)));
    EXPECT_TRUE(beliefs.run(exec).converged());
  });
}

}  // namespace
}  // namespace plait::ml
