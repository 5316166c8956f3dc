// Clusters, compresses and watches a simulation's field as it runs; docs/tutorials/simulation.md
// explains it.

#include <plait/circuits/files.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/circuits/training.hpp>
#include <plait/core/io/restart_file.hpp>
#include <plait/ml/files.hpp>
#include <plait/neuro/learner.hpp>
#include <plait/neuro/model.hpp>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "gray_scott.hpp"

namespace ml = plait::ml;
namespace neuro = plait::neuro;
namespace pc = plait::circuits;

/// Goes on from the restart file, if there is one. Returns the number of cells that the circuit
/// finds strange at the last look.
int run(int looks, bool is_faulty) {
  GrayScott simulation;
  constexpr int side = GrayScott::side;
  const plait::Rectangle own{{simulation.first, simulation.last}, {0, side}};

  const plait::Communicator ranks(MPI_COMM_WORLD);
  const plait::Exec exec;
  const auto cells = plait::interior(simulation.field, 1);

  ml::KMeans<float> phases;
  const neuro::LayerSpec layer{
      .atoms = 12, .patch = {8, 8}, .sparsity = {0.1}, .border = plait::Border::periodic};
  neuro::Model<float> patterns{neuro::random_layers<float>(exec, {layer}, 2)};
  const pc::Circuit mixture = pc::mixture_model(2, {.units = 16, .inputs = {pc::gaussian()}});
  pc::Model<float> normal{mixture, {exec, mixture, 0}};

  plait::io::RestartFile restart(exec, "restart.h5", ranks);
  restart.add("field", cells).add("phases", phases).add("patterns", patterns).add("normal", normal);
  restart.load();

  neuro::Learner<float> learner(exec, {1, side, side, 2}, patterns.layers, {.steps = 30}, {},
                                {.ranks = ranks, .pixels = own});
  int strange = 0;
  for (int look = 0; look < looks; ++look) {
    simulation.advance(100);
    if (is_faulty) simulation.corrupt();

    const ml::KMeansOptions<float> warm{.clusters = 3, .initial_centres = phases.centres};
    phases = ml::KMeans<float>::fit(exec, cells, warm, ranks).model;

    learner.coder().set_images(exec, cells);
    const double energy = learner.coder().settle(exec).energy;
    learner.update(exec);

    const std::vector<float> logs = pc::log_likelihoods(exec, normal, cells);
    pc::train(exec, normal.circuit, normal.store, cells,
              {.optimizer = pc::Optimizer::em, .epochs = 2, .own_rows = true}, {}, ranks);

    strange = static_cast<int>(std::ranges::count_if(logs, [](float l) { return l < -20; }));
    MPI_Allreduce(MPI_IN_PLACE, &strange, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (simulation.rank == 0)
      std::cout << "code of energy " << energy << ", " << strange << " strange cells\n";
  }
  patterns.layers = learner.layers();
  restart.save();
  return strange;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Kokkos::initialize(argc, argv);
  std::filesystem::remove("restart.h5");
  const int false_alarms = run(8, false);
  const int alarms = run(1, true);
  Kokkos::finalize();
  MPI_Finalize();
  return false_alarms == 0 && alarms == 1 ? 0 : 1;
}
