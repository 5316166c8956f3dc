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

template <class T>
Array<T, 4> reconstruction_of(const Exec& exec, detail::Dynamics<T>& dynamics,
                              const AnyView<T, 4>& given) {
  const auto& own = dynamics.own_division();
  Array<T, 4> into =
      result_array<T>(exec, "plait::neuro::reconstruction",
                      own ? own->route.given_shape() : dynamics.image_shape(), given);
  dynamics.layer(0).reconstruct(exec, (own ? own->other : into).data());
  if (own) own->route.to_given(exec, own->other, into);
  return into;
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
  dynamics_->ranks().fail_together([&] {
    const auto& own = dynamics_->own_division();
    if (!own) return dynamics_->set_images(exec, images.packed(exec), mask.packed(exec));
    own->route.to_wanted(exec, images.packed(exec), own->images);
    if (dynamics_->ranks().reduced(mask.size()) == 0)
      return dynamics_->set_images(exec, own->images, {});
    // A rank without pixels cannot tell that there is a mask.
    own->route.to_wanted(exec, (images.size() > 0 ? mask : images).packed(exec), own->other);
    dynamics_->set_images(exec, own->images, own->other);
  });
}

template <class T>
void Coder<T>::set_lambdas(const Exec& exec, const AnyView<const T, 1>& of_atoms) {
  dynamics_->ranks().fail_together([&] {
    require_shape("the lambdas", of_atoms.shape(), {dynamics_->code_shape(0).back()});
    dynamics_->set_lambdas(exec, of_atoms.packed(exec));
  });
}

template <class T>
void Coder<T>::set_lambdas(const Exec& exec, const AnyView<const T, 4>& of_units) {
  dynamics_->ranks().fail_together([&] {
    require_shape("the lambdas", of_units.shape(), dynamics_->code_shape(0));
    const Array<const T, 4> all = of_units.packed(exec);
    dynamics_->set_lambdas(exec, Array<const T, 1>(all.data(), all.size()));
  });
}

template <class T>
ml::SparseMatrix<T> Coder<T>::sparse_codes(const Exec& exec, int layer) const {
  return dynamics_->ranks().fail_together([&] {
    dynamics_->require_images();
    const detail::LayerState<T>& state = dynamics_->layer(layer);
    return detail::compress_code(exec, state.shape, state.code());
  });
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
    return reconstruction_of(exec, *dynamics_, given);
  });
}

template <class T>
Decoder<T>::Decoder(const Exec& exec, BatchShape batch, const std::vector<Layer<T>>& layers,
                    const Distribution& distribution)
    : dynamics_(distribution.ranks.fail_together([&] {
        // It takes no step, so it needs neither a step size nor FISTA's memory.
        const SolverOptions idle{.solver = Solver::ista, .tau = 1};
        return std::make_shared<detail::Dynamics<T>>(exec, batch, layers, idle, distribution);
      })) {
  constexpr T least = simd::smallest_normal<T>;
  for (detail::LayerState<T>& state : dynamics_->layers())
    state.transfer = {least, least, 1, 0, true};
}

template <class T>
const Tiling& Decoder<T>::tiling() const {
  return dynamics_->tiling();
}

template <class T>
Array<T, 4> Decoder<T>::decode(const Exec& exec, const AnyView<const T, 4>& codes) {
  return dynamics_->ranks().fail_together([&] {
    std::vector<detail::LayerState<T>>& layers = dynamics_->layers();
    const int top = static_cast<int>(layers.size()) - 1;
    require_shape("the codes", codes.shape(), dynamics_->code_shape(top));
    plait::copy(exec, layers[top].potentials, codes.packed(exec));
    for (int l = top; l >= 0; --l) {
      layers[l].list_code(exec);
      if (l > 0) layers[l].reconstruct(exec, layers[l - 1].potentials.data());
    }
    return reconstruction_of(exec, *dynamics_, {});
  });
}

BatchShape decoded_shape(BatchShape codes, const Network& network, int channels,
                         std::optional<Plane> size) {
  validate(network);
  Shape sides{codes.rows, codes.columns};
  for (const LayerSpec& layer : network) {
    sides = Shape{sides[0] * layer.stride.rows, sides[1] * layer.stride.columns};
    require(std::max(sides[0], sides[1]) <= 1 << 28, "the codes stand for images of ",
            shape_text(sides), "; expected at most 2^28 a side");
  }
  const Plane pixels = size.value_or(Plane{static_cast<int>(sides[0]), static_cast<int>(sides[1])});
  const BatchShape images{codes.samples, pixels.rows, pixels.columns, channels};
  BatchShape coded = images;
  for (const LayerSpec& layer : network) coded = code_shape(coded, layer);
  require_shape("the codes", {codes.samples, codes.rows, codes.columns, codes.channels},
                {coded.samples, coded.rows, coded.columns, coded.channels});
  return images;
}

PLAIT_INSTANTIATE_CLASS(Decoder);
PLAIT_INSTANTIATE_CLASS(Coder);

}  // namespace plait::neuro
