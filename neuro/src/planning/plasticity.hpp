#pragma once

#include <plait/neuro/learner.hpp>

#include "planning/dynamics.hpp"

namespace plait::neuro::detail {

/// The dictionaries of a network and what changes them.
template <class T>
class Plasticity {
 public:
  struct Synapses {
    Array<T, 4> dictionary, velocity;
    Array<int, 1> silent_updates;
    /// The Hebbian sums, then their divisors.
    Array<T, 1> sums, workspace;
    Pending reduction;
  };

  Plasticity(const Exec& exec, BatchShape batch, const std::vector<Layer<T>>& layers,
             const SolverOptions& solver, const LearningOptions& options,
             const Distribution& distribution, MuggleCopy muggle = {});

  const std::shared_ptr<Dynamics<T>>& dynamics() const { return dynamics_; }
  const std::vector<Layer<T>>& layers() const { return layers_; }
  Index updates() const { return updates_; }

  void start_update(const Exec& exec);
  void finish_update(const Exec& exec);

  /// For checkpoints.
  const std::vector<Synapses>& synapses() const { return synapses_; }
  void set_updates(Index updates) { updates_ = updates; }

 private:
  void correlate_layer(const Exec& exec, std::size_t l);

  LearningOptions options_;
  std::vector<Synapses> synapses_;
  std::vector<Layer<T>> layers_;
  std::shared_ptr<Dynamics<T>> dynamics_;
  Index updates_ = 0;
  bool updating_ = false;
};

}  // namespace plait::neuro::detail
