// The student input against sums over a grid, differences and its own draws.
#include <plait/circuits/operators.hpp>
#include <plait/circuits/plan.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/circuits/training.hpp>

#include <numeric>

#include "support/support.hpp"

namespace plait::circuits {
namespace {

constexpr double blank = std::numeric_limits<double>::quiet_NaN();

/// Variable 2 is free, 0 is a toll that is often 0, and 1 is a share.
Circuit three_quantities(int units) {
  Circuit circuit(3);
  const int input = circuit.add_input(
      2, units,
      student({{.variable = 2, .centre = 5, .scale = 2},
               {.variable = 0, .lowest = 0, .mass = 0, .margin = 0.05, .knee = 0.5, .centre = 1},
               {.variable = 1,
                .lowest = 0,
                .highest = 1,
                .margin = 0.01,
                .knee = 0.4,
                .centre = 0.5,
                .scale = 0.3}},
              9));
  circuit.add_output(circuit.add_sum({input}, 1, {}));
  return circuit;
}

class Student : public ::testing::Test {
 public:
  Exec exec;
  const Circuit circuit = three_quantities(11);
  const ParameterStore<double> store{exec, circuit, 4};

  Student() {
    std::vector<double> whitening = store.raw(exec, circuit[0].parameters[1]);
    const auto noise = test::uniform_values<double>(std::ssize(whitening), 1, -0.1, 0.8);
    std::ranges::transform(whitening, noise, whitening.begin(), std::plus<>());
    store.set_raw(exec, circuit[0].parameters[1], whitening);
  }

  Array<double, 2> table(const std::vector<double>& values) const {
    return upload(exec, "rows", values, values.size() / 3, 3);
  }

