#include <plait/neuro/preparation.hpp>
#include <plait/neuro/spm.hpp>

#include "support/layouts.hpp"
#include "support/tools.hpp"

namespace plait::neuro {
namespace {

class NeuroEntryPoints : public ::testing::Test {
 public:
  using Images = AnyView<const double, 4>;

  const Network network{{.atoms = 3, .patch = {4, 4}, .sparsity = {.lambda = 0.05}}};
  const SolverOptions solver{.steps = 5};
  const std::vector<Layer<double>> layers = random_layers<double>(Exec(), network, 2);
  const Array<double, 4> images =
      upload(Exec(), "images", test::uniform_values<double>(96, 1), 2, 4, 6, 2);
  const Array<double, 4> codes =
      upload(Exec(), "codes", test::uniform_values<double>(36, 2, 0, 1), 2, 2, 3, 3);

  /// The atoms after one update; the mask hides no pixel but has the images' layout.
  std::vector<double> learned(const Exec& exec, const Images& given, const Images& start) const {
    Learner<double> learner(exec, {2, 4, 6, 2}, layers, solver);
    learner.coder().set_images(exec, given, given);
    learner.coder().start_from(exec, start);
    learner.coder().settle(exec);
    learner.update(exec);
    return download(exec, learner.layers()[0].dictionary);
  }
};

TEST_F(NeuroEntryPoints, TakeAnyLayoutAndRunOnTheGivenInstance) {
  const Exec exec;
  const auto expected = download(exec, encode(exec, images, layers[0], solver).codes);
  const auto atoms = learned(exec, images, codes);
  test::for_each_layout(images, [&](const auto& view) {
    test::expect_own_labels_and_instance([&](const Exec& given) {
      EXPECT_EQ(download(given, encode(given, view, layers[0], solver).codes), expected);
      EXPECT_TRUE(test::all_close(learned(given, view, codes), atoms, 1e-12));
    });
  });
  test::for_each_layout(codes,
                        [&](const auto& view) { EXPECT_EQ(learned(exec, images, view), atoms); });
  test::for_each_layout(layers[0].dictionary, [&](const auto& view) {
    Layer<double> layer = layers[0];
    layer.dictionary = view;
    EXPECT_EQ(download(exec, encode(exec, images, layer, solver).codes), expected);
  });
}

TEST_F(NeuroEntryPoints, ThePredictionMachineTakesClipsOfAnyLayout) {
  const auto model = random_spm<double>(Exec(), network, 2, {.past = 2}, {.values = {0, 1}});
  const auto clips = upload(Exec(), "clips", test::uniform_values<double>(288, 3), 2, 3, 4, 6, 2);
  const auto forecast = [&](const Exec& exec, const AnyView<const double, 5>& given) {
    SpmLearner<double> learner(exec, {2, 4, 6, 2}, model, solver);
    learner.settle(exec, given, std::vector<int>{1, 0});
    learner.update(exec);
    return download(exec, Forecaster<double>(exec, {2, 4, 6, 2}, learner.model(), solver)
                              .predict(exec, given)
                              .frames);
  };
  const auto expected = forecast(Exec(), clips);
  test::for_each_layout(clips, [&](const auto& view) {
    test::expect_own_labels_and_instance(
        [&](const Exec& exec) { EXPECT_EQ(forecast(exec, view), expected); });
  });
}

TEST_F(NeuroEntryPoints, ResultsThatAreReturnedInPlaceMustBeContiguous) {
  const Exec exec;
  Coder<double> coder(exec, {2, 4, 6, 2}, layers, solver);
  coder.set_images(exec, images);
  EXPECT_EQ(coder.codes(exec, 0, codes).data(), codes.data());
  const auto refused = ::testing::HasSubstr("the array for the result has gaps");
  test::for_each_layout(codes, [&](const auto& view) {
    EXPECT_THAT(test::error_of([&] { coder.codes(exec, 0, view); }), refused);
    EXPECT_THAT(test::error_of([&] { coder.potentials(exec, 0, view); }), refused);
  });
  test::for_each_layout(images, [&](const auto& view) {
    EXPECT_THAT(test::error_of([&] { coder.reconstruction(exec, view); }), refused);
  });
}

TEST_F(NeuroEntryPoints, AModelPreparesItsImages) {
  const Exec exec;
  const std::vector<double> colours = test::uniform_values<double>(72, 4, 0, 255);
  std::vector<double> by_hand;
  for (std::size_t i = 0; i < colours.size(); i += 3) {
    by_hand.push_back((0.299 * colours[i] + 0.587 * colours[i + 1] + 0.114 * colours[i + 2]) / 64);
  }
  Model<double> model{random_layers<double>(exec, network, 1), {.grey = true, .scale = 1.0 / 64}};
  const auto coded = encode(exec, upload(exec, "colours", colours, 1, 4, 6, 3), model, solver);
  const auto expected =
      encode(exec, upload(exec, "grey", by_hand, 1, 4, 6, 1), model.layers[0], solver);
  EXPECT_GT(expected.settled.active_units, 0);
  EXPECT_TRUE(test::all_close(download(exec, coded.codes), download(exec, expected.codes), 1e-12));

  model.preparation.local_mean = 2;
  const auto flat = upload(exec, "flat", std::vector<double>(24, 9), 1, 4, 6, 1);
  EXPECT_TRUE(
      test::all_close(download(exec, prepare(exec, flat, model)), std::vector<double>(24), 1e-12));
}

}  // namespace
}  // namespace plait::neuro
