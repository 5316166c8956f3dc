#include <plait/core/io/data.hpp>
#include <plait/core/io/memory_file.hpp>
#include <plait/core/io/writer.hpp>

#include <gtest/gtest.h>

#include <numeric>

#include "support/support.hpp"

namespace plait::io {
namespace {

TEST(MemoryFile, EachRankReadsItsShareAndGetsBackWhatAllWrote) {
  const Communicator& world = test::world();
  std::vector<std::uint8_t> bytes(7 * 2 * 3);
  std::iota(bytes.begin(), bytes.end(), 1);
  const MemoryFile input("pictures", {7, 2, 3}, std::span<const std::uint8_t>(bytes));
  const MemoryFile output("copy");
  const Data<float> share = read_data<float>(input.path, {}, world);
  write_array(output.path, share.values, {share.rows.size(), 2, 3}, {}, world);

  EXPECT_EQ(output.shape, input.shape);
  EXPECT_TRUE(std::ranges::equal(std::get<std::span<const float>>(output.values), bytes));
  std::vector<double> box(4);
  DataReader(output.path).read_box<double>({{5, 1, 1}, {2, 1, 2}}, box);
  EXPECT_EQ(box, (std::vector<double>{35, 36, 41, 42}));
}

TEST(MemoryFile, ItsPathEndsWithIt) {
  const std::string path = MemoryFile("gone").path;
  EXPECT_THROW(DataReader{path}, Error);
}

}  // namespace
}  // namespace plait::io
