#include <plait/circuits/operators.hpp>
#include <plait/circuits/training.hpp>

#include <numeric>

#include "circuits/reference.hpp"

namespace plait::circuits {
namespace {

using test::all_close;

template <class T>
void expect_reference_values(const Circuit& circuit, const Table& rows,
                             const PlanOptions& options) {
  const ParameterStore<T> store(Exec(), circuit, 3);
  const Reference reference(circuit, store, options.semiring == Semiring::max_product);
  EXPECT_TRUE(all_close(log_values(circuit, store, rows, options),
                        logarithms_of(tabulate(rows, reference)), sizeof(T) == 4 ? 1e-5 : 1e-12));
}

TEST(Forward, MatchesPlainLoopsWhereNoTileFits) {
  for (const SumProduct layer : all_blocks) {
    for (const auto& [units, batch] : {std::pair{1, 17},
                                       {3, 1},
                                       {3, 300},
                                       {17, 3},
                                       {17, 100},
                                       {16, 8},
                                       {32, 16},
                                       {100, layer == SumProduct::tucker ? 9 : 130}}) {
      SCOPED_TRACE(text(name_of(layer), ", ", units, " units, batch ", batch));
      const Circuit circuit =
          image_circuit({1, units < 100 ? 2 : 1, 3}, ImageGraph::quad_graph,
                        {.layer = layer, .units = units, .classes = 2, .inputs = {categorical(5)}});
      const Table rows = random_rows(batch + 2, circuit.variables(), 5);
      expect_reference_values<float>(circuit, rows, {.batch = batch});
      expect_reference_values<float>(circuit, rows, {.batch = batch, .products = Products::blas});
      if (units >= 32) continue;
      for (const Products products : {Products::fused, Products::blas}) {
        expect_reference_values<double>(circuit, rows, {.batch = batch, .products = products});
      }
    }
  }
}

TEST(Forward, TakesLargeWeightsInSlabs) {
  const Circuit circuit =
      image_circuit({1, 1, 2}, ImageGraph::quad_graph, {.units = 200, .inputs = {categorical(5)}});
  expect_reference_values<float>(circuit, random_rows(21, 2, 5), {});
}

/// Its weights and probabilities span about 50 nats, so that results between two rescalings span
/// most of a float's range.
Circuit steep_circuit(SumProduct layer) {
  const Parameterization steep{.scale = 10};
  return image_circuit(
      {1, 2, 4}, ImageGraph::quad_graph,
      {.layer = layer, .units = 3, .inputs = {categorical(9, steep)}, .weights = steep});
}

TEST(Forward, KeepsTheRangeOfSteepWeights) {
  for (const SumProduct layer : all_blocks)
    expect_reference_values<float>(steep_circuit(layer), random_rows(70, 8, 9), {});
}

TEST(Forward, MatchesPlainLoopsForEveryInputAndArity) {
  for (const Input& input : {categorical_logits(4), binomial(3), gaussian()}) {
    for (const SumProduct layer : all_blocks) {
      const Circuit circuit = image_circuit({2, 2, 3}, ImageGraph::quad_tree_4,
                                            {.layer = layer, .units = 3, .inputs = {input}});
      const Table rows = random_rows(19, 12, input.density && input.density->states == 0 ? 0 : 4);
      for (const bool optimize : {false, true}) {
        expect_reference_values<double>(circuit, rows, {.optimize = optimize});
      }
    }
  }
}

/// Every seventh value is missing.
Table with_holes(Table rows) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (std::size_t v = i % 7; v < rows[i].size(); v += 7) rows[i][v] = missing;
  }
  return rows;
}

TEST(Forward, GivesManyRowsOfFewValuesWhatItGivesEachAlone) {
  for (const SumProduct layer : all_blocks) {
    // Only wide sums become tables for so few rows.
    const int units = layer == SumProduct::tucker ? 33 : 129;
    const Circuit circuit =
        image_circuit({1, 2, 2}, ImageGraph::quad_graph,
                      {.layer = layer, .units = units, .inputs = {categorical(6)}});
    const ParameterStore<float> store(Exec(), circuit, 3);
    const Table rows = with_holes(random_rows(1100, 4, 6));
    const std::vector<float> all = log_values(circuit, store, rows);
    EXPECT_TRUE(all_close(
        std::span(all).last(40),
        log_values(circuit, store, Table(rows.end() - 40, rows.end()), {.batch = 1}), 1e-5));
  }
}