  /// The integrals of 1 and of x over one variable, by the midpoint rule.
  std::array<double, 2> integrals(std::vector<double> row, int variable, double low,
                                  double high) const {
    constexpr int points = 4000;
    const double width = (high - low) / points;
    std::vector<double> rows;
    for (int i = 0; i < points; ++i) {
      row[variable] = low + (i + 0.5) * width;
      rows.insert(rows.end(), row.begin(), row.end());
    }
    const auto logs =
        download(exec, Queries<double>(circuit, store).log_marginal(exec, table(rows)));
    std::array<double, 2> sums{};
    for (int i = 0; i < points; ++i) {
      sums[0] += std::exp(logs[i]) * width;
      sums[1] += std::exp(logs[i]) * width * rows[3 * i + variable];
    }
    return sums;
  }
};

TEST_F(Student, MarginalsAndMeansAreIntegralsOfItsDensity) {
  Queries<double> queries(circuit, store);
  const std::array<std::array<double, 2>, 3> ranges{{{-0.05, 19.95}, {-0.01, 1.01}, {-45, 55}}};
  for (const std::vector<double>& row : std::vector<std::vector<double>>{
           {1.5, 0.3, 4}, {0, 0.9, 7}, {blank, 0.5, blank}, {blank, blank, blank}}) {
    for (int v = 0; v < 3; ++v) {
      std::vector<double> hidden = row;
      hidden[v] = blank;
      const auto [mass, moment] = integrals(row, v, ranges[v][0], ranges[v][1]);
      EXPECT_NEAR(download(exec, queries.log_marginal(exec, table(hidden)))[0], std::log(mass),
                  3e-3)
          << v;
      EXPECT_NEAR(download(exec, queries.expectation(exec, table(hidden)))[v], moment / mass, 5e-3)
          << v;
    }
  }
}

TEST_F(Student, DrawsKeepTheBoundsAndHaveTheMeansAndSpreads) {
  constexpr int count = 6000;
  std::vector<double> rows;
  for (int i = 0; i < count; ++i) rows.insert(rows.end(), {blank, 0.8, blank});
  Queries<double> queries(circuit, store);
  const auto draws = download(exec, queries.sample(exec, table(rows)));
  const auto means = download(exec, queries.expectation(exec, table({blank, 0.8, blank})));
  std::array<double, 4> sums{};
  for (int i = 0; i < count; ++i) {
    ASSERT_GE(draws[3 * i], 0);
    ASSERT_EQ(draws[3 * i + 1], 0.8);
    sums[0] += draws[3 * i] / count;
    sums[1] += draws[3 * i + 2] / count;
    sums[2] += draws[3 * i] == 0 ? 1.0 / count : 0;
    sums[3] += draws[3 * i + 2] < 3 ? 1.0 / count : 0;
  }
  EXPECT_NEAR(sums[0], means[0], 0.05);
  EXPECT_NEAR(sums[1], means[2], 0.12);
  const double all = integrals({blank, 0.8, blank}, 2, -45, 55)[0];
  EXPECT_NEAR(sums[2], integrals({blank, 0.8, blank}, 0, -0.05, 0.05)[0] / all, 0.025);
  EXPECT_NEAR(sums[3], integrals({blank, 0.8, blank}, 2, -45, 3)[0] / all, 0.025);
}

TEST_F(Student, HasTheGradientOfItsDifferences) {
  Plan<double> plan(exec, circuit, store, {.purpose = Purpose::gradient});
  const auto data =
      table({1.5, 0.3, 4, 0, 0.9, 7, blank, 0.5, blank, 2, blank, 1, 0, blank, blank});
  const auto total = [&] {
    const std::vector<double> logs = download(exec, plan.evaluate(exec, data));
    return std::accumulate(logs.begin(), logs.end(), 0.0);
  };
  const double before = total();
  store.clear_gradient(exec);
  plan.backward(exec, upload(exec, "ones", std::vector<double>(5, 1), 5, 1));
  for (const Parameter& tensor : circuit[0].parameters) {
    const std::vector<double> slopes = store.gradient(exec, tensor);
    const std::vector<double> raw = store.raw(exec, tensor);
    for (std::size_t i = 0; i < raw.size(); ++i) {
      std::vector<double> moved = raw;
      moved[i] += 1e-7;
      store.set_raw(exec, tensor, moved);
      EXPECT_NEAR((total() - before) / 1e-7, slopes[i], 1e-5) << i;
    }
    store.set_raw(exec, tensor, raw);
  }
}

TEST_F(Student, EvidenceAndIntegralsTakeSomeOfItsVariables) {
  const Circuit rest = integrate(evidence(circuit, {{0, 1.5}}), {2});
  EXPECT_NEAR(
      download(exec, Plan<double>(exec, rest, store).evaluate(exec, table({9, 0.3, 9})))[0],
      download(exec,
               Plan<double>(exec, circuit, store).evaluate(exec, table({1.5, 0.3, blank})))[0],
      1e-12);
}

TEST_F(Student, EmEndsWhereTheGradientVanishes) {
  std::vector<double> rows = download(exec, Queries<double>(circuit, store).sample(exec, 300));
  for (std::size_t i = 0; i < rows.size(); i += 7) rows[i] = blank;
  const Circuit one = three_quantities(1);
  const ParameterStore<double> learned(exec, one, 1);
  const TrainResult result =
      train<double>(exec, one, learned, table(rows),
                    {.optimizer = Optimizer::em, .epochs = 60, .batch = 0, .pseudocount = 0});
  for (std::size_t e = 1; e < result.epochs.size(); ++e)
    EXPECT_LE(result.epochs[e].training, result.epochs[e - 1].training + 1e-7);
  Plan<double> plan(exec, one, learned, {.batch = 300, .purpose = Purpose::gradient});
  plan.evaluate(exec, table(rows));
  plan.backward(exec, upload(exec, "shares", std::vector<double>(300, 1.0 / 300), 300, 1));
  for (const Parameter& tensor : one[0].parameters) {
    for (const double slope : learned.gradient(exec, tensor)) EXPECT_NEAR(slope, 0, 1e-5);
  }
}

}  // namespace
}  // namespace plait::circuits
