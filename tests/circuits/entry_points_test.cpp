#include <plait/circuits/classes.hpp>
#include <plait/circuits/from_data.hpp>
#include <plait/circuits/plan.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/circuits/training.hpp>

#include "support/layouts.hpp"
#include "support/tools.hpp"

namespace plait::circuits {
namespace {

class CircuitEntryPoints : public ::testing::Test {
 public:
  const Circuit circuit =
      hidden_markov_model(3, {.units = 2, .classes = 2, .inputs = {categorical(3)}});
  const Array<double, 2> rows =
      upload(Exec(), "rows", std::vector<double>{0, 1, 2, 2, NAN, 0, 1, 1, NAN}, 3, 3);
  const Array<double, 2> weights =
      upload(Exec(), "weights", std::vector<double>{1, 2, 3, 4, 5, 6}, 3, 2);

  /// What every plan, query and training gives.
  std::vector<double> answers(const Exec& exec, const AnyView<const double, 2>& data,
                              const AnyView<const double, 2>& row_weights) const {
    std::vector<double> all;
    const auto add = [&](const std::vector<double>& values) {
      all.insert(all.end(), values.begin(), values.end());
    };
    const ParameterStore<double> store(exec, circuit);
    check_data<double>(exec, circuit, data);
    Plan<double> plan(exec, circuit, store, {.purpose = Purpose::gradient});
    add(download(exec, plan.evaluate(exec, data)));
    plan.backward(exec, row_weights);
    add(store.gradient(exec, circuit.tensors().back()));
    store.clear_gradient(exec);
    Queries<double> queries(circuit, store);
    add(download(exec, queries.log_marginal(exec, data)));
    add(download(exec, queries.log_conditional(exec, data, {0})));
    add(download(exec, queries.posterior(exec, data)));
    add(download(exec, queries.expectation(exec, data)));
    add(download(exec, queries.sample(exec, data)));
    add(download(exec, queries.complete(exec, data)));
    for (const Optimizer optimizer : {Optimizer::adam, Optimizer::em}) {
      all.push_back(
          train(exec, circuit, store, data, {.optimizer = optimizer, .epochs = 2}).log_likelihood);
    }
    return all;
  }
};

TEST_F(CircuitEntryPoints, TakeAnyLayoutAndRunOnTheGivenInstance) {
  const std::vector<double> expected = answers(Exec(), rows, weights);
  test::for_each_layout(rows, [&](const auto& view) {
    test::expect_own_labels_and_instance(
        [&](const Exec& exec) { EXPECT_EQ(answers(exec, view, weights), expected); });
  });
  test::for_each_layout(
      weights, [&](const auto& view) { EXPECT_EQ(answers(Exec(), rows, view), expected); });
}

TEST_F(CircuitEntryPoints, WriteResultsOfAnyLayout) {
  const Exec exec;
  Plan<double> plan(exec, circuit, ParameterStore<double>(exec, circuit));
  const auto expected = download(exec, plan.evaluate(exec, rows));
  test::for_each_layout(weights, [&](const auto& results) {
    plan.evaluate(exec, rows, results);
    EXPECT_EQ(download(exec, results), expected);
    plan.evaluate(exec, rows, zeros<double>(exec, "results", 3, 2), results);
    EXPECT_THAT(download(exec, results), ::testing::Each(0));
  });
}

TEST(InputSpecifications, NameAKindAndASize) {
  EXPECT_EQ(parse_input("categorical").states(), 256);
  EXPECT_EQ(parse_input("binomial:10").states(), 11);
  EXPECT_EQ(parse_input("embedding", {.categories = 4}).states(), 4);
  EXPECT_EQ(parse_input("polynomial:3").columns, 4);
  EXPECT_EQ(parse_input("auto", {}, ColumnSummary{.states = 5}).states(), 5);
  EXPECT_EQ(parse_input("auto", {}, ColumnSummary{}).density->name, "gaussian");
  for (const char* wrong : {"auto", "binomial:", "binomial:3x", "poisson"}) {
    EXPECT_THAT(test::error_of([&] { parse_input(wrong); }), ::testing::StartsWith("the input is"));
  }
}

TEST(Classes, MapLabelsToOutputUnits) {
  const io::Labels labels{.values = {7, 5, 7}};
  const io::Labels classes = classes_for(io::classes_of(labels), 2);
  EXPECT_THAT(label_units(labels, classes, 2), ::testing::ElementsAre(1, 0, 1));
  EXPECT_EQ(classes_for(io::classes_of(labels), 8).size(), 0);
  EXPECT_THAT(label_units(labels, {}, 8), ::testing::ElementsAre(7, 5, 7));
  EXPECT_THAT(test::error_of([&] { label_units({.values = {6}}, classes, 2, 10); }),
              ::testing::HasSubstr("row 11 is '6'"));
}

}  // namespace
}  // namespace plait::circuits
