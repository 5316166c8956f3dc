#include <plait/circuits/fit.hpp>
#include <plait/circuits/plan.hpp>
#include <plait/circuits/templates.hpp>

#include <numeric>

#include "support/support.hpp"

namespace plait::circuits {
namespace {

/// Every whole number from `lowest` to 400, as a column.
Array<double, 2> whole_numbers_from(int lowest) {
  std::vector<double> values(401 - lowest);
  std::iota(values.begin(), values.end(), lowest);
  return upload(Exec(), "values", values, values.size(), 1);
}

TEST(RoundedLogistic, IsADistributionWithItsMeanModeAndSamples) {
  const Exec exec;
  const auto missing = upload(exec, "missing", std::vector{std::nan("")}, 1, 1);
  for (const auto& [input, lowest] :
       {std::pair{count(1, 0.4), 0}, {count(9, 20), 0}, {integer(-3, 5), -400}}) {
    const Circuit circuit = mixture_model(1, {.units = 1, .inputs = {input}});
    Queries<double> queries(circuit, ParameterStore<double>(exec, circuit, 3));
    const std::vector<double> logs =
        download(exec, queries.log_marginal(exec, whole_numbers_from(lowest)));
    std::array<double, 3> moments{};
    for (int i = 0; i < std::ssize(logs); ++i) {
      for (int power = 0; power < 3; ++power)
        moments[power] += std::exp(logs[i]) * std::pow(i + lowest, power);
    }
    EXPECT_NEAR(moments[0], 1, 1e-9);
    EXPECT_NEAR(download(exec, queries.expectation(exec, missing))[0], moments[1], 2e-3);
    EXPECT_EQ(download(exec, queries.complete(exec, missing))[0],
              std::max_element(logs.begin(), logs.end()) - logs.begin() + lowest);
    const std::vector<double> draws = download(exec, queries.sample(exec, 2500));
    EXPECT_NEAR(std::accumulate(draws.begin(), draws.end(), 0.0) / 2500, moments[1],
                4 * std::sqrt(moments[2] - moments[1] * moments[1]) / 50);
    EXPECT_THAT(test::error_of([&] {
                  queries.log_marginal(exec, upload(exec, "half", std::vector{0.5}, 1, 1));
                }),
                ::testing::HasSubstr("expected a whole number"));
  }
}

TEST(RoundedLogistic, HasTheGradientOfItsDifferences) {
  const Exec exec;
  const Circuit circuit = mixture_model(1, {.units = 2, .inputs = {count(4, 25)}});
  const ParameterStore<double> store(exec, circuit, 1);
  Plan<double> plan(exec, circuit, store, {.purpose = Purpose::gradient});
  const auto data = upload(exec, "data", std::vector<double>{0, 1, 7, 90}, 4, 1);
  const auto total = [&] {
    const std::vector<double> logs = download(exec, plan.evaluate(exec, data));
    return std::accumulate(logs.begin(), logs.end(), 0.0);
  };
  const double before = total();
  store.clear_gradient(exec);
  plan.backward(exec, upload(exec, "ones", std::vector<double>(4, 1), 4, 1));
  for (const Parameter& tensor : circuit[0].parameters) {
    const double slope = store.gradient(exec, tensor)[1];
    const std::vector<double> raw = store.raw(exec, tensor);
    store.set_raw(exec, tensor, std::vector{raw[0], raw[1] + 1e-7});
    EXPECT_NEAR((total() - before) / 1e-7, slope, 1e-5);
    store.set_raw(exec, tensor, raw);
  }
}

/// A hidden coin decides a bit and an age. A third column is always 0.
Array<float, 2> people(Index rows, unsigned seed) {
  std::mt19937 generator(seed);
  std::vector<float> values;
  for (Index i = 0; i < rows; ++i) {
    const bool old = generator() % 2 == 0;
    const double share = (static_cast<double>(generator()) + 0.5) / 0x1p32;
    const double age = std::round((old ? 70 : 30) + 2 * std::log(share / (1 - share)));
    values.insert(values.end(), {old ? 1.0F : 0.0F, static_cast<float>(age), 0});
  }
  return upload(Exec(), "people", values, rows, 3);
}

TEST(CircuitFit, ComesNearTheEntropyAndKeepsProbabilityForTheUnseen) {
  const Exec exec;
  const auto validation = people(400, 2);
  const Fit<float> found = fit<float>(exec, people(600, 1), {.effort = 0.01}, validation);
  const auto mean_of = [&](const Array<float, 2>& rows) {
    const std::vector<float> logs = log_likelihoods(exec, found.model, rows);
    return std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(logs.size());
  };
  EXPECT_GT(found.candidates.size(), 3);
  EXPECT_NEAR(mean_of(validation), found.best.log_likelihood, 1e-4);
  // The coin, and a logistic of scale 2.
  EXPECT_NEAR(mean_of(people(4000, 3)), -(std::log(2) + 2 + std::log(2)), 0.07);

  // With one row for "any other value", the third column's probabilities sum to 1.
  const float any = std::nanf("");
  const auto rows = upload(
      exec, "rows", std::vector<float>{any, any, 0, any, any, 1, any, any, 7, any, 150, any}, 4, 3);
  const std::vector<float> logs = log_likelihoods(exec, found.model, rows);
  EXPECT_NEAR(std::exp(logs[0]) + std::exp(logs[1]) + std::exp(logs[2]), 1, 2e-6);
  EXPECT_NEAR(logs[2], std::log(0.01 / 601), 1e-4);
  EXPECT_TRUE(std::isfinite(logs[1]) && std::isfinite(logs[3]));

  std::vector<float> values{0, 1, 7, 0, 1, 8, 0, 1, 9};
  const UnseenValues unseen = hide_unseen<float>(found.model, values);
  std::vector<float> second_row{0, 1, 0};
  restore_unseen<float>(found.model, unseen, second_row, 3);
  EXPECT_EQ(second_row, (std::vector<float>{0, 1, 8}));
}

}  // namespace
}  // namespace plait::circuits
