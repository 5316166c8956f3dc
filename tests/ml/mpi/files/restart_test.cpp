#include <plait/core/io/data.hpp>
#include <plait/core/io/restart_file.hpp>
#include <plait/ml/files.hpp>

#include <filesystem>
#include <numeric>

#include "ml/sample_support.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

/// A model that cannot be written.
struct Unwritable {};

}  // namespace
}  // namespace plait::test

template <>
struct plait::io::ModelFormat<plait::test::Unwritable> {
  static FileKind kind() { return {"unwritable", 1}; }
  static Settings settings(test::Unwritable /*model*/) { return {}; }
  static void write(const Exec& /*exec*/, const Group& /*file*/, test::Unwritable /*model*/) {
    fail("it cannot be written");
  }
  static test::Unwritable read(const Exec& /*exec*/, const StoredFile& /*file*/) { return {}; }
};

namespace plait::test {
namespace {

class Restart : public ::testing::Test {
 public:
  static constexpr Index rows = 7;
  static constexpr Index of_row = 10;

  const Exec exec{};
  const TemporaryFolder folder{world()};
  const std::string path = folder / "run.h5";

  static std::vector<double> counting_over(Interval own) {
    std::vector<double> values(own.size() * of_row);
    std::iota(values.begin(), values.end(), own.begin * of_row);
    return values;
  }

  Array<double, 3> field_of(Index own_rows) const {
    return zeros<double>(exec, "field", own_rows + 2, 7, 2);
  }

  ml::KMeans<double> clusters(int count) const {
    return ml::KMeans<double>::fit(exec, overlapping_groups(40, 2, 3, 1).dense<double>(),
                                   {.clusters = count})
        .model;
  }

  void save_first() const {
    const auto cells = interior(field_of(world().share_of(rows).size()), 1);
    const std::vector<double> values = counting_over(world().share_of(rows));
    plait::copy(exec, cells.cells, values);
    ml::KMeans<double> model = clusters(3);
    io::RestartFile restart(exec, path, world());
    EXPECT_FALSE(restart.add("u", cells).add("v", cells).add("model", model).load());
    restart.save();
  }
};

TEST_F(Restart, ComesBackUnderAnotherDivisionAndLeavesTheGhostCellsAlone) {
  save_first();
  EXPECT_EQ(download(exec, io::read_data<double>(path + ":/v").values), counting_over({0, rows}));
  const Interval own = world().is_root() ? Interval{0, rows} : Interval{rows, rows};
  const auto field = field_of(own.size());
  ml::KMeans<double> model;
  EXPECT_TRUE(
      io::RestartFile(exec, path, world()).add("u", interior(field, 1)).add("model", model).load());
  const std::vector<double> expected = counting_over(own);
  EXPECT_EQ(download(exec, interior(field, 1).cells), expected);
  const std::vector<double> all = download(exec, field);
  EXPECT_EQ(std::reduce(all.begin(), all.end()), std::reduce(expected.begin(), expected.end()));
  EXPECT_EQ(download(exec, model.centres), download(exec, clusters(3).centres));
}

TEST_F(Restart, AFailureChangesNeitherTheFileNorAnyPart) {
  save_first();
  ml::KMeans<double> model = clusters(2);
  io::RestartFile restart(exec, path, world());
  restart.add("model", model).add("u", interior(field_of(rows + 1), 1));
  EXPECT_THAT(error_of([&] { restart.load(); }), HasSubstr("has shape [7, 5, 2]"));
  EXPECT_EQ(extent(model.centres, 0), 2);
  EXPECT_THAT(error_of([&] { restart.add("u", model); }), HasSubstr("no other has"));

  Unwritable last;
  EXPECT_THAT(error_of([&] { restart.add("last", last).save(); }), HasSubstr("cannot be written"));
  EXPECT_EQ(extent(io::load<ml::KMeans<double>>(exec, path + ":/model", world()).centres, 0), 3);
  if (world().is_root()) {
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  }
}

}  // namespace
}  // namespace plait::test
