#include "planning/plasticity.hpp"

#include <cmath>

#include "kernels/learning.hpp"
#include "planning/purposes.hpp"

#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>

namespace plait::neuro::detail {

template <class T>
Plasticity<T>::Plasticity(const Exec& exec, BatchShape batch, const std::vector<Layer<T>>& layers,
                          const SolverOptions& solver, const LearningOptions& options,
                          const Distribution& distribution, MuggleCopy muggle)
    : options_(options), synapses_(layers.size()), layers_(layers) {
  check(options);
  for (std::size_t l = 0; l < layers.size(); ++l) {
    Synapses& own = synapses_[l];
    const Shape shape = shape_of(layers[l].dictionary);
    own.dictionary =
        allocate<T>(exec, "plait::neuro::dictionary", shape[0], shape[1], shape[2], shape[3]);
    own.velocity = zeros<T>(exec, "plait::neuro::velocity", shape[0], shape[1], shape[2], shape[3]);
    plait::copy(exec, own.dictionary, layers[l].dictionary);
    layers_[l].dictionary = own.dictionary;
  }
  dynamics_ = std::make_shared<Dynamics<T>>(
      exec, batch, layers_,
      options.lagged_residual ? without_working_set(solver, "a lagged residual") : solver,
      distribution, muggle);
  for (std::size_t l = 0; l < layers.size(); ++l) {
    Synapses& own = synapses_[l];
    const TileShape& shape = dynamics_->layers()[l].shape;
    own.silent_updates = zeros<int>(exec, "plait::neuro::silent_updates", shape.atoms);
    own.sums = allocate<T>(exec, "plait::neuro::hebbian_sums", 2 * own.dictionary.size());
    own.workspace =
        allocate<T>(exec, "plait::neuro::hebbian_parts", correlation_workspace<T>(shape));
  }
}

template <class T>
void Plasticity<T>::correlate_layer(const Exec& exec, std::size_t l) {
  LayerState<T>& state = dynamics_->layers()[l];
  const Tiling& tiling = dynamics_->tiling();
  Synapses& own = synapses_[l];
  const MuggleCopy muggle = dynamics_->muggle();
  Correlation<T> work{state.shape,
                      state.sites(),
                      state.code(),
                      options_.lagged_residual ? state.older_residual() : state.residual(),
                      1,
                      tiling.samples.size() * state.shape.sample_sites(),
                      static_cast<T>(muggle.contrast > 0 ? -muggle.contrast : muggle.weight),
                      own.workspace.data(),
                      own.sums.data()};
  correlate(exec, work);
  if (options_.renew_after > 0) {
    const Random random = random_for(options_.seed, Purpose::renewal).stream(l).at_step(updates_);
    draw_renewals<T>(exec,
                     {state.shape, tiling.layers[l], tiling.samples, random, options_.renew_after,
                      own.silent_updates.data(), work.image, own.sums.data()});
  }
  work.image = state.visible_entries(exec);
  work.power = options_.scale == UpdateScale::activity ? 2 : 0;
  work.muggle_weight = std::max(work.muggle_weight, T{0});
  work.out += own.dictionary.size();
  correlate(exec, work);
}

template <class T>
void Plasticity<T>::start_update(const Exec& exec) {
  dynamics_->require_images();
  require(!updating_, "an update is under way; expected a call to finish_update first");
  const ProfileRegion region("plait::neuro::start_update");
  for (std::size_t l = 0; l < synapses_.size(); ++l) {
    correlate_layer(exec, l);
    Synapses& own = synapses_[l];
    own.reduction = start_all_reduce(exec, dynamics_->ranks(), own.sums);
  }
  updating_ = true;
}

template <class T>
void Plasticity<T>::finish_update(const Exec& exec) {
  require(updating_, "no update is under way; expected a call to start_update first");
  const ProfileRegion region("plait::neuro::finish_update");
  const double halvings =
      options_.rate_half_life > 0 ? static_cast<double>(updates_) / options_.rate_half_life : 0;
  for (std::size_t l = 0; l < synapses_.size(); ++l) {
    Synapses& own = synapses_[l];
    own.reduction.wait();

    const TileShape& shape = dynamics_->layers()[l].shape;
    // The residual carries the layer's weight, which is no part of a weight's best step.
    const double weight = options_.scale == UpdateScale::activity ? layers_[l].weight : 1;
    update_atoms<T>(exec, shape.atoms,
                    {shape.depth(), static_cast<T>(options_.rate * std::exp2(-halvings) / weight),
                     static_cast<T>(options_.momentum), static_cast<T>(options_.decay),
                     options_.scale != UpdateScale::none, options_.renew_after, own.sums.data(),
                     own.sums.data() + own.dictionary.size(), own.silent_updates.data(),
                     own.velocity.data(), own.dictionary.data()});
  }
  updating_ = false;
  ++updates_;
  dynamics_->reload_dictionaries(exec);
}

PLAIT_INSTANTIATE_CLASS(Plasticity);

}  // namespace plait::neuro::detail
