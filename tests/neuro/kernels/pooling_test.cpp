#include <plait/neuro/pooling.hpp>

#include "support/support.hpp"

namespace plait::test {
namespace {

TEST(Pooling, MatchesPlainLoopsWhereCellsOverlap) {
  constexpr Index atoms = 19;
  const auto values = uniform_values<float>(Index{2} * 5 * 2 * atoms, 1);
  const auto codes = upload(Exec(), "codes", values, 2, 5, 2, atoms);
  const std::vector<Interval> down{{0, 3}, {2, 5}};
  const std::vector<Interval> across{{0, 1}, {0, 2}, {1, 2}};
  std::vector<double> largest;
  std::vector<double> means;
  for (Index i = 0; i < Index{2} * 2 * 3 * atoms; ++i) {
    const Interval rows = down[i / atoms / 3 % 2];
    const Interval columns = across[i / atoms % 3];
    double top = -1;
    double sum = 0;
    for (Index y = rows.begin; y < rows.end; ++y) {
      for (Index x = columns.begin; x < columns.end; ++x) {
        const double value = values[((i / atoms / 6 * 5 + y) * 2 + x) * atoms + i % atoms];
        top = std::max(top, value);
        sum += value;
      }
    }
    largest.push_back(top);
    means.push_back(sum / static_cast<double>(rows.size() * columns.size()));
  }
  EXPECT_TRUE(all_close(
      download(Exec(), neuro::pool<float>(Exec(), codes, {neuro::Pool::max, {2, 3}})), largest, 0));
  EXPECT_TRUE(
      all_close(download(Exec(), neuro::pool<float>(Exec(), codes, {neuro::Pool::mean, {2, 3}})),
                means, 1e-6));
}

}  // namespace
}  // namespace plait::test
