#include "kernels/tensors.hpp"

#include <plait/core/block.hpp>

namespace plait::circuits::detail {
namespace {

template <class T, class Block>
struct TensorBlock {
  using L = typename Block::template Lane<T>;
  using At = simd::Slice<L>;
  static constexpr T least_stddev = T(1e-5);
  static constexpr T least_clamped = T(1e-18);

  const Block& block;
  TensorPlace place;
  Activation activation;
  Index rows;
  Index size;
  T* raw;
  T* values;
  T* gradient;

  KOKKOS_FUNCTION TensorBlock(const Block& own, const TensorRange<T>& range)
      : block(own),
        place(range.places[range.first + own.index()]),
        activation(place.parameterization.activation),
        rows(place.rows),
        size(rows * place.columns),
        raw(at_offset(range.raw)),
        values(at_offset(range.values)),
        gradient(at_offset(range.gradient)) {}

  KOKKOS_FUNCTION T* at_offset(T* array) const {
    return array == nullptr ? nullptr : array + place.offset;
  }
  KOKKOS_FUNCTION T* at_state(T* array) const {
    return array == nullptr ? nullptr : array + place.state_offset;
  }
  KOKKOS_FORCEINLINE_FUNCTION static L all(T value) { return simd::broadcast<L>(value); }

  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_entries(const Body& body) const {
    block.template for_each_slice<T>(static_cast<int>(size), body);
  }
  /// A lane holds several units; their columns are `rows` apart.
  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_units(const Body& body) const {
    block.template for_each_slice<T>(place.rows, body);
  }

  KOKKOS_FUNCTION L activated(L x) const {
    if (activation == Activation::sigmoid) return simd::sigmoid(x);
    if (activation == Activation::scaled_sigmoid) {
      return least_stddev + (1 - least_stddev) * simd::sigmoid(x);
    }
    if (activation == Activation::softplus) return simd::softplus(x);
    if (activation == Activation::clamp) return simd::max(all(least_clamped), x);
    return activation == Activation::exp ? simd::exp(x) : x;
  }

  KOKKOS_FUNCTION L slope(L x) const {
    if (activation == Activation::none) return all(1);
    if (activation == Activation::clamp) return x >= least_clamped ? all(1) : L{};
    if (activation == Activation::exp) return simd::exp(x);
    const L rising = simd::sigmoid(x);
    if (activation == Activation::softplus) return rising;
    const T range = activation == Activation::sigmoid ? T{1} : 1 - least_stddev;
    return range * rising * simd::sigmoid(-x);
  }

  KOKKOS_FUNCTION L deactivated(L y) const {
    if (activation == Activation::none || activation == Activation::clamp) return y;
    if (activation == Activation::softmax || activation == Activation::exp) return simd::log(y);
    if (activation == Activation::softplus) {
      return y < T(1e-3) ? simd::log(y) + y * (T{0.5} + y / 24) : y + simd::log(1 - simd::exp(-y));
    }
    if (activation == Activation::scaled_sigmoid) {
      y = simd::max(all(T(1e-6)),
                    simd::min((y - least_stddev) / (1 - least_stddev), all(T(1 - 1e-6))));
    }
    return simd::log(y) - simd::log(1 - y);
  }

  KOKKOS_FUNCTION void activate() const {
    if (activation != Activation::softmax) {
      return for_entries([&](At at) { at.store(values, activated(at.load(raw))); });
    }
    const T* const in = raw;
    T* const out = values;
    const Index step = rows;
    const Index end = size;
    for_units([=](At at) PLAIT_INLINE {
      L top = at.load(in);
      for (Index i = step; i < end; i += step) top = simd::max(top, at.load(in + i));
      // In two levels, so that a row of thousands of terms still sums to 1.
      L total{};
      for (Index first = 0; first < end; first += 64 * step) {
        L part{};
        for (Index i = first; i < simd::min(end, first + 64 * step); i += step) {
          const L term = simd::exp(at.load(in + i) - top);
          part += term;
          at.store(out + i, term);
        }
        total += part;
      }
      const L inverse = T{1} / total;
      for (Index i = 0; i < end; i += step) at.store(out + i, at.load(out + i) * inverse);
    });
  }

  KOKKOS_FUNCTION void deactivate(const T* source) const {
    for_entries([&](At at) { at.store(raw, deactivated(at.load(source))); });
  }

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

  /// Calls `take(first, at, lane)` with the gradient of the raw numbers at `first` + `at`. What is
  /// not finite counts as 0, so that one impossible row cannot spoil a model.
  template <class Take>
  KOKKOS_FORCEINLINE_FUNCTION void for_raw_gradient(const Take& take) const {
    const auto finite = [](L x) PLAIT_INLINE { return simd::abs(x) < T(1e18) ? x : L{}; };
    if (activation != Activation::softmax) {
      return for_entries(
          [&](At at) { take(0, at, finite(at.load(gradient) * slope(at.load(raw)))); });
    }
    T* const means = block.template scratch<T>();
    sum_counts(means);
    const T* const shares = values;
    const T* const slopes = gradient;
    const Index step = rows;
    block.template for_each_slice<T>(
        place.columns, place.rows, [&](int column, At at) PLAIT_INLINE {
          const Index i = column * step;
          take(i, at, finite(at.load(shares + i) * (at.load(slopes + i) - at.load(means))));
        });
  }

