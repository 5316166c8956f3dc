#include <plait/core/detail/instantiate.hpp>
#include <plait/neuro/coder.hpp>

#include "planning/dynamics.hpp"

namespace plait::neuro {
namespace {

template <class T>
Array<T, 4> result_array(const Exec& exec, const std::string& label, const Shape& shape,
                         const AnyView<T, 4>& given) {
  if (given.size() == 0) return allocate<T>(exec, label, shape[0], shape[1], shape[2], shape[3]);
  require_shape("the array for the result", given.shape(), shape);
  return given.in_place("the array for the result");
}

}  // namespace

template <class T>
Coder<T>::Coder(const Exec& exec, BatchShape batch, const std::vector<Layer<T>>& layers,
                const SolverOptions& options, const Distribution& distribution)
    : Coder(distribution.ranks.fail_together([&] {
        return std::make_shared<detail::Dynamics<T>>(exec, batch, layers, options, distribution);
      })) {}

template <class T>
const Tiling& Coder<T>::tiling() const {
  return dynamics_->tiling();
}

template <class T>
void Coder<T>::set_images(const Exec& exec, const AnyView<const T, 4>& images,
                          const AnyView<const T, 4>& mask) {
  dynamics_->ranks().fail_together(
      [&] { dynamics_->set_images(exec, images.packed(exec), mask.packed(exec)); });
}

template <class T>
void Coder<T>::start_from(const Exec& exec, const AnyView<const T, 4>& codes, int layer) {
  dynamics_->ranks().fail_together([&] { dynamics_->start_from(exec, codes.packed(exec), layer); });
}

template <class T>
Settled Coder<T>::settle(const Exec& exec) {
  return dynamics_->ranks().fail_together([&] { return dynamics_->settle(exec); });
}

template <class T>
Array<T, 4> Coder<T>::codes(const Exec& exec, int layer, const AnyView<T, 4>& given) const {
  return dynamics_->ranks().fail_together([&] {
    dynamics_->require_images();
    Array<T, 4> into =
        result_array<T>(exec, "plait::neuro::codes", dynamics_->code_shape(layer), given);
    const detail::LayerState<T>& state = dynamics_->layer(layer);
    detail::expand_code(exec, state.shape, state.code(), into.data());
    return into;
  });
}

template <class T>
Array<T, 4> Coder<T>::potentials(const Exec& exec, int layer, const AnyView<T, 4>& given) const {
  return dynamics_->ranks().fail_together([&] {
    dynamics_->require_images();
    Array<T, 4> into =
        result_array<T>(exec, "plait::neuro::potentials", dynamics_->code_shape(layer), given);
    plait::copy(exec, into, dynamics_->layer(layer).potentials);
    return into;
  });
}

template <class T>
Array<T, 4> Coder<T>::reconstruction(const Exec& exec, const AnyView<T, 4>& given) {
  return dynamics_->ranks().fail_together([&] {
    dynamics_->require_images();
    Array<T, 4> into =
        result_array<T>(exec, "plait::neuro::reconstruction", dynamics_->image_shape(), given);
    dynamics_->layer(0).reconstruct(exec, into.data());
    return into;
  });
}

PLAIT_INSTANTIATE_CLASS(Coder);

}  // namespace plait::neuro
