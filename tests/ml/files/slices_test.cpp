#include <plait/core/io/data.hpp>
#include <plait/core/io/hdf5.hpp>
#include <plait/core/io/writer.hpp>
#include <plait/ml/algebra.hpp>

#include "support/support.hpp"

namespace plait::test {
namespace {

using ::testing::ElementsAre;

/// Has all that a contiguous container has, but for a promise of it.
struct EveryOther {
  const double* data() const;
  std::size_t size() const;
};

static_assert(plait::detail::Contiguous<std::vector<double>> &&
              !plait::detail::Contiguous<EveryOther>);

TEST(Slices, GoToFilesAndComeBackWithTheirOwnEntries) {
  const Exec exec;
  const TemporaryFolder folder;
  const ml::Matrix<double> a(exec, {{1, 2}, {30, 40}});
  io::write_array(folder / "a.npy", a.column(0), {2});
  EXPECT_THAT(download(exec, io::read_data<double>(folder / "a.npy").values), ElementsAre(1, 30));
  io::write_stored(folder / "a.h5", {"test"}, {},
                   [&](const io::Group& file) { file.write("a", a.diagonal(), {2}); });
  io::StoredFile::open(folder / "a.h5", {"test"}).read_into("a", a.column(0));
  EXPECT_THAT(a.to_vector(), ElementsAre(1, 2, 40, 40));
}

}  // namespace
}  // namespace plait::test
