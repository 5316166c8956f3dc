#include <plait/ml/linear.hpp>

#include <numeric>

#include "../sample_support.hpp"

namespace plait::test {
namespace {

/// The objective of a logistic model and half its squared gradient, which bounds the distance from
/// the minimum, in plain loops.
template <class T>
std::pair<double, double> plain_logistic(const HostRows& data, Index classes,
                                         const ml::Linear<T>& model) {
  const std::vector<T> weights = download(Exec(), model.weights);
  const std::vector<double> intercepts = download(Exec(), model.intercepts);
  double objective = 0;
  double gap = 0;
  for (Index c = 0; c < classes; ++c) {
    std::vector<double> w(weights.begin() + c * data.features,
                          weights.begin() + (c + 1) * data.features);
    w.push_back(intercepts[c]);
    std::vector<double> gradient = w;
    objective += std::inner_product(w.begin(), w.end(), w.begin(), 0.0) / 2;
    for (Index i = 0; i < data.rows(); ++i) {
      const double y = i % classes == c ? 1 : -1;
      const double margin =
          y * std::inner_product(data.row(i), data.row(i + 1), w.begin(), w.back());
      objective += std::log1p(std::exp(-margin));
      for (Index f = 0; f <= data.features; ++f)
        gradient[f] -= y / (1 + std::exp(margin)) * (f < data.features ? data.row(i)[f] : 1);
    }
    gap += std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0) / 2;
  }
  return {objective, gap};
}

TEST(LinearKernels, ReachTheMinimumOnDenseAndSparseRowsOfManyClasses) {
  const HostRows data = overlapping_groups(2101, 7, 18, 1);
  for (const auto& samples : {ml::Samples<float>(data.dense<float>()), data.sparse<float>()}) {
    const auto fit =
        ml::Linear<float>::fit(Exec(), samples, cyclic_targets(2101, 18), {.liblinear = true});
    const auto [objective, gap] = plain_logistic(data, 18, fit.model);
    EXPECT_TRUE(fit.converged);
    EXPECT_NEAR(fit.objective, objective, 1e-5 * objective);
    EXPECT_LT(gap, 1e-4 * objective);
  }
}

TEST(LinearKernels, ZeroTheMultinomialGradientOnDenseAndSparseRowsOfManyClasses) {
  constexpr Index classes = 18;
  const HostRows data = overlapping_groups(2101, 7, classes, 1);
  for (const auto& samples : {ml::Samples<float>(data.dense<float>()), data.sparse<float>()}) {
    const auto model =
        ml::Linear<float>::fit(Exec(), samples, cyclic_targets(2101, classes), {.tolerance = 1e-7})
            .model;
    const std::vector<float> weights = download(Exec(), model.weights);
    const std::vector<double> intercepts = download(Exec(), model.intercepts);
    std::vector<double> gradient(weights.begin(), weights.end());
    gradient.resize(classes * 8);
    for (Index i = 0; i < data.rows(); ++i) {
      std::vector<double> odds(classes);
      for (Index c = 0; c < classes; ++c) {
        odds[c] = std::exp(
            std::inner_product(data.row(i), data.row(i + 1), &weights[7 * c], intercepts[c]));
      }
      const double total = std::accumulate(odds.begin(), odds.end(), 0.0);
      for (Index c = 0; c < classes; ++c) {
        const double slope = odds[c] / total - (i % classes == c ? 1 : 0);
        for (Index f = 0; f < 7; ++f) gradient[7 * c + f] += slope * data.row(i)[f];
        gradient[7 * classes + c] += slope;
      }
    }
    EXPECT_TRUE(all_close(gradient, std::vector<double>(classes * 8), 0.05));
  }
}

TEST(LinearKernels, AnOffsetOfTheLabelsOrTheFeaturesChangesNoFit) {
  const auto predicted = [](double label, double feature, ml::LinearLoss loss, bool sparse) {
    HostRows x{{}, 1};
    std::vector<double> y;
    for (int i = 0; i < 20; ++i) {
      x.values.push_back(feature + i);
      y.push_back(label + 2 * i);
    }
    const ml::Samples<float> samples = sparse ? x.sparse<float>() : x.dense<float>();
    const auto fit =
        ml::Linear<float>::regress(Exec(), samples, {upload(Exec(), "y", y)}, {.loss = loss});
    return download(Exec(), fit.model.decision_values(Exec(), samples))[0] - label;
  };
  // The ridge shrinks the slope by 665 / 665.5; the absolute loss does not shrink it.
  for (const bool sparse : {false, true}) {
    EXPECT_NEAR(predicted(101325, 0, ml::LinearLoss::squared, sparse), 19 / 1331.0, 0.02);
    EXPECT_NEAR(predicted(0, 2000, ml::LinearLoss::squared, sparse), 19 / 1331.0, 0.02);
    EXPECT_NEAR(predicted(101325, 2000, ml::LinearLoss::absolute, sparse), 0, 0.02);
  }
}

TEST(LinearKernels, FindTheWidestMarginWithTheHinge) {
  const HostRows data{{-1, 0, 1, 0, -3, 2, 4, -1}, 2};
  const auto fit = ml::Linear<float>::fit(Exec(), data.dense<float>(), cyclic_targets(4, 2),
                                          {ml::LinearLoss::hinge, 10});
  EXPECT_TRUE(all_close(download(Exec(), fit.model.weights), std::vector{1, 0}, 1e-3));
  EXPECT_NEAR(fit.objective, 0.5, 1e-4);
  EXPECT_THAT(download(Exec(), fit.model.predict(Exec(), data.sparse<float>())),
              ::testing::ElementsAre(0, 1, 0, 1));
}

/// Σ error · x for each feature, and last for the intercept.
std::vector<double> error_sums(const HostRows& x, const std::vector<double>& y,
                               const ml::Linear<double>& model) {
  const std::vector<double> w = download(Exec(), model.weights);
  const double intercept = download(Exec(), model.intercepts)[0];
  std::vector<double> sums(x.features + 1);
  for (Index i = 0; i < x.rows(); ++i) {
    const double error = y[i] - std::inner_product(x.row(i), x.row(i + 1), w.begin(), intercept);
    for (Index f = 0; f < x.features; ++f) sums[f] += error * x.row(i)[f];
    sums.back() += error;
  }
  return sums;
}

TEST(LinearKernels, APathMeetsTheConditionsOfEachMinimumOnTallAndWideRows) {
  for (const auto& [rows, features] : {std::pair<Index, Index>{300, 40}, {30, 200}}) {
    const HostRows x = overlapping_groups(rows, features, 3, 1);
    const auto y = uniform_values<double>(rows, 5);
    for (const auto& samples : {ml::Samples<double>(x.dense<double>()), x.sparse<double>()}) {
      ml::LinearPath<double> path(Exec(), samples, ml::Responses{upload(Exec(), "y", y)});
      for (const auto& [c, l1] : {std::pair{0.1, 0.0}, {30.0, 0.0}, {0.2, 0.5}, {0.2, 1.0}}) {
        SCOPED_TRACE(text(rows, " rows, C ", c, ", L1 ", l1));
        const auto model = path.fit({.c = c, .tolerance = 1e-13, .l1_ratio = l1}).model;
        const std::vector<double> w = download(Exec(), model.weights);
        const std::vector<double> sums = error_sums(x, y, model);
        EXPECT_NEAR(sums.back(), 0, 1e-4);
        EXPECT_EQ(std::ranges::count(w, 0.0) > 0, l1 > 0);
        for (Index f = 0; f < features; ++f) {
          const double pull = 2 * c * sums[f] - (1 - l1) * w[f];
          EXPECT_NEAR(pull, w[f] == 0 ? std::clamp(pull, -l1, l1) : std::copysign(l1, w[f]), 1e-3);
        }
      }
    }
  }
}

// The rows are so many that conjugate gradients begin, and so alike that they do not finish.
TEST(LinearKernels, WideRowsChangeToTheirSpanInTheMiddleOfAFit) {
  constexpr Index rows = 400;
  constexpr Index features = 900;
  HostRows x{uniform_values<double>(rows * features, 1), features};
  for (Index i = features; i < rows * features; ++i)
    x.values[i] = 0.05 * x.values[i] + 0.99 * x.values[i - features];
  const auto y = uniform_values<double>(rows, 5);
  ml::LinearPath<double> path(Exec(), x.dense<double>(), ml::Responses{upload(Exec(), "y", y)});
  for (const double c : {1e-6, 10.0, 0.1}) {
    const auto fit = path.fit({.c = c, .tolerance = 1e-13});
    EXPECT_TRUE(fit.converged);
    const std::vector<double> w = download(Exec(), fit.model.weights);
    const std::vector<double> sums = error_sums(x, y, fit.model);
    EXPECT_NEAR(sums.back(), 0, 1e-3);
    for (Index f = 0; f < features; ++f)
      EXPECT_NEAR(2 * c * sums[f], w[f], 1e-3 * std::sqrt(c)) << c;
  }
}

TEST(LinearKernels, ScoreFloatRowsNearZeroFarFromItAndPastTheRangeOfFloat) {
  constexpr Index rows = 70;
  constexpr Index features = 9;
  const std::vector<float> w = uniform_values<float>(features, 2);
  for (const auto& [scale, shift] : {std::pair{1.0, 0.0}, {1.0, 1e5}, {3e38, 0.0}}) {
    HostRows x{uniform_values<double>(rows * features, 1), features};
    for (double& value : x.values) value = static_cast<float>(scale * value + shift);
    const double intercept = -shift * std::accumulate(w.begin(), w.end(), 0.0);
    ml::Linear<float> model;
    model.weights = upload(Exec(), "weights", w, 1, features);
    model.intercepts = upload(Exec(), "intercepts", std::vector{intercept});
    const auto scores = download(Exec(), model.decision_values(Exec(), x.dense<float>()));
    for (Index i = 0; i < rows; ++i) {
      EXPECT_NEAR(scores[i],
                  std::inner_product(w.begin(), w.end(), &x.values[i * features], intercept),
                  1e-5 * scale);
    }
  }
}

TEST(LinearKernels, APathOfRidgesInFloatReachesTheMinimaOfSeparateFitsInDouble) {
  for (const auto& [rows, features] : {std::pair<Index, Index>{3000, 40}, {70, 300}}) {
    // At 0.02, features and rows nearly repeat, which float's products cannot resolve.
    for (const double own_share : {1.0, 0.02}) {
      HostRows x{uniform_values<double>(rows * features, 1), features};
      for (Index i = 0; i < rows * features; ++i)
        x.values[i] =
            static_cast<float>(own_share * x.values[i] + (1 - own_share) * std::sin(i / features));
      const ml::Responses y{upload(Exec(), "y", uniform_values<double>(rows, 5))};
      ml::LinearPath<float> path(Exec(), x.dense<float>(), y);
      for (const double c : {3.0, 1.0, 0.001, 0.03, 100.0}) {
        SCOPED_TRACE(text(rows, " rows, share ", own_share, ", C ", c));
        const auto fit = path.fit({.c = c});
        const double least =
            ml::Linear<double>::regress(Exec(), x.dense<double>(), y, {.c = c, .tolerance = 1e-12})
                .objective;
        const std::vector<float> w = download(Exec(), fit.model.weights);
        const double reached = std::inner_product(w.begin(), w.end(), w.begin(), 0.0) / 2 +
                               c * rows * fit.model.mean_squared_error(Exec(), x.dense<float>(), y);
        EXPECT_NEAR(reached, least, 2e-4 * least);
        EXPECT_NEAR(fit.objective, least, 2e-4 * least);
      }
    }
  }
}

}  // namespace
}  // namespace plait::test
