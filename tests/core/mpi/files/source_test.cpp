#include <plait/core/io/data.hpp>
#include <plait/core/io/writer.hpp>

#include <numeric>

#include "support/layouts.hpp"
#include "support/support.hpp"

namespace plait::io {
namespace {

TEST(Sources, EachRankReadsItsShareAndGetsBackWhatAllWrote) {
  const Communicator& world = test::world();
  std::vector<std::uint8_t> bytes(Index{7} * 2 * 3);
  std::iota(bytes.begin(), bytes.end(), 1);
  const Source input("pictures", {{7, 2, 3}, std::span<const std::uint8_t>(bytes)});
  const Sink output = Sink::in_memory("copy");
  const Data<float> share = read_data<float>(input, {}, world);
  write_array(output, share.values, {share.rows.size(), 2, 3}, {}, world);

  EXPECT_EQ(output.held()->shape, input.held()->shape);
  EXPECT_TRUE(std::ranges::equal(std::get<std::span<const float>>(output.held()->values), bytes));
  std::vector<double> box(4);
  DataReader(output.written()).read_box<double>({{5, 1, 1}, {2, 1, 2}}, box);
  EXPECT_EQ(box, (std::vector<double>{35, 36, 41, 42}));
}

TEST(Sources, TakeViewsOfAnyLayoutAndLabels) {
  const Exec exec;
  const std::vector<double> values{1, 2, 3, 4, 5, 6};
  const Source labels("labels", {.labels = {{1, 0}, {"cat", "dog"}}});
  test::for_each_layout(upload(exec, "values", values, 2, 3), [&](const auto& view) {
    const Data<double> data = read_data<double>(source_of(exec, view), {.labels = labels});
    EXPECT_EQ(download(exec, data.values), values);
    EXPECT_EQ(data.labels.text_of(0), "dog");
  });
}

}  // namespace
}  // namespace plait::io
