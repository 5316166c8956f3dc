#include <plait/core/precision.hpp>

#include "support/support.hpp"

namespace plait::test {
namespace {

/// For a table whose second column is `value(row, u)`, with u uniform from 0 to 1.
template <class Value>
Precision needed_for(Index rows, const Value& value) {
  std::vector<double> table = uniform_values<double>(2 * rows, 1, 0, 1);
  for (Index row = 0; row < rows; ++row) table[2 * row + 1] = value(row, table[2 * row + 1]);
  PrecisionSurvey survey(true);
  survey.add_rows(table, 2);
  EXPECT_EQ(survey.finding().value_or(1), 1);
  return survey.needed();
}

TEST(PrecisionSurvey, LeavesOrdinaryColumnsInFloat) {
  for (const Index rows : {10, 1000, 300000}) {
    EXPECT_EQ(needed_for(rows, [](Index, double u) { return u; }), Precision::float32);
    EXPECT_EQ(needed_for(rows, [](Index, double u) { return 1e9 * u; }), Precision::float32);
    EXPECT_EQ(needed_for(rows, [](Index, double u) { return std::floor(1990 + 30 * u); }),
              Precision::float32);
    EXPECT_EQ(needed_for(rows, [](Index, double) { return 1.7e9 + 1; }), Precision::float32);
  }
}

TEST(PrecisionSurvey, FindsWhatFloatWouldLoseWhereverItBegins) {
  for (const Index first : {0, 17000, 19980}) {
    const auto seconds = [=](Index row, double u) { return row < first ? u : 1.7e9 + 40 * u; };
    EXPECT_EQ(needed_for(20000, seconds), Precision::float64) << first;
  }
  EXPECT_EQ(needed_for(100, [](Index, double u) { return 1e-30 * u; }), Precision::float64);
  EXPECT_EQ(needed_for(100, [](Index, double u) { return 1e30 * u; }), Precision::float64);
}

}  // namespace
}  // namespace plait::test
