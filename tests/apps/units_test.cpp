// Neither the units nor the offset of a column changes an answer under the default settings.
#include <fmt/core.h>

#include "command_line.hpp"

namespace plait::test {
namespace {

class Units : public CommandLine {
 public:
  /// Writes t.csv with the columns a and b, and a label that alternates.
  template <class Cells>
  void write_table(int rows, const Cells& cells) const {
    const std::vector<double> noise = uniform_values<double>(rows, 1, 0, 1);
    std::string table = "a,b,label\n";
    for (int row = 0; row < rows; ++row) {
      const std::pair<double, double> values = cells(row, noise[row]);
      table += fmt::format("{},{},{}\n", values.first, values.second, row % 2);
    }
    write_bytes(folder / "t.csv", table);
  }

  double accuracy_of(const std::string& model, int ranks = 1) const {
    report("ml fit " + model + " --data @t.csv --label-column label --output @m.h5", ranks);
    return report("ml predict --model @m.h5 --data @t.csv")["accuracy"];
  }
};

TEST_F(Units, BurstsOfEpochSecondsAreToldApart) {
  write_table(200, [](int row, double u) { return std::pair(1.7e9 + 40 * (row % 2) + u, u); });
  for (const std::string model : {"gda", "gda --stream", "naive-bayes --likelihood gaussian",
                                  "linear", "svm --gamma 0.01", "svm --standardize"})
    EXPECT_EQ(accuracy_of(model), 1) << model;
  EXPECT_NEAR(report("ml fit kmeans --clusters 2 --data @t.csv --label-column label")["inertia"],
              200 / 6.0, 5);

  const std::string data = " --data @t.csv --label-column label ";
  report("circuit new --units 2 --classes 2 --output @c.h5" + data);
  report("circuit train --model @c.h5 --optimizer em --batch 0 --output @c.h5" + data);
  EXPECT_EQ(report("circuit eval --model @c.h5" + data)["accuracy"], 1);
}

TEST_F(Units, ThePrecisionSuitsTheLastRowsAndEveryRanks) {
  const auto precision_for = [&](int first, int ranks) {
    write_table(20000,
                [=](int row, double u) { return std::pair(row < first ? u : 1.7e9 + 40 * u, u); });
    report("ml fit kmeans --clusters 2 --data @t.csv --output @m.h5", ranks);
    return report("data describe --model @m.h5")["settings"]["precision"];
  };
  EXPECT_EQ(precision_for(20000, 1), "float");
  EXPECT_EQ(precision_for(17000, 1), "double");
  EXPECT_EQ(precision_for(17000, has_mpirun() ? 3 : 1), "double");
}

TEST_F(Units, ARateBesideARevenueSeparatesItsClasses) {
  write_table(200,
              [](int row, double u) { return std::pair(1e7 * u, 0.01 * (row % 2) + 1e-5 * row); });
  EXPECT_EQ(accuracy_of("naive-bayes --likelihood gaussian"), 1);
  EXPECT_LT(accuracy_of("naive-bayes --likelihood gaussian --smooth-by-largest"), 0.7);
}

TEST_F(Units, YearsNeedNoCentring) {
  write_table(200, [](int row, double u) {
    return std::pair(1990 + 20 * (row % 2) + std::floor(19 * u), 0.0);
  });
  for (const std::string loss : {"logistic", "squared-hinge", "hinge"})
    EXPECT_EQ(accuracy_of("linear --loss " + loss), 1) << loss;
}

TEST_F(Units, ARareClassIsNotPredictedWithoutEvidence) {
  std::string table = "a,b,label\n";
  for (int row = 0; row < 400; ++row)
    table += text(row / 20 % 2, ',', row / 40 % 2, ',', row % 20 == 0 ? "rare\n" : "usual\n");
  write_bytes(folder / "t.csv", table);
  const std::string data = " --data @t.csv --label-column label ";
  report("circuit new --units 2 --classes 2 --output @c.h5" + data);
  report("circuit train --model @c.h5 --optimizer em --output @c.h5" + data);
  EXPECT_EQ(report("circuit eval --model @c.h5" + data)["accuracy"], 0.95);
}

}  // namespace
}  // namespace plait::test
