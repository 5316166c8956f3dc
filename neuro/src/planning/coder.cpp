#include <plait/neuro/coder.hpp>

#include "planning/dynamics.hpp"

namespace plait::neuro {
namespace {

template <class T>
Array<T, 4> result_array(const Exec& exec, const Communicator& ranks, const std::string& label,
                         const Shape& shape, const Array<T, 4>& given) {
  ranks.fail_together([&] {
    if (given.size() > 0) require_shape("the array for the result", shape_of(given), shape);
  });
  return given.size() > 0 ? given
                          : allocate<T>(exec, label, shape[0], shape[1], shape[2], shape[3]);
}

}  // namespace

template <class T>
Coder<T>::Coder(const Exec& exec, BatchShape batch, const std::vector<Layer<T>>& layers,
                const SolverOptions& options, const Distribution& distribution)
    : Coder(std::make_shared<detail::Dynamics<T>>(exec, batch, layers, options, distribution)) {}

template <class T>
const Tiling& Coder<T>::tiling() const {
  return dynamics_->tiling();
}

template <class T>
void Coder<T>::set_images(const Exec& exec, const Array<const T, 4>& images,
                          const Array<const T, 4>& mask) {
  dynamics_->set_images(exec, images, mask);
}

template <class T>
void Coder<T>::start_from(const Exec& exec, const Array<const T, 4>& codes, int layer) {
  dynamics_->start_from(exec, codes, layer);
}

template <class T>
Settled Coder<T>::settle(const Exec& exec) {
  return dynamics_->settle(exec);
}

template <class T>
Array<T, 4> Coder<T>::codes(const Exec& exec, int layer, Array<T, 4> into) const {
  dynamics_->require_images();
  into = result_array<T>(exec, dynamics_->grid().world(), "plait::neuro::codes",
                         dynamics_->code_shape(layer), into);
  const detail::LayerState<T>& state = dynamics_->layer(layer);
  detail::expand_code(exec, state.shape, state.code(), into.data());
  return into;
}

template <class T>
Array<T, 4> Coder<T>::potentials(const Exec& exec, int layer, Array<T, 4> into) const {
  dynamics_->require_images();
  into = result_array<T>(exec, dynamics_->grid().world(), "plait::neuro::potentials",
                         dynamics_->code_shape(layer), into);
  plait::copy(exec, into, dynamics_->layer(layer).potentials);
  return into;
}

template <class T>
Array<T, 4> Coder<T>::reconstruction(const Exec& exec, Array<T, 4> into) {
  dynamics_->require_images();
  into = result_array<T>(exec, dynamics_->grid().world(), "plait::neuro::reconstruction",
                         dynamics_->image_shape(), into);
  dynamics_->layer(0).reconstruct(exec, into.data());
  return into;
}

template class Coder<float>;
template class Coder<double>;

}  // namespace plait::neuro
