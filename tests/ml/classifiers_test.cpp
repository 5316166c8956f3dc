#include <plait/ml/cross_validation.hpp>
#include <plait/ml/gda.hpp>
#include <plait/ml/svm.hpp>

#include <nlohmann/json.hpp>

#include "ml/sample_support.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

/// A table of unlike columns and classes, with scikit-learn's answers.
class Classifiers : public ::testing::Test {
 public:
  const nlohmann::json golden = nlohmann::json::parse(read_bytes(data_file("ml/classifiers.json")));
  const Exec exec = Exec();
  const HostRows table{list("x"), 4};
  const ml::Samples<double> standard = ml::standardize<double>(exec, table.dense<double>());
  const ml::Targets targets = ml::encode_labels(exec, {list("y")});
  const ml::Targets weighted{targets.indices, targets.classes,
                             upload(exec, "weights", list("weights"))};

  std::vector<double> list(const std::string& name) const { return golden.at(name); }
  Array<double, 2> first_rows(Index count) const { return table.part({0, count}).dense<double>(); }

  std::vector<double> parameters_of(const ml::Linear<double>& model) const {
    std::vector<double> all = download(exec, model.weights);
    const std::vector<double> intercepts = download(exec, model.intercepts);
    for (Index c = 0; c < std::ssize(intercepts); ++c)
      all.insert(all.begin() + 5 * c + 4, intercepts[c]);
    return all;
  }
};

TEST_F(Classifiers, AWeightedSvmOnStandardisedColumnsIsScikitLearns) {
  ml::Targets balanced = weighted;
  // scikit-learn's SVC balances the classes' rows, whatever they weigh.
  const std::vector<double> y = list("y");
  for (const int label : {0, 1, 2}) {
    balanced.class_weights.of_labels[text(label)] =
        80 / static_cast<double>(std::count(y.begin(), y.end(), label));
  }
  const auto fit =
      ml::Svm<double>::fit(exec, standard, balanced, {.c = 2, .gamma = 0.3, .tolerance = 1e-8});
  EXPECT_TRUE(all_close(download(exec, fit.model.decision_values(exec, first_rows(20))),
                        list("svm_decisions"), 1e-5));
}

TEST_F(Classifiers, LinearModelsHaveAFreeInterceptAndAMultinomialLoss) {
  const ml::LinearOptions options{.c = 0.5, .tolerance = 1e-12};
  const auto logistic = ml::Linear<double>::fit(exec, standard, weighted, options).model;
  EXPECT_TRUE(all_close(parameters_of(logistic), list("multinomial"), 1e-4));
  const ml::Responses responses{upload(exec, "responses", list("responses")), weighted.weights};
  const auto ridge = ml::Linear<double>::regress(exec, standard, responses, options).model;
  EXPECT_TRUE(all_close(parameters_of(ridge), list("ridge"), 1e-5));
}

TEST_F(Classifiers, BalancedClassesWeighAlikeWithTheirRowsWeights) {
  ml::Targets balanced = weighted;
  balanced.class_weights.balanced = true;
  const auto nothing = zeros<double>(exec, "no evidence", 240, 1);
  const auto model = ml::Linear<double>::fit(exec, nothing, balanced).model;
  EXPECT_TRUE(all_close(download(exec, model.probabilities(exec, nothing)),
                        std::vector(720, 1 / 3.0), 1e-6));
}

TEST_F(Classifiers, LinearModelsAreLiblinearsIfAsked) {
  for (const std::string loss : {"logistic", "squared-hinge", "hinge"}) {
    const auto fit = ml::Linear<double>::fit(exec, standard, weighted,
                                             {.loss = named<ml::LinearLoss>(loss, "loss"),
                                              .c = 0.5,
                                              .tolerance = 1e-10,
                                              .liblinear = true});
    EXPECT_TRUE(fit.converged) << loss;
    EXPECT_TRUE(all_close(parameters_of(fit.model), list(loss), 1e-4)) << loss;
  }
  const ml::Responses responses{upload(exec, "responses", list("responses")), weighted.weights};
  const auto ridge = ml::Linear<double>::regress(exec, standard, responses,
                                                 {.c = 0.5, .tolerance = 1e-12, .liblinear = true});
  EXPECT_TRUE(all_close(parameters_of(ridge.model), list("squared"), 1e-5));
  EXPECT_THAT(error_of([&] { ridge.model.predict(exec, standard); }), HasSubstr("is a regression"));
}

// The folds differ, so the sigmoids agree only roughly.
TEST_F(Classifiers, ProbabilitiesAreNearScikitLearns) {
  const auto svm = ml::Svm<double>::fit(exec, standard, targets, {.probability = true}).model;
  EXPECT_TRUE(all_close(download(exec, svm.probabilities(exec, first_rows(40))),
                        list("svm_probabilities"), 0.07));
  ml::LinearOptions options{ml::LinearLoss::squared_hinge, 0.5};
  const auto plain = ml::Linear<double>::fit(exec, standard, targets, options).model;
  EXPECT_THAT(error_of([&] { plain.probabilities(exec, standard); }),
              HasSubstr("fit it with probability"));
  options.probability = true;
  const auto linear = ml::Linear<double>::fit(exec, standard, targets, options).model;
  EXPECT_TRUE(all_close(download(exec, linear.probabilities(exec, first_rows(40))),
                        list("linear_probabilities"), 0.07));
}

