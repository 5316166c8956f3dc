// Clusters, compresses and watches a simulation's field as it runs; docs/tutorials/simulation.md
// explains it.

#include <plait/circuits/files.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/circuits/training.hpp>
#include <plait/core/io/data.hpp>
#include <plait/core/io/writer.hpp>
#include <plait/ml/files.hpp>
#include <plait/ml/kmeans.hpp>
#include <plait/neuro/learner.hpp>
#include <plait/neuro/model.hpp>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "gray_scott.hpp"

namespace io = plait::io;
namespace ml = plait::ml;
namespace neuro = plait::neuro;
namespace pc = plait::circuits;

struct Models {
  ml::KMeans<float> phases;
  neuro::Model<float> patterns;
  pc::Model<float> normal;
};

Models first_models(const plait::Exec& exec) {
  const neuro::LayerSpec layer{
      .atoms = 12, .patch = {8, 8}, .sparsity = {.lambda = 0.1}, .border = plait::Border::periodic};
  const pc::Circuit mixture = pc::mixture_model(2, {.units = 16, .inputs = {pc::gaussian()}});
  return {{}, {neuro::random_layers<float>(exec, {layer}, 2)}, {mixture, {exec, mixture, 0}}};
}

/// Returns the number of cells that the circuit finds strange at the last look.
plait::Index run(const plait::Exec& exec, GrayScott& simulation, Models& models, int looks,
                 bool is_faulty, const plait::Communicator& ranks) {
  constexpr int side = GrayScott::side;
  auto& [phases, patterns, normal] = models;
  neuro::Learner<float> learner(
      exec, {.rows = side, .columns = side, .channels = 2}, patterns.layers, {.steps = 30}, {},
      {.ranks = ranks, .pixels = plait::Rectangle{{simulation.first, simulation.last}, {0, side}}});
  plait::Index strange = 0;
  for (int look = 0; look < looks; ++look) {
    simulation.advance(100);
    if (is_faulty) simulation.corrupt();
    const auto cells = plait::interior(simulation.field, 1);

    const auto fit = ml::KMeans<float>::fit(
        exec, cells, {.clusters = 3, .initial_centres = phases.centres}, ranks);
    phases = fit.model;

    learner.coder().set_images(exec, cells);
    const neuro::Settled code = learner.coder().settle(exec);
    learner.update(exec);

    const std::vector<float> logs = pc::log_likelihoods(exec, normal, cells);
    strange =
        ranks.reduced<plait::Index>(std::ranges::count_if(logs, [](float l) { return l < -20; }));
    pc::train(exec, normal.circuit, normal.store, cells,
              {.optimizer = pc::Optimizer::em, .epochs = 2, .own_rows = true}, {}, ranks);

    if (!ranks.is_root()) continue;
    std::cout << fit.iterations << " rounds of k-means, code of energy " << code.energy << ", "
              << strange << " strange cells\n";
  }
  patterns.layers = learner.layers();
  return strange;
}

void save(const plait::Exec& exec, const GrayScott& simulation, const Models& models,
          const plait::Communicator& ranks) {
  const auto cells = plait::AnyView<const float, 2>(plait::interior(simulation.field, 1));
  const plait::Shape rows{simulation.last - simulation.first, GrayScott::side, 2};
  io::write_array("next.h5", cells.packed(exec), rows, {.name = "field"}, ranks);
  io::save(exec, "next.h5:/phases", models.phases, {}, ranks);
  io::save(exec, "next.h5:/patterns", models.patterns, {}, ranks);
  io::save(exec, "next.h5:/normal", models.normal, {}, ranks);
  ranks.fail_together([&] {
    if (ranks.is_root()) std::filesystem::rename("next.h5", "restart.h5");
  });
}

Models load(const plait::Exec& exec, const GrayScott& simulation,
            const plait::Communicator& ranks) {
  const plait::Interval rows{simulation.first, simulation.last};
  const plait::HostArray<float, 3> own("own", rows.size(), GrayScott::side, 2);
  io::DataReader("restart.h5:/field", {}, ranks).read(rows, std::span(own.data(), own.size()));
  plait::copy(exec, plait::interior(simulation.field, 1).cells, own);
  return {io::load<ml::KMeans<float>>(exec, "restart.h5:/phases", ranks),
          io::load<neuro::Model<float>>(exec, "restart.h5:/patterns", ranks),
          io::load<pc::Model<float>>(exec, "restart.h5:/normal", ranks)};
}

bool finds_the_fault_after_a_restart() {
  const plait::Communicator ranks(MPI_COMM_WORLD);
  const plait::Exec exec;

  GrayScott simulation;
  Models models = first_models(exec);
  const plait::Index false_alarms = run(exec, simulation, models, 8, false, ranks);
  save(exec, simulation, models, ranks);

  GrayScott resumed;
  Models stored = load(exec, resumed, ranks);
  const plait::Index alarms = run(exec, resumed, stored, 1, true, ranks);
  return false_alarms == 0 && alarms == 1;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Kokkos::initialize(argc, argv);
  const bool is_found = finds_the_fault_after_a_restart();
  Kokkos::finalize();
  MPI_Finalize();
  return is_found ? 0 : 1;
}
