#include <plait/ml/kmeans.hpp>
#include <plait/ml/rbm.hpp>
#include <plait/ml/svm.hpp>

#include "ml/sample_support.hpp"

namespace plait::test {
namespace {

/// The stored samples were fitted to these rows, in columns x and y, with the labels low, low, high
/// and high.
HostRows stored_sample_rows() { return {{0, 0, 0, 0.25, 1, 0.75, 1, 1}, 2}; }

std::string stored_sample(const std::string& kind) { return data_file("stored/" + kind + "-1.h5"); }

TEST(StoredApplications, KMeansOpensWhole) {
  const auto model = ml::KMeans<float>::load(Exec(), stored_sample("kmeans"));
  EXPECT_THAT(download(Exec(), model.centres), ::testing::UnorderedElementsAre(0, 0.125, 1, 0.875));
  EXPECT_EQ(model.info.columns.names, (std::vector<std::string>{"x", "y"}));
  EXPECT_EQ(model.info.settings.at("clusters"), io::Setting(Index{2}));
}

TEST(StoredApplications, SvmOpensWhole) {
  const auto model = ml::Svm<double>::load(Exec(), stored_sample("svm"));
  // The widest margin lies between the middle rows.
  EXPECT_TRUE(all_close(
      download(Exec(), model.decision_values(Exec(), stored_sample_rows().dense<double>())),
      std::vector{-1.2, -1.0, 1.0, 1.2}, 1e-6));
  EXPECT_EQ(model.info.classes.names, (std::vector<std::string>{"high", "low"}));
}

TEST(StoredApplications, RbmAndItsCheckpointOpenWhole) {
  const auto model = ml::Rbm<float>::load(Exec(), stored_sample("rbm"));
  EXPECT_EQ(shape_of(model.weights), (Shape{2, 3}));

  const TemporaryFolder folder;
  std::filesystem::copy_file(stored_sample("rbm-checkpoint"), folder / "state.h5");
  const auto settings = io::StoredFile::open(folder / "state.h5", {"rbm-checkpoint", 1}).settings();
  // With other samples and no update left, the weights can come only from the checkpoint.
  const auto resumed =
      ml::Rbm<float>::fit(Exec(), zeros<float>(Exec(), "samples", 4, 2),
                          {.hidden = 3,
                           .batch = 2,
                           .epochs = 2,
                           .persistent = true,
                           .final_momentum = 0.9,
                           .checkpoint = {.path = folder / "state.h5"},
                           .fingerprint = std::get<std::string>(settings.at("fingerprint"))});
  EXPECT_EQ(download(Exec(), resumed.weights), download(Exec(), model.weights));
  EXPECT_EQ(download(Exec(), resumed.visible_bias), download(Exec(), model.visible_bias));
  EXPECT_EQ(download(Exec(), resumed.hidden_bias), download(Exec(), model.hidden_bias));
}

TEST(StoredApplications, ASparseSvmDecidesAlikeAfterLoading) {
  const TemporaryFolder folder;
  const auto samples = overlapping_groups(40, 6, 3, 1).sparse<float>();
  const auto model =
      ml::Svm<float>::fit(Exec(), samples, cyclic_targets(40, 3),
                          {.kernel = ml::SvmKernel::polynomial, .degree = 2, .coef0 = 1})
          .model;
  model.save(Exec(), folder / "m.h5");
  EXPECT_EQ(
      download(Exec(),
               ml::Svm<float>::load(Exec(), folder / "m.h5").decision_values(Exec(), samples)),
      download(Exec(), model.decision_values(Exec(), samples)));
}

TEST(StoredApplications, InconsistentFilesAreRefusedByName) {
  const TemporaryFolder folder;
  const std::string path = folder / "m.h5";
  const auto expect_refused = [&](const auto& model, const std::string& cause) {
    model.save(Exec(), path);
    EXPECT_THAT(error_of([&] { model.load(Exec(), path); }),
                ::testing::AllOf(::testing::HasSubstr(path), ::testing::HasSubstr(cause)));
  };
  auto kmeans = ml::KMeans<float>::load(Exec(), stored_sample("kmeans"));
  fill(Exec(), kmeans.centres, simd::not_a_number<float>);
  expect_refused(kmeans, "holds nan");
  kmeans.centres = zeros<float>(Exec(), "centres", 2, 3);
  expect_refused(kmeans, "expected [2, 2]");

  auto svm = ml::Svm<float>::load(Exec(), stored_sample("svm"));
  svm.class_offsets[1] = 1000;
  expect_refused(svm, "class offsets");
  svm.support = HostRows{{0, 0, 1, 1, 1, 1}, 3}.sparse<float>();
  expect_refused(svm, "malformed");
  EXPECT_THAT(error_of([&] { ml::Rbm<float>::load(Exec(), path); }), ::testing::HasSubstr("svm"));
}

}  // namespace
}  // namespace plait::test
