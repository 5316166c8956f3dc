#include "kernels/tensors.hpp"

#include <plait/core/detail/instantiate.hpp>

#include "kernels/tensor_updates.hpp"

namespace plait::circuits::detail {
namespace {

/// First values, and packed ones.
template <class T, class Block>
struct TensorContents : TensorBlock<T, Block> {
  using Base = TensorBlock<T, Block>;
  using L = typename Base::L;
  using At = typename Base::At;
  using Base::block, Base::deactivate, Base::for_entries, Base::for_units, Base::place, Base::raw,
      Base::rows, Base::size, Base::values;

  KOKKOS_FUNCTION void initialize(const Random& random) const {
    const Parameterization& how = place.parameterization;
    const T location = static_cast<T>(how.location);
    const T scale = static_cast<T>(how.scale);
    if (how.initializer <= Initializer::uniform) {
      return for_entries([&](At at) {
        const bool normal = how.initializer == Initializer::normal;
        const L draw = normal ? random.normal<L>(at.first) : random.uniform<L>(at.first);
        at.store(raw, location + scale * draw);
      });
    }
    for_units([&](At at) {
      L total{};
      for (int column = 0; column < place.columns; ++column) {
        const L draw = random.uniform<L>(column * rows + at.first);
        const L mass = how.initializer == Initializer::dirichlet
                           ? -simd::log(draw)
                           : bump(at, column) * (T{0.75} + draw / 2);
        total += mass;
        at.store(raw + column * rows, mass);
      }
      for (Index i = 0; i < size; i += rows) at.store(raw + i, at.load(raw + i) / total);
    });
    deactivate(raw);
  }

  /// The units' peaks are spread evenly, each as wide as `scale` times their spacing.
  KOKKOS_FUNCTION L bump(At at, int column) const {
    const L unit = simd::iota<L>() + static_cast<T>(at.first);
    const T position = static_cast<T>(column) * static_cast<T>(rows - 1) /
                       static_cast<T>(simd::max(1, place.columns - 1));
    const L z =
        (unit - position) / simd::max(static_cast<T>(place.parameterization.scale), T(1e-3));
    return simd::exp(T{-0.5} * z * z) + T(1e-3);
  }

  /// Copies the values to their place in a packed store.
  KOKKOS_FUNCTION void pack(const PackedTensors<T>& target, int tensor) const {
    const TensorPlace& to = target.places[tensor];
    const T* const source = values;
    if (to.packed) {
      Bf16* const packed = target.packed + to.offset;
      block.for_each(static_cast<int>(size),
                     [=](int i) { packed[i] = to_bf16(static_cast<float>(source[i])); });
    } else {
      for_entries([&](At at) { at.store(target.values + to.offset, at.load(source)); });
    }
  }
};

enum class TensorTask {
  initialize,
  activate,
  deactivate,
  ascend,
  maximize,
  load,
  raw_gradient,
  pack
};

template <class T>
struct TensorKernel {
  TensorTask task;
  TensorRange<T> range;
  Random random{};
  AscentStep<T> ascent{};
  EmStep<T> em{};
  const T* source = nullptr;
  T* target = nullptr;
  PackedTensors<T> packed{};

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const TensorUpdates<T, Block> tensor{{block, range}};
    const Index flat = tensor.place.flat_offset - range.places[range.first].flat_offset;
    switch (task) {
      case TensorTask::initialize:
        return TensorContents<T, Block>{tensor}.initialize(
            random.at_step(range.first + block.index()));
      case TensorTask::activate:
        return tensor.activate();
      case TensorTask::deactivate:
        return tensor.deactivate(tensor.raw);
      case TensorTask::ascend:
        return tensor.ascend(ascent);
      case TensorTask::maximize:
        return tensor.maximize(em);
      case TensorTask::load:
        return tensor.load(source + flat);
      case TensorTask::raw_gradient:
        return tensor.write_raw_gradient(target + flat);
      case TensorTask::pack:
        return TensorContents<T, Block>{tensor}.pack(packed, static_cast<int>(block.index()));
    }
  }
};

template <class T>
void launch_on_tensors(const char* label, const Exec& exec, const TensorKernel<T>& kernel) {
  for_each_block(label, exec,
                 {.blocks = kernel.range.count,
                  .scratch_bytes = round_up(std::max(kernel.range.most_rows, step_entries), 16) *
                                   Index{scratch_arrays * sizeof(T)},
                  .flush_subnormals = true,
                  .multiplies = false},
                 kernel);
}

}  // namespace

template <class T>
void initialize_tensors(const Exec& exec, const TensorRange<T>& tensors, const Random& random) {
  launch_on_tensors<T>("plait::circuits::initialize", exec,
                       {.task = TensorTask::initialize, .range = tensors, .random = random});
}

template <class T>
void activate_tensors(const Exec& exec, const TensorRange<T>& tensors) {
  launch_on_tensors<T>("plait::circuits::activate", exec, {TensorTask::activate, tensors});
}

template <class T>
void deactivate_tensors(const Exec& exec, const TensorRange<T>& tensors) {
  launch_on_tensors<T>("plait::circuits::deactivate", exec, {TensorTask::deactivate, tensors});
}

template <class T>
void ascend(const Exec& exec, const TensorRange<T>& tensors, const AscentStep<T>& step) {
  launch_on_tensors<T>("plait::circuits::ascend", exec,
                       {.task = TensorTask::ascend, .range = tensors, .ascent = step});
}

template <class T>
void maximize_tensors(const Exec& exec, const TensorRange<T>& tensors, const EmStep<T>& step) {
  launch_on_tensors<T>("plait::circuits::maximize", exec,
                       {.task = TensorTask::maximize, .range = tensors, .em = step});
}

template <class T>
void load_tensors(const Exec& exec, const TensorRange<T>& tensors, const T* source) {
  launch_on_tensors<T>("plait::circuits::load", exec,
                       {.task = TensorTask::load, .range = tensors, .source = source});
}

template <class T>
void raw_gradient(const Exec& exec, const TensorRange<T>& tensors, T* target) {
  launch_on_tensors<T>("plait::circuits::raw_gradient", exec,
                       {.task = TensorTask::raw_gradient, .range = tensors, .target = target});
}

template <class T>
void pack_tensors(const Exec& exec, const TensorRange<T>& tensors, const PackedTensors<T>& target) {
  launch_on_tensors<T>("plait::circuits::pack", exec,
                       {.task = TensorTask::pack, .range = tensors, .packed = target});
}

PLAIT_INSTANTIATE(initialize_tensors);
PLAIT_INSTANTIATE(activate_tensors);
PLAIT_INSTANTIATE(deactivate_tensors);
PLAIT_INSTANTIATE(ascend);
PLAIT_INSTANTIATE(maximize_tensors);
PLAIT_INSTANTIATE(pack_tensors);
PLAIT_INSTANTIATE(load_tensors);
PLAIT_INSTANTIATE(raw_gradient);

}  // namespace plait::circuits::detail
