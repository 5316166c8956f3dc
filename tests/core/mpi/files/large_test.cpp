// More than 2 GiB on one rank, where MPI's counts of bytes no longer fit an int. These need over
// 2 GiB of memory a rank and of disk, so they run only with --gtest_also_run_disabled_tests.
#include <plait/core/io/hdf5.hpp>
#include <plait/core/io/writer.hpp>

#include "support/support.hpp"

namespace plait::test {
namespace {

/// Rank 0 has a little over 2 GiB, and every other rank one line.
class DISABLED_LargeFiles : public ::testing::Test {
 public:
  static constexpr Index side = (Index{1} << 14) + 3;
  const TemporaryFolder folder{world()};
  const Shape shape{side + world().size() - 1, side + world().size() - 1};
  const Interval own = world().is_root()
                           ? Interval{0, side}
                           : Interval{side + world().rank() - 1, side + world().rank()};
  const io::Box rows{{own.begin, 0}, {own.size(), shape[1]}};
  const io::Box columns{{0, own.begin}, {shape[0], own.size()}};
  std::vector<double> values = std::vector<double>(own.size() * shape[0]);

  /// Every entry holds its position in the file, from 1.
  template <class Visit>
  void for_each_entry(const io::Box& box, const Visit& visit) {
    auto value = values.begin();
    for (Index i = box.offset[0]; i < box.offset[0] + box.extent[0]; ++i) {
      for (Index j = box.offset[1]; j < box.offset[1] + box.extent[1]; ++j)
        visit(*value++, static_cast<double>(i * shape[1] + j + 1));
    }
  }

  void fill(const io::Box& box) {
    for_each_entry(box, [](double& value, double right) { value = right; });
  }

  /// Leaves zeros for the next read.
  Index wrong_entries(const io::Box& box) {
    Index wrong = 0;
    for_each_entry(box, [&](double& value, double right) {
      wrong += std::exchange(value, 0) != right ? 1 : 0;
    });
    return wrong;
  }

  void write_and_read(const io::Box& box, io::Transfer transfer) {
    fill(box);
    world().fail_together([&] {
      auto file = io::StoredFile::create(folder / "a.h5", {"toy"}, {}, world());
      file.create_dataset<double>("a", shape).write<double>(box, values, transfer);
      file.commit();
    });
    std::fill(values.begin(), values.end(), 0);
    // This goes through neither MPI-IO nor HDF5's transfers.
    io::DataReader(folder / "a.h5").read(own, std::span(values));
    EXPECT_EQ(wrong_entries(rows), 0) << "written";
    const auto file = io::StoredFile::open(folder / "a.h5", {"toy"}, world());
    world().fail_together([&] { file.dataset("a").read(box, std::span(values), transfer); });
    EXPECT_EQ(wrong_entries(box), 0) << "read";
  }
};

TEST_F(DISABLED_LargeFiles, RowsTogether) { write_and_read(rows, io::Transfer::collective); }
TEST_F(DISABLED_LargeFiles, RowsAlone) { write_and_read(rows, io::Transfer::independent); }
TEST_F(DISABLED_LargeFiles, ColumnsTogether) { write_and_read(columns, io::Transfer::collective); }

TEST_F(DISABLED_LargeFiles, OneArrayFromTheRoot) {
  const io::Box box{{0, 0}, {side, shape[1]}};
  values.resize(side * shape[1]);
  fill(box);
  world().fail_together([&] {
    auto file = io::StoredFile::create(folder / "a.h5", {"toy"}, {}, world());
    file.write("a", values, box.extent);
    file.commit();
  });
  std::fill(values.begin(), values.end(), 0);
  io::StoredFile::open(folder / "a.h5", {"toy"}, world()).read_into("a", values);
  EXPECT_EQ(wrong_entries(box), 0);
}

}  // namespace
}  // namespace plait::test
