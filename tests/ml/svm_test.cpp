#include <plait/ml/relaxed.hpp>
#include <plait/ml/svm.hpp>

#include "application_answers.hpp"

namespace plait::test {
namespace {

TEST(Svm, MatchesScikitLearnOnThreeClasses) {
  const HostRows x = application_rows("/x");
  const HostRows x_test = application_rows("/x_test");
  const auto targets = ml::encode_labels(Exec(), {.values = application_answer("/y")});
  const std::vector<ml::Samples<double>> training{x.dense<double>(), x.sparse<double>()};
  const std::vector<ml::Samples<double>> testing{x_test.dense<double>(), x_test.sparse<double>()};
  for (const std::string kernel : {"linear", "rbf", "poly"}) {
    for (const auto& samples : training) {
      const auto fit = ml::Svm<double>::fit(Exec(), samples, targets,
                                            {.kernel = named<ml::SvmKernel>(kernel, "kernel"),
                                             .c = 2,
                                             .coef0 = 1,
                                             .tolerance = 1e-9});
      EXPECT_TRUE(fit.converged);
      for (const auto& unseen : testing) {
        // libsvm keeps its kernel rows in float.
        EXPECT_TRUE(all_close(download(Exec(), fit.model.decision_values(Exec(), unseen)),
                              application_answer("/svm/" + kernel + "/decisions"), 2e-5));
        EXPECT_TRUE(all_close(download(Exec(), fit.model.predict(Exec(), unseen)),
                              application_answer("/svm/" + kernel + "/labels"), 0));
      }
    }
  }
}

TEST(Svm, SeparatesFloatsNearAMillionThatDifferByATenthBesideAConstantColumn) {
  HostRows data{{}, 2};
  for (int i = 0; i < 200; ++i) data.values.insert(data.values.end(), {1e6 + 0.1 * (i % 2), 1e6});
  const auto targets = cyclic_targets(200, 2);
  for (const auto kernel : {ml::SvmKernel::linear, ml::SvmKernel::rbf}) {
    for (const auto& samples : {ml::Samples<float>(data.dense<float>()), data.sparse<float>()}) {
      const auto fit = ml::Svm<float>::fit(Exec(), samples, targets, {.kernel = kernel, .c = 10});
      EXPECT_EQ(download(Exec(), fit.model.predict(Exec(), samples)),
                download(Exec(), targets.indices));
    }
  }
}

TEST(Svm, APolynomialKernelOnUnscaledFeaturesEndsWithAdvice) {
  auto data = overlapping_groups(200, 4, 2, 1);
  for (double& value : data.values) value = 1000 + 100 * value;
  const auto error_for = [&](double gamma, int degree) {
    return error_of([&] {
      ml::Svm<float>::fit(Exec(), data.dense<float>(), cyclic_targets(200, 2),
                          {.kernel = ml::SvmKernel::polynomial, .gamma = gamma, .degree = degree});
    });
  };
  EXPECT_THAT(error_for(1e-3, 3),
              ::testing::HasSubstr("scale the features, use double or lower C"));
  EXPECT_THAT(error_for(1, 9), ::testing::HasSubstr("scale the features or lower gamma"));
}

TEST(Svm, ReportsTheIterationLimit) {
  const auto fit = ml::Svm<float>::fit(Exec(), overlapping_groups(200, 3, 2, 1).dense<float>(),
                                       cyclic_targets(200, 2), {.max_iterations = 5});
  EXPECT_FALSE(fit.converged);
  EXPECT_EQ(fit.iterations, 5);
  EXPECT_GT(fit.gap, 0.1);
}

TEST(Svm, IdenticalSamplesOfDifferentClassesGiveAFiniteModel) {
  const auto samples = HostRows{std::vector(12, 3.0), 2}.dense<float>();
  const auto fit = ml::Svm<float>::fit(Exec(), samples, cyclic_targets(6, 2));
  EXPECT_TRUE(fit.converged);
  EXPECT_TRUE(all_close(download(Exec(), fit.model.decision_values(Exec(), samples)),
                        std::vector(6, 0.0), 1e-6));
}

TEST(Svm, RefusesBadInput) {
  const auto samples = overlapping_groups(6, 2, 2, 1).dense<float>();
  const auto error_for = [&](const ml::Targets& targets, const ml::SvmOptions& options) {
    return error_of([&] { ml::Svm<float>::fit(Exec(), samples, targets, options); });
  };
  EXPECT_EQ(error_for(cyclic_targets(6, 1), {}),
            "the labels hold one class only, '0'; expected at least two");
  EXPECT_EQ(error_for(cyclic_targets(5, 2), {}),
            "there are 5 labels; expected one for each of the 6 samples");
  EXPECT_THAT(error_for(cyclic_targets(6, 2), {.c = 0}), ::testing::StartsWith("c is 0"));
}

/// Every copy proposes a step of at most 1 towards 8; a commit takes what is still open of it.
struct ApproachEight {
  double* value;
  double* proposals;

  template <class Block>
  KOKKOS_FUNCTION void propose(const Block& block, int copy) const {
    block.single([&] { proposals[copy] = simd::min(1.0, 8 - *value); });
  }
  template <class Block>
  KOKKOS_FUNCTION void commit(const Block& block, int copy) const {
    block.single([&] { *value += simd::min(proposals[copy], 8 - *value); });
  }
};

TEST(Relaxed, CopiesShareARoundAndCommitInOrder) {
  for (const int copies : {1, 3}) {
    const auto state = zeros<double>(Exec(), "state", 1 + copies);
    const ml::Convergence outcome = ml::relaxed_until_converged(
        "approach", Exec(), {}, {.copies = copies}, ApproachEight{state.data(), state.data() + 1},
        [&] { return 8 - download(Exec(), state)[0]; });
    EXPECT_TRUE(outcome.converged());
    EXPECT_EQ(outcome.iterations, copies == 1 ? 8 : 3);
  }
}

TEST(Svm, AFewRowsGetTheDecisionsThatTheyGetAmongMany) {
  const HostRows data = overlapping_groups(90, 6, 3, 2);
  for (const auto& samples : {ml::Samples<double>(data.dense<double>()), data.sparse<double>()}) {
    const auto model = ml::Svm<double>::fit(Exec(), samples, cyclic_targets(90, 3)).model;
    auto all = download(Exec(), model.decision_values(Exec(), samples));
    all.resize(Index{5} * 3);
    EXPECT_TRUE(all_close(
        download(Exec(), model.decision_values(Exec(), data.part({0, 5}).dense<double>())), all,
        1e-10));
  }
}

TEST(Svm, ALinearKernelDecidesAsThePolynomialOfDegreeOne) {
  const HostRows data = overlapping_groups(90, 6, 4, 2);
  for (const auto& samples : {ml::Samples<double>(data.dense<double>()), data.sparse<double>()}) {
    auto model = ml::Svm<double>::fit(Exec(), samples, cyclic_targets(90, 4),
                                      {.kernel = ml::SvmKernel::linear})
                     .model;
    const auto from_weights =
        download(Exec(), model.decision_values(Exec(), data.sparse<double>()));
    model.kernel = {ml::SvmKernel::polynomial, 1, 1, 0};
    EXPECT_TRUE(
        all_close(from_weights, download(Exec(), model.decision_values(Exec(), samples)), 1e-10));
  }
}

}  // namespace
}  // namespace plait::test
