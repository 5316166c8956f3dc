#include <plait/circuits/from_data.hpp>
#include <plait/circuits/operators.hpp>
#include <plait/circuits/properties.hpp>

#include "circuits/reference.hpp"

namespace plait::circuits {
namespace {

using test::all_close;
using test::error_of;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Shape layer_counts(const Circuit& circuit) {
  return {circuit.size(), std::ssize(compile(circuit, {.optimize = false}).folds),
          std::ssize(compile(circuit).folds), circuit.parameter_count()};
}

TEST(Templates, GiveCirkitsCounts) {
  struct Case {
    ImageShape shape;
    const char* graph;
    const char* layer;
    Shape counts;
  };
  for (const Case& c :
       std::vector<Case>{{{1, 2, 2}, "quad-graph", "tucker", {17, 6, 4, 4386}},
                         {{1, 1, 7}, "quad-graph", "tucker", {19, 7, 4, 7504}},
                         {{1, 3, 3}, "quad-graph", "tucker", {39, 11, 7, 10026}},
                         {{1, 4, 4}, "quad-graph", "tucker", {81, 11, 7, 18242}},
                         {{1, 5, 3}, "quad-graph", "tucker", {64, 13, 8, 16808}},
                         {{1, 5, 3}, "quad-graph", "cp", {88, 15, 14, 16124}},
                         {{1, 5, 3}, "quad-graph", "cp-t", {64, 13, 8, 15740}},
                         {{1, 7, 7}, "quad-graph", "cp", {335, 18, 16, 53170}},
                         {{1, 5, 3}, "quad-tree-2", "cp", {58, 12, 7, 15812}},
                         {{1, 6, 5}, "quad-tree-2", "cp-t", {88, 13, 7, 31172}},
                         {{1, 5, 5}, "quad-tree-4", "tucker", {49, 11, 6, 31360}},
                         {{3, 3, 5}, "quad-tree-4", "cp", {91, 11, 7, 46436}},
                         {{1, 3, 4}, "poon-domingos", "cp", {348, 17, 15, 15825}},
                         {{1, 3, 3}, "random-binary-tree", "cp", {34, 10, 6, 9476}}}) {
    const Circuit circuit =
        image_circuit(c.shape, named<ImageGraph>(c.graph, "graph"),
                      {.layer = named<SumProduct>(c.layer, "layer"), .units = 4});
    EXPECT_EQ(layer_counts(circuit), c.counts) << c.graph << ' ' << c.layer;
  }
}

TEST(Templates, GiveTheFoldsOfTheReferenceCircuit) {
  const auto with = [](SumProduct layer) {
    return image_circuit({1, 28, 28}, ImageGraph::quad_graph, {.layer = layer, .units = 64});
  };
  EXPECT_THAT(layer_counts(with(SumProduct::tucker)), ElementsAre(4163, 26, 16, 421306626));
  EXPECT_EQ(with(SumProduct::cp).parameter_count(), 25657730);
  Shape sizes;
  for (const auto& fold : compile(with(SumProduct::tucker)).folds)
    sizes.push_back(std::ssize(fold));
  EXPECT_THAT(sizes, ElementsAre(784, 784, 392, 196, 196, 98, 49, 42, 22, 9, 12, 8, 4, 4, 2, 1));
}

TEST(Templates, AreDistributions) {
  const CircuitOptions options{.units = 3, .classes = 2, .inputs = {categorical(2)}};
  CircuitOptions mixed = options;
  mixed.inputs = {categorical(2, {.initializer = Initializer::dirichlet}),
                  binomial(1),
                  categorical(2, {.initializer = Initializer::bumps}),
                  categorical(2, {.initializer = Initializer::uniform}),
                  binomial(1),
                  binomial(1)};
  for (const Circuit& circuit :
       {build_circuit(poon_domingos({1, 2, 3}, {2, 1}), options),
        build_circuit(poon_domingos({1, 2, 3}, {1}, 1), options),
        build_circuit(random_binary_tree(6, {.depth = 1, .repetitions = 3}), options),
        build_circuit(linear_tree(6, {.ordering = {2, 0, 1, 5, 4, 3}, .repetitions = 2}), options),
        build_circuit(fully_factorized(6, 2), options), tabular_circuit(mixed),
        hidden_markov_model(6, options), hidden_markov_model(6, options, true),
        mixture_model(6, options), image_circuit({6, 1, 1}, ImageGraph::quad_graph, options),
        image_circuit({1, 1, 1}, ImageGraph::quad_graph, options)}) {
    EXPECT_EQ(why_not_normalized(circuit), std::nullopt);
    ASSERT_EQ(circuit.output_units(), 2);
    const Row logs = log_values(circuit, ParameterStore<double>(Exec(), circuit),
                                completions_of(Row(circuit.variables(), missing), 2));
    Row totals(2);
    for (std::size_t i = 0; i < logs.size(); ++i) totals[i % 2] += std::exp(logs[i]);
    EXPECT_TRUE(all_close(totals, Row{1, 1}, 1e-12));
  }
}

TEST(Templates, HiddenMarkovModelIsTheForwardAlgorithm) {
  const Circuit circuit = hidden_markov_model(5, {.units = 2, .inputs = {categorical(3)}}, true);
  const ParameterStore<double> store(Exec(), circuit);
  const auto tensors = circuit.tensors();
  ASSERT_EQ(tensors.size(), 3U);
  const Row emit = store.values(Exec(), tensors[0]);
  const Row move = store.values(Exec(), tensors[1]);
  Row alpha = store.values(Exec(), tensors[2]);
  const Row x{2, 0, 1, 1, 2};
  for (const double seen : x) {
    const double a = alpha[0] * emit[static_cast<int>(seen)];
    const double b = alpha[1] * emit[3 + static_cast<int>(seen)];
    alpha = {a * move[0] + b * move[2], a * move[1] + b * move[3]};
  }
  EXPECT_TRUE(
      all_close(log_values(circuit, store, {x}), Row{std::log(alpha[0] + alpha[1])}, 1e-13));
}

TEST(ChowLiu, FindsAChainAndRootsItAtItsCentre) {
  // The chain 3 - 0 - 4 - 1 - 2, in which each variable is its predecessor plus noise.
  const std::vector<int> chain{3, 0, 4, 1, 2};
  const Row noise = test::uniform_values<double>(Index{5} * 4000, 1);
  for (const std::vector<int>& states : {std::vector<int>(5, 0), std::vector<int>(5, 2)}) {
    Row data(noise.size());
    for (std::size_t row = 0; row < data.size(); row += 5) {
      double value = noise[row] > 0 ? 1 : 0;
      for (int k = 0; k < 5; ++k) {
        const double step = noise[row + k];
        value = states[0] == 0 ? value + step : std::abs(step) < 0.2 ? 1 - value : value;
        data[row + chain[k]] = row % 55 == 5U * k ? missing : value;
      }
    }
    const RegionGraph graph = chow_liu_tree(5, mutual_information<double>(data, states));
    const Circuit circuit = build_circuit(graph, {.layer = SumProduct::cp_transposed, .units = 2});
    const auto scopes = scopes_of(circuit);
    std::vector<std::vector<int>> parts;
    for (const int input : circuit[circuit[circuit.outputs()[0]].inputs[0]].inputs) {
      parts.push_back(scopes[input].variables());
    }
    EXPECT_THAT(parts, ElementsAre(ElementsAre(0, 3), ElementsAre(1, 2), ElementsAre(4)));
  }
}

TEST(ChowLiu, MutualInformationHasItsClosedForms) {
  const double same = 2.01 / 4.04;
  const double other = 0.01 / 4.04;
  EXPECT_NEAR(mutual_information<double>(Row{0, 0, 1, 1, 0, 0, 1, 1}, {2, 2})[1],
              2 * same * std::log(4 * same) + 2 * other * std::log(4 * other), 1e-12);
  EXPECT_NEAR(mutual_information<double>(Row{-1, -1, 0, 1, 1, 0}, {0, 0})[1],
              -0.5 * std::log(1 - 0.25), 1e-12);
}

TEST(ChowLiu, MutualInformationOfFewAndManyStatesIsThatOfTheirCounts) {
  constexpr int count = 18;
  std::vector<int> states{2, 5, 8, 3, 12};
  states.resize(count, 4);
  const Table rows = random_rows(150, count, 120);
  Row data;
  for (const Row& row : rows) {
    for (int v = 0; v < count; ++v)
      data.push_back(row[v] < 12 ? missing : std::fmod(row[v] < 60 ? row[0] : row[v], states[v]));
  }
  const Row found = mutual_information<double>(data, states);
  for (int pair = 0; pair < count * count; ++pair) {
    const int a = pair / count;
    const int b = pair % count;
    if (a == b) continue;
    std::map<std::pair<int, int>, double> counts;
    for (int cell = 0; cell < states[a] * states[b]; ++cell)
      counts[{cell / states[b], cell % states[b]}] = 0.01;
    for (std::size_t i = 0; i < data.size(); i += count) {
      if (!std::isnan(data[i + a] + data[i + b]))
        ++counts[{static_cast<int>(data[i + a]), static_cast<int>(data[i + b])}];
    }
    Row of_a(states[a]);
    Row of_b(states[b]);
    double total = 0;
    for (const auto& [cell, count] : counts) {
      of_a[cell.first] += count;
      of_b[cell.second] += count;
      total += count;
    }
    double expected = 0;
    for (const auto& [cell, count] : counts)
      expected += count / total * std::log(count * total / of_a[cell.first] / of_b[cell.second]);
    EXPECT_NEAR(found[pair], expected, 1e-9) << a << " and " << b;
  }
}

TEST(Builder, NamesTheOffendingLayer) {
  Circuit circuit(2);
  const int x = circuit.add_input(0, 2, categorical(2));
  const int y = circuit.add_input(1, 2, categorical(2));
  const int wide = circuit.add_input(1, 3, gaussian());
  EXPECT_EQ(error_of([&] {
              circuit.add_hadamard({x, wide});
            }),
            "layer 3 (hadamard): its input 2 has 3 units; expected 2 as its input 0");
  EXPECT_EQ(error_of([&] { circuit.add_sum({7}, 1); }),
            "layer 3 (sum): its input 7 is not an earlier layer");
  EXPECT_THAT(error_of([&] { circuit.add_input(2, 1, gaussian()); }), HasSubstr("variable is 2"));
  EXPECT_THAT(error_of([] { Circuit{Index{1} << 21}; }), HasSubstr("1 to 1048576"));
  EXPECT_EQ(why_not_smooth(circuit), std::nullopt);

  circuit.add_sum({x, y}, 1);
  circuit.add_output(circuit.add_kronecker({y, wide}));
  EXPECT_THAT(*why_not_smooth(circuit), HasSubstr("layer 3 (sum) is not smooth"));
  EXPECT_THAT(*why_not_decomposable(circuit), HasSubstr("layer 4 (kronecker) is not decomposable"));
  EXPECT_THAT(*why_not_monotonic(circuit), HasSubstr("layer 3 (sum)"));
  const ParameterStore<float> store(Exec(), circuit);
  EXPECT_THAT(error_of([&] {
                log_values(circuit, store, {{0, missing}});
              }),
              HasSubstr("row 1, column 2 of the data is missing, but cannot be marginalised"));
}

TEST(Plans, RefuseDataThatCirkitMisreads) {
  const Circuit circuit = mixture_model(2, {.inputs = {categorical(4), gaussian()}});
  const ParameterStore<float> store(Exec(), circuit);
  const auto refusal = [&](const Table& rows) {
    return error_of([&] { log_values(circuit, store, rows); });
  };
  EXPECT_EQ(refusal({{0, 0}, {-1, 0}}),
            "row 2, column 1 of the data is -1; expected a whole number from 0 to 3");
  EXPECT_THAT(refusal({{0.9, 0}}), HasSubstr("row 1, column 1 of the data is 0.9;"));
  EXPECT_THAT(refusal({{4, 0}}), HasSubstr("is 4;"));
  EXPECT_THAT(refusal({{1, HUGE_VAL}}), HasSubstr("column 2 of the data is inf"));
  EXPECT_THAT(refusal({{0, 0, 0}}), HasSubstr("3 columns; expected 2"));
}

TEST(Plans, FindOneBadValueAmongManyThatEveryColumnTakes) {
  const Circuit circuit = mixture_model(2, {.inputs = {categorical(4), gaussian()}});
  const ParameterStore<float> store(Exec(), circuit);
  for (const double bad : {-1.0, 4.0, 2.5, 1e-30, HUGE_VAL}) {
    Table rows(700, {3, 0});
    rows[299][0] = bad;
    EXPECT_THAT(error_of([&] { log_values(circuit, store, rows); }),
                HasSubstr("row 300, column 1"));
  }
}

TEST(Plans, RefuseAModelLargerThanMemory) {
  const Circuit circuit = image_circuit({1, 64, 64}, ImageGraph::quad_graph,
                                        {.layer = SumProduct::tucker, .units = 1000});
  EXPECT_THAT(error_of([&] { ParameterStore<float>(Exec(), circuit); }),
              HasSubstr("needs 29.8 TiB of "));
}

TEST(Plans, ShowEachSymbolicLayer) {
  const Circuit circuit =
      image_circuit({1, 2, 3}, ImageGraph::quad_graph,
                    {.layer = SumProduct::tucker, .units = 2, .inputs = {binomial(3)}});
  const ParameterStore<double> store(Exec(), circuit);
  Plan<double> plan(Exec(), circuit, store,
                    {.fold = false, .optimize = false, .purpose = Purpose::inspect});
  ASSERT_EQ(std::ssize(plan.compiled().folds), circuit.size());
  const Table rows = random_rows(1, 6, 4);
  plan.evaluate(Exec(), on_device(rows));
  const auto expected = Reference(circuit, store).layers(rows[0]);
  for (int i = 0; i < circuit.size(); ++i) {
    EXPECT_TRUE(all_close(on_cpu(plan.layer_values(Exec(), i)), logarithms_of(expected[i]), 1e-12));
  }
}

TEST(Store, IsFollowedByPlansAndKeepsItsValuesWhenFrozen) {
  const Circuit circuit = mixture_model(1, {.units = 1, .inputs = {categorical(2)}});
  const Parameter table = circuit.tensors()[0];
  const ParameterStore<double> store(Exec(), circuit);
  Plan<double> plan(Exec(), circuit, store);
  const Shape before{store.version(table), store.version(circuit.tensors()[1])};
  store.set_raw(Exec(), table, Row{0, std::log(3)});
  EXPECT_GT(store.version(table), before[0]);
  EXPECT_EQ(store.version(circuit.tensors()[1]), before[1]);
  EXPECT_TRUE(
      all_close(on_cpu(plan.evaluate(Exec(), on_device({{1}}))), Row{std::log(0.75)}, 1e-14));

  const ParameterStore<double> other(Exec(), circuit, 9);
  other.copy_shared(Exec(), store);
  other.freeze(Exec());
  EXPECT_TRUE(all_close(log_values(circuit, other, {{0}}), Row{std::log(0.25)}, 1e-14));
  EXPECT_THAT(error_of([&] { other.raw(Exec(), table); }), HasSubstr("frozen"));
}

TEST(Store, AppliesEachActivationAndItsInverse) {
  const Row raw{-2, 0.5};
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const std::map<Activation, std::function<double(double)>> formulas{
      {Activation::sigmoid, sigmoid},
      {Activation::scaled_sigmoid, [&](double x) { return 1e-5 + (1 - 1e-5) * sigmoid(x); }},
      {Activation::softplus, [](double x) { return std::log1p(std::exp(x)); }},
      {Activation::clamp, [](double x) { return std::max(x, 1e-18); }},
      {Activation::exp, [](double x) { return std::exp(x); }}};
  for (const auto& [activation, formula] : formulas) {
    const Row expected{formula(raw[0]), formula(raw[1])};
    const Parameter table = tensor_from(1, 2, expected, activation);
    Circuit circuit(1);
    circuit.add({.kind = LayerKind::embedding, .parameters = {table}, .variable = 0});
    const ParameterStore<double> store(Exec(), circuit);
    EXPECT_TRUE(all_close(store.values(Exec(), table), expected, 1e-14));
    store.set_raw(Exec(), table, raw);
    EXPECT_TRUE(all_close(store.values(Exec(), table), expected, 1e-14));
  }
}

}  // namespace
}  // namespace plait::circuits
