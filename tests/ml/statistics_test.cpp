#include <plait/ml/data_sets.hpp>
#include <plait/ml/gda.hpp>
#include <plait/ml/naive_bayes.hpp>
#include <plait/ml/sparse_matrix.hpp>

#include "statistics_answers.hpp"

namespace plait::ml {
namespace {

using test::error_of;
using test::statistics_rows;
using test::statistics_targets;
using testing::HasSubstr;

constexpr NaiveBayesOptions gaussian_bayes{.likelihood = Likelihood::gaussian,
                                           .smooth_by_largest = true};

template <class View>
testing::AssertionResult is_answer(const View& array, const std::string& name, double tolerance) {
  return test::all_close(download(Exec(), array), test::statistics_answer(name), tolerance)
         << " in " << name;
}

template <class T>
void expect_gda_answers(const Gda<T>& model, const Samples<T>& samples) {
  const Exec exec;
  const double tolerance = sizeof(T) == 4 ? 1e-5 : 1e-11;
  EXPECT_TRUE(is_answer(model.priors, "gda_priors", 1e-12));
  EXPECT_TRUE(is_answer(model.means, "gda_means", 1e-12));
  EXPECT_TRUE(is_answer(model.covariance, "gda_covariance", tolerance));
  EXPECT_TRUE(is_answer(model.probabilities(exec, samples), "gda_probabilities", tolerance));
  EXPECT_EQ(decode_labels(exec, model.predict(exec, samples), model.info.classes).values,
            test::statistics_answer("gda_predictions"));
  EXPECT_EQ(model.rank, 4);
}

template <class T>
void expect_bayes_answers(const NaiveBayes<T>& model, const Samples<T>& samples) {
  const auto probabilities = model.probabilities(Exec(), samples);
  const double tolerance = sizeof(T) == 4 ? 1e-7 : 1e-11;
  EXPECT_TRUE(is_answer(model.log_priors, "multinomial_log_priors", 1e-12));
  if (model.likelihood == Likelihood::multinomial) {
    EXPECT_TRUE(is_answer(model.log_probabilities, "multinomial_log_probabilities", 1e-12));
    EXPECT_TRUE(is_answer(probabilities, "multinomial_probabilities", tolerance));
  } else {
    EXPECT_TRUE(is_answer(model.means, "gaussian_means", 1e-12));
    EXPECT_TRUE(is_answer(model.variances, "gaussian_variances", 1e-12));
    EXPECT_TRUE(is_answer(probabilities, "gaussian_probabilities", tolerance));
  }
}

template <class T>
void expect_fits_match() {
  const Exec exec;
  const Targets targets = statistics_targets();
  for (const Samples<T>& x :
       {Samples<T>(statistics_rows().dense<T>()), statistics_rows().sparse<T>()}) {
    expect_gda_answers(Gda<T>::fit(exec, x, targets), x);
    EXPECT_TRUE(is_answer(Gda<T>::fit(exec, x, targets, {.shrinkage = 0.25}).covariance,
                          "gda_shrunk_covariance", 1e-6));
    expect_bayes_answers(NaiveBayes<T>::fit(exec, x, targets), x);
    expect_bayes_answers(NaiveBayes<T>::fit(exec, x, targets, gaussian_bayes), x);
  }
}

TEST(Statistics, DenseAndSparseFitsMatchScikitLearn) {
  expect_fits_match<float>();
  expect_fits_match<double>();
}

TEST(Statistics, TheLanguagesTypesServeAsSamples) {
  const Exec exec;
  const Matrix<double> x(exec, statistics_rows().dense<double>());
  const Vector<double> labels(exec, upload(exec, "labels", test::statistics_answer("labels")));
  const TrainingSet<double, double> set(x, labels);
  expect_gda_answers<double>(Gda<double>::fit(exec, set, set.targets()), x);
  expect_gda_answers<double>(Gda<double>::fit(exec, SparseMatrix<double>(x), set.targets()), set);
}

#ifdef PLAIT_ENABLE_IO
TEST(Statistics, StreamedFilesGiveTheSameModels) {
  const test::TemporaryFolder folder;
  const Samples<double> x = statistics_rows().dense<double>();
  for (const bool sparse : {false, true}) {
    const std::string path = folder / (sparse ? "d.svm" : "d.csv");
    test::write_bytes(path,
                      labelled_text(statistics_rows(), test::statistics_answer("labels"), sparse));
    const StreamedSet<double> data(Exec(), path, {{.label_column = sparse ? "" : "-1"}, 200});
    expect_gda_answers(Gda<double>::fit(data), x);
    expect_bayes_answers(NaiveBayes<double>::fit(data), x);
    expect_bayes_answers(NaiveBayes<double>::fit(data, gaussian_bayes), x);
  }
}

TEST(Statistics, SavedModelsAndStoredSamplesOpenWhole) {
  const Exec exec;
  const test::TemporaryFolder folder;
  const Samples<double> x = statistics_rows().dense<double>();
  Gda<double>::fit(exec, x, statistics_targets()).save(exec, folder / "gda.h5");
  NaiveBayes<double>::fit(exec, x, statistics_targets()).save(exec, folder / "naive-bayes.h5");
  NaiveBayes<double>::fit(exec, x, statistics_targets(), gaussian_bayes)
      .save(exec, folder / "naive-bayes-gaussian.h5");
  for (const std::filesystem::path& from : {folder.path(), test::data_file("stored")}) {
    expect_gda_answers(Gda<double>::load(exec, from / "gda.h5"), x);
    expect_bayes_answers(NaiveBayes<double>::load(exec, from / "naive-bayes.h5"), x);
    const auto gaussian = NaiveBayes<double>::load(exec, from / "naive-bayes-gaussian.h5");
    EXPECT_EQ(gaussian.likelihood, Likelihood::gaussian);
    expect_bayes_answers(gaussian, x);
  }
  EXPECT_THAT(error_of([&] { Gda<float>::load(exec, folder / "naive-bayes.h5"); }),
              HasSubstr("naive-bayes"));
}
#endif

template <class T>
void expect_minimum_norm(double tolerance) {
  const test::HostRows rows{test::statistics_answer("singular_samples"), 6};
  const test::HostRows strays{test::statistics_answer("stray_samples"), 6};
  const auto model = Gda<T>::fit(Exec(), rows.dense<T>(), statistics_targets());
  EXPECT_EQ(model.rank, 4);
  EXPECT_TRUE(is_answer(model.probabilities(Exec(), strays.dense<T>()), "gda_stray_probabilities",
                        tolerance));
}

TEST(Statistics, AConstantAndADependentColumnGiveTheMinimumNormSolution) {
  expect_minimum_norm<float>(1e-5);
  expect_minimum_norm<double>(1e-10);
}

TEST(Statistics, GdaFindsTheRankOfFewSamplesInManyFeatures) {
  const test::HostRows rows = test::overlapping_groups(30, 100, 3, 1);
  const Targets targets = test::cyclic_targets(30, 3);
  const auto single = Gda<float>::fit(Exec(), rows.dense<float>(), targets);
  const auto precise = Gda<double>::fit(Exec(), rows.dense<double>(), targets);
  EXPECT_EQ(single.rank, 27);
  EXPECT_EQ(precise.rank, 27);
  EXPECT_TRUE(
      test::all_close(download(Exec(), single.weights), download(Exec(), precise.weights), 1e-4));
}

TEST(Statistics, TheScaleOfAFeatureDoesNotMatterToGda) {
  test::HostRows rows = statistics_rows();
  for (std::size_t i = 0; i < rows.values.size(); ++i) {
    rows.values[i] *= std::array{0x1p30, 1.0, 0x1p-30, 1.0}[i % 4];
  }
  const auto model = Gda<float>::fit(Exec(), rows.dense<float>(), statistics_targets());
  EXPECT_TRUE(
      is_answer(model.probabilities(Exec(), rows.dense<float>()), "gda_probabilities", 1e-5));
}

TEST(Statistics, ALargeOffsetCostsNoAccuracyInFloat) {
  // Near 1e6 floats lie 1/16 apart, so these steps of 1/8 are exact and the answers unchanged.
  test::HostRows rows = statistics_rows();
  for (double& value : rows.values) value = 1e6 + value / 8;
  const Exec exec;
  const Samples<float> x = rows.dense<float>();
  EXPECT_TRUE(is_answer(Gda<float>::fit(exec, x, statistics_targets()).probabilities(exec, x),
                        "gda_probabilities", 1e-5));
  const auto bayes = NaiveBayes<float>::fit(exec, x, statistics_targets(), gaussian_bayes);
  EXPECT_TRUE(is_answer(bayes.probabilities(exec, x), "gaussian_probabilities", 1e-6));
}

TEST(Statistics, DataInWhichNothingVariesGiveThePriors) {
  const Exec exec;
  const Targets targets = statistics_targets();
  std::vector<double> priors;
  for (int i = 0; i < 40; ++i) {
    for (const double prior : test::statistics_answer("gda_priors")) priors.push_back(prior);
  }
  for (const double value : {0.0, 0.1, 12345.678}) {
    const Samples<double> x = test::HostRows{std::vector(80, value), 2}.dense<double>();
    const auto gda = Gda<double>::fit(exec, x, targets);
    EXPECT_EQ(gda.rank, 0);
    EXPECT_TRUE(test::all_close(download(exec, gda.probabilities(exec, x)), priors, 1e-9)) << value;
    const auto bayes = NaiveBayes<double>::fit(exec, x, targets, gaussian_bayes);
    EXPECT_TRUE(test::all_close(download(exec, bayes.probabilities(exec, x)), priors, 1e-6))
        << value;
  }
}

TEST(Statistics, ThePriorCountsOncePerDocument) {
  // The word favours the rare class by 3/2. Five of them beat a prior of 3 to 1 only if that is
  // not counted for each.
  const Exec exec;
  const test::HostRows rows{{1, 1, 1, 1, 1, 1, 5, 1}, 2};
  const Targets targets = encode_labels(exec, {.values = {0, 0, 0, 1}});
  const auto model = NaiveBayes<float>::fit(exec, rows.dense<float>(), targets);
  const test::HostRows documents{{5, 0, 1, 0}, 2};
  EXPECT_THAT(download(exec, model.predict(exec, documents.dense<float>())),
              testing::ElementsAre(1, 0));
  EXPECT_EQ(model.predict(exec, rows.part({0, 0}).dense<float>()).size(), 0U);
}

TEST(Statistics, BadInputIsNamed) {
  const Exec exec;
  const Targets targets = statistics_targets();
  const auto with = [](double value) {
    test::HostRows rows = statistics_rows();
    rows.values[4 * 6 + 2] = value;
    return rows;
  };
  const auto gda_error = [&](const Samples<float>& x, const Targets& y, GdaOptions options = {}) {
    return error_of([&] { Gda<float>::fit(exec, x, y, options); });
  };
  const auto bayes_error = [&](const Samples<float>& x, NaiveBayesOptions options = {}) {
    return error_of([&] { NaiveBayes<float>::fit(exec, x, targets, options); });
  };
  const Samples<float> good = with(1).dense<float>();
  EXPECT_THAT(gda_error(good, test::cyclic_targets(40, 1)), HasSubstr("one class only"));
  EXPECT_THAT(gda_error(good, test::cyclic_targets(39, 2)), HasSubstr("39 labels"));
  EXPECT_THAT(gda_error(good, targets, {.shrinkage = 2}), HasSubstr("shrinkage is 2"));
  EXPECT_THAT(gda_error(with(std::nan("")).dense<float>(), targets),
              HasSubstr("missing value at row 7, column 3"));
  EXPECT_THAT(gda_error(with(1e30).dense<float>(), targets), HasSubstr("1e+30 at row 7, column 3"));
  EXPECT_THAT(bayes_error(with(-1).dense<float>()), HasSubstr("-1 at row 7, column 3"));
  EXPECT_THAT(bayes_error(with(-1).sparse<float>()), HasSubstr("-1 at row 7, column 3"));
  EXPECT_THAT(bayes_error(with(INFINITY).dense<float>(), gaussian_bayes),
              HasSubstr("inf at row 7"));
  EXPECT_THAT(bayes_error(good, {.alpha = 0}), HasSubstr("alpha"));

  const auto model = NaiveBayes<float>::fit(exec, good, targets);
  EXPECT_THAT(error_of([&] { model.predict(exec, with(-1).dense<float>()); }), HasSubstr("counts"));
  EXPECT_THAT(error_of([&] {
                model.predict(exec, test::HostRows{{1, 2}, 2}.dense<float>());
              }),
              HasSubstr("2 features; expected the model's 4"));
}

}  // namespace
}  // namespace plait::ml
