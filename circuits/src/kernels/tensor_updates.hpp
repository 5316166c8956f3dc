#pragma once

#include "kernels/tensor_block.hpp"

namespace plait::circuits::detail {

/// The optimisers' steps.
template <class T, class Block>
struct TensorUpdates : TensorBlock<T, Block> {
  using Base = TensorBlock<T, Block>;
  using L = typename Base::L;
  using At = typename Base::At;
  using Base::activate, Base::activation, Base::at_state, Base::all, Base::block, Base::deactivate,
      Base::for_step, Base::gradient, Base::inverse_sums, Base::place, Base::raw, Base::scratch,
      Base::size, Base::slope, Base::softmax, Base::sum_rows, Base::sweep, Base::values;

  /// Per unit, Σ value · gradient: its expected count.
  KOKKOS_FUNCTION const T* sum_counts() const {
    const T* const shares = values;
    const T* const slopes = gradient;
    return sum_rows([=](Index i, At at)
                        PLAIT_INLINE { return at.load(shares + i) * at.load(slopes + i); });
  }

  /// Calls `use(slope_at)`, where `slope_at(i, at)` is the gradient of the raw numbers in a sweep.
  /// What is not finite counts as 0, so that one impossible row cannot spoil a model.
  template <class Use>
  KOKKOS_FORCEINLINE_FUNCTION void with_raw_gradient(const Use& use) const {
    const auto finite = [](L x) PLAIT_INLINE { return simd::abs(x) < T(1e18) ? x : L{}; };
    const T* const slopes = gradient;
    if (activation != Activation::softmax) {
      return use(
          [&](Index i, At at) { return finite(at.load(slopes + i) * slope(at.load(raw + i))); });
    }
    const T* const means = sum_counts();
    const T* const shares = values;
    use([=](Index i, At at) PLAIT_INLINE {
      return finite(at.load(shares + i) * (at.load(slopes + i) - at.load(means)));
    });
  }

  KOKKOS_FUNCTION void write_raw_gradient(T* target) const {
    with_raw_gradient([&](const auto& slope_at) {
      sweep(0, size, [&](Index i, At at) { at.store(target + i, slope_at(i, at)); });
    });
  }

  KOKKOS_FUNCTION void clear_gradient(Index first) const {
    block.template for_each_slice<T>(static_cast<int>(place.extent - first),
                                     [&](At at) PLAIT_INLINE { at.store(gradient + first, L{}); });
  }

  /// The step is that of the numbers divided by their unit.
  KOKKOS_FUNCTION void ascend(AscentStep<T> step) const {
    const auto unit = static_cast<T>(place.unit);
    step.rate *= step.second_moments == nullptr ? unit * unit : unit;
    step.epsilon /= unit;
    T* const first = at_state(step.first_moments);
    T* const second = at_state(step.second_moments);
    T* const numbers = raw;
    T* const slopes = gradient;
    with_raw_gradient([&](const auto& slope_at) PLAIT_INLINE {
      const auto update = [=](Index i, At at) PLAIT_INLINE {
        const L slope = slope_at(i, at);
        at.store(slopes + i, L{});
        L direction = slope;
        if (first != nullptr) {
          direction = step.first_decay * at.load(first + i) + (1 - step.first_decay) * slope;
          at.store(first + i, direction);
        }
        if (second != nullptr) {
          const L square =
              step.second_decay * at.load(second + i) + (1 - step.second_decay) * slope * slope;
          at.store(second + i, square);
          direction /= simd::sqrt(square) + step.epsilon;
        }
        const L number = at.load(numbers + i) + step.rate * direction;
        at.store(numbers + i, number);
        return number;
      };
      if (activation == Activation::softmax) return softmax(update, true);
      sweep(0, size, update);
      activate();
    });
    clear_gradient(size);
  }

  KOKKOS_FUNCTION void maximize(const EmStep<T> step) const {
    if (activation == Activation::softmax) return maximize_shares(step);
    deactivate(values);
    activate();
    clear_gradient(0);
  }

  /// Before the first step, the running counts are taken to have given the present values.
  KOKKOS_FUNCTION void maximize_shares(const EmStep<T> step) const {
    T* const counts = at_state(step.counts);
    T* const totals = scratch(row_maxima);
    if (step.first) {
      const T* const sums = sum_counts();
      for_step([&](At at) { at.store(totals, at.load(sums)); });
    }
    const T prior = simd::max(step.pseudocount / static_cast<T>(place.columns), T(1e-30));
    const T* const shares = values;
    T* const slopes = gradient;
    T* const numbers = raw;
    // What the user has ruled out stays so.
    const auto prior_at = [=](Index i, At at) PLAIT_INLINE {
      return at.load(numbers + i) < -simd::largest<T> ? L{} : all(prior);
    };
    const T* const inverses = inverse_sums([=](Index i, At at) PLAIT_INLINE {
      const L share = at.load(shares + i);
      const L before =
          step.first ? share * at.load(totals) * (step.add / (1 - step.keep)) : at.load(counts + i);
      const L sum = step.keep * before + step.add * share * at.load(slopes + i);
      const L count = sum < simd::largest<T> ? sum : L{};
      at.store(counts + i, count);
      at.store(slopes + i, L{});
      return count + prior_at(i, at);
    });
    softmax(
        [=](Index i, At at) PLAIT_INLINE {
          const L number = simd::log((at.load(counts + i) + prior_at(i, at)) * at.load(inverses));
          at.store(numbers + i, number);
          return number;
        },
        true);
    clear_gradient(size);
  }
};

}  // namespace plait::circuits::detail
