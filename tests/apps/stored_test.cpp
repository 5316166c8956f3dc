// The stored samples of models with a preparation, probabilities, categories or signals.
#include "apps/command_line.hpp"

namespace plait::test {
namespace {

class StoredModels : public CommandLine {
 public:
  nlohmann::json apply(const std::string& command, const std::string& model,
                       const std::string& table) const {
    bring("stored/" + model + ".h5", "m.h5");
    write_bytes(folder / "t.csv", table);
    return report(command + " --model @m.h5 --data @t.csv");
  }
};

// They were fitted to six standardised rows, whose deviations are √0.1875 in x and √1575 in y.
TEST_F(StoredModels, OfMlOpenWhole) {
  const std::string row = "y,x\n140,0.4\n";
  EXPECT_NEAR(apply("ml predict", "kmeans-2", row)["inertia"],
              std::pow(0.4 - 0.25 / 3, 2) / 0.1875 + std::pow(140 - 335.0 / 3, 2) / 1575, 1e-5);
  for (const auto& [model, high] : {std::pair{"gda-2", 3.1333e-7},
                                    {"naive-bayes-2", 1.7373e-6},
                                    {"svm-2", 0.34061},
                                    {"linear-1", 0.39531}}) {
    apply("ml predict --probabilities @p.npy", model, row);
    EXPECT_NEAR(values("p.npy")[0] / high, 1, 1e-3) << model;
  }
}

TEST_F(StoredModels, ACircuitOfCountsAndTextOpensWhole) {
  const std::string table =
      "age,job\n20,student\n23,student\n45,nurse\n48,nurse\n70,retired\n75,retired\n";
  EXPECT_NEAR(apply("circuit eval", "circuit-2", table)["mean_log_likelihood"], -1.80364, 1e-4);
  EXPECT_NEAR(apply("circuit eval", "circuit-2", "age,job\n,pilot\n")["mean_log_likelihood"],
              std::log(0.01 / 7), 1e-4);
}

// These are scikit-learn's probabilities for the six rows that it was fitted to.
TEST_F(StoredModels, AMultinomialModelOpensWhole) {
  apply("ml predict --probabilities @p.npy", "linear-2", "y,x\n0.5,0.4\n");
  EXPECT_TRUE(all_close(values("p.npy"), std::vector{0.15876, 0.37295, 0.46829}, 1e-5));
}

// It counted the rows (3, 1) and (1, 1) of a, the second twice, and (0, 4) of b.
TEST_F(StoredModels, ANaiveBayesModelWithItsCountsOpensWhole) {
  apply("ml predict --probabilities @p.npy", "naive-bayes-3", "x,y\n1,0\n");
  EXPECT_NEAR(values("p.npy")[0], 0.75 * 0.6 / (0.75 * 0.6 + 0.25 / 6), 1e-6);
}

// Its classes have one density, that of these heights, so only their shares can decide.
TEST_F(StoredModels, ACircuitWithClassSharesOpensWhole) {
  const auto scores =
      apply("circuit eval", "circuit-3", "height,kind\n160,a\n165,a\n170,a\n190,b\n");
  EXPECT_NEAR(scores["mean_log_likelihood"], -3.8515, 1e-4);
  EXPECT_EQ(scores["accuracy"], 0.75);
}

// Its 60 fares were 2 + 1.5 km with some noise, and it left out the column of identifiers.
TEST_F(StoredModels, AnEnsembleOverKindsOfColumnsOpensWhole) {
  const std::string table =
      "id,day,paid,km,fare\nx,2024-06-01,true,4.0,8.10\ny,2024-03-01,false,6.0,";
  EXPECT_NEAR(apply("circuit eval", "circuit-4", table + "\n")["mean_log_likelihood"], -19.614,
              1e-3);
  apply("circuit expectation --output @f.csv", "circuit-4", table + "\n");
  EXPECT_THAT(read_bytes(folder / "f.csv"), ::testing::StartsWith(table + "10.96"));
}

TEST_F(StoredModels, AForecasterOfShrunkFramesOpensWhole) {
  bring("stored/neuro-spm-2.h5", "m.h5");
  report("neuro spm scenes --count 2 --side 16 --frames 3 --output @x.npy");
  EXPECT_NEAR(
      report("neuro spm predict --model @m.h5 --data @x.npy --output @f.npy")["error_ratio"], 0.965,
      5e-3);
  EXPECT_EQ(shape("f.npy"), (Shape{2, 8, 8, 1}));
}

// With the λ of its training, the ratio would be 0.91.
TEST_F(StoredModels, AForecasterWithItsOwnLambdaOpensWhole) {
  bring("stored/neuro-spm-3.h5", "m.h5");
  report("neuro spm scenes --count 2 --side 16 --frames 3 --output @x.npy");
  EXPECT_NEAR(
      report("neuro spm predict --model @m.h5 --data @x.npy --output @f.npy")["error_ratio"], 0.708,
      1e-2);
}

TEST_F(StoredModels, ADictionaryOfSignalsOpensWhole) {
  const std::string table = "Cz,Fz\n10,1\n30,3\n10,2\n50,6\n20,1\n20,0\n";
  EXPECT_NEAR(apply("neuro encode", "neuro-model-2", table)["energy"], 1.76319, 1e-3);
  // Its border is periodic; with one of zeros the energy would be 1.057.
  EXPECT_NEAR(apply("neuro encode", "neuro-model-3", table)["energy"], 1.0484, 1e-3);
}

}  // namespace
}  // namespace plait::test
