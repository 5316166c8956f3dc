#pragma once

#include <plait/neuro/workflows.hpp>

#include "file_flags.hpp"

/// The flags that the neuro commands share. Each struct must live as long as the action.
namespace plait::cli {

void add_encode_command(const Command& neuro);
void add_learn_command(const Command& neuro);
void add_spm_commands(const Command& neuro);

/// One number for both axes, or rows and columns.
neuro::Plane plane_of(const std::string& flag, const std::vector<int>& numbers);

/// What is given here replaces what a model or a config file has for its first layer.
struct LayerFlags {
  std::string config;
  std::optional<int> atoms;
  std::vector<int> patch, stride;
  std::optional<double> lambda, width;
  std::optional<std::string> threshold;
  bool signed_codes = false;
  /// Patches and strides then have one row.
  bool signal = false;

  /// The config file's network, or else one layer like `standard`, with the flags applied.
  neuro::Network network(const Communicator& ranks, const neuro::LayerSpec& standard) const;
  neuro::LayerSpec applied_to(neuro::LayerSpec layer) const;

  /// For layers whose dictionaries are given.
  template <class T>
  void apply(std::vector<neuro::Layer<T>>& layers) const {
    neuro::Layer<T>& first = layers.front();
    const neuro::LayerSpec spec = applied_to(first.spec());
    require(spec.atoms == first.spec().atoms && spec.patch == first.spec().patch,
            "the dictionary has shape ", shape_text(shape_of(first.dictionary)),
            "; --atoms and --patch cannot change it");
    first = {first.dictionary, spec.stride, spec.sparsity, spec.weight};
  }
};

/// --lambda, --threshold, --width and --signed.
void add_sparsity_flags(const Command& command, LayerFlags& flags,
                        const neuro::LayerSpec& standard);
/// Those, --stride and --config; with `sizes`, --atoms and --patch too.
void add_layer_flags(const Command& command, LayerFlags& flags, const neuro::LayerSpec& standard,
                     bool sizes);

struct PreparationFlags {
  bool grey = false;
  std::optional<int> local_mean;
  std::optional<double> scale;
  bool standardize = false;
  bool signal = false;

  /// --grey, --standardize and --signal.
  void add_switches(const Command& command);
  neuro::Preparation applied_to(neuro::Preparation preparation) const;
};

/// A model's file or else one array file per layer, with the flags applied.
template <class T>
neuro::Model<T> read_model(const std::vector<std::string>& paths, LayerFlags layer,
                           const PreparationFlags& preparation, const Communicator& ranks);

struct SolverFlags {
  std::string solver = "fista";
  std::optional<int> steps;
  std::optional<double> tolerance;
  neuro::SolverOptions others;
  bool working_set = false;
  bool no_working_set = false;
  bool no_self_interaction = false;
  bool adaptive = false;
  std::vector<double> adaptive_step;
  std::vector<int> grid;
  bool gpu_aware_mpi = false;

  /// With --steps and no --tol, all steps run.
  neuro::SolverOptions options(const neuro::SolverOptions& standard = {}) const;
  neuro::Distribution distribution(const Invocation& invocation) const;
};

void add_solver_flags(const Command& command, SolverFlags& flags,
                      const neuro::SolverOptions& standard = {});

struct LearningFlags {
  SolverFlags solver;
  TrainingFlags training;
  neuro::TrainingOptions others;
  std::vector<int> crop;
  std::string update_scale = "activity";
  std::string atom_sheet, energy_curve;

  neuro::TrainingOptions options(const Invocation& invocation) const;

  /// Writes the pictures that were asked for.
  template <class T>
  Report report(const Invocation& invocation, const neuro::Layer<T>& first_layer,
                const neuro::TrainingRecord& record) const;
};

void add_learning_flags(const Command& command, LearningFlags& flags);

Report settled_report(const neuro::Settled& settled, GridShape grid, double seconds);

}  // namespace plait::cli
