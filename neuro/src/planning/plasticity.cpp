#include "planning/plasticity.hpp"

#include <cmath>

#include "description/boxes.hpp"
#include "kernels/learning.hpp"
#include "planning/purposes.hpp"

namespace plait::neuro::detail {

std::string layer_entry(std::size_t layer, std::string_view name) {
  return text("layers/", layer, "/", name);
}

template <class T>
Plasticity<T>::Plasticity(const Exec& exec, BatchShape batch, const std::vector<Layer<T>>& layers,
                          const SolverOptions& solver, const LearningOptions& options,
                          const Distribution& distribution, Twins twins)
    : options_(options), synapses_(layers.size()), layers_(layers) {
  validate(options);
  for (std::size_t l = 0; l < layers.size(); ++l) {
    Synapses& own = synapses_[l];
    const Shape shape = shape_of(layers[l].dictionary);
    own.dictionary =
        allocate<T>(exec, "plait::neuro::dictionary", shape[0], shape[1], shape[2], shape[3]);
    own.velocity = zeros<T>(exec, "plait::neuro::velocity", shape[0], shape[1], shape[2], shape[3]);
    plait::copy(exec, own.dictionary, layers[l].dictionary);
    layers_[l].dictionary = own.dictionary;
  }
  dynamics_ = std::make_shared<Dynamics<T>>(exec, batch, layers_, solver, distribution, twins);
  for (std::size_t l = 0; l < layers.size(); ++l) {
    Synapses& own = synapses_[l];
    const TileShape& shape = dynamics_->layers()[l].shape;
    own.silent_updates = zeros<int>(exec, "plait::neuro::silent_updates", shape.atoms);
    own.sums = allocate<T>(exec, "plait::neuro::hebbian_sums", 2 * own.dictionary.size());
    own.workspace =
        allocate<T>(exec, "plait::neuro::hebbian_parts", correlation_workspace<T>(shape));
    if (distribution.ranks.size() > 1) own.staged_sums.resize(own.sums.size());
  }
}

template <class T>
void Plasticity<T>::correlate_layer(const Exec& exec, std::size_t l) {
  LayerState<T>& state = dynamics_->layers()[l];
  const Tiling& tiling = dynamics_->tiling();
  Synapses& own = synapses_[l];
  Correlation<T> work{state.shape,
                      state.sites(),
                      state.code(),
                      options_.lagged_residual ? state.older_residual() : state.residual(),
                      1,
                      tiling.samples.size() * state.shape.sample_sites(),
                      static_cast<T>(dynamics_->twins().weight),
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
    if (own.staged_sums.empty()) continue;
    plait::copy(exec, own.staged_sums, own.sums);
    exec.fence();
    own.reduction = dynamics_->grid().world().start_all_reduce(std::span(own.staged_sums));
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
    if (!own.staged_sums.empty()) plait::copy(exec, own.sums, own.staged_sums);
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

template <class T>
io::Box Plasticity<T>::own_code_box(std::size_t l) const {
  const Tiling& tiling = dynamics_->tiling();
  return box_of(tiling.samples, tiling.layers[l].sites, tiling.layers[l].code.channels);
}

template <class T>
void Plasticity<T>::save(const Exec& exec, const io::Group& file) const {
  file.set("updates", updates_);
  for (std::size_t l = 0; l < synapses_.size(); ++l) {
    const Synapses& own = synapses_[l];
    const Shape shape = shape_of(own.dictionary);
    file.write(layer_entry(l, "dictionary"), download(exec, own.dictionary), shape);
    file.write(layer_entry(l, "velocity"), download(exec, own.velocity), shape);
    file.write(layer_entry(l, "silent_updates"), download(exec, own.silent_updates));
    if (!dynamics_->carries_potentials()) continue;
    const std::vector<T> potentials = download(exec, dynamics_->layers()[l].potentials);
    file.create_dataset<T>(layer_entry(l, "potentials"),
                           dimensions_of(dynamics_->tiling().layers[l].code))
        .write(own_code_box(l), std::span(potentials), io::Transfer::collective);
  }
}

template <class T>
void Plasticity<T>::restore(const Exec& exec, const io::Group& file) {
  const auto load = [&](const auto& array, const auto& values) {
    plait::copy(exec, array, values);
    exec.fence();
  };
  updates_ = file.get<Index>("updates");
  for (std::size_t l = 0; l < synapses_.size(); ++l) {
    const Synapses& own = synapses_[l];
    const Shape shape = shape_of(own.dictionary);
    load(own.dictionary, file.read<T>(layer_entry(l, "dictionary"), shape));
    load(own.velocity, file.read<T>(layer_entry(l, "velocity"), shape));
    load(own.silent_updates, file.read<int>(layer_entry(l, "silent_updates"), {shape[0]}));
    if (!file.has(layer_entry(l, "potentials"))) continue;
    const io::Dataset stored = file.dataset(layer_entry(l, "potentials"));
    require_shape(file.location() + layer_entry(l, "potentials"), stored.shape(),
                  dimensions_of(dynamics_->tiling().layers[l].code));
    std::vector<T> potentials(dynamics_->layers()[l].potentials.size());
    stored.read(own_code_box(l), std::span(potentials), io::Transfer::collective);
    load(dynamics_->layers()[l].potentials, potentials);
    dynamics_->adopt_potentials();
  }
  dynamics_->reload_dictionaries(exec);
}

template class Plasticity<float>;
template class Plasticity<double>;

}  // namespace plait::neuro::detail
