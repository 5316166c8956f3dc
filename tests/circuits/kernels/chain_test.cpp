#include <plait/circuits/plan.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/circuits/training.hpp>

#include "support/support.hpp"

// The recurrence, against the same layers run one by one.
namespace plait::circuits {
namespace {

Circuit layer_by_layer(const Circuit& chain) {
  Circuit plain(chain.variables());
  for (const Layer& layer : chain.layers()) plain.add(layer);
  plain.add_output(plain.size() - 1);
  return plain;
}

template <class T>
Array<T, 2> sequences(Index rows, Index steps) {
  const auto drawn = test::uniform_values<int>(rows * steps, steps, 0, 6);
  std::vector<T> values(drawn.begin(), drawn.end());
  std::ranges::replace(values, T{5}, simd::not_a_number<T>);
  return upload(Exec(), "sequences", values, rows, steps);
}

template <class T>
std::vector<T> scores_of(const Circuit& circuit, const ParameterStore<T>& store,
                         const Array<T, 2>& rows) {
  return download(Exec(), Queries<T>(circuit, store).log_marginal(Exec(), rows));
}

TEST(Chains, ScoreSequencesOfAnyLength) {
  for (const int states : {1, 3, 8, 21}) {
    for (const Input& input : {categorical(5), gaussian(2, 0.01)}) {
      const Activation activation = states == 3 ? Activation::exp : Activation::softmax;
      const Circuit chain = hidden_markov_model(
          9,
          {.units = states, .classes = 2, .inputs = {input}, .weights = {.activation = activation}},
          true);
      ASSERT_TRUE(chain.is_chain());
      const ParameterStore<double> store(Exec(), chain, 1);
      Queries<double> queries(chain, store);
      for (const Index steps : {9, 1, 700, 2}) {
        const auto rows = sequences<double>(3, steps);
        EXPECT_TRUE(test::all_close(download(Exec(), queries.log_marginal(Exec(), rows)),
                                    scores_of(layer_by_layer(chain.with_steps(steps)), store, rows),
                                    1e-10));
      }
      EXPECT_EQ(queries.sample(Exec(), 2).extent(1), 9U);
    }
  }
}

TEST(Chains, AreRecognisedOnlyWithSharedParameters) {
  for (const bool homogeneous : {false, true}) {
    Circuit circuit = layer_by_layer(hidden_markov_model(5, {.units = 2}, homogeneous));
    circuit.recognize_chain();
    EXPECT_EQ(circuit.is_chain(), homogeneous);
    circuit.add_sum({circuit.size() - 1}, 1);
    EXPECT_FALSE(circuit.is_chain());
    EXPECT_EQ(circuit.size(), 15);
  }
}

TEST(Chains, KeepAPathThatOnlyTheFirstStepMakesLikely) {
  const Circuit chain = hidden_markov_model(2000, {.units = 2, .inputs = {categorical(2)}}, true);
  const ParameterStore<double> store(Exec(), chain);
  constexpr double never = -simd::infinity<double>;
  store.set_raw(Exec(), chain.tensors()[0], std::vector{0.0, never, 0.0, 0.0});
  store.set_raw(Exec(), chain.tensors()[1], std::vector{0.0, never, never, 0.0});
  store.set_raw(Exec(), chain.tensors()[2], std::vector{0.0, 0.0});
  std::vector<double> row(2000);
  row[0] = 1;
  EXPECT_NEAR(scores_of(chain, store, upload(Exec(), "row", row, 1, 2000))[0], 2001 * std::log(0.5),
              1e-8);
}

TEST(Chains, GiveNaNForAValueThatIsNotChecked) {
  const Circuit chain = hidden_markov_model(3, {.units = 2, .inputs = {categorical(2)}}, true);
  Plan<float> plan(Exec(), chain, ParameterStore<float>(Exec(), chain),
                   {.batch = 2, .check_data = false});
  const auto logs = download(
      Exec(),
      plan.evaluate(Exec(), upload(Exec(), "rows", std::vector<float>{0, 1, 0, 0, 7, 0}, 2, 3)));
  EXPECT_TRUE(logs[0] < 0 && std::isnan(logs[1]));
}

template <class T>
void expect_training_as_of_layers(double tolerance) {
  const auto rows = sequences<T>(7, 40);
  const std::vector labels{0, 1, 1, 0, 1, 0, 0};
  for (const Input& input : {categorical(5), binomial(4)}) {
    const Circuit chain =
        hidden_markov_model(40, {.units = 11, .classes = 2, .inputs = {input}}, true);
    for (const TrainOptions& options :
         {TrainOptions{.optimizer = Optimizer::em, .epochs = 3, .batch = 0},
          TrainOptions{.optimizer = Optimizer::sgd,
          .loss = Loss::discriminative,
          .epochs = 2,
          .batch = 3}}) {
      const auto trained = [&](const Circuit& circuit) {
        const ParameterStore<T> store(Exec(), chain, 2);
        train(Exec(), circuit, store, rows, options, labels);
        std::vector<T> values;
        for (const Parameter& tensor : chain.tensors())
          std::ranges::copy(store.values(Exec(), tensor), std::back_inserter(values));
        return values;
      };
      EXPECT_TRUE(
          test::all_close(trained(chain.with_steps(5)), trained(layer_by_layer(chain)), tolerance));
    }
  }
}

TEST(Chains, TrainAsTheirLayersDo) {
  expect_training_as_of_layers<double>(1e-10);
  expect_training_as_of_layers<float>(1e-4);
}

}  // namespace
}  // namespace plait::circuits