TEST_F(Classifiers, PairwiseOddsThatAgreeGiveTheirProbabilitiesBack) {
  auto model = ml::Svm<double>::fit(exec, standard, targets).model;
  fill(exec, model.coefficients, 0.0);
  model.intercepts = upload(
      exec, "odds", std::vector{std::log(0.7 / 0.2), std::log(0.7 / 0.1), std::log(0.2 / 0.1)});
  model.sigmoids = upload(exec, "sigmoids", std::vector<double>{1, 0, 1, 0, 1, 0}, 3, 2);
  EXPECT_TRUE(all_close(download(exec, model.probabilities(exec, first_rows(1))),
                        std::vector{0.7, 0.2, 0.1}, 1e-6));
}

TEST_F(Classifiers, ARowOfWeightZeroIsLeftOutAndBadWeightsAreRefused) {
  std::vector<double> weights(240);
  std::fill_n(weights.begin(), 100, 3);
  const ml::SvmOptions options{.gamma = 1e-3, .tolerance = 1e-9};
  const auto decisions = [&](const ml::Samples<double>& x, const ml::Targets& y) {
    return download(
        exec, ml::Svm<double>::fit(exec, x, y, options).model.decision_values(exec, first_rows(9)));
  };
  const auto with_weights = [&] {
    return decisions(table.dense<double>(),
                     {targets.indices, targets.classes, upload(exec, "weights", weights)});
  };
  ml::Targets tripled{Kokkos::subview(targets.indices, std::pair(0, 100)),
                      targets.classes,
                      {},
                      ml::parse_class_weights({"0=3", "+1=3", "2.0=3"})};
  EXPECT_TRUE(all_close(with_weights(), decisions(first_rows(100), tripled), 1e-6));

  weights[7] = -1;
  EXPECT_THAT(error_of(with_weights), HasSubstr("the weight of row 8 is -1"));
  tripled.class_weights = ml::parse_class_weights({"cat=2"});
  EXPECT_THAT(error_of([&] { decisions(first_rows(100), tripled); }),
              HasSubstr("'cat', which is none of the labels"));
  EXPECT_THAT(error_of([&] { ml::Gda<double>::fit(exec, standard, weighted); }),
              HasSubstr("the rows have weights"));
}

TEST_F(Classifiers, SparseSamplesAreScaledAndStaySparse) {
  const HostRows rows{{0, 7, 4, 0, 7, 0, 6, 7, 0, 6, 7, 4}, 3};
  const ml::Samples<float> scaled = ml::standardize(exec, rows.sparse<float>());
  ASSERT_TRUE(scaled.is_sparse());
  EXPECT_THAT(download(exec, scaled.values), ::testing::ElementsAre(7, 2, 7, 2, 7, 2, 7, 2));
  const ml::Samples<float> centred = ml::standardize<float>(exec, rows.dense<float>());
  const std::vector<float> expected{-1, 0, 1, -1, 0, -1, 1, 0, -1, 1, 0, 1};
  EXPECT_EQ(download(exec, centred.dense), expected);
  EXPECT_EQ(download(exec, ml::prepare(exec, rows.sparse<float>(), centred.preparation).dense),
            expected);
  EXPECT_THAT(error_of([&] { ml::prepare(exec, scaled, centred.preparation); }),
              HasSubstr("already standardised"));
}

TEST_F(Classifiers, CrossValidationIsAFitForEachFold) {
  const std::vector<ml::SvmOptions> grid{{.c = 1e-3}, {.c = 1}, {.c = 1, .gamma = 50}};
  const auto result = ml::cross_validate<ml::Svm<double>>(exec, table.dense<double>(), targets,
                                                          grid, {.folds = 4, .standardize = true});
  EXPECT_EQ(result.best, 1);
  double mean = 0;
  for (int fold = 0; fold < 4; ++fold) {
    HostRows parts[2]{{{}, 4}, {{}, 4}};
    io::Labels labels[2];
    for (Index i = 0; i < 240; ++i) {
      const int side = result.folds[i] == fold ? 1 : 0;
      parts[side].values.insert(parts[side].values.end(), table.row(i), table.row(i + 1));
      labels[side].values.push_back(golden["y"][i]);
    }
    for (const double label : {0, 1, 2}) {
      const auto count = [&](int side) {
        return std::count(labels[side].values.begin(), labels[side].values.end(), label);
      };
      EXPECT_LT(std::abs(3 * count(1) - count(0)), 4);
    }
    const auto model =
        ml::Svm<double>::fit(exec, ml::standardize<double>(exec, parts[0].dense<double>()),
                             ml::encode_labels(exec, labels[0]))
            .model;
    mean += ml::accuracy(exec, model.predict(exec, parts[1].dense<double>()), model.info.classes,
                         labels[1]) /
            4;
  }
  EXPECT_NEAR(result.scores[1].mean, mean, 1e-12);
  EXPECT_EQ(download(exec, result.model.intercepts),
            download(exec, ml::Svm<double>::fit(exec, standard, targets).model.intercepts));
}

}  // namespace
}  // namespace plait::test
