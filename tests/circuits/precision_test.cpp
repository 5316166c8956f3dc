#include <plait/circuits/operators.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/circuits/training.hpp>

#include "circuits/reference.hpp"

namespace plait::circuits {
namespace {

using test::all_close;
using test::error_of;
using ::testing::HasSubstr;

Circuit small_image(SumProduct layer, int units = 9) {
  return image_circuit({1, 2, 3}, ImageGraph::quad_graph,
                       {.layer = layer, .units = units, .inputs = {categorical(5)}});
}

TEST(Underflow, UnitsThatASumKeepsApartKeepTheirOwnExponents) {
  for (const bool learned : {false, true}) {
    const auto weights = [&](Index rows, const Row& values) {
      return learned ? tensor_from(rows, 2, values, Activation::softmax)
                     : constant(rows, 2, values);
    };
    Circuit circuit(2);
    std::vector<int> sums;
    for (const int variable : {0, 1}) {
      const int input =
          circuit.add({.kind = LayerKind::density,
                       .units = 2,
                       .parameters = {constant(2, 1, {0, 1}), constant(2, 1, {0.05, 0.05})},
                       .variable = variable,
                       .density = gaussian_density()});
      sums.push_back(
          circuit.add({.units = 2, .inputs = {input}, .parameters = {weights(2, {1, 0, 0, 1})}}));
    }
    circuit.add_output(circuit.add(
        {.inputs = {circuit.add_hadamard(sums)}, .parameters = {weights(1, {0.5, 0.5})}}));
    const ParameterStore<float> store(Exec(), circuit);
    const Row expected{-0.68 / 0.005 - std::log(2 * std::numbers::pi * 0.0025)};
    for (const bool optimize : {false, true})
      EXPECT_TRUE(all_close(log_values(circuit, store, {{0.2, 0.8}}, {.optimize = optimize}),
                            expected, 1e-5));
    Queries<float> queries(circuit, store);
    EXPECT_TRUE(all_close(on_cpu(queries.log_marginal(Exec(), on_device<float>({{0.2, 0.8}}))),
                          expected, 1e-5));
    EXPECT_TRUE(all_close(on_cpu(queries.expectation(Exec(), on_device<float>({{-3, missing}}))),
                          Row{-3, 0}, 1e-5));
  }
}

TEST(Multiply, RoundsBothOperandsOfASum) {
  // 1 + 2⁻⁹ + 2⁻¹² is 1 in bf16, and 1 + 2⁻⁹ in tf32.
  constexpr double fine = 1 + 0x1p-9 + 0x1p-12;
  Circuit circuit(1);
  const int input = circuit.add(
      {.kind = LayerKind::embedding, .parameters = {constant(1, 1, {fine})}, .variable = 0});
  circuit.add_output(circuit.add({.inputs = {input}, .parameters = {constant(1, 1, {fine})}}));
  for (const auto& [multiply, operand] :
       {std::pair{Multiply::full, fine}, {Multiply::tf32, 1 + 0x1p-9}, {Multiply::bf16, 1.0}}) {
    const PlanOptions options{.semiring = Semiring::sum_product, .multiply = multiply};
    EXPECT_TRUE(
        all_close(log_values(circuit, ParameterStore<float>(Exec(), circuit), {{0}}, options),
                  Row{operand * operand}, 1e-6));
    EXPECT_TRUE(
        all_close(log_values(circuit, ParameterStore<double>(Exec(), circuit), {{0}}, options),
                  Row{fine * fine}, 1e-14));
  }
}

TEST(Multiply, StaysNearPlainLoopsWithFloatOrPackedWeights) {
  for (const SumProduct layer : all_blocks) {
    for (const int batch : {1, 3, 37}) {
      SCOPED_TRACE(text(name_of(layer), ", batch ", batch));
      const Circuit circuit = small_image(layer, 17);
      const Table rows = random_rows(batch, 6, 5);
      const ParameterStore<float> store(Exec(), circuit);
      const Row expected = logarithms_of(tabulate(rows, Reference(circuit, store)));
      const auto values = [&](Multiply multiply) {
        return log_values(circuit, store, rows, {.batch = batch, .multiply = multiply});
      };
      EXPECT_TRUE(all_close(values(Multiply::tf32), expected, 1e-4));
      EXPECT_TRUE(all_close(values(Multiply::bf16), expected, 1e-3));
      EXPECT_NE(values(Multiply::bf16), values(Multiply::full));
      store.freeze(Exec(), Multiply::bf16);
      EXPECT_TRUE(all_close(values(Multiply::full), expected, 1e-3));
    }
  }
}

TEST(Multiply, GoesWithTheBlasAlsoOnPackedWeights) {
  const Exec exec;
  const Circuit circuit = small_image(SumProduct::tucker);
  const ParameterStore<float> store(exec, circuit);
  const auto rows = zeros<float>(exec, "rows", 40, circuit.variables());
  const auto values = [&](const PlanOptions& options) {
    return download(exec, Plan<float>(exec, circuit, store, options).evaluate(exec, rows));
  };
  const std::vector<float> exact = values({});
  EXPECT_TRUE(
      all_close(values({.products = Products::blas, .multiply = Multiply::bf16}), exact, 1e-2));
  store.freeze(exec, Multiply::bf16);
  EXPECT_TRUE(all_close(values({.products = Products::blas}), exact, 1e-2));
}

TEST(Multiply, TrainsNearlyAsFloatDoes) {
  for (const SumProduct layer : {SumProduct::cp, SumProduct::tucker}) {
    const Circuit circuit = small_image(layer, 5);
    const auto rows = on_device<float>(random_rows(60, 6, 2));
    const auto reached = [&](Multiply multiply) {
      const TrainOptions options{.epochs = 8, .learning_rate = 0.2, .multiply = multiply};
      return train(Exec(), circuit, ParameterStore<float>(Exec(), circuit), rows, options);
    };
    const TrainResult full = reached(Multiply::full);
    const TrainResult rounded = reached(Multiply::bf16);
    EXPECT_LT(rounded.last_loss, rounded.first_loss - 3);
    EXPECT_NEAR(rounded.last_loss, full.last_loss, 0.01 * 6 * std::numbers::ln2);
    EXPECT_NE(rounded.epochs.back().training, full.epochs.back().training);
  }
}

TEST(PackedStore, HoldsRoundedWeightsAndLeavesEarlierPlansTheirFloats) {
  const Circuit circuit = small_image(SumProduct::cp);
  const ParameterStore<float> store(Exec(), circuit);
  const Parameter table = circuit.tensors().front();
  std::vector<float> rounded = store.values(Exec(), table);
  for (float& value : rounded) value = simd::round_to_bf16(value);
  const auto rows = on_device<float>(random_rows(4, 6, 5));
  Plan<float> earlier(Exec(), circuit, store);
  const std::vector<float> before = on_cpu(earlier.evaluate(Exec(), rows));

  store.freeze(Exec(), Multiply::bf16);
  store.freeze(Exec(), Multiply::bf16);
  EXPECT_EQ(store.values(Exec(), table), rounded);
  EXPECT_EQ(on_cpu(earlier.evaluate(Exec(), rows)), before);
  EXPECT_THAT(error_of([&] { train(Exec(), circuit, store, rows); }), HasSubstr("frozen"));
}

TEST(PackedStore, ServesEveryQueryAndOperator) {
  const Circuit circuit = image_circuit(
      {1, 2, 2}, ImageGraph::quad_tree_2,
      {.units = 4, .inputs = {categorical(3), categorical_logits(3), binomial(2), categorical(3)}});
  const ParameterStore<float> plain(Exec(), circuit);
  const ParameterStore<float> packed(Exec(), circuit);
  packed.freeze(Exec(), Multiply::bf16);
  const Table table{{0, missing, 1, 2}, {missing, 2, missing, 0}};
  const auto rows = on_device<float>(table);
  Queries<float> exact(circuit, plain);
  Queries<float> queries(circuit, packed);
  const Exec exec;
  EXPECT_TRUE(all_close(on_cpu(queries.log_marginal(exec, rows)),
                        on_cpu(exact.log_marginal(exec, rows)), 1e-2));
  EXPECT_TRUE(
      all_close(on_cpu(queries.posterior(exec, rows)), on_cpu(exact.posterior(exec, rows)), 1e-2));
  EXPECT_EQ(on_cpu(queries.complete(exec, rows)), on_cpu(exact.complete(exec, rows)));
  EXPECT_EQ(on_cpu(queries.sample(exec, rows)), on_cpu(exact.sample(exec, rows)));
  const Circuit squared = multiply(circuit, circuit);
  EXPECT_TRUE(
      all_close(log_values(squared, packed, table), log_values(squared, plain, table), 1e-2));
}

TEST(UncheckedPlan, GivesNanForRefusedRowsOnly) {
  const Circuit circuit = small_image(SumProduct::cp);
  const ParameterStore<float> store(Exec(), circuit);
  Table rows = random_rows(7, 6, 5);
  rows[2][1] = missing;
  const std::vector<float> expected = log_values(circuit, store, rows);
  rows[0][5] = 1e9;
  rows[1][0] = -1;
  rows[5][3] = 0.5;
  const std::vector<float> values =
      log_values(circuit, store, rows, {.batch = 3, .check_data = false});
  for (const int refused : {0, 1, 5}) EXPECT_TRUE(std::isnan(values[refused]));
  for (const int kept : {2, 3, 4, 6}) EXPECT_NEAR(values[kept], expected[kept], 1e-5);

  EXPECT_THAT(error_of([&] {
                log_values(circuit, store, {{0, 1}}, {.check_data = false});
              }),
              HasSubstr("2 columns; expected 6"));
  EXPECT_THAT(error_of([&] {
                Plan<float>(Exec(), circuit, store,
                            {.purpose = Purpose::gradient, .check_data = false});
              }),
              HasSubstr("expected Purpose::evaluate"));
}

}  // namespace
}  // namespace plait::circuits
