#include <plait/ml/belief_propagation.hpp>
#include <plait/ml/gda.hpp>
#include <plait/ml/gradient.hpp>
#include <plait/ml/graph.hpp>
#include <plait/ml/inference.hpp>
#include <plait/ml/kmeans.hpp>
#include <plait/ml/linear.hpp>
#include <plait/ml/naive_bayes.hpp>
#include <plait/ml/rbm.hpp>
#include <plait/ml/svm.hpp>

#include "support/audit.hpp"

// The benchmarks' jobs with fewer rows or features, which can only leave a launch with fewer
// blocks.
namespace plait::ml {
namespace {

using test::AuditLimits;
using test::DeviceAudit;

constexpr Index pixels = 784;

TrainingSet<float> ten_classes(DeviceAudit& audit, Index rows, Index features = pixels) {
  return {Matrix<float>(audit.exec, audit.noise(0, 1, rows, features)),
          Vector<int>(audit.exec, audit.noise<int>(0, 10, rows))};
}

void audit_kmeans(DeviceAudit& audit, Index rows, Index features) {
  const auto samples = audit.noise(0, 1, rows, features);
  const Array<float, 2> centres(samples.data(), 64, features);
  DeviceAudit::audit_round("plait::ml::nearest_assign", [&] {
    KMeans<float>::fit(audit.exec, samples, {.clusters = 64, .initial_centres = centres});
  });
}

TEST_F(DeviceAudit, KMeansOnImages) { audit_kmeans(*this, 32768, 128); }

TEST_F(DeviceAudit, KMeansOnColours) { audit_kmeans(*this, 131072, 3); }

// The seeds are chosen on the host, from the sums of blocks.
TEST_F(DeviceAudit, KMeansSeeding) {
  const auto samples = noise(0, 1, 32768, 64);
  audit_round("plait::ml::nearest_distances", [&] { KMeans<float>::fit(exec, samples); },
              {.allocations = AuditLimits::none, .bytes = AuditLimits::none});
}

TEST_F(DeviceAudit, KMeansWithManyClusters) {
  const auto samples = noise(0, 1, 32768, 40);
  const Array<float, 2> centres(samples.data(), 272, 40);
  audit_round("plait::ml::nearest_assign", [&] {
    KMeans<float>::fit(exec, samples,
                       {.clusters = 272, .initial_centres = centres, .bounds = false});
  });
}

std::pair<Samples<float>, Targets> sparse_rows(DeviceAudit& audit) {
  const Exec& exec = audit.exec;
  constexpr Index side = 32768;
  constexpr Index entries = 32;
  std::vector<Index> offsets(side + 1);
  std::vector<int> columns(side * entries);
  for (Index i = 0; i <= side; ++i) offsets[i] = i * entries;
  for (Index e = 0; e < side * entries; ++e)
    columns[e] =
        static_cast<int>(e % entries * (side / entries) + e * 7 / entries % (side / entries));
  const Samples<float> samples(side, upload(exec, "offsets", offsets),
                               upload(exec, "columns", columns), audit.noise(0, 1, side * entries));
  const Targets targets = TrainingSet<float>(Matrix<float>(exec, side, 1),
                                             Vector<int>(exec, audit.noise<int>(0, 2, side)))
                              .targets();
  return {samples, targets};
}

// A step of conjugate gradients, from one product to the next.
TEST_F(DeviceAudit, LinearModelOnSparseRows) {
  const auto data = sparse_rows(*this);
  audit_round("plait::ml::linear_curvatures",
              [&] { Linear<float>::fit(exec, data.first, data.second); }, {.fences = 2});
}

// The predictions are a new array.
TEST_F(DeviceAudit, PredictionOfSparseRows) {
  const auto data = sparse_rows(*this);
  const auto model = Linear<float>::fit(exec, data.first, data.second, {.max_iterations = 1}).model;
  audit_call([&] { model.predict(exec, data.first); }, {.allocations = AuditLimits::none});
}

TEST_F(DeviceAudit, RbmUpdate) {
  const auto samples = noise(0, 1, 1024, pixels);
  for (const bool persistent : {false, true}) {
    audit_round("plait::ml::gather_rows",
                [&] { Rbm<float>::fit(exec, samples, {.hidden = 512, .persistent = persistent}); });
  }
}

// A fit in one or two passes has no step, so all of it is audited. It makes its model's arrays.
TEST_F(DeviceAudit, GdaFit) {
  const auto data = ten_classes(*this, 2048);
  const Targets targets = data.targets();
  // LAPACK factors the covariance on the host.
  constexpr Index covariance_bytes = pixels * pixels * sizeof(double);
  audit_call(
      [&] { Gda<float>::fit(exec, data, targets); },
      {.allocations = AuditLimits::none, .bytes = covariance_bytes * 9 / 8, .launches = 200});
}

TEST_F(DeviceAudit, NaiveBayesFit) {
  const auto data = ten_classes(*this, 16384);
  const Targets targets = data.targets();
  for (const Likelihood likelihood : {Likelihood::multinomial, Likelihood::gaussian}) {
    audit_call([&] { NaiveBayes<float>::fit(exec, data, targets, {likelihood}); },
               {.allocations = AuditLimits::none});
  }
}

TEST_F(DeviceAudit, SumOfOuterProducts) {
  const Matrix<float> x(exec, noise(0, 1, 2048, pixels));
  const Matrix<float> sigma(exec, pixels, pixels);
  const SumWorkspace workspace;
  audit_step([&] {
    sum_into(
        sigma, 0, x.rows(), [=](Index i) { return outer(x(i), x(i)); }, workspace);
  });
}

TEST_F(DeviceAudit, BatchDescent) {
  const auto data = ten_classes(*this, 32768, 128);
  audit_round("plait::ml::terms", [&] {
    static_cast<void>(gradient(data, LinearHypothesis{}, {Descent::batch, 1e-9, 0}));
  });
}

// Each row waits for the one before it.
TEST_F(DeviceAudit, StochasticDescent) {
  const auto data = ten_classes(*this, 512);
  const auto fit = [&] {
    static_cast<void>(gradient(data, LinearHypothesis{}, {Descent::stochastic, 1e-9, 0}));
  };
  audit_round("plait::ml::stochastic_gradient", fit, {.blocks = 1});
}

TEST_F(DeviceAudit, SvmRound) {
  const auto data = ten_classes(*this, 5000, 64);
  const Targets targets = data.targets();
  // Each pair of classes reports a few scalars, and takes its SMO steps one after another.
  constexpr Index pairs = 45;
  audit_round("plait::ml::svm_choose", [&] { Svm<float>::fit(exec, data, targets); },
              {.bytes = pairs * 128, .blocks_of = {{"plait::ml::svm_smo", pairs}}});
}

// The host searches for the order, and uploads the tables. The first and last of them are small.
TEST_F(DeviceAudit, ExactInference) {
  constexpr Index side = 19;
  const FactorGraph grid = pairwise_model(Graph::grid(exec, side, side), 2,
                                          test::uniform_values<double>(side * side * 2, 1, 0.1, 1),
                                          test::uniform_values<double>(4, 2, 0.1, 1));
  audit_call([&] { infer(exec, grid); }, {.allocations = AuditLimits::none,
                                          .bytes = AuditLimits::none,
                                          .blocks_of = {{"plait::ml::infer_tiles", 64}}});
}

TEST_F(DeviceAudit, LinearModelOnDenseRows) {
  const auto data = ten_classes(*this, 32768, 32);
  const Targets targets = data.targets();
  audit_call([&] { Linear<float>::fit(exec, data, targets, {.max_iterations = 2}); },
             {.allocations = AuditLimits::none, .bytes = AuditLimits::none});
}

TEST_F(DeviceAudit, BeliefPropagationRound) {
  constexpr Index side = 256;
  constexpr int states = 5;
  BeliefPropagation<float> beliefs(
      exec, pairwise_model(Graph::grid(exec, side, side), states,
                           test::uniform_values<double>(side * side * states, 1, 0.1, 1),
                           test::uniform_values<double>(Index{states} * states, 2, 0.1, 1)));
  audit_round("plait::ml::lbp_change",
              [&] { static_cast<void>(beliefs.run(exec, {.tolerance = 0})); });
}

}  // namespace
}  // namespace plait::ml
