#include <plait/circuits/differentiable.hpp>
#include <plait/circuits/operators.hpp>
#include <plait/circuits/plan.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/circuits/training.hpp>

#include "support/audit.hpp"

// The benchmarks' circuits with fewer units and rows, which can only leave a launch fewer blocks.
namespace plait::circuits {
namespace {

using test::DeviceAudit;

Circuit quad_graph(SumProduct layer, int units) {
  return image_circuit({1, 28, 28}, ImageGraph::quad_graph, {.layer = layer, .units = units});
}

Array<float, 2> images(const Exec& exec, Index rows) {
  const auto pixels = test::uniform_values<int>(rows * 784, 1, 0, 256);
  return upload(exec, "images", std::vector<float>(pixels.begin(), pixels.end()), rows, 784);
}

void audit_forward(const Circuit& circuit, PlanOptions options) {
  const Exec exec;
  const ParameterStore<float> store(exec, circuit);
  store.freeze(exec);
  Plan<float> plan(exec, circuit, store, options);
  const auto rows = images(exec, options.batch);
  const auto results = plan.evaluate(exec, rows);
  DeviceAudit::audit_step([&] { plan.evaluate(exec, rows, results); });
}

void audit_training(const Circuit& circuit, Optimizer optimizer) {
  const Exec exec;
  const ParameterStore<float> store(exec, circuit);
  const auto rows = images(exec, 3 * 32);
  DeviceAudit::audit_round("plait::circuits::load_batch", [&] {
    train(exec, circuit, store, rows, {.optimizer = optimizer, .batch = 32, .score = false});
  });
}

TEST_F(DeviceAudit, TuckerForward) { audit_forward(quad_graph(SumProduct::tucker, 8), {}); }

TEST_F(DeviceAudit, TuckerForwardOfOneRow) {
  audit_forward(quad_graph(SumProduct::tucker, 8), {.batch = 1});
}

TEST_F(DeviceAudit, CpForward) { audit_forward(quad_graph(SumProduct::cp, 8), {}); }

TEST_F(DeviceAudit, UncheckedForwardWaitsForNothing) {
  const Circuit circuit = image_circuit({1, 4, 4}, ImageGraph::quad_graph, {.units = 2});
  Plan<float> plan(exec, circuit, ParameterStore<float>(exec, circuit), {.check_data = false});
  const auto rows = zeros<float>(exec, "rows", 5, 16);
  const auto results = plan.evaluate(exec, rows);
  const test::AuditCounts counts = count([&] { plan.evaluate(exec, rows, results); });
  EXPECT_EQ(counts.fences, 0);
  EXPECT_EQ(counts.bytes, 0);
  EXPECT_TRUE(counts.allocations.empty());
}

TEST_F(DeviceAudit, GivenTensorsAreUploadedTogether) {
  Circuit circuit(1);
  int last = circuit.add_input(0, 1, categorical(2));
  for (int i = 0; i < 500; ++i)
    last = circuit.add({.inputs = {last}, .parameters = {tensor_from(1, 1, {2})}});
  circuit.add_output(last);
  EXPECT_LT(count([&] { const ParameterStore<float> store(exec, circuit); }).fences, 10);
}

TEST_F(DeviceAudit, CpAdamStep) { audit_training(quad_graph(SumProduct::cp, 4), Optimizer::adam); }

TEST_F(DeviceAudit, TuckerEmStep) {
  audit_training(quad_graph(SumProduct::tucker, 8), Optimizer::em);
}

// Its work lies in the derived parameters: all products of two units' tables.
TEST_F(DeviceAudit, AdamStepOfASquare) {
  const Parameterization of_either_sign{.activation = Activation::none};
  const Circuit circuit = square(mixture_model(
      2, {.units = 96, .inputs = {embedding(256, of_either_sign)}, .weights = of_either_sign}));
  const ParameterStore<float> store(exec, circuit);
  const auto rows = zeros<float>(exec, "rows", 16, 2);
  const test::AuditCounts counts = count([&] { train(exec, circuit, store, rows, {.epochs = 1}); });
  EXPECT_GE(counts.kernels.at("plait::circuits::derive_parameters").rbegin()->first, 128);
}

// The results of queries are new arrays.
TEST_F(DeviceAudit, Queries) {
  const Circuit circuit = quad_graph(SumProduct::cp, 8);
  const ParameterStore<float> store(exec, circuit);
  circuits::Queries<float> queries(circuit, store);
  const auto rows = images(exec, 256);
  const auto gaps = allocate<float>(exec, "gaps", 256, 784);
  fill(exec, gaps, simd::not_a_number<float>);
  const auto soft = noise(0, 1, 32, 784, 256);
  const test::AuditLimits limits{.allocations = test::AuditLimits::none};
  audit_step([&] { queries.log_probability(exec, gaps, rows); }, limits);
  audit_step([&] { queries.log_weighted_count(exec, soft); }, limits);
  audit_step([&] { queries.sample(exec, gaps); }, limits);
  audit_step([&] { queries.expectation(exec, gaps); }, limits);
}

TEST_F(DeviceAudit, ParametersByRow) {
  const Circuit circuit =
      build_circuit(random_binary_tree(256), {.units = 4, .inputs = {categorical(2)}});
  const Index size = circuit.parameter_count();
  Differentiable<float> function(circuit);
  const auto raw = noise(-1, 1, 512, size);
  const auto rows = zeros<float>(exec, "rows", 512, 256);
  const auto results = zeros<float>(exec, "results", 512, 1);
  const auto gradients = zeros<float>(exec, "gradients", 512, size);
  audit_step([&] {
    function.backward(exec, raw, rows, results, gradients,
                      function.forward(exec, raw, rows, results));
  });
}

}  // namespace
}  // namespace plait::circuits
