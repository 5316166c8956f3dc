#include <plait/circuits/custom_density.hpp>
#include <plait/circuits/operators.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/circuits/training.hpp>

#ifdef PLAIT_ENABLE_IO
#include <plait/circuits/files.hpp>
#endif

#include "circuits/reference.hpp"

namespace plait::circuits {

struct ExponentialModel {
  static constexpr int parameter_count = 1;

  template <class L>
  KOKKOS_FUNCTION L log_density(L x, const L* rate) const {
    return simd::log(rate[0]) - rate[0] * x;
  }
  template <class L>
  KOKKOS_FUNCTION void gradient(L x, const L* rate, L* slopes) const {
    slopes[0] = 1 / rate[0] - x;
  }
  template <class T>
  KOKKOS_FUNCTION T mean(const T* rate) const {
    return 1 / rate[0];
  }
  template <class T>
  KOKKOS_FUNCTION void maximize(T* rate, const T* slopes) const {
    rate[0] = 1 / (1 / rate[0] - slopes[0]);
  }
};

namespace {

using test::all_close;
using test::error_of;
using ::testing::HasSubstr;

TrainOptions full_em(int epochs) {
  return {.optimizer = Optimizer::em, .epochs = epochs, .batch = 0, .pseudocount = 0};
}

/// Rows that are all 0 or all 2, with a tenth of the values replaced by 1.
Table two_clusters(int rows, int variables) {
  Table table = random_rows(rows, variables, 10);
  for (int i = 0; i < rows; ++i) {
    for (double& x : table[i]) x = x == 0 ? 1 : 2 * (i % 2);
  }
  return table;
}

// A row of missing values adds no gradient, and keeps sums over inputs from becoming tables.
TEST(Training, TakesTheSameStepWhereSumsOverFewCategoriesBecomeTables) {
  const Circuit circuit = tabular_circuit({.units = 18, .inputs = std::vector(5, categorical(3))});
  Table rows = random_rows(63, 5, 3);
  const auto after_a_step = [&] {
    const ParameterStore<double> store(Exec(), circuit);
    const double rate = 0.05 * static_cast<double>(rows.size());
    train<double>(Exec(), circuit, store, on_device<double>(rows),
                  {.optimizer = Optimizer::sgd, .epochs = 1, .batch = 0, .learning_rate = rate});
    Row all;
    for (const Parameter& tensor : circuit.tensors()) {
      const Row before = ParameterStore<double>(Exec(), circuit).raw(Exec(), tensor);
      const Row after = store.raw(Exec(), tensor);
      EXPECT_NE(after, before);
      all.insert(all.end(), after.begin(), after.end());
    }
    return all;
  };
  const Row by_tables = after_a_step();
  rows.emplace_back(5, missing);
  EXPECT_TRUE(all_close(by_tables, after_a_step(), 1e-12));
}

TEST(Em, TakesTheTextbookStepOnAMixtureWithMissingValues) {
  const Circuit circuit =
      mixture_model(3, {.units = 2, .inputs = {gaussian(1, 1), binomial(2), categorical(3)}});
  const ParameterStore<double> store(Exec(), circuit);
  const auto tensors = circuit.tensors();
  Table rows = random_rows(150, 3, 3);
  for (int i = 0; i < 150; i += 4) rows[i][i / 4 % 3] = missing;

  // Per component, the responsibilities of: all rows, 1, x and x² of the Gaussian, 1 and x of the
  // binomial, and each category.
  const Reference reference(circuit, store);
  const Row prior = store.values(Exec(), tensors[4]);
  Table sums(2, Row(9));
  for (const Row& x : rows) {
    Row filled = x;
    for (double& value : filled) value = std::isnan(value) ? 0 : value;
    const auto layers = reference.layers(filled);
    Row joint = prior;
    for (int i = 0; i < 6; ++i)
      joint[i % 2] *= std::isnan(x[i / 2]) ? 1 : layers[i / 2][i % 2].real();
    const auto seen = [&](int v) { return std::isnan(x[v]) ? 0.0 : 1.0; };
    const Row terms{1,         seen(0),           filled[0],         filled[0] * filled[0], seen(1),
                    filled[1], 1.0 * (x[2] == 0), 1.0 * (x[2] == 1), 1.0 * (x[2] == 2)};
    for (int i = 0; i < 18; ++i)
      sums[i / 9][i % 9] += joint[i / 9] / (joint[0] + joint[1]) * terms[i % 9];
  }
  Table expected(5);
  for (const Row& s : sums) {
    expected[0].push_back(s[2] / s[1]);
    expected[1].push_back(std::sqrt(s[3] / s[1] - std::pow(s[2] / s[1], 2)));
    expected[2].push_back(s[5] / s[4] / 2);
    for (int c = 6; c < 9; ++c) expected[3].push_back(s[c] / (s[6] + s[7] + s[8]));
    expected[4].push_back(s[0] / 150);
  }
  train(Exec(), circuit, store, on_device(rows), full_em(1));
  for (int i = 0; i < 5; ++i)
    EXPECT_TRUE(all_close(store.values(Exec(), tensors[i]), expected[i], 1e-11)) << i;
}

TEST(Em, NeverRaisesTheLossOnAllRows) {
  for (const SumProduct layer : all_blocks) {
    const Circuit circuit = image_circuit({1, 2, 3}, ImageGraph::quad_graph,
                                          {.layer = layer, .units = 3, .inputs = {categorical(3)}});
    const auto epochs = train(Exec(), circuit, ParameterStore<double>(Exec(), circuit),
                              on_device(two_clusters(60, 6)), full_em(15))
                            .epochs;
    for (std::size_t i = 1; i < epochs.size(); ++i)
      EXPECT_LE(epochs[i].training, epochs[i - 1].training + 1e-12);
    EXPECT_LT(epochs.back().training, 3);
  }
}

TEST(Training, FollowsTheFormulasOfAdamAndMomentum) {
  const Circuit circuit = mixture_model(1, {.units = 1, .inputs = {categorical(2)}});
  const Parameter table = circuit.tensors()[0];
  for (const Optimizer optimizer : {Optimizer::adam, Optimizer::sgd}) {
    const ParameterStore<double> store(Exec(), circuit);
    Row raw = store.raw(Exec(), table);
    double first = 0;
    double second = 0;
    for (int t = 1; t <= 5; ++t) {
      const double slope = 0.75 - 1 / (1 + std::exp(raw[0] - raw[1]));
      first = optimizer == Optimizer::adam ? 0.9 * first + 0.1 * slope : 0.5 * first + slope;
      second = 0.999 * second + 0.001 * slope * slope;
      const double adam =
          first / (1 - std::pow(0.9, t)) / (std::sqrt(second / (1 - std::pow(0.999, t))) + 1e-8);
      const double step = 0.05 * (optimizer == Optimizer::adam ? adam : first);
      raw = {raw[0] - step, raw[1] + step};
    }
    train(Exec(), circuit, store, on_device({{1}, {1}, {0}, {1}}),
          {.optimizer = optimizer, .epochs = 5, .learning_rate = 0.05, .momentum = 0.5});
    EXPECT_TRUE(all_close(store.raw(Exec(), table), raw, 1e-12));
  }
}

TEST(Training, EveryOptimizerFindsTwoClusters) {
  const double entropy = std::log(2) - 6 * (0.9 * std::log(0.9) + 0.1 * std::log(0.1));
  const auto data = on_device<float>(two_clusters(400, 6));
  for (const Optimizer optimizer : {Optimizer::adam, Optimizer::sgd, Optimizer::em}) {
    const Circuit circuit = mixture_model(6, {.units = 3, .inputs = {categorical(3)}});
    const double rate = optimizer == Optimizer::sgd ? 2 : 0.3;
    const TrainResult result = train(Exec(), circuit, ParameterStore<float>(Exec(), circuit), data,
                                     {.optimizer = optimizer,
                                      .epochs = 12,
                                      .batch = 48,
                                      .learning_rate = rate,
                                      .final_learning_rate = rate / 10});
    EXPECT_NEAR(-result.log_likelihood, entropy, 0.15) << name_of(optimizer);
  }
}

TEST(Training, LearnsClassesUnderEitherLoss) {
  const auto data = on_device<float>(two_clusters(200, 4));
  std::vector<int> labels(200);
  for (int i = 0; i < 200; ++i) labels[i] = i % 2;
  const Circuit circuit =
      build_circuit(linear_tree(4), {.units = 4, .classes = 2, .inputs = {categorical(3)}});
  for (const Loss loss : {Loss::generative, Loss::discriminative}) {
    const ParameterStore<float> store(Exec(), circuit);
    const auto result = train(Exec(), circuit, store, data,
                              {.loss = loss, .epochs = 40, .learning_rate = 0.2}, labels);
    const Score score =
        score_of<float>(on_cpu(Plan<float>(Exec(), circuit, store).evaluate(Exec(), data)),
                        store.class_shares(circuit), labels);
    EXPECT_GE(score.correct, 199);
    EXPECT_NEAR(score.log_likelihood / 200, result.log_likelihood, 1e-5);
    EXPECT_LT(result.epochs.back().training, loss == Loss::generative ? 1.5 : 0.05);
  }
  labels[7] = 2;
  EXPECT_THAT(error_of([&] {
                train(Exec(), circuit, ParameterStore<float>(Exec(), circuit), data, {}, labels);
              }),
              HasSubstr("label of row 8"));
}

TEST(Training, GaussiansAndCountsStartFromTheirFirstData) {
  Table rows = random_rows(500, 2, 0);
  for (Row& row : rows) row = {170 + 10 * row[0], std::round(9000 + 500 * row[1])};
  for (const Optimizer optimizer : {Optimizer::adam, Optimizer::em}) {
    const auto reached = [&](const std::vector<Input>& inputs) {
      const Circuit circuit = mixture_model(2, {.units = 3, .inputs = inputs});
      return train(Exec(), circuit, ParameterStore<float>(Exec(), circuit), on_device<float>(rows),
                   {.optimizer = optimizer, .epochs = 30})
          .log_likelihood;
    };
    EXPECT_NEAR(reached({gaussian(), count()}), reached({gaussian(170, 8.7), count(9000, 433)}),
                0.05);
  }
}

TEST(Training, CountsTheClassesSharesIntoEveryQuery) {
  const Circuit circuit =
      build_circuit(linear_tree(2), {.units = 2, .classes = 2, .inputs = {categorical(2)}});
  const ParameterStore<double> store(Exec(), circuit);
  Table rows(100, Row{0, 0});
  std::vector<int> labels(100);
  std::fill_n(rows.begin(), 5, Row{1, 1});
  std::fill_n(labels.begin(), 5, 1);
  train(Exec(), circuit, store, on_device(rows), full_em(40), labels);
  EXPECT_TRUE(all_close(store.class_shares(circuit), Row{0.95, 0.05}, 1e-12));
  const auto means =
      Queries<double>(circuit, store).expectation(Exec(), on_device({{missing, missing}}));
  EXPECT_TRUE(all_close(on_cpu(means), Row{0.05, 0.05}, 1e-3));
}

TEST(Training, ThatDivergesLeavesTheStoreAsItWas) {
  const Circuit circuit = mixture_model(3, {.units = 2, .inputs = {gaussian()}});
  const ParameterStore<float> store(Exec(), circuit);
  const Table rows = random_rows(50, 3, 0);
  const auto before = log_values(circuit, store, rows);
  EXPECT_THAT(error_of([&] {
                train(Exec(), circuit, store, on_device<float>(rows),
                      {.optimizer = Optimizer::sgd, .learning_rate = 1e6});
              }),
              HasSubstr("diverged"));
  EXPECT_EQ(log_values(circuit, store, rows), before);
}

TEST(Em, KeepsZerosDespiteItsPseudocount) {
  Circuit circuit(1);
  const auto stochastic = [](Index rows, Index columns, const Row& values) {
    return tensor_from(rows, columns, values, Activation::softmax);
  };
  const int input = circuit.add({.kind = LayerKind::categorical,
                                 .units = 2,
                                 .parameters = {stochastic(2, 3, {0.5, 0.5, 0, 0.2, 0.2, 0.6})},
                                 .variable = 0});
  circuit.add_output(circuit.add({.inputs = {input}, .parameters = {stochastic(1, 2, {1, 0})}}));
  const ParameterStore<double> store(Exec(), circuit);
  train(Exec(), circuit, store, on_device({{0}, {1}, {1}}),
        {.optimizer = Optimizer::em, .batch = 0});
  EXPECT_TRUE(all_close(
      log_values(circuit, store, {{0}, {2}}),
      Row{std::log((1 + 0.1 / 3) / (3 + 0.2 / 3)), -std::numeric_limits<double>::infinity()},
      1e-9));
}

TEST(Training, StopsEarlyAndKeepsTheBestEpoch) {
  const Circuit circuit = mixture_model(8, {.units = 8, .inputs = {categorical(6)}});
  const auto data = on_device(random_rows(40, 8, 6));
  TrainOptions options{.epochs = 500, .learning_rate = 0.1, .validation = 0.25, .patience = 2};
  const TrainResult stopped =
      train(Exec(), circuit, ParameterStore<double>(Exec(), circuit), data, options);
  ASSERT_LT(stopped.epochs.size(), 100U);
  options.epochs = static_cast<int>(stopped.epochs.size()) - 2;
  const TrainResult best =
      train(Exec(), circuit, ParameterStore<double>(Exec(), circuit), data, options);
  EXPECT_EQ(stopped.validation_loss, best.epochs.back().validation);
  EXPECT_EQ(stopped.log_likelihood, best.log_likelihood);
}

TEST(Training, StaysFiniteOnAChainOfAThousandVariables) {
  const auto data = on_device<float>(two_clusters(16, 1000));
  for (const Input& input : {categorical(3), gaussian(), binomial(2)}) {
    const Circuit circuit = hidden_markov_model(1000, {.units = 2, .inputs = {input}});
    for (const Optimizer optimizer : {Optimizer::adam, Optimizer::sgd, Optimizer::em}) {
      const auto result = train(Exec(), circuit, ParameterStore<float>(Exec(), circuit), data,
                                {.optimizer = optimizer, .epochs = 8});
      EXPECT_TRUE(std::isfinite(result.log_likelihood)) << name_of(optimizer);
      if (optimizer != Optimizer::sgd) {
        EXPECT_GT(result.log_likelihood, -result.epochs[0].training) << name_of(optimizer);
      }
    }
  }
}

TEST(Training, NormalizesASquareWhetherItEvaluatesTheRootOrNot) {
  const Circuit root = build_circuit(
      linear_tree(3),
      {.units = 2, .inputs = {embedding(3, complex_weights)}, .weights = complex_weights});
  const Circuit rooted = square(root);
  const Circuit plain = multiply(conjugate(root), root);
  const auto data = on_device(two_clusters(60, 3));
  const ParameterStore<double> store(Exec(), root);
  const TrainOptions options{.epochs = 30, .learning_rate = 0.1};
  const TrainResult result = train(Exec(), rooted, store, data, options);
  EXPECT_LT(-result.log_likelihood, 2);
  EXPECT_NEAR(
      result.log_likelihood,
      train(Exec(), plain, ParameterStore<double>(Exec(), root), data, options).log_likelihood,
      1e-5);
  const Row logs = on_cpu(Queries<double>(rooted, store).log_marginal(Exec(), data));
  EXPECT_NEAR(score_of<double>(logs, 1).log_likelihood / 60, result.log_likelihood, 1e-10);
  EXPECT_THAT(error_of([&] { train(Exec(), rooted, store, data, full_em(1)); }),
              HasSubstr("does not support 'em': layer 0"));
}

TEST(CustomDensity, IsTrainedQueriedAndStored) {
  const auto exponential =
      make_density({.name = "exponential \"rate\"",
                    .parameters = {{"rate", {.activation = Activation::softplus}}},
                    .lowest = 0},
                   ExponentialModel{});
  const Circuit circuit = mixture_model(1, {.units = 1, .inputs = {input_of(exponential)}});
  const ParameterStore<double> store(Exec(), circuit);
  train(Exec(), circuit, store, on_device({{1}, {2}, {9}}), full_em(1));
  Queries<double> queries(circuit, store);
  EXPECT_TRUE(
      all_close(on_cpu(queries.expectation(Exec(), on_device({{missing}}))), Row{4}, 1e-12));
  EXPECT_THAT(error_of([&] { queries.sample(Exec(), 1); }), HasSubstr("has no sampler"));
  EXPECT_THAT(error_of([&] { log_values(circuit, store, {{-1}}); }), HasSubstr("from 0"));

#ifdef PLAIT_ENABLE_IO
  EXPECT_THAT(graphviz(circuit), HasSubstr(R"(0: exponential \"rate\" x0)"));

  const test::TemporaryFolder folder;
  save_model(Exec(), folder / "m.h5", Model<double>{circuit, store});
  const auto loaded = load_model<double>(Exec(), folder / "m.h5", {exponential});
  EXPECT_TRUE(
      all_close(log_values(loaded.circuit, loaded.store, {{2}}), Row{std::log(0.25) - 0.5}, 1e-12));
  EXPECT_THAT(error_of([&] { load_circuit(folder / "m.h5"); }),
              HasSubstr("its type is 'exponential"));
#endif
}

}  // namespace
}  // namespace plait::circuits
