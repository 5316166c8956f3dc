#include <plait/core/io/writer.hpp>
#include <plait/ml/data_sets.hpp>
#include <plait/ml/kmeans.hpp>

#include "ml/sample_support.hpp"

namespace plait::test {
namespace {

class StreamedKMeans : public ::testing::Test {
 public:
  const TemporaryFolder folder{world()};
  const HostRows data = overlapping_groups(203, 4, 5, 1);

  StreamedKMeans() {
    const HostRows own = data.part(world().share_of(203));
    io::write_array(folder / "x.npy", own.values, {own.rows(), 4}, {}, world());
  }

  void expect_as_in_memory(const ml::KMeansOptions<double>& options,
                           const ml::StreamOptions& stream) const {
    ml::Samples<double> samples =
        ml::prepare<double>(Exec(), data.dense<double>(), {stream.divide_by});
    if (stream.standardize) samples = ml::standardize(Exec(), samples);
    const auto whole = ml::KMeans<double>::fit(Exec(), samples, options);
    const auto fit = ml::KMeans<double>::fit({Exec(), folder / "x.npy", stream, world()}, options);
    EXPECT_TRUE(all_close(download(Exec(), fit.model.centres),
                          download(Exec(), whole.model.centres), 1e-11));
    EXPECT_EQ(world().all_gather<int>(download(Exec(), fit.labels)),
              download(Exec(), whole.labels));
    EXPECT_NEAR(fit.inertia, whole.inertia, 1e-9);
    EXPECT_NEAR(fit.model.assign(Exec(), data.dense<double>()).inertia, whole.inertia, 1e-9);
    EXPECT_EQ(fit.iterations, whole.iterations);
  }
};

TEST_F(StreamedKMeans, EqualsTheFitInMemory) {
  expect_as_in_memory({.clusters = 7, .restarts = 2},
                      {.batch_bytes = 900, .divide_by = 3, .standardize = true});
  const HostRows start{{0, 0, 0, 0, 50, 50, 50, 50, 60, 60, 60, 60}, 4};
  expect_as_in_memory(
      {.clusters = 3, .initial_centres = start.dense<double>(), .max_iterations = 4},
      {.batch_bytes = 900});
}

}  // namespace
}  // namespace plait::test
