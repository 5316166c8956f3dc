#include <plait/ml/files.hpp>

#include "ml/every_model.hpp"

namespace plait::ml {
namespace {

TEST(ModelFiles, LoadAsTheirOwnKindAndKeepTheirPreparation) {
  const Exec exec;
  const test::TemporaryFolder folder;
  const test::Pixels pixels;
  const Samples<double> stored = pixels.on(exec);
  test::for_each_fit([&](const auto& fit) {
    const auto model =
        fit(exec, prepare(exec, stored, {255}), encode_labels(exec, pixels.labels), {});
    using Model = std::remove_const_t<decltype(model)>;
    io::save(exec, folder / "m.h5", model, {{"note", "mine"}});
    const auto expected = test::answers_of(exec, model, stored);
    EXPECT_EQ(test::answers_of(exec, Model::load(exec, folder / "m.h5"), stored), expected);
    const Model loaded = std::get<Model>(load_any<double>(exec, folder / "m.h5"));
    EXPECT_EQ(test::answers_of(exec, loaded, stored), expected);
    EXPECT_EQ(loaded.info.settings.at("divide_by"), io::Setting(255.0));
    EXPECT_EQ(loaded.info.settings.at("note"), io::Setting("mine"));
  });
  EXPECT_THAT(
      test::error_of([&] { load_any<float>(exec, test::data_file("stored/circuit-1.h5")); }),
      ::testing::HasSubstr("is 'circuit'; expected one of kmeans, gda, naive-bayes, svm, rbm"));
}

TEST(ModelFiles, SamplesAreReadInTheModelsColumnsAndUnits) {
  const Exec exec;
  const test::TemporaryFolder folder;
  test::write_bytes(folder / "x.csv", "b,a\n2,10\n4,20\n");
  ModelInfo info{.columns = {2, {"a", "b"}}};
  info.set_preparation({2});
  const Samples<float> samples = read_samples_for<float>(exec, info, folder / "x.csv").samples;
  EXPECT_THAT(download(exec, prepare(exec, samples, {2}).dense),
              ::testing::ElementsAre(5, 1, 10, 2));
}

}  // namespace
}  // namespace plait::ml
