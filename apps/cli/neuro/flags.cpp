#include "neuro/flags.hpp"

#include <plait/neuro/defaults.hpp>

#include <nlohmann/json.hpp>

#include "commands.hpp"

namespace plait::cli {
namespace {

std::string with_default(const std::string& description, double value) {
  return text(description, " (default ", value, ")");
}

}  // namespace

void add_neuro_commands(const Command& plait) {
  const Command neuro = plait.add("neuro", "Convolutional sparse coding and prediction");
  add_encode_command(neuro);
  add_learn_command(neuro);
  add_spm_commands(neuro);
}

neuro::Plane plane_of(const std::string& flag, const std::vector<int>& numbers) {
  require(numbers.size() == 1 || numbers.size() == 2, flag, " has ", numbers.size(),
          " numbers; expected one, or rows,columns");
  return {numbers.front(), numbers.back()};
}

neuro::LayerSpec LayerFlags::applied_to(neuro::LayerSpec layer) const {
  layer.atoms = atoms.value_or(layer.atoms);
  if (!patch.empty()) layer.patch = plane_of("--patch", patch);
  if (!stride.empty()) layer.stride = plane_of("--stride", stride);
  if (signal) layer.patch.rows = layer.stride.rows = 1;
  neuro::Sparsity& sparsity = layer.sparsity;
  sparsity.lambda = lambda.value_or(sparsity.lambda);
  if (threshold) {
    sparsity.threshold = named<neuro::Threshold>(*threshold, "--threshold");
    sparsity.width = neuro::standard_width(sparsity);
  }
  sparsity.width = width.value_or(sparsity.width);
  sparsity.signed_codes = sparsity.signed_codes || signed_codes;
  return layer;
}

neuro::Network LayerFlags::network(const Communicator& ranks,
                                   const neuro::LayerSpec& standard) const {
  neuro::Network layers{standard};
  if (!config.empty()) ranks.fail_together([&] { layers = neuro::read_network(config); });
  layers.front() = applied_to(layers.front());
  for (neuro::LayerSpec& layer : layers) layer = LayerFlags{.signal = signal}.applied_to(layer);
  return layers;
}

void add_sparsity_flags(const Command& command, LayerFlags& flags,
                        const neuro::LayerSpec& standard) {
  command
      .option(
          "--lambda", flags.lambda,
          text("The price of activity (default: the model's, or ", standard.sparsity.lambda, ")"))
      .at_least(0);
  command.option("--threshold", flags.threshold, "The kind of threshold (default soft)")
      .one_of(names_of(neuro::Threshold{}));
  command.option("--width", flags.width, "The width of a firm threshold's ramp (default lambda)")
      .above(0);
  command.flag("--signed", flags.signed_codes, "Allow negative activities");
}

void add_layer_flags(const Command& command, LayerFlags& flags, const neuro::LayerSpec& standard,
                     bool sizes) {
  reads_file(
      command.option("--config", flags.config, "A JSON file of layers; flags change its first"));
  if (sizes) {
    command.option("--atoms", flags.atoms, with_default("Atoms in the dictionary", standard.atoms))
        .at_least(1);
    command.option("--patch", flags.patch,
                   with_default("An atom's side, or rows,columns", standard.patch.rows));
  }
  command.option("--stride", flags.stride,
                 with_default("Pixels between sites, or rows,columns", standard.stride.rows));
  add_sparsity_flags(command, flags, standard);
}

neuro::Preparation PreparationFlags::applied_to(neuro::Preparation preparation) const {
  return {grey || preparation.grey, local_mean.value_or(preparation.local_mean),
          scale.value_or(preparation.scale), standardize || preparation.standardize,
          signal || preparation.signal};
}

void PreparationFlags::add_switches(const Command& command) {
  command.flag("--grey", grey, "Turn colour into luma");
  command.flag("--standardize", standardize,
               "Give each image, or each channel of a signal, a mean of 0 and a variance of 1");
  command.flag("--signal", signal,
               "The data are [time, channels] or [N, time, channels]; sizes count time steps");
}

template <class T>
neuro::Model<T> read_model(const std::vector<std::string>& paths, LayerFlags layer,
                           const PreparationFlags& preparation, const Communicator& ranks) {
  neuro::Model<T> model;
  layer.signal = preparation.signal;
  if (paths.size() == 1 && io::is_hdf5(paths.front())) {
    require(layer.config.empty(), paths.front(),
            ": is a model and has its own layers; drop --config");
    model = neuro::load_model<T>(Exec(), paths.front(), ranks);
    require(model.preparation.signal || !preparation.signal, paths.front(),
            ": is a model of images; drop --signal");
    layer.signal = model.preparation.signal;
  } else {
    const neuro::Network network = layer.network(ranks, {});
    require(paths.size() == network.size(), "the network has ", network.size(),
            " layers and there are ", paths.size(),
            " dictionaries; expected --config and one of --dictionaries per layer");
    for (const neuro::LayerSpec& spec : network) {
      model.layers.push_back(
          {neuro::read_dictionary<T>(Exec(), paths[model.layers.size()], ranks, layer.signal),
           spec.stride, spec.sparsity, spec.weight});
    }
  }
  layer.apply(model.layers);
  model.preparation = preparation.applied_to(model.preparation);
  return model;
}

template neuro::Model<float> read_model(const std::vector<std::string>&, LayerFlags,
                                        const PreparationFlags&, const Communicator&);
template neuro::Model<double> read_model(const std::vector<std::string>&, LayerFlags,
                                         const PreparationFlags&, const Communicator&);

neuro::SolverOptions SolverFlags::options(const neuro::SolverOptions& standard) const {
  neuro::SolverOptions chosen = others;
  chosen.solver = named<neuro::Solver>(solver, "--solver");
  chosen.steps = standard.steps;
  chosen.tolerance = standard.tolerance;
  neuro::choose_stop(chosen, steps, tolerance);
  require(!working_set || !no_working_set, "expected either --working-set or --no-working-set");
  if (working_set || no_working_set) chosen.working_set = working_set;
  chosen.self_interaction = !no_self_interaction;
  if (adaptive) chosen.adaptive.emplace();
  if (const std::vector<double>& given = adaptive_step; !given.empty()) {
    require(given.size() == 6, "--adaptive-step has ", given.size(), " numbers; expected 6");
    chosen.adaptive = {given[0], given[1], given[2], given[3], given[4], given[5]};
  }
  return chosen;
}

neuro::Distribution SolverFlags::distribution(const Invocation& invocation) const {
  require(grid.empty() || grid.size() == 2 || grid.size() == 3, "--grid has ", grid.size(),
          " numbers; expected rows,columns or rows,columns,groups");
  const auto count = [&](std::size_t i) { return i < grid.size() ? grid[i] : 0; };
  return {invocation.world, {count(0), count(1), count(2)}, gpu_aware_mpi};
}

void add_solver_flags(const Command& command, SolverFlags& flags,
                      const neuro::SolverOptions& standard) {
  command.option("--solver", flags.solver, "How the code is found")
      .one_of(names_of(neuro::Solver{}));
  command
      .option("--steps", flags.steps,
              with_default("The most solver steps; without --tol, exactly these", standard.steps))
      .at_least(0);
  command
      .option(
          "--tol", flags.tolerance,
          with_default("Stop when ten steps change the energy by this share", standard.tolerance))
      .at_least(0);
  command
      .option("--tau", flags.others.tau,
              "The time constant in steps (default: from the dictionary's norm)")
      .above(0);
  command.flag(
      "--working-set", flags.working_set,
      "FISTA: step only the units that are active or about to be (encode: from 64 steps on)");
  command.flag("--no-working-set", flags.no_working_set,
               "FISTA: step all units, at one fixed size");
  command.option("--momentum", flags.others.momentum, "Momentum LCA's share of the last drive");
  command.flag("--no-self-interaction", flags.no_self_interaction, "LCA: leave a out of the drive");
  command.flag("--adaptive", flags.adaptive, "PetaVision's adaptive time step");
  command.option("--adaptive-step", flags.adaptive_step,
                 "The same, with its minimum,first cap,fraction,cap growth,knee,slope");
  command.option("--initial-potential", flags.others.initial_potential, "Where potentials start");
  command.flag("--warm-start", flags.others.warm_start, "Carry potentials from batch to batch");
  command.option("--grid", flags.grid, "Ranks as rows,columns[,groups]; 0 leaves one to be chosen");
  command.flag("--gpu-aware-mpi", flags.gpu_aware_mpi, "Hand device memory to MPI");
}

neuro::TrainingOptions LearningFlags::options(const Invocation& invocation) const {
  neuro::TrainingOptions chosen = others;
  if (!crop.empty()) chosen.crop = plane_of("--crop", crop);
  chosen.solver = solver.options(others.solver);
  chosen.learning.scale = named<neuro::UpdateScale>(update_scale, "--update-scale");
  chosen.learning.seed = invocation.seed;
  chosen.distribution = solver.distribution(invocation);
  chosen.checkpoint = training.checkpoint;
  chosen.progress = training.progress(invocation);
  return chosen;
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
  neuro::LearningOptions& learning = flags.others.learning;
  command.option("--updates", flags.others.updates, "Dictionary updates, one per batch")
      .at_least(1);
  command.option("--batch", flags.others.batch, "Samples per update, on all ranks together")
      .at_least(1);
  command.option("--crop", flags.crop,
                 with_default("The side of a sample, or rows,columns; 0 is the whole image",
                              flags.others.crop.rows));
  command.option("--learning-rate", learning.rate, "The size of an update").at_least(0);
  command
      .option("--rate-half-life", learning.rate_half_life,
              "Updates that halve the rate; 0 keeps it")
      .at_least(0);
  command.option("--learning-momentum", learning.momentum,
                 "The share of the last update that is kept");
  command.option("--weight-decay", learning.decay, "The share of the weights lost per update")
      .at_least(0);
  command.option("--update-scale", flags.update_scale, "What the Hebbian sum is divided by")
      .one_of(names_of(neuro::UpdateScale{}));
  command
      .option("--renew-after", learning.renew_after,
              "Silent updates before an atom is replaced; 0 never")
      .at_least(0);
  command.flag("--lagged-residual", learning.lagged_residual,
               "Learn from the step before, as PetaVision does");
  add_solver_flags(command, flags.solver, flags.others.solver);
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
