#include <plait/circuits/plan.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/circuits/training.hpp>

#include "support/audit.hpp"

// The benchmarks' circuits with fewer units, which can only leave a launch with fewer blocks.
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

void audit_forward(const Circuit& circuit, int batch) {
  const Exec exec;
  const ParameterStore<float> store(exec, circuit);
  store.freeze(exec);
  Plan<float> plan(exec, circuit, store, {.batch = batch});
  const auto rows = images(exec, batch);
  const auto results = plan.evaluate(exec, rows);
  DeviceAudit::audit_step([&] { plan.evaluate(exec, rows, results); });
}

void audit_training(const Circuit& circuit, Optimizer optimizer) {
  const Exec exec;
  const ParameterStore<float> store(exec, circuit);
  const auto rows = images(exec, 768);
  DeviceAudit::audit_round("plait::circuits::load_batch",
                           [&] { train(exec, circuit, store, rows, {.optimizer = optimizer}); });
}

TEST_F(DeviceAudit, DISABLED_TuckerForward) {
  audit_forward(quad_graph(SumProduct::tucker, 16), 128);
}

TEST_F(DeviceAudit, DISABLED_TuckerForwardOfOneRow) {
  audit_forward(quad_graph(SumProduct::tucker, 16), 1);
}

TEST_F(DeviceAudit, CpForward) { audit_forward(quad_graph(SumProduct::cp, 16), 128); }

TEST_F(DeviceAudit, CpAdamStep) { audit_training(quad_graph(SumProduct::cp, 8), Optimizer::adam); }

TEST_F(DeviceAudit, DISABLED_TuckerEmStep) {
  audit_training(quad_graph(SumProduct::tucker, 8), Optimizer::em);
}

}  // namespace
}  // namespace plait::circuits