TEST(Forward, SumsEachPairOfStatesOnceAsIfEachRowStoodAlone) {
  // Of 2 states all pairs repeat, and of 40 they push each other out of the list.
  for (const int states : {2, 40}) {
    for (const int units : {16, 70}) {
      const Circuit circuit = image_circuit(
          {1, 2, 2}, ImageGraph::quad_tree_2,
          {.layer = SumProduct::cp_transposed, .units = units, .inputs = {categorical(states)}});
      const Table rows = with_holes(random_rows(150, 4, states));
      const ParameterStore<float> store(Exec(), circuit, 3);
      EXPECT_TRUE(all_close(log_values(circuit, store, rows),
                            log_values(circuit, store, rows, {.batch = 1}), 1e-5));
    }
  }
}

TEST(Forward, AddsTheGaussiansOfAProductAsIfEachStoodAlone) {
  const Circuit circuit = mixture_model(19, {.units = 35, .inputs = {gaussian()}});
  const Table rows = random_rows(140, 19, 0);
  expect_reference_values<float>(circuit, rows, {});
  const ParameterStore<double> store(Exec(), circuit, 3);
  EXPECT_TRUE(all_close(log_values(circuit, store, with_holes(rows)),
                        log_values(circuit, store, with_holes(rows), {.optimize = false}), 1e-12));
}

TEST(Forward, MaxProductTakesTheBestPath) {
  for (const SumProduct layer : all_blocks) {
    const Circuit circuit = image_circuit({1, 2, 3}, ImageGraph::quad_graph,
                                          {.layer = layer, .units = 3, .inputs = {categorical(3)}});
    expect_reference_values<float>(circuit, random_rows(21, 6, 3), {Semiring::max_product});
  }
}

TEST(Forward, KeepsUnitsThatDifferByHundredsOfNats) {
  // Each component fits one variable and misses the other by 40 standard deviations.
  Circuit circuit(2);
  std::vector<int> inputs;
  for (const int variable : {0, 1}) {
    inputs.push_back(circuit.add({.kind = LayerKind::density,
                                  .parameters = {constant(2, 1, {0, 40}), constant(2, 1, {1, 1})},
                                  .variable = variable,
                                  .density = gaussian_density()}));
  }
  circuit.add_output(circuit.add(
      {.inputs = {circuit.add_hadamard(inputs)}, .parameters = {constant(1, 2, {0.25, 0.75})}}));
  const double expected = -800 - std::log(2 * std::numbers::pi);
  EXPECT_TRUE(all_close(log_values(circuit, ParameterStore<float>(Exec(), circuit), {{0, 40}}),
                        Row{expected}, 1e-6));
}

TEST(Forward, GivesMinusInfinityForAnImpossibleRowOnly) {
  Circuit circuit(2);
  std::vector<int> inputs;
  for (const int variable : {0, 1}) {
    inputs.push_back(circuit.add({.kind = LayerKind::categorical,
                                  .parameters = {constant(2, 2, {1, 0, 0, 1})},
                                  .variable = variable}));
  }
  circuit.add_output(circuit.add(
      {.inputs = {circuit.add_hadamard(inputs)}, .parameters = {constant(1, 2, {0.25, 0.75})}}));
  EXPECT_TRUE(
      all_close(log_values(circuit, ParameterStore<float>(Exec(), circuit), {{0, 1}, {1, 1}}),
                Row{-HUGE_VAL, std::log(0.75)}, 1e-6));
}

/// Compares the backward pass with central differences, along one random direction per tensor.
void expect_gradient(const Circuit& circuit, const Table& rows, bool optimize = true,
                     Products products = Products::automatic) {
  const Exec exec;
  const ParameterStore<double> store(exec, circuit, 5);
  const int batch = static_cast<int>(rows.size());
  Plan<double> plan(
      exec, circuit, store,
      {Semiring::complex_lse_sum, true, optimize, batch, Purpose::gradient, products});
  const auto data = on_device(rows);
  const Row weights = test::uniform_values<double>(Index{batch} * circuit.output_units(), 6);
  const auto objective = [&] {
    return std::inner_product(weights.begin(), weights.end(),
                              on_cpu(plan.evaluate(exec, data)).begin(), 0.0);
  };
  objective();
  plan.backward(exec, upload(exec, "weights", weights, batch, circuit.output_units()));

  Row analytic;
  Row numeric;
  for (const Parameter& tensor : circuit.tensors()) {
    const Row direction = test::uniform_values<double>(tensor->size(), 7 + analytic.size());
    const Row gradient = store.gradient(exec, tensor);
    analytic.push_back(
        std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0));
    const Row start = store.raw(exec, tensor);
    const auto moved = [&](double step) {
      Row raw = start;
      for (std::size_t i = 0; i < raw.size(); ++i) raw[i] += step * direction[i];
      store.set_raw(exec, tensor, raw);
      return objective();
    };
    numeric.push_back((moved(1e-7) - moved(-1e-7)) / 2e-7);
    moved(0);
  }
  EXPECT_TRUE(all_close(analytic, numeric, 2e-5));
}

