#include <plait/ml/belief_propagation.hpp>
#include <plait/ml/cross_validation.hpp>
#include <plait/ml/gda.hpp>
#include <plait/ml/gradient.hpp>
#include <plait/ml/inference.hpp>
#include <plait/ml/kmeans.hpp>
#include <plait/ml/moments.hpp>
#include <plait/ml/naive_bayes.hpp>
#include <plait/ml/rbm.hpp>
#include <plait/ml/sorting.hpp>
#include <plait/ml/svm.hpp>

#include "cluster/growth.hpp"

namespace plait::test {
namespace {

/// A rank's rows of 4 values from 0 to 1, whose class shows in the first.
struct Rows {
  Array<double, 2> x;
  ml::Targets y;

  Rows(const Exec& exec, const Communicator& ranks, int classes = 3, Index rows = rows_per_rank) {
    const auto values = uniform_values<double>(4 * rows, ranks.rank(), 0, 1);
    io::Labels labels;
    for (Index row = 0; row < rows; ++row)
      labels.values.push_back(std::floor(classes * values[4 * row]));
    x = upload(exec, "x", values, rows, 4);
    y = ml::encode_labels(exec, labels, ranks);
  }
};

TEST(ThousandRanks, KMeans) {
  // Seeding gathers a sum from each rank for each centre.
  for (const ml::Seeding seeding : {ml::Seeding::plus_plus, ml::Seeding::random}) {
    expect_growth(
        [&](const Exec& exec, const Communicator& ranks) {
          const Rows rows(exec, ranks);
          ml::KMeans<double>::fit(exec, rows.x,
                                  {.clusters = 16, .max_iterations = 3, .seeding = seeding}, ranks)
              .model.assign(exec, rows.x, ranks);
        },
        {.bytes_moved = 320, .bytes_allocated = 1200});
  }
}

TEST(ThousandRanks, HierarchicalKMeans) {
  expect_growth([](const Exec& exec, const Communicator& ranks) {
    ml::KMeans<double>::fit(exec, Rows(exec, ranks).x,
                            {.clusters = 16, .max_iterations = 3, .hierarchical = true}, ranks);
  });
}

TEST(ThousandRanks, GdaAndNaiveBayes) {
  expect_growth([](const Exec& exec, const Communicator& ranks) {
    const Rows rows(exec, ranks);
    ml::Gda<double>::fit(exec, ml::standardize<double>(exec, rows.x, ranks), rows.y, {}, ranks);
    ml::NaiveBayes<double>::fit(exec, rows.x, rows.y, {}, ranks);
  });
}

TEST(ThousandRanks, LinearModels) {
  for (const ml::LinearOptions& options :
       {ml::LinearOptions{.max_iterations = 3},
        {.max_iterations = 3, .l1_ratio = 1},
        {.loss = ml::LinearLoss::squared_hinge, .max_iterations = 2, .probability = true}}) {
    expect_growth([&](const Exec& exec, const Communicator& ranks) {
      const Rows rows(exec, ranks);
      ml::Linear<double>::fit(exec, rows.x, rows.y, options, ranks);
    });
  }
}

TEST(ThousandRanks, Svm) {
  // Large pairs are solved one after another, and all ranks get all support vectors.
  for (const int classes : {2, 4}) {
    expect_growth(
        [&](const Exec& exec, const Communicator& ranks) {
          const Rows rows(exec, ranks, classes);
          ml::Svm<double>::fit(exec, rows.x, rows.y, {.max_iterations = 60}, ranks);
        },
        {.collectives = 0.3, .messages = 0.02, .bytes_moved = 1600});
  }
}

/// The same rows, as a share of them on each rank.
template <class Fit>
void expect_one_ranks_answers(int count, Index rows, const Fit& fit) {
  const Exec exec;
  const Rows all(exec, {}, 2, rows);
  const ml::Matrix<double> x(exec, all.x);
  const std::vector<int> classes = download(exec, all.y.indices);
  const std::vector<double> expected = download(exec, fit(exec, all.x, all.y, {}));
  simulate(count, [&](const Communicator& ranks) {
    const auto [first, end] = ranks.share_of(rows);
    const io::Labels labels{{classes.begin() + first, classes.begin() + end}};
    const auto found =
        fit(exec, x.slice(first, end).view(), ml::encode_labels(exec, labels, ranks), ranks);
    if (ranks.rank() == count - 1) {
      EXPECT_TRUE(all_close(download(exec, found), expected, 1e-6));
    }
  });
}

TEST(ManyRanks, ChooseTheWorkingSetsOfOne) {
  expect_one_ranks_answers(
      43, 700,
      [](const Exec& exec, const ml::Samples<double>& x, const ml::Targets& y,
         const Communicator& ranks) {
        return ml::Svm<double>::fit(exec, x, y, {.max_iterations = 150, .shrinking = false}, ranks)
            .model.decision_values(exec, Rows(exec, {}).x);
      });
}

TEST(ManyRanks, CalibrateOnTheFoldsOfOne) {
  expect_one_ranks_answers(7, 70'000,
                           [](const Exec& exec, const ml::Samples<double>& x, const ml::Targets& y,
                              const Communicator& ranks) {
                             const ml::LinearOptions options{.loss = ml::LinearLoss::squared_hinge,
                                                             .c = 1e-4,
                                                             .tolerance = 1e-12,
                                                             .probability = true};
                             return ml::Linear<double>::fit(exec, x, y, options, ranks)
                                 .model.probabilities(exec, Rows(exec, {}).x);
                           });
}

TEST(ThousandRanks, CrossValidation) {
  // A fit is one rank's, and needs all rows.
  expect_growth(
      [](const Exec& exec, const Communicator& ranks) {
        const Rows rows(exec, ranks, 3, 4);
        ml::cross_validate<ml::Gda<double>>(exec, rows.x, rows.y, std::vector<ml::GdaOptions>(2),
                                            {.folds = 2}, ranks);
      },
      {.bytes_allocated = 1200});
}

TEST(ThousandRanks, Rbm) {
  expect_growth([](const Exec& exec, const Communicator& ranks) {
    ml::Rbm<double>::fit(exec, Rows(exec, ranks).x,
                         {.hidden = 4, .batch = 64 * ranks.size(), .epochs = 2, .persistent = true},
                         ranks);
  });
}

Job descending(ml::Descent descent) {
  return [=](const Exec& exec, const Communicator& ranks) {
    const ml::Matrix<double> x(exec, Rows(exec, ranks).x);
    const ml::TrainingSet<double, double> data(x, x.column(0).clone());
    std::ignore = ml::gradient(data, ml::LinearHypothesis(), {descent, 1e-6, 0, 1}, ranks);
  };
}

TEST(ThousandRanks, BatchDescent) { expect_growth(descending(ml::Descent::batch)); }

TEST(ThousandRanks, StochasticDescent) { expect_growth(descending(ml::Descent::stochastic)); }

TEST(ThousandRanks, ReductionsOfDividedRows) {
  expect_growth([](const Exec& exec, const Communicator& ranks) {
    const auto x = ml::Matrix<double>(exec, Rows(exec, ranks).x).over_ranks(ranks);
    const ml::Vector<double> u = x.column(0);
    std::ignore = sum(x) + max(x) + variance(u) + log_sum_exp(x) + sum(transpose(x) * x) +
                  sum(column_max(x)) + sum(column_variances(x)) + argmax(u) +
                  sum(histogram(x, 3).counts) + median(x);
  });
}

TEST(ThousandRanks, LargestAndDistinctEntries) {
  expect_growth([](const Exec& exec, const Communicator& ranks) {
    const auto u = ml::Matrix<double>(exec, Rows(exec, ranks).x).over_ranks(ranks).column(0);
    std::ignore = top_k(u, 3);
    std::ignore = value_counts(cast<int>(2 * u));
  });
}

/// A chain of variables, in which every fourth closes a cycle.
ml::FactorGraph chain_of_cycles(int variables) {
  ml::FactorGraph graph;
  for (int v = 0; v < variables; ++v) {
    graph.add_variable(2);
    if (v > 0) graph.add_factor(std::array{v - 1, v}, std::array{2.0, 1.0, 1.0, 3.0});
    if (v % 4 == 2) graph.add_factor(std::array{v - 2, v}, std::array{1.0, 2.0, 2.0, 1.0});
  }
  return graph;
}

Job propagating(ml::Schedule schedule, int variables) {
  return [=, own = chain_of_cycles(variables + 1)](const Exec& exec, const Communicator& ranks) {
    std::vector<int> numbers(variables + 1);
    std::iota(numbers.begin(), numbers.end(), ranks.rank() * variables);
    ml::BeliefPropagation<double> beliefs(
        exec, ml::DividedFactorGraph(own, numbers, ranks).partitioned());
    std::ignore = beliefs.run(exec, {.tolerance = 0, .max_iterations = 5, .schedule = schedule});
    beliefs.marginals(exec);
    beliefs.log_partition(exec);
  };
}

TEST(ThousandRanks, BeliefPropagation) {
  // Partitioning sorts what it sends by rank.
  expect_growth(propagating(ml::Schedule::synchronous, rows_per_rank), {.bytes_allocated = 2400});
}

TEST(ThousandRanks, ColouredBeliefPropagation) {
  // So does each round of colouring.
  expect_growth(propagating(ml::Schedule::coloured, 4096),
                {.bytes_moved = 320, .bytes_allocated = 5000});
}

TEST(ThousandRanks, ExactInference) {
  expect_growth([](const Exec& exec, const Communicator& ranks) {
    ml::infer(exec, chain_of_cycles(4), zeros<int>(exec, "evidence", rows_per_rank, 4), {}, ranks);
  });
}

}  // namespace
}  // namespace plait::test