  /// Per unit, Σ value · gradient: its expected count.
  KOKKOS_FUNCTION void sum_counts(T* sums) const {
    for_units([&](At at) PLAIT_INLINE {
      L sum{};
      for (Index i = 0; i < size; i += rows) sum += at.load(values + i) * at.load(gradient + i);
      at.store(sums, sum);
    });
  }

  KOKKOS_FUNCTION void clear_gradient() const {
    block.template for_each_slice<T>(static_cast<int>(place.extent),
                                     [&](At at) PLAIT_INLINE { at.store(gradient, L{}); });
  }

  /// The step is that of the numbers divided by their unit.
  KOKKOS_FUNCTION void ascend(AscentStep<T> step) const {
    const auto unit = static_cast<T>(place.unit);
    step.rate *= step.second_moments == nullptr ? unit * unit : unit;
    step.epsilon /= unit;
    T* const first = at_state(step.first_moments);
    T* const second = at_state(step.second_moments);
    T* const numbers = raw;
    for_raw_gradient([=](Index i, At at, L slope) PLAIT_INLINE {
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
      at.store(numbers + i, at.load(numbers + i) + step.rate * direction);
    });
    clear_gradient();
    activate();
  }

  KOKKOS_FUNCTION void maximize(const EmStep<T> step) const {
    if (activation == Activation::softmax) {
      update_counts(step);
      normalize_counts(step);
    } else {
      deactivate(values);
      activate();
    }
    clear_gradient();
  }

  /// Before the first step, the running counts are taken to have given the present values.
  KOKKOS_FUNCTION void update_counts(const EmStep<T> step) const {
    T* const counts = at_state(step.counts);
    T* const totals = block.template scratch<T>();
    if (step.first) sum_counts(totals);
    const T* const shares = values;
    const T* const slopes = gradient;
    const Index stride = rows;
    block.template for_each_slice<T>(
        place.columns, place.rows, [=](int column, At at) PLAIT_INLINE {
          const Index i = column * stride;
          const L share = at.load(shares + i);
          const L before = step.first ? share * at.load(totals) * (step.add / (1 - step.keep))
                                      : at.load(counts + i);
          const L count = step.keep * before + step.add * share * at.load(slopes + i);
          at.store(counts + i, count < simd::largest<T> ? count : L{});
        });
  }

  KOKKOS_FUNCTION void normalize_counts(const EmStep<T> step) const {
    const T* const counts = at_state(step.counts);
    const T prior = simd::max(step.pseudocount / static_cast<T>(place.columns), T(1e-30));
    T* const numbers = raw;
    const Index stride = rows;
    const Index end = size;
    for_units([=](At at) PLAIT_INLINE {
      L total{};
      for (Index i = 0; i < end; i += stride) total += at.load(counts + i) + prior;
      const L inverse = T{1} / total;
      for (Index i = 0; i < end; i += stride) {
        at.store(numbers + i, simd::log((at.load(counts + i) + prior) * inverse));
      }
    });
    activate();
  }
};

enum class TensorTask { initialize, activate, deactivate, ascend, maximize, raw_gradient };

template <class T>
struct TensorKernel {
  TensorTask task;
  TensorRange<T> range;
  Random random{};
  AscentStep<T> ascent{};
  EmStep<T> em{};
  T* target = nullptr;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const TensorBlock<T, Block> tensor(block, range);
    switch (task) {
      case TensorTask::initialize:
        return tensor.initialize(random.at_step(range.first + block.index()));
      case TensorTask::activate:
        return tensor.activate();
      case TensorTask::deactivate:
        return tensor.deactivate(tensor.raw);
      case TensorTask::ascend:
        return tensor.ascend(ascent);
      case TensorTask::maximize:
        return tensor.maximize(em);
      case TensorTask::raw_gradient:
        return tensor.for_raw_gradient(
            [&](Index i, simd::Slice<L> at, L slope) { at.store(target + i, slope); });
    }
  }
};

template <class T>
void launch_on_tensors(const char* label, const Exec& exec, const TensorKernel<T>& kernel) {
  for_each_block(label, exec,
                 {.blocks = kernel.range.count,
                  .scratch_bytes = kernel.range.most_rows * Index{sizeof(T)},
                  .flush_subnormals = true},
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
void raw_gradient(const Exec& exec, const TensorRange<T>& tensor, T* target) {
  launch_on_tensors<T>("plait::circuits::raw_gradient", exec,
                       {.task = TensorTask::raw_gradient, .range = tensor, .target = target});
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_TENSOR_KERNELS(T)                                                         \
  template void initialize_tensors(const Exec&, const TensorRange<T>&, const Random&);  \
  template void activate_tensors(const Exec&, const TensorRange<T>&);                   \
  template void deactivate_tensors(const Exec&, const TensorRange<T>&);                 \
  template void ascend(const Exec&, const TensorRange<T>&, const AscentStep<T>&);       \
  template void maximize_tensors(const Exec&, const TensorRange<T>&, const EmStep<T>&); \
  template void raw_gradient(const Exec&, const TensorRange<T>&, T*);
// NOLINTEND(bugprone-macro-parentheses)
PLAIT_TENSOR_KERNELS(float)
PLAIT_TENSOR_KERNELS(double)

}  // namespace plait::circuits::detail