Table with_gaps(Table rows) {
  for (std::size_t i = 0; i < rows.size(); i += 2) rows[i][i / 2 % rows[i].size()] = missing;
  return rows;
}

TEST(Backward, AllTensorsAtOnceAreEachOneColumnByColumn) {
  const Exec exec;
  const Circuit circuit =
      image_circuit({1, 2, 3}, ImageGraph::quad_graph, {.units = 5, .inputs = {categorical(7)}});
  const ParameterStore<double> source(exec, circuit, 1);
  const ParameterStore<double> target(exec, circuit, 2);
  EXPECT_TRUE(source.is_of(circuit));
  EXPECT_FALSE(source.is_of(
      image_circuit({1, 2, 3}, ImageGraph::quad_graph, {.units = 5, .inputs = {categorical(7)}})));
  const auto all = allocate<double>(exec, "all", circuit.parameter_count());
  const auto joined = [&](const auto& numbers_of) {
    Row flat;
    for (const Parameter& tensor : circuit.tensors()) {
      const Row rows = numbers_of(tensor);
      for (Index i = 0; i < tensor->size(); ++i)
        flat.push_back(rows[i % tensor->rows * tensor->columns + i / tensor->rows]);
    }
    return flat;
  };
  source.read_all_raw(exec, all);
  EXPECT_EQ(download(exec, all),
            joined([&](const Parameter& tensor) { return source.raw(exec, tensor); }));

  target.set_all_raw(exec, all);
  for (const ParameterStore<double>& store : {source, target}) {
    Plan<double> plan(exec, circuit, store, {.batch = 4, .purpose = Purpose::gradient});
    plan.evaluate(exec, on_device(random_rows(4, 6, 7)));
    plan.backward(exec, upload(exec, "weights", Row{1, -2, 3, 4}, 4, 1));
  }
  target.read_all_gradients(exec, all);
  EXPECT_EQ(download(exec, all),
            joined([&](const Parameter& tensor) { return source.gradient(exec, tensor); }));
}

TEST(Backward, MatchesFiniteDifferencesWhereNoTileFits) {
  for (const SumProduct layer : all_blocks) {
    for (const auto& [units, batch] : {std::pair{1, 3}, {3, 150}, {17, 1}, {17, 17}}) {
      SCOPED_TRACE(text(name_of(layer), ", ", units, " units, batch ", batch));
      const Circuit circuit =
          image_circuit({1, 2, 2}, ImageGraph::quad_graph,
                        {.layer = layer, .units = units, .classes = 2, .inputs = {categorical(4)}});
      expect_gradient(circuit, with_gaps(random_rows(batch, 4, 4)), units != 3);
      if (batch > 3) {
        expect_gradient(circuit, random_rows(batch, 4, 4), true, Products::blas);
      }
    }
  }
}

TEST(Backward, MatchesFiniteDifferencesWithWeightsInPieces) {
  for (const auto& [layer, units] : {std::pair{SumProduct::cp, 70}, {SumProduct::tucker, 9}}) {
    expect_gradient(image_circuit({1, 2, 2}, ImageGraph::quad_tree_2,
                                  {.layer = layer, .units = units, .inputs = {categorical(3)}}),
                    random_rows(20, 4, 3));
  }
}

/// Of the mean log-likelihood, tensor after tensor.
template <class T>
Row mean_gradient(const Circuit& circuit, const ParameterStore<T>& store, const Table& rows,
                  Products products = Products::automatic) {
  const Exec exec;
  const int batch = static_cast<int>(rows.size());
  Plan<T> plan(exec, circuit, store,
               {.batch = batch, .purpose = Purpose::gradient, .products = products});
  plan.evaluate(exec, on_device<T>(rows));
  store.clear_gradient(exec);
  plan.backward(exec, upload(exec, "weights", std::vector<T>(batch, T{1} / batch), batch, 1));
  Row all;
  for (const Parameter& tensor : circuit.tensors()) {
    for (const T slope : store.gradient(exec, tensor)) all.push_back(slope);
  }
  store.clear_gradient(exec);
  return all;
}

TEST(Backward, KeepsTheRangeOfSteepWeightsInFloat) {
  for (const SumProduct layer : all_blocks) {
    const Circuit circuit = steep_circuit(layer);
    const ParameterStore<float> store(Exec(), circuit, 3);
    const ParameterStore<double> wide(Exec(), circuit);
    for (const Parameter& tensor : circuit.tensors()) {
      const std::vector<float> raw = store.raw(Exec(), tensor);
      wide.set_raw(Exec(), tensor, Row(raw.begin(), raw.end()));
    }
    const Table rows = random_rows(70, 8, 9);
    EXPECT_TRUE(
        all_close(mean_gradient(circuit, store, rows), mean_gradient(circuit, wide, rows), 1e-5));
  }
}

