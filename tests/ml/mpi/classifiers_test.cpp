#include <plait/ml/cross_validation.hpp>
#include <plait/ml/svm.hpp>

#include "../sample_support.hpp"

namespace plait::test {
namespace {

struct WeightedRows {
  HostRows data;
  ml::Targets targets;

  WeightedRows(Index rows, const Communicator& ranks)
      : data(overlapping_groups(rows, 5, 3, 1).part(ranks.share_of(rows))) {
    const auto own = std::pair(ranks.share_of(rows).begin, ranks.share_of(rows).end);
    const ml::Targets all = cyclic_targets(rows, 3);
    const auto weights = upload(Exec(), "weights", uniform_values<double>(rows, 2, 0.5, 2));
    targets = {Kokkos::subview(all.indices, own),
               all.classes,
               Kokkos::subview(weights, own),
               {.balanced = true}};
  }
};

TEST(ClassifierRanks, LinearModelsAgreeWithOneRank) {
  for (const Index rows : {4, 91}) {
    const auto probabilities = [&](const Communicator& ranks, bool sparse) {
      const WeightedRows own(rows, ranks);
      const ml::Samples<double> x = sparse ? own.data.sparse<double>() : own.data.dense<double>();
      const auto fit =
          ml::Linear<double>::fit(Exec(), ml::standardize(Exec(), x, ranks), own.targets,
                                  {.loss = ml::LinearLoss::squared_hinge,
                                   .tolerance = 1e-13,

                                   .probability = rows > 4},
                                  ranks);
      const auto test = overlapping_groups(9, 5, 3, 7).dense<double>();
      return download(Exec(), rows > 4 ? fit.model.probabilities(Exec(), test)
                                       : fit.model.decision_values(Exec(), test));
    };
    for (const bool sparse : {false, true})
      EXPECT_TRUE(all_close(probabilities(world(), sparse), probabilities({}, sparse), 1e-5));
  }
}

TEST(ClassifierRanks, CrossValidationAgreesWithOneRank) {
  const auto answers = [](const Communicator& ranks) {
    const WeightedRows own(61, ranks);
    const std::vector<ml::SvmOptions> grid{{.c = 0.1, .probability = true},
                                           {.c = 10, .probability = true}};
    const auto result = ml::cross_validate<ml::Svm<double>>(Exec(), own.data.sparse<double>(),
                                                            own.targets, grid, {.folds = 3}, ranks);
    std::vector<double> all = download(Exec(), result.model.sigmoids);
    for (const ml::FoldScore& score : result.scores) all.push_back(score.mean);
    return all;
  };
  EXPECT_TRUE(all_close(answers(world()), answers({}), 1e-9));
}

}  // namespace
}  // namespace plait::test
