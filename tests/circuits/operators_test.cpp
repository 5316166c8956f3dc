#include <plait/circuits/operators.hpp>
#include <plait/circuits/properties.hpp>

#include "circuits/reference.hpp"

namespace plait::circuits {
namespace {

using test::error_of;
using ::testing::HasSubstr;

std::vector<Complex> all_pairs(const std::vector<Complex>& a, const std::vector<Complex>& b) {
  std::vector<Complex> products;
  for (const Complex x : a) {
    for (const Complex y : b) products.push_back(x * y);
  }
  return products;
}

std::vector<Complex> summed(const Table& rows,
                            const std::function<std::vector<Complex>(const Row&)>& value) {
  std::vector<Complex> total(value(rows[0]).size());
  for (const Row& row : rows) {
    const auto units = value(row);
    for (std::size_t k = 0; k < units.size(); ++k) total[k] += units[k];
  }
  return total;
}

void expect_product(const Circuit& a, const Circuit& b, const Table& rows) {
  const Circuit product = multiply(a, b);
  const ParameterStore<double> store(Exec(), product, 2);
  const Reference first(a, store);
  const Reference second(b, store);
  const auto expected =
      tabulate(rows, [&](const Row& x) { return all_pairs(first(x), second(x)); });
  for (const bool optimize : {false, true}) {
    EXPECT_TRUE(same_values(complex_values(product, store, rows, optimize), expected));
  }
}

TEST(Multiply, PairsTheUnitsOfAnyTwoBlocks) {
  for (const SumProduct first : all_blocks) {
    for (const SumProduct second : all_blocks) {
      SCOPED_TRACE(text(name_of(first), " × ", name_of(second)));
      const RegionGraph graph = quad_tree({1, 2, 3}, first == second ? 4 : 2);
      expect_product(
          build_circuit(graph,
                        {.layer = first, .units = 2, .classes = 2, .inputs = {categorical(3)}}),
          build_circuit(graph, {.layer = second,
                                .units = 3,
                                .classes = 3,
                                .inputs = {embedding(3, complex_weights)},
                                .weights = complex_weights}),
          random_rows(9, 6, 3));
    }
  }
}

TEST(Multiply, HasAClosedFormForEachKindOfInput) {
  const auto over = [](const Input& input, int units) {
    return build_circuit(linear_tree(3),
                         {.units = units, .inputs = {input}, .weights = signed_weights});
  };
  const Table rows = random_rows(9, 3, 3);
  expect_product(over(gaussian(), 2), over(gaussian(1, 2), 3), random_rows(9, 3, 0));
  expect_product(over(polynomial(2), 2), over(polynomial(3, complex_weights), 3), rows);
  expect_product(over(categorical_logits(3), 2), over(binomial(2), 3), rows);
  expect_product(over(binomial(2), 2), over(categorical(3), 3), rows);
  EXPECT_THAT(error_of([&] { multiply(over(gaussian(), 1), over(binomial(2), 1)); }),
              HasSubstr("have no product in closed form"));
}

// cirkit takes W₁ ⊗ W₂ here, whose columns are in another order.
TEST(Multiply, IsRightForSumsOfSeveralInputs) {
  for (const bool mixing : {false, true}) {
    const CircuitOptions options{
        .units = 2, .classes = 2, .inputs = {categorical(2)}, .mixing = mixing};
    expect_product(build_circuit(linear_tree(3, {.repetitions = 2}), options),
                   build_circuit(linear_tree(3, {.repetitions = 3}),
                                 {.units = 3, .classes = 3, .inputs = {categorical(2)}}),
                   completions_of(Row(3, missing), 2));
  }
}

TEST(Multiply, NeedsCompatibleCircuits) {
  const auto image = [](ImageGraph graph) { return image_circuit({1, 2, 2}, graph, {.units = 2}); };
  EXPECT_EQ(why_not_compatible(image(ImageGraph::quad_tree_2), image(ImageGraph::quad_tree_2)),
            std::nullopt);
  // Its square would take hundreds of gigabytes to write down.
  const Circuit large = image_circuit({1, 28, 28}, ImageGraph::quad_tree_2,
                                      {.layer = SumProduct::tucker, .units = 64});
  EXPECT_EQ(why_unsupported(large, Query::square), std::nullopt);
  EXPECT_THAT(error_of([&] { square(image(ImageGraph::quad_graph)); }),
              ::testing::ContainsRegex("layer [0-9]+ .hadamard. of the first.* split their scope"));
}

TEST(Multiply, NestsAndIntegrates) {
  const auto make = [] {
    return build_circuit(linear_tree(3), {.layer = SumProduct::tucker,
                                          .units = 2,
                                          .inputs = {embedding(2)},
                                          .weights = signed_weights});
  };
  const std::vector factors{make(), make(), make()};
  const Circuit product = multiply(multiply(factors[0], factors[1]), factors[2]);
  const ParameterStore<double> store(Exec(), product);
  const auto value = [&](const Row& x) {
    std::vector<Complex> units{1};
    for (const Circuit& factor : factors) units = all_pairs(units, Reference(factor, store)(x));
    return units;
  };
  const Table all = completions_of(Row(3, missing), 2);
  EXPECT_TRUE(same_values(complex_values(product, store, all), tabulate(all, value)));
  EXPECT_TRUE(same_values(complex_values(integrate(product), store, {all[0]}), summed(all, value)));
}

TEST(Integrate, AgreesWithEnumerationAndWithMissingValues) {
  for (const Input& input :
       {categorical(3), categorical_logits(3), binomial(2), embedding(3, complex_weights)}) {
    const Circuit circuit = image_circuit({1, 2, 2}, ImageGraph::quad_graph,
                                          {.units = 3, .classes = 2, .inputs = {input}});
    const ParameterStore<double> store(Exec(), circuit);
    // As many rows as the inputs have folds, where cirkit's masked marginal goes wrong.
    const Table rows = random_rows(4, 4, 3);
    Table masked = rows;
    for (Row& row : masked) row[1] = row[2] = missing;
    const auto expected = tabulate(masked, [&](const Row& x) {
      return summed(completions_of(x, 3), Reference(circuit, store));
    });
    EXPECT_TRUE(same_values(complex_values(integrate(circuit, {1, 2}), store, rows), expected));
    EXPECT_TRUE(same_values(complex_values(circuit, store, masked), expected));
  }
}

// cirkit loses Z when it conjugates a product of Gaussians.
TEST(Conjugate, KeepsThePartitionOfAGaussianProduct) {
  const Circuit root =
      mixture_model(1, {.units = 3, .inputs = {gaussian(0, 1)}, .weights = complex_weights});
  const Circuit product = conjugate(multiply(root, root));
  const ParameterStore<double> store(Exec(), root);
  const Reference reference(root, store);
  Table grid;
  for (int i = -400; i <= 400; ++i) grid.push_back({i * 0.05});
  const auto area = summed(grid, [&](const Row& x) {
    return std::vector{0.05 * std::conj(std::pow(reference(x)[0], 2))};
  });
  EXPECT_TRUE(same_values(complex_values(integrate(product), store, {{0}}), area));
}

TEST(Square, IsTheSquaredMagnitudeOfEachUnit) {
  const Circuit root =
      build_circuit(quad_tree({1, 2, 2}, 2), {.units = 3,
                                              .classes = 2,
                                              .inputs = {embedding(2, complex_weights)},
                                              .weights = complex_weights});
  const ParameterStore<double> store(Exec(), root);
  const Table rows = completions_of(Row(4, missing), 2);
  Row expected = logarithms_of(tabulate(rows, Reference(root, store)));
  for (double& value : expected) value *= 2;
  EXPECT_TRUE(test::all_close(log_values(square(root), store, rows), expected, 1e-10));
}

TEST(Evidence, FixesVariablesAndConcatenateJoinsOutputs) {
  const Circuit circuit = tabular_circuit(
      {.units = 2, .inputs = {gaussian(), categorical(3), polynomial(2), binomial(4)}});
  const Circuit fixed = evidence(circuit, {{0, 0.25}, {1, 2}, {2, -1.5}});
  EXPECT_THAT(scopes_of(fixed).back().variables(), ::testing::ElementsAre(3));
  const ParameterStore<double> store(Exec(), circuit);
  const Reference reference(circuit, store);
  const Complex pinned = reference({0.25, 2, -1.5, 3})[0];
  EXPECT_TRUE(same_values(
      complex_values(concatenate({fixed, circuit, multiply(fixed, fixed)}), store, {{1, 0, 1, 3}}),
      {pinned, reference({1, 0, 1, 3})[0], pinned * pinned}));
  EXPECT_THAT(error_of([&] { evidence(circuit, {{1, 3}}); }), HasSubstr("fixed at 3"));
  EXPECT_THAT(error_of([&] {
                evidence(fixed, {{1, 0}});
              }),
              HasSubstr("not in the circuit's scope"));
  EXPECT_THAT(error_of([&] { integrate(circuit); }), HasSubstr("polynomial has no integral"));
}

TEST(Differentiate, MatchesCentralDifferencesOfQuadratics) {
  for (const SumProduct layer : all_blocks) {
    const Circuit circuit = image_circuit(
        {1, 2, 2}, ImageGraph::quad_graph,
        {.layer = layer, .units = 2, .inputs = {polynomial(2)}, .weights = signed_weights});
    const ParameterStore<double> store(Exec(), circuit);
    const Reference reference(circuit, store);
    const Row x{0.5, -1, 0.25, 2};
    for (const int order : {1, 2, 3}) {
      std::vector<Complex> expected;
      for (int v = 0; v < 4; ++v) {
        const auto at = [&](double step) {
          Row moved = x;
          moved[v] += step;
          return reference(moved)[0];
        };
        expected.push_back(order == 1   ? (at(1) - at(-1)) / 2.0
                           : order == 2 ? at(1) + at(-1) - 2.0 * at(0)
                                        : 0);
      }
      expected.push_back(reference(x)[0]);
      EXPECT_TRUE(same_values(complex_values(differentiate(circuit, order), store, {x}), expected));
    }
  }
  EXPECT_THAT(error_of([] { differentiate(mixture_model(1, {})); }),
              HasSubstr("is not a polynomial"));
}

/// Over one variable, with a parameter expression as its table.
Circuit table_circuit(const Parameter& table) {
  Circuit circuit(1);
  circuit.add_output(
      circuit.add({.kind = LayerKind::embedding, .parameters = {table}, .variable = 0}));
  return circuit;
}

TEST(Rules, EachFiresAndKeepsValues) {
  const auto quad = [](SumProduct layer) {
    return image_circuit({1, 2, 2}, ImageGraph::quad_tree_2,
                         {.layer = layer, .units = 3, .inputs = {categorical(2)}});
  };
  const Parameter free = tensor(3, 2, signed_weights);
  Circuit stacked = image_circuit({1, 2, 2}, ImageGraph::quad_graph,
                                  {.units = 2, .classes = 3, .inputs = {categorical(2)}});
  stacked.add_sum(stacked.outputs(), 2);
  Circuit merged(4);
  for (const Layer& layer : stacked.layers()) merged.add(layer);
  merged.add_output(merged.size() - 1);

  const std::vector<std::pair<Rule, Circuit>> cases{
      {Rule::log_softmax,
       table_circuit(derive(Operation::log, {derive(Operation::softmax, {free})}))},
      {Rule::sum_of_pairs,
       table_circuit(derive(Operation::add, {derive(Operation::row_sums,
                                                    {derive(Operation::pair_rows, {free, free})}),
                                             tensor(1, 2)}))},
      {Rule::split_kronecker, square(quad(SumProduct::cp))},
      {Rule::merge_sums, merged},
      {Rule::tucker, quad(SumProduct::tucker)},
      {Rule::cp_transposed, quad(SumProduct::cp_transposed)}};
  for (const auto& [rule, circuit] : cases) {
    SCOPED_TRACE(name_of(rule));
    const Circuit rewritten = rewrite(circuit, {rule});
    EXPECT_TRUE(rewritten.size() != circuit.size() ||
                rewritten[0].parameters != circuit[0].parameters);
    EXPECT_EQ(rewritten.parameter_count(), circuit.parameter_count());
    const ParameterStore<double> store(Exec(), circuit);
    const Table rows = completions_of(Row(circuit.variables(), missing), 2);
    EXPECT_TRUE(same_values(complex_values(rewritten, store, rows, false),
                            complex_values(circuit, store, rows, false)));
  }
}

TEST(Rules, OptimisingKeepsLowRankFactorsApart) {
  const auto through = [](int rank) {
    Circuit circuit(1);
    const int input =
        circuit.add({.kind = LayerKind::embedding, .parameters = {tensor(8, 2)}, .variable = 0});
    circuit.add_output(circuit.add_sum({circuit.add_sum({input}, rank)}, 8));
    return circuit;
  };
  EXPECT_EQ(compile(through(3)).circuit.size(), 3);
  EXPECT_EQ(compile(through(4)).circuit.size(), 2);
  EXPECT_EQ(rewrite(through(3), {Rule::merge_sums}).size(), 2);
}

}  // namespace
}  // namespace plait::circuits