// So many tiles also give a team's piece of a Tucker layer several units.
TEST(Backward, IsTheSameByTheBlasWhenTilesOutnumberTheGradientsCopies) {
  for (const SumProduct layer : {SumProduct::cp, SumProduct::tucker}) {
    const Circuit circuit = image_circuit({1, 1, 3}, ImageGraph::quad_tree_2,
                                          {.layer = layer, .units = 9, .inputs = {categorical(3)}});
    const ParameterStore<double> store(Exec(), circuit);
    const Table rows = random_rows(65 * 64 + 5, 3, 3);
    EXPECT_TRUE(all_close(mean_gradient(circuit, store, rows, Products::blas),
                          mean_gradient(circuit, store, rows, Products::fused), 1e-12));
  }
}

// A plan keeps every result. Training computes some again, once they outgrow the cache.
TEST(Backward, InTrainingIsThatOfAPlan) {
  for (const SumProduct layer : {SumProduct::cp, SumProduct::cp_transposed}) {
    const Circuit circuit =
        image_circuit({1, 8, 8}, ImageGraph::quad_graph,
                      {.layer = layer, .units = 12, .inputs = {categorical(4)}});
    const ParameterStore<double> store(Exec(), circuit);
    const Table rows = with_gaps(random_rows(530, 64, 4));
    const auto raw_numbers = [&] {
      Row all;
      for (const Parameter& tensor : circuit.tensors()) {
        for (const double number : store.raw(Exec(), tensor)) all.push_back(number);
      }
      return all;
    };
    Row expected = mean_gradient(circuit, store, rows);
    std::transform(expected.begin(), expected.end(), raw_numbers().begin(), expected.begin(),
                   std::plus<>());
    train(
        Exec(), circuit, store, on_device(rows),
        {.optimizer = Optimizer::sgd, .epochs = 1, .batch = 0, .learning_rate = 1, .score = false});
    EXPECT_TRUE(all_close(raw_numbers(), expected, 1e-12));
  }
}

TEST(Backward, MatchesFiniteDifferencesForEveryInputAndActivation) {
  const std::vector inputs{categorical_logits(4), binomial(3), gaussian(), gaussian(1, 2),
                           embedding(4, {.activation = Activation::softplus})};
  for (const Activation activation : {Activation::sigmoid, Activation::exp, Activation::clamp}) {
    const Circuit circuit = build_circuit(fully_factorized(5, 2),
                                          {.layer = SumProduct::cp_transposed,
                                           .units = 3,
                                           .inputs = inputs,
                                           .weights = {.activation = activation, .location = 1.5},
                                           .mixing = activation == Activation::exp});
    expect_gradient(circuit, with_gaps(random_rows(11, 5, 4)));
  }
}

TEST(Backward, SumsOverSharedTensors) {
  for (const Input& input : {categorical(3), gaussian()}) {
    expect_gradient(hidden_markov_model(6, {.units = 3, .inputs = {input}}, true),
                    with_gaps(random_rows(140, 6, 3)));
  }
}

// On teams, the steps that derive so many numbers are cut into blocks.
TEST(Backward, MatchesFiniteDifferencesThroughLargeDerivedParameters) {
  const Circuit root = mixture_model(
      2, {.units = 70, .inputs = {embedding(5, signed_weights)}, .weights = signed_weights});
  expect_gradient(square(root), with_gaps(random_rows(2, 2, 5)), true);
}

TEST(Backward, MatchesFiniteDifferencesThroughOperators) {
  for (const Parameterization& weights : {signed_weights, complex_weights}) {
    for (const Input& input :
         {embedding(3, weights), gaussian(0, 1), binomial(2), polynomial(2, weights)}) {
      for (const SumProduct layer : {SumProduct::cp, SumProduct::tucker}) {
        SCOPED_TRACE(
            text(name_of(input.kind), ", ", name_of(layer), ", complex ", weights.complex));
        const Circuit root = build_circuit(
            linear_tree(3), {.layer = layer, .units = 2, .inputs = {input}, .weights = weights});
        const Table rows = random_rows(5, 3, 3);
        const bool integrable = input.kind != LayerKind::polynomial;
        expect_gradient(root, rows);
        expect_gradient(square(root), rows, true, Products::blas);
        expect_gradient(square(root), integrable ? with_gaps(rows) : rows, layer == SumProduct::cp);
        if (integrable) expect_gradient(integrate(square(root), {0, 2}), rows);
      }
    }
  }
}

}  // namespace
}  // namespace plait::circuits
