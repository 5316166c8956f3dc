#pragma once

#include <plait/neuro/defaults.hpp>
#include <plait/neuro/workflows.hpp>

#include "file_flags.hpp"

/// The flags that the neuro commands share. Each struct must live as long as the action.
namespace plait::cli {

void add_encode_command(const Command& neuro);
void add_decode_command(const Command& neuro);
void add_learn_command(const Command& neuro);
void add_spm_commands(const Command& neuro);

/// What is given here replaces what a model or a config file has for its first layer.
struct LayerFlags {
  std::string config;
  neuro::LayerChoices first;

  /// With `sizes`, --atoms and --patch too.
  void add_to(const Command& command, bool sizes);

  /// The config file's network, or else one layer like `standard`, with the flags applied.
  neuro::Network network(const Communicator& ranks, const neuro::LayerSpec& standard,
                         bool signal) const;

  /// For layers whose dictionaries are given.
  template <class T>
  void apply(std::vector<neuro::Layer<T>>& layers, bool signal) const {
    neuro::Layer<T>& layer = layers.front();
    const neuro::LayerSpec spec = first.applied_to(layer.spec(), signal);
    require(spec.atoms == layer.spec().atoms && spec.patch == layer.spec().patch,
            "the dictionary has shape ", shape_text(shape_of(layer.dictionary)),
            "; --atoms and --patch cannot change it");
    layer = neuro::Layer<T>::of(layer.dictionary, spec);
  }
};

/// A model's file or else one array file per layer, with the flags applied.
template <class T>
neuro::Model<T> read_model(const std::vector<std::string>& paths, const LayerFlags& layer,
                           const neuro::PreparationChoices& preparation, const Communicator& ranks);

struct GridFlags {
  std::vector<int> grid;
  bool gpu_aware_mpi = false;

  void add_to(const Command& command);
  neuro::Distribution distribution(const Invocation& invocation) const;
};

struct LearningFlags {
  GridFlags ranks;
  TrainingFlags training;
  neuro::TrainingOptions chosen;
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
