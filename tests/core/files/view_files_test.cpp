#include <plait/core/io/hdf5.hpp>
#include <plait/core/io/writer.hpp>

#include "core/files/files.hpp"
#include "support/layouts.hpp"

namespace plait::test {
namespace {

TEST(Views, OfAnyLayoutGoToFilesAndComeBack) {
  const Exec exec;
  const TemporaryFolder folder;
  const Numbers values = counting(6);
  for_each_layout(upload(exec, "values", values, 2, 3), [&](const auto& view) {
    io::write_array(folder / "a.npy", view, {2, 3});
    EXPECT_EQ(values_in(folder / "a.npy"), values);
    io::write_stored(folder / "a.h5", {"test"}, {}, [&](const io::Group& file) {
      file.write("a", view, {2, 3});
    });
    EXPECT_EQ(values_in(folder / "a.h5"), values);
    fill(exec, view, -1);
    io::StoredFile::open(folder / "a.h5", {"test"}).read_into("a", view);
    EXPECT_EQ(download(exec, view), values);
  });
}

}  // namespace
}  // namespace plait::test
