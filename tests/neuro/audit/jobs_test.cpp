#include <plait/neuro/spm.hpp>

#include "support/audit.hpp"

namespace plait::neuro {
namespace {

using test::DeviceAudit;

constexpr BatchShape one_image{1, 128, 128, 3};
constexpr LayerSpec usual_layer{.atoms = 128, .sparsity = {.lambda = 1}};

Array<float, 4> images(DeviceAudit& audit, BatchShape batch) {
  return audit.noise(-2, 2, batch.samples, batch.rows, batch.columns, batch.channels);
}

void audit_solver(DeviceAudit& audit, Solver solver, BatchShape batch, const LayerSpec& spec) {
  Coder<float> coder(audit.exec, batch, random_layers<float>(audit.exec, {spec}, batch.channels, 1),
                     {.solver = solver, .tolerance = 0, .tau = 2});
  const auto given = images(audit, batch);
  DeviceAudit::audit_round("plait::neuro::analyse", [&] {
    coder.set_images(audit.exec, given);
    coder.settle(audit.exec);
  });
}

TEST_F(DeviceAudit, LcaStep) { audit_solver(*this, Solver::lca, one_image, usual_layer); }

TEST_F(DeviceAudit, LcaStepOnSmallImages) {
  audit_solver(*this, Solver::lca, {16, 32, 32, 3}, usual_layer);
}

TEST_F(DeviceAudit, LcaStepWithLargePatches) {
  audit_solver(*this, Solver::lca, {1, 256, 256, 3}, {128, {12, 12}, {4, 4}, {.lambda = 1}});
}

TEST_F(DeviceAudit, FistaStepAcrossAPeriodicBorder) {
  LayerSpec layer = usual_layer;
  layer.border = Border::periodic;
  audit_solver(*this, Solver::fista, {2, 128, 128, 3}, layer);
}

TEST_F(DeviceAudit, Decoding) {
  Decoder<float> decoder(exec, one_image, random_layers<float>(exec, {usual_layer}, 3, 1));
  const auto codes = noise(0, 1, 1, 64, 64, 128);
  audit_step([&] { decoder.decode(exec, codes); }, {.allocations = 1});
}

TEST_F(DeviceAudit, FistaStep) { audit_solver(*this, Solver::fista, one_image, usual_layer); }

// A quarter of the benchmark's image. A round is an admission, ten steps and a test of convergence.
TEST_F(DeviceAudit, WorkingSetRound) {
  constexpr BatchShape grey{1, 128, 128, 1};
  const LayerSpec layer{36, {12, 12}, {1, 1}, {.lambda = 3.8, .signed_codes = true}};
  Coder<float> coder(exec, grey, random_layers<float>(exec, {layer}, 1, 1),
                     {.tolerance = 1e-12, .working_set = true});
  const auto given = images(*this, grey);
  audit_round("plait::neuro::admit_units", [&] {
    coder.set_images(exec, given);
    coder.settle(exec);
  });
}

TEST_F(DeviceAudit, DictionaryUpdate) {
  Learner<float> learner(exec, one_image, random_layers<float>(exec, {usual_layer}, 3, 1),
                         {.solver = Solver::lca, .steps = 3, .tolerance = 0, .tau = 2});
  learner.coder().set_images(exec, images(*this, one_image));
  EXPECT_GT(learner.coder().settle(exec).active_fraction(), 0);
  audit_step([&] { learner.update(exec); });
}

struct SpmAudit : DeviceAudit {
  static constexpr BatchShape frames{4, 64, 64, 1};
  SpmModel<float> model =
      random_spm<float>(exec, {usual_layer}, 1, {.past = 3}, {.values = {0, 1}});
  Array<float, 5> clips = noise(-2, 2, frames.samples, 4, frames.rows, frames.columns, 1);
  std::vector<int> labels{0, 1, 1, 0};
};

TEST_F(SpmAudit, StepOfBothCodes) {
  SpmLearner<float> learner(exec, frames, model, {.solver = Solver::lca, .tolerance = 0, .tau = 2},
                            {}, {.strength = 0.1});
  audit_round("plait::neuro::analyse", [&] { learner.settle(exec, clips, labels); });
}

TEST_F(SpmAudit, Update) {
  SpmLearner<float> learner(exec, frames, model,
                            {.solver = Solver::lca, .steps = 3, .tolerance = 0, .tau = 2});
  EXPECT_GT(learner.settle(exec, clips, labels).active_fraction(), 0);
  // The host updates the readout's two rows, from a mean code for each clip.
  audit_step([&] { learner.update(exec); }, {.bytes = (frames.samples + 2) * 128 * 4 + 256});
}

TEST_F(SpmAudit, Forecast) {
  Forecaster<float> forecaster(exec, frames, model,
                               {.solver = Solver::lca, .steps = 3, .tolerance = 0, .tau = 2});
  // Each clip's range of values is kept in two vectors, and its energy and label go to the host.
  audit_step([&] { forecaster.predict(exec, clips); },
             {.allocations = 2, .bytes = frames.samples * 80});
}

}  // namespace
}  // namespace plait::neuro
