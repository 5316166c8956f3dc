// A model in memory, and in a group of the user's own file.
#include <plait/core/io/writer.hpp>
#include <plait/ml/data_sets.hpp>
#include <plait/ml/files.hpp>

#include "ml/sample_support.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

ml::KMeans<float> clusters(int count) {
  return ml::KMeans<float>::fit(Exec(), overlapping_groups(30, 3, 3, 1).dense<float>(),
                                {.clusters = count})
      .model;
}

std::vector<float> centres_in(const io::Source& source) {
  return download(Exec(), io::load<ml::KMeans<float>>(Exec(), source).centres);
}

/// It writes and reads its group itself, and lists no fields.
struct SelfStored {
  using value_type = float;

  Array<float, 2> table;
  ml::ModelInfo info;

  static io::FileKind kind() { return {"self-stored", 1}; }
  Array<float, 2> predict(const Exec& /*exec*/, const ml::Samples<float>& /*samples*/) const {
    return table;
  }

  friend void write_parameters(const Exec& exec, const io::Group& file, const SelfStored& model) {
    ml::write_parameter(exec, file, "table", model.table);
  }
  friend void read_parameters(const Exec& exec, const io::Group& file, SelfStored& model) {
    model.table = ml::read_parameter<float, 2>(exec, file, "table", {any_length, 3});
  }
};

TEST(ModelPlaces, AModelMayWriteItsOwnGroup) {
  const auto fitted = clusters(2);
  const io::Sink sink = io::Sink::in_memory("model");
  io::save(Exec(), sink, SelfStored{fitted.centres, fitted.info});
  EXPECT_EQ(download(Exec(), io::load<SelfStored>(Exec(), sink.written()).predict(Exec(), {})),
            download(Exec(), fitted.centres));
}

TEST(ModelPlaces, TheBytesInMemoryAreThoseOfAFile) {
  const TemporaryFolder folder;
  const io::Sink sink = io::Sink::in_memory("model");
  io::save(Exec(), sink, clusters(2));
  const auto bytes = std::get<std::span<const std::uint8_t>>(sink.held()->values);
  write_bytes(folder / "m.h5", {bytes.begin(), bytes.end()});
  EXPECT_EQ(centres_in(sink.written()), download(Exec(), clusters(2).centres));
  EXPECT_EQ(centres_in(folder / "m.h5"), centres_in(sink.written()));
  EXPECT_THAT(error_of([&] {
                centres_in({"cut", {{100}, bytes.first(100)}});
              }),
              HasSubstr("<cut>"));
}

TEST(ModelPlaces, AGroupLeavesTheRestOfItsFileAlone) {
  const TemporaryFolder folder;
  const std::string file = folder / "restart.h5";
  io::write_array(file, std::vector<double>{1, 2, 3}, {3}, {.name = "state/field"});
  io::save(Exec(), file + ":/models/a", clusters(2));
  io::save(Exec(), file + ":/models/b", clusters(3));
  io::save(Exec(), file + ":/models/a", clusters(4));
  for (const char* taken : {":/state", ":/state/field", ":/models"})
    EXPECT_THAT(error_of([&] { io::save(Exec(), file + taken, clusters(2)); }),
                HasSubstr("Plait did not write it"));
  EXPECT_THAT(error_of([&] { io::save(Exec(), file + ":/", clusters(2)); }),
              HasSubstr("the name of a group"));

  EXPECT_EQ(centres_in(file + ":/models/a"), download(Exec(), clusters(4).centres));
  EXPECT_EQ(centres_in(file + ":/models/b"), download(Exec(), clusters(3).centres));
  EXPECT_THAT(download(Exec(), io::read_data<double>(file + ":/state/field").values),
              ::testing::ElementsAre(1, 2, 3));
  EXPECT_THAT(error_of([&] { centres_in(file + ":/models/c"); }),
              HasSubstr("restart.h5:/models/c"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(ModelPlaces, AViewStreamsLikeAFileAndSeedsAtRandom) {
  const auto rows = overlapping_groups(300, 3, 3, 1).dense<double>();
  const ml::KMeansOptions<double> options{
      .clusters = 5, .relative_tolerance = 0.02, .seeding = ml::Seeding::random};
  const auto held = ml::KMeans<double>::fit(Exec(), rows, options);
  const auto streamed = ml::KMeans<double>::fit(
      ml::StreamedSet<double>(Exec(), io::source_of(Exec(), rows)), options);
  EXPECT_EQ(streamed.iterations, held.iterations);
  EXPECT_TRUE(all_close(download(Exec(), streamed.model.centres),
                        download(Exec(), held.model.centres), 1e-12));
  EXPECT_LT(held.iterations,
            ml::KMeans<double>::fit(Exec(), rows, {.clusters = 5, .seeding = ml::Seeding::random})
                .iterations);
}

}  // namespace
}  // namespace plait::test
