#include "neuro/flags.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <nlohmann/json.hpp>

#include "commands.hpp"

namespace plait::cli {

void add_neuro_commands(const Command& plait) {
  const Command neuro = plait.add("neuro", "Convolutional sparse coding and prediction");
  add_encode_command(neuro);
  add_decode_command(neuro);
  add_learn_command(neuro);
  add_spm_commands(neuro);
}

void LayerFlags::add_to(const Command& command, bool sizes) {
  reads_file(command.option("--config", config, "A JSON file of layers; flags change its first"));
  command.options(without(options_of(first), sizes ? Names() : Names{"atoms", "patch"}));
}

neuro::Network LayerFlags::network(const Communicator& ranks, const neuro::LayerSpec& standard,
                                   bool signal) const {
  neuro::Network layers{standard};
  if (!config.empty()) ranks.fail_together([&] { layers = neuro::read_network(config); });
  layers.front() = first.applied_to(layers.front(), signal);
  for (neuro::LayerSpec& layer : layers) layer = neuro::LayerChoices().applied_to(layer, signal);
  return layers;
}

template <class T>
neuro::Model<T> read_model(const std::vector<std::string>& paths, const LayerFlags& layer,
                           const neuro::PreparationChoices& preparation,
                           const Communicator& ranks) {
  neuro::Model<T> model;
  if (paths.size() == 1 && io::is_hdf5(paths.front())) {
    require(layer.config.empty(), paths.front(),
            ": is a model and has its own layers; drop --config");
    model = neuro::load_model<T>(Exec(), paths.front(), ranks);
    require(model.preparation.signal || !preparation.signal, paths.front(),
            ": is a model of images; drop --signal");
  } else {
    const neuro::Network network = layer.network(ranks, {}, preparation.signal);
    require(paths.size() == network.size(), "the network has ", network.size(),
            " layers and there are ", paths.size(),
            " dictionaries; expected --config and one of --dictionaries per layer");
    for (const neuro::LayerSpec& spec : network) {
      model.layers.push_back(neuro::Layer<T>::of(
          neuro::read_dictionary<T>(Exec(), paths[model.layers.size()], ranks, preparation.signal),
          spec));
    }
  }
  model.preparation = preparation.applied_to(model.preparation);
  layer.apply(model.layers, model.preparation.signal);
  return model;
}

PLAIT_INSTANTIATE(read_model);

neuro::Distribution GridFlags::distribution(const Invocation& invocation) const {
  require(grid.empty() || grid.size() == 2 || grid.size() == 3, "--grid has ", grid.size(),
          " numbers; expected rows,columns or rows,columns,groups");
  const auto count = [&](std::size_t i) { return i < grid.size() ? grid[i] : 0; };
  return {invocation.world, {count(0), count(1), count(2)}, gpu_aware_mpi};
}

void GridFlags::add_to(const Command& command) {
  command.option("--grid", grid, "Ranks as rows,columns[,groups]; 0 leaves one to be chosen");
  command.flag("--gpu-aware-mpi", gpu_aware_mpi, "Hand device memory to MPI");
}

neuro::TrainingOptions LearningFlags::options(const Invocation& invocation) const {
  neuro::TrainingOptions all = chosen;
  all.distribution = ranks.distribution(invocation);
  all.checkpoint = training.checkpoint;
  all.progress = training.progress(invocation);
  return all;
}

template <class T>
Report LearningFlags::report(const Invocation& invocation, const neuro::Layer<T>& first_layer,
                             const neuro::TrainingRecord& record) const {
  invocation.world.fail_together([&] {
    if (!invocation.world.is_root()) return;
    if (!atom_sheet.empty()) io::write_png(atom_sheet, neuro::atom_sheet(Exec(), first_layer));
    if (!energy_curve.empty()) io::write_png(energy_curve, neuro::energy_curve(record));
  });
  return {{"updates", record.energies.size()},
          {"resumed_at", record.first_update},
          {"first_energy", record.energies.front()},
          {"energy", record.energies.back()},
          {"active_fraction", record.active_fraction},
          {"scale", std::get<double>(record.settings.at("scale"))},
          {"grid", {record.grid.rows, record.grid.columns, record.grid.groups}},
          {"seconds", record.seconds}};
}

template Report LearningFlags::report(const Invocation&, const neuro::Layer<float>&,
                                      const neuro::TrainingRecord&) const;
template Report LearningFlags::report(const Invocation&, const neuro::Layer<double>&,
                                      const neuro::TrainingRecord&) const;

void add_learning_flags(const Command& command, LearningFlags& flags) {
  command.options(options_of(flags.chosen));
  flags.ranks.add_to(command);
  add_output_flag(command, flags.atom_sheet, Output::picture,
                  "A picture of the first layer's atoms", "--atom-sheet");
  add_output_flag(command, flags.energy_curve, Output::picture, "A plot of the energy",
                  "--energy-curve");
  add_training_flags(command, flags.training);
}

Report settled_report(const neuro::Settled& settled, GridShape grid, double seconds) {
  return {{"energy", settled.energy},
          {"active_fraction", settled.active_fraction()},
          {"steps", settled.steps},
          {"converged", settled.converged},
          {"grid", {grid.rows, grid.columns, grid.groups}},
          {"seconds", seconds}};
}

}  // namespace plait::cli
