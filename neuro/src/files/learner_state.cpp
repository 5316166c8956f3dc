// What the learners keep in a checkpoint.
#include "files/boxes.hpp"
#include "planning/spm_state.hpp"

namespace plait::neuro {
namespace detail {
namespace {

io::Box own_code_box(const Tiling& tiling, std::size_t l) {
  return box_of(tiling.samples, tiling.layers[l].sites, tiling.layers[l].code.channels);
}

template <class T>
void save_plasticity(const Exec& exec, const io::Group& file, const Plasticity<T>& plasticity) {
  Dynamics<T>& dynamics = *plasticity.dynamics();
  file.set("updates", plasticity.updates());
  for (std::size_t l = 0; l < plasticity.synapses().size(); ++l) {
    const auto& own = plasticity.synapses()[l];
    const Shape shape = shape_of(own.dictionary);
    file.write(layer_entry(l, "dictionary"), download(exec, own.dictionary), shape);
    file.write(layer_entry(l, "velocity"), download(exec, own.velocity), shape);
    file.write(layer_entry(l, "silent_updates"), download(exec, own.silent_updates));
    if (!dynamics.carries_potentials()) continue;
    const std::vector<T> potentials = download(exec, dynamics.layers()[l].potentials);
    file.create_dataset<T>(layer_entry(l, "potentials"),
                           dimensions_of(dynamics.tiling().layers[l].code))
        .write(own_code_box(dynamics.tiling(), l), std::span(potentials), io::Transfer::collective);
  }
}

template <class T>
void restore_plasticity(const Exec& exec, const io::Group& file, Plasticity<T>& plasticity) {
  Dynamics<T>& dynamics = *plasticity.dynamics();
  const auto load = [&](const auto& array, const auto& values) {
    plait::copy(exec, array, values);
    exec.fence();
  };
  plasticity.set_updates(file.get<Index>("updates"));
  for (std::size_t l = 0; l < plasticity.synapses().size(); ++l) {
    const auto& own = plasticity.synapses()[l];
    const Shape shape = shape_of(own.dictionary);
    load(own.dictionary, file.read<T>(layer_entry(l, "dictionary"), shape));
    load(own.velocity, file.read<T>(layer_entry(l, "velocity"), shape));
    load(own.silent_updates, file.read<int>(layer_entry(l, "silent_updates"), {shape[0]}));
    if (!file.has(layer_entry(l, "potentials"))) continue;
    const io::Dataset stored = file.dataset(layer_entry(l, "potentials"));
    require_shape(file.location() + layer_entry(l, "potentials"), stored.shape(),
                  dimensions_of(dynamics.tiling().layers[l].code));
    std::vector<T> potentials(dynamics.layers()[l].potentials.size());
    stored.read(own_code_box(dynamics.tiling(), l), std::span(potentials),
                io::Transfer::collective);
    load(dynamics.layers()[l].potentials, potentials);
    dynamics.adopt_potentials();
  }
  dynamics.reload_dictionaries(exec);
}

}  // namespace
}  // namespace detail

template <class T>
void Learner<T>::save(const Exec& exec, const io::Group& file) const {
  detail::save_plasticity(exec, file, *plasticity_);
}

template <class T>
void Learner<T>::restore(const Exec& exec, const io::Group& file) {
  detail::restore_plasticity(exec, file, *plasticity_);
}

template <class T>
void SpmLearner<T>::save(const Exec& exec, const io::Group& file) const {
  const Array<const T, 2>& readout = state_->model.readout;
  if (state_->readout) file.write("readout", readout, shape_of(readout));
  detail::save_plasticity(exec, file, state_->plasticity);
}

template <class T>
void SpmLearner<T>::restore(const Exec& exec, const io::Group& file) {
  if (state_->readout) {
    state_->readout->set_weights(exec, file.read<T>("readout", shape_of(state_->model.readout)));
  }
  detail::restore_plasticity(exec, file, state_->plasticity);
}

template void Learner<float>::save(const Exec&, const io::Group&) const;
template void Learner<float>::restore(const Exec&, const io::Group&);
template void Learner<double>::save(const Exec&, const io::Group&) const;
template void Learner<double>::restore(const Exec&, const io::Group&);
template void SpmLearner<float>::save(const Exec&, const io::Group&) const;
template void SpmLearner<float>::restore(const Exec&, const io::Group&);
template void SpmLearner<double>::save(const Exec&, const io::Group&) const;
template void SpmLearner<double>::restore(const Exec&, const io::Group&);

}  // namespace plait::neuro
